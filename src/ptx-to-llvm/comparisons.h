#pragma once

#include "ptx-to-llvm/lowering.h"

namespace cuvee::translate {

// The instruction's comparison operator, for integers.
llvm::CmpInst::Predicate integer_comparison(Lowering& op, bool is_signed);

}  // namespace cuvee::translate
