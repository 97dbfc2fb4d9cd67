#pragma once

#include <llvm/ADT/DenseSet.h>

#include "ptx-to-llvm/divergence.h"

// A block's barrier counts waves. Two warps of one wave that reach it at different places would be counted twice.
namespace cuvee::translate {

bool is_block_barrier(const llvm::Instruction& instruction);

struct SplitBarriers {
  std::vector<llvm::Instruction*> branches;
  llvm::DenseSet<llvm::Instruction*> barriers;  // that one warp may reach without the other
};

// `is_needed` says what other waves may be waiting for, if a warp does it on its way out of the kernel.
SplitBarriers find_split_barriers(llvm::Function& function, const Divergence& between_warps,
                                  llvm::function_ref<bool(const llvm::Instruction&)> is_needed);

}  // namespace cuvee::translate
