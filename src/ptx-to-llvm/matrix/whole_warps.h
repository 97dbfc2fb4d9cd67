#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>

namespace cuvee::translate {

// The basic blocks that are always executed by all 32 lanes of a warp together, or by none. Only there may a lane do
// another's work. PTX promises it for a matrix instruction, and the shape of the code around it tells of more.
//
// With `lanes` of 64, it is about both warps of a wave instead. Of those PTX promises nothing.
//
// Assumes that the function has no critical edge and no unreachable block.
class WholeWarps {
 public:
  WholeWarps(llvm::Function& function, unsigned lanes);

  unsigned lanes() const { return lanes_; }

  bool execute(const llvm::BasicBlock* block) const { return whole_.contains(block); }
  bool all_enter_together(const llvm::BasicBlock* block) const;

  // Of the whole blocks that lie on every path from `first` to `last`, the latest of those that are in the fewest
  // loops. `first` dominates `last`, and one of them is whole.
  llvm::BasicBlock* coolest_between(const llvm::BasicBlock* first, llvm::BasicBlock* last) const;

  const llvm::DominatorTree& dominators() const { return dominators_; }
  unsigned loop_depth(const llvm::BasicBlock* block) const { return loops_.getLoopDepth(block); }

 private:
  unsigned lanes_;
  llvm::DominatorTree dominators_;
  llvm::LoopInfo loops_;
  llvm::DenseSet<const llvm::BasicBlock*> whole_;
};

}  // namespace cuvee::translate
