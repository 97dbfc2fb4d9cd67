// Directed rounding without a change of mode, which LLVM would move arithmetic across. Each operation is done to
// nearest, then finds on which side of that result the exact one lies, and steps to the neighbour if it must.
// Everything here is for scalars. In a kernel that flushes, a result may be a denormal that is still to be flushed.
#pragma once

#include "ptx-to-llvm/lowering.h"

namespace cuvee::translate {

enum class Rounding {
  nearest,
  zero,
  down,
  up,
  odd,  // if inexact, to the neighbour with an odd mantissa: rounding that again, two or more bits shorter, is safe
};

// Of .rn, .rz, .rm or .rp, and nearest if there is none.
Rounding read_rounding(Lowering& op);

// For f32 and f64.
llvm::Value* rounded_sum(Builder& builder, Rounding rounding, llvm::Value* a, llvm::Value* b);
llvm::Value* rounded_product(Builder& builder, Rounding rounding, llvm::Value* a, llvm::Value* b);
llvm::Value* rounded_fma(Builder& builder, Rounding rounding, llvm::Value* a, llvm::Value* b, llvm::Value* c);
llvm::Value* rounded_quotient(Builder& builder, Rounding rounding, llvm::Value* a, llvm::Value* b);
llvm::Value* rounded_root(Builder& builder, Rounding rounding, llvm::Value* a);

// Of three bf16 values, rounded once, to nearest.
llvm::Value* bfloat_fma(Builder& builder, llvm::Value* a, llvm::Value* b, llvm::Value* c);

// An f32 or f64 as a shorter float.
llvm::Value* narrow(Builder& builder, Rounding rounding, llvm::Value* value, llvm::Type* type);

llvm::Value* integer_to_float(Builder& builder, Rounding rounding, llvm::Value* value, bool is_signed,
                              llvm::Type* type);

}  // namespace cuvee::translate
