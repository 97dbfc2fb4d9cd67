#pragma once

#include <llvm/IR/Function.h>

#include <vector>

namespace cuvee::translate {

// Where a function needs its lanes to make progress independently, as they do on NVIDIA's GPUs since Volta.
struct LockStepHazards {
  // The back edges of loops that may spin until another lane of the same warp writes to memory.
  std::vector<std::pair<llvm::BasicBlock*, llvm::BasicBlock*>> spin_edges;
  // Whether the two sides of a branch can lead to meetings of the same kind that lock step would hold apart.
  bool has_split_meeting = false;

  explicit operator bool() const { return has_split_meeting || !spin_edges.empty(); }
};

LockStepHazards find_lock_step_hazards(llvm::Function& function);

}  // namespace cuvee::translate
