#pragma once

namespace cuvee::codegen {

// To be called before LLVM is used, and again after lld, which resets them.
void set_llvm_options();

}  // namespace cuvee::codegen
