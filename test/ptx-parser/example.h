// Writes an instruction of any form, for asking ptxas or the translator about it.
#pragma once

#include <string>
#include <string_view>

#include "ptx-parser/form.h"

namespace cuvee::ptx {

// One line, with its semicolon.
std::string example_instruction(const Form& form, bool with_optional_operands);

// A kernel that declares what the examples use, for a module that has kExampleCallee.
std::string example_kernel(std::string_view name, std::string_view statements);
constexpr std::string_view kExampleCallee = ".func callee() { ret; }\n";

// A module with one such kernel, `example`. `statements` start on line kFirstExampleLine.
std::string example_module(std::string_view statements, std::string_view target);
constexpr unsigned kFirstExampleLine = 6;

}  // namespace cuvee::ptx
