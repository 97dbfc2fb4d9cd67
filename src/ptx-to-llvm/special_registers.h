#pragma once

#include "ptx-to-llvm/lowering.h"

namespace cuvee::translate {

llvm::Value* read_special_register(Lowering& op, const ptx::Operand& operand);

// %ntid.x * %ntid.y * %ntid.z
llvm::Value* threads_in_block(Builder& builder);

// The bytes of scratch memory that each lane has in this launch.
llvm::Value* scratch_size(Builder& builder);

// Where the kernel's parameters end and its hidden arguments begin.
llvm::Value* hidden_arguments(Builder& builder);

}  // namespace cuvee::translate
