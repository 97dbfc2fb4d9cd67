#pragma once

#include <functional>

namespace cuvee::codegen {

// Runs `work`, and throws ErrorKind::internal where LLVM would have ended the process. LLVM cannot be unwound, so
// whatever `work` owns at that moment is leaked. When these calls nest, the outermost one throws.
void catch_fatal_errors(const std::function<void()>& work);

}  // namespace cuvee::codegen
