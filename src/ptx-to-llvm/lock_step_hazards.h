#pragma once

#include <llvm/IR/Function.h>

#include <vector>

#include "ptx-to-llvm/split_meetings.h"

namespace cuvee::translate {

// Where a function needs its lanes to make progress independently, as they do on NVIDIA's GPUs since Volta.
struct LockStepHazards {
  // Those whose sides can lead to meetings that lock step would hold apart, and those that close a loop which may spin
  // until another lane of the same wave writes to memory. Also the barriers at which one warp may wait for the other.
  std::vector<llvm::Instruction*> branches;
  // The back edges of all loops that may spin. Once lanes run apart near one, it can hold up the others.
  std::vector<std::pair<llvm::BasicBlock*, llvm::BasicBlock*>> spin_edges;
  Doubts doubts;
  // Where a wave holds two warps: the block's barriers that one may reach without the other.
  llvm::DenseSet<llvm::Instruction*> split_barriers;
};

LockStepHazards find_lock_step_hazards(llvm::Function& function);

}  // namespace cuvee::translate
