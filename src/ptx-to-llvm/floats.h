// What the floating-point families share. Unless it says otherwise, a function takes scalars and vectors alike.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "ptx-to-llvm/lowering.h"

namespace cuvee::translate {

using Values = llvm::SmallVector<llvm::Value*, 3>;

// An operand as `type`, which has its size: PTX gives some packed and 16-bit operands a bit type.
llvm::Value* read_as(Lowering& op, std::size_t index, ptx::Type type);

// Applies a scalar function to scalars, or to each element of vectors.
llvm::Value* per_element(Builder& builder, const Values& values, llvm::function_ref<llvm::Value*(const Values&)> apply);

llvm::Constant* float_like(const llvm::Value* like, double number);
bool is_bfloat(const llvm::Value* value);

// The bits of each element, as an integer of its size.
llvm::Value* element_bits(Builder& builder, llvm::Value* value);

llvm::Value* absolute(Builder& builder, llvm::Value* value);
llvm::Value* fused(Builder& builder, llvm::Value* a, llvm::Value* b, llvm::Value* c);
llvm::Value* sign_is_set(Builder& builder, llvm::Value* value);
llvm::Value* is_nan(Builder& builder, llvm::Value* value);

// NVIDIA's: every bit but the sign.
llvm::Value* canonical_nan(Builder& builder, llvm::Value* like);

// A 16-bit float as an f32, exactly, whatever the denormal mode. Any other value stays as it is.
llvm::Value* widen(Builder& builder, llvm::Value* value);

// A scalar as mantissa * 2^exponent, with the mantissa's magnitude in [0.5, 1), or else zero, infinite or NaN.
struct Split {
  llvm::Value* mantissa;
  llvm::Value* exponent;
};
Split split(Builder& builder, llvm::Value* value);
llvm::Value* scale(Builder& builder, llvm::Value* value, llvm::Value* exponent);

// .sat: to [+0, 1], and NaN to +0.
llvm::Value* saturate(Builder& builder, llvm::Value* value);
bool is_saturated(llvm::Value* value);

// .relu: what has its sign set to +0, and NaN to the canonical one.
llvm::Value* rectify(Builder& builder, llvm::Value* value);

// A denormal becomes a zero of its sign, whatever the mode.
llvm::Value* flush_in_code(Builder& builder, llvm::Value* value);

// An instruction's .ftz. Without that modifier, both functions return their argument.
class Flush {
 public:
  // `type` is what the modifier applies to: values of other types pass through.
  Flush(Lowering& op, ptx::Type type);

  // For a value that goes into or comes out of a floating-point instruction, which the mode can flush for nothing.
  llvm::Value* at_arithmetic(llvm::Value* value) const;

  // For a value that may never meet one.
  llvm::Value* now(llvm::Value* value) const;

 private:
  bool applies_to(const llvm::Value* value) const;

  Builder& builder_;
  llvm::Type* type_ = nullptr;  // of an element, or null without .ftz
  bool matters_ = true;
  bool by_mode_ = false;
};

}  // namespace cuvee::translate
