#pragma once

#include <llvm/IR/IRBuilder.h>

#include "ptx-parser/names.h"

namespace cuvee::translate {

using Builder = llvm::IRBuilder<>;

// AMDGPU's address spaces.
constexpr unsigned kGeneric = 0;
constexpr unsigned kGlobal = 1;
constexpr unsigned kShared = 3;
constexpr unsigned kConstant = 4;
constexpr unsigned kLocal = 5;

constexpr unsigned pointer_bits(unsigned space) { return space == kShared || space == kLocal ? 32 : 64; }

// i1, half, bfloat, float or double, a vector of two for .f16x2, .bf16x2, .f32x2, .u16x2 and .s16x2, and otherwise the
// integer of the type's size.
llvm::Type* value_type(llvm::LLVMContext& context, ptx::Type type);

// The same bits as an integer.
llvm::Value* to_bits(Builder& builder, llvm::Value* value);

// The bits of `value` as `type`, cut or extended if the sizes differ.
llvm::Value* reinterpret(Builder& builder, llvm::Value* value, llvm::Type* type, bool sign_extend = false);

}  // namespace cuvee::translate
