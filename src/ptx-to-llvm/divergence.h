#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/Analysis/PostDominators.h>

#include <vector>

namespace cuvee::translate {

// The branches at which the lanes of a warp may part. LLVM's own analysis knows neither meetings nor that CUDA programs
// branch on their warp's number all the time.
class Divergence {
 public:
  enum Kind {
    // Where the two warps of a wave may part too.
    between_warps,
    conceivable,
    // Less those on %tid.x / 32 and %tid.x < 32 * n, which part lanes only in a block of several rows that are longer
    // than a warp and not a whole number of warps. Less those on x + a < x + b, too, which part them only on overflow.
    possible,
    // Only those on what is computed from %laneid and %tid.x, and not past a division by the warp's size.
    likely,
  };

  Divergence(llvm::Function& function, Kind kind);

  // The blocks that end in such a branch.
  const std::vector<llvm::BasicBlock*>& forks() const { return forks_; }
  bool is_fork(const llvm::BasicBlock* block) const { return varying_.contains(block->getTerminator()); }

  // Where all the lanes that parted at `fork` are together again, or null if that is the end of the function.
  llvm::BasicBlock* join(const llvm::BasicBlock* fork) const;

  // The blocks between a fork and its join.
  llvm::DenseSet<llvm::BasicBlock*> region(llvm::BasicBlock* fork) const;

 private:
  void mark_all(llvm::Function& function);
  bool cancels_lanes(llvm::Instruction& instruction) const;
  void mark(llvm::Value* value);
  void mark_user(llvm::Use& varying);
  void mark_effects_of(llvm::BasicBlock* fork);

  Kind kind_;
  bool trusts_warp_numbers_ = false;
  llvm::PostDominatorTree post_dominators_;
  llvm::DenseSet<const llvm::Value*> varying_;
  llvm::DenseSet<const llvm::Value*> even_comparisons_;
  std::vector<llvm::Value*> pending_;
  std::vector<llvm::BasicBlock*> forks_;
};

// Walks forward from `start` until `stops` says so for an instruction, or `end` is reached.
void walk(llvm::BasicBlock* start, const llvm::BasicBlock* end, llvm::function_ref<bool(llvm::Instruction&)> stops);

}  // namespace cuvee::translate
