#include "ptx-to-llvm/split_barriers.h"

#include <llvm/IR/CycleInfo.h>
#include <llvm/IR/InstIterator.h>

#include "ptx-to-llvm/meeting.h"

namespace cuvee::translate {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;

// What a warp can come to on one side of a fork, up to its first barrier.
struct Side {
  llvm::SmallPtrSet<Instruction*, 4> barriers;
  bool joins = false;
  bool repeats_fork = false;
  bool is_needed = false;
};

bool reaches_barrier(BasicBlock* start) {
  bool found = false;
  walk(start, nullptr, [&](Instruction& instruction) { return found = found || is_block_barrier(instruction); });
  return found;
}

class Finder {
 public:
  Finder(llvm::Function& function, const Divergence& divergence, llvm::function_ref<bool(const Instruction&)> is_needed)
      : divergence_(divergence), is_needed_(is_needed) {
    cycles_.compute(function);
  }

  bool splits(BasicBlock* fork) const {
    llvm::SmallVector<Side, 2> sides;
    for (BasicBlock* start : llvm::successors(fork)) sides.push_back(explore(fork, start));
    for (const Side& side : sides) {
      for (const Side& other : sides) {
        if (&side != &other && !side.barriers.empty() && leaves_behind(fork, side, other)) return true;
      }
    }
    return false;
  }

  // Whether every path from the fork to its join passes as many barriers. If not, the warps stay out of step after it.
  bool is_balanced(BasicBlock* fork) const {
    llvm::DenseMap<BasicBlock*, std::size_t> passed;
    llvm::SmallVector<std::pair<BasicBlock*, std::size_t>> pending;
    for (BasicBlock* start : llvm::successors(fork)) pending.emplace_back(start, 0);
    while (!pending.empty()) {
      const auto [block, count] = pending.pop_back_val();
      const auto [known, is_new] = passed.try_emplace(block, count);
      if (known->second != count) return false;
      if (!is_new || block == divergence_.join(fork)) continue;
      const std::size_t after = count + llvm::count_if(*block, is_block_barrier);
      for (BasicBlock* next : llvm::successors(block)) pending.emplace_back(next, after);
    }
    return true;
  }

 private:
  Side explore(BasicBlock* fork, BasicBlock* start) const {
    BasicBlock* join = divergence_.join(fork);
    Side side{.joins = start == join};
    walk(start, join, [&](Instruction& instruction) {
      if (is_block_barrier(instruction)) return side.barriers.insert(&instruction), true;
      if (&instruction == fork->getTerminator()) return side.repeats_fork = true;
      side.is_needed = side.is_needed || is_needed_(instruction);
      if (instruction.isTerminator() && llvm::is_contained(llvm::successors(&instruction), join)) side.joins = true;
      return false;
    });
    return side;
  }

  // Whether the wave could hold a barrier of `side` while the other warp stands before something that it should have
  // done by then. Where both can reach the same barriers, a later branch chooses between them.
  bool leaves_behind(BasicBlock* fork, const Side& side, const Side& other) const {
    if (other.barriers.empty() && !other.repeats_fork && other.is_needed) return true;
    if (!llvm::all_of(other.barriers, [&](Instruction* barrier) { return side.barriers.contains(barrier); }))
      return true;
    const llvm::Cycle* loop = cycles_.getCycle(fork);
    const auto is_in_loop = [&](Instruction* barrier) { return loop->contains(barrier->getParent()); };
    if (other.repeats_fork && llvm::any_of(side.barriers, is_in_loop)) return true;
    return other.joins && reaches_barrier(divergence_.join(fork));
  }

  const Divergence& divergence_;
  llvm::function_ref<bool(const Instruction&)> is_needed_;
  llvm::CycleInfo cycles_;
};

}  // namespace

bool is_block_barrier(const Instruction& instruction) {
  const std::optional<Meeting> kind = meeting_of(instruction);
  return kind == Meeting::block_sync || kind == Meeting::block_count;
}

SplitBarriers find_split_barriers(llvm::Function& function, const Divergence& between_warps,
                                  llvm::function_ref<bool(const Instruction&)> is_needed) {
  if (llvm::none_of(llvm::instructions(function), is_block_barrier)) return {};
  const Finder finder(function, between_warps, is_needed);
  SplitBarriers split;
  for (BasicBlock* fork : between_warps.forks()) {
    if (!finder.splits(fork)) continue;
    split.branches.push_back(fork->getTerminator());
    const BasicBlock* end = finder.is_balanced(fork) ? between_warps.join(fork) : nullptr;
    for (BasicBlock* start : llvm::successors(fork)) {
      walk(start, end, [&](Instruction& instruction) {
        if (is_block_barrier(instruction)) split.barriers.insert(&instruction);
        return false;
      });
    }
  }
  return split;
}

}  // namespace cuvee::translate
