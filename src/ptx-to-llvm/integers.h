// Integer operations that several families share. None makes poison, and each folds when its amounts are constants.
#pragma once

#include <cstdint>

#include "ptx-to-llvm/types.h"
#include "support/gpu_target.h"

namespace cuvee::translate {

inline unsigned width_of(const llvm::Value* value) { return value->getType()->getScalarSizeInBits(); }

// `number`, cut to the type of `like`, in every element.
llvm::Constant* integer_like(const llvm::Value* like, std::int64_t number);

llvm::Value* integer_min(Builder& builder, llvm::Value* a, llvm::Value* b, bool is_signed);
llvm::Value* integer_max(Builder& builder, llvm::Value* a, llvm::Value* b, bool is_signed);
llvm::Value* magnitude_of(Builder& builder, llvm::Value* value);

// Limits `value` to the range of an integer of `bits` bits. Its type stays.
llvm::Value* clamp_to_range(Builder& builder, llvm::Value* value, bool is_signed, unsigned bits, bool to_signed);

// PTX's shifts: the amount is an i32, and one past the width shifts everything out.
llvm::Value* shift_left(Builder& builder, llvm::Value* value, llvm::Value* amount);
llvm::Value* shift_right(Builder& builder, llvm::Value* value, llvm::Value* amount, bool is_signed);

// Bits [first, first + count) of `value`, extended to its type.
llvm::Value* extract_field(Builder& builder, llvm::Value* value, unsigned first, unsigned count, bool is_signed);

// The bits of `ones` where `mask` is set, and of `zeros` elsewhere.
llvm::Value* select_bits(Builder& builder, llvm::Value* mask, llvm::Value* ones, llvm::Value* zeros);

// `sum` plus the products of the elements of two i32. Their types have 8 bits each, or 4.
llvm::Value* dot_product(Builder& builder, const GpuTarget& target, ptx::Type a_type, llvm::Value* a, ptx::Type b_type,
                         llvm::Value* b, llvm::Value* sum);

}  // namespace cuvee::translate
