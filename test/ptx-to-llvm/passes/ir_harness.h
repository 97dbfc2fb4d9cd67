#pragma once

#include <string>
#include <string_view>

// Text in and text out, so that LLVM's headers are compiled only once for these tests.
namespace cuvee::test {

enum class Pass { inline_calls, recover_pointers, assume_global, interleave_lanes };

// The IR after the pass. Throws if it is not valid before or after.
std::string after_pass(Pass pass, std::string_view ir);

// For the kernel `k` of a PTX module whose header is left out: the IR as the translator leaves it, and the assembly.
std::string translated(std::string_view ptx, std::string_view gpu = "gfx1100");
std::string assembly(std::string_view ptx, std::string_view gpu = "gfx1100");

// Why the translator refuses a kernel of a whole module, or nothing. Throws if it makes invalid IR.
std::string refusal(const std::string& module, std::string_view kernel);

}  // namespace cuvee::test
