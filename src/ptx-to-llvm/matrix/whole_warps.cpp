#include "ptx-to-llvm/matrix/whole_warps.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>

#include "ptx-to-llvm/divergence.h"
#include "ptx-to-llvm/launch_bounds.h"
#include "ptx-to-llvm/matrix/tiles.h"

namespace cuvee::translate {
namespace {

using llvm::BasicBlock;

// If all the `premises` are whole, so is the `conclusion`.
struct Rule {
  llvm::SmallVector<const BasicBlock*, 2> premises;
  const BasicBlock* conclusion;
};

// Whether a lane can get from `first` to the loop's next round, or out of the loop, before it gets to `last`.
bool may_end_round(const llvm::Loop& loop, const BasicBlock& first, const BasicBlock* last) {
  llvm::DenseSet<const BasicBlock*> seen;
  for (llvm::SmallVector<const BasicBlock*> pending(llvm::successors(&first)); !pending.empty();) {
    const BasicBlock* block = pending.pop_back_val();
    if (block == loop.getHeader() || !loop.contains(block)) return true;
    if (block != last && seen.insert(block).second) llvm::append_range(pending, llvm::successors(block));
  }
  return false;
}

class Rules {
 public:
  Rules(llvm::Function& function, Divergence::Kind kind, const llvm::DominatorTree& dominators,
        const llvm::LoopInfo& loops)
      : divergence_(function, kind), dominators_(dominators), loops_(loops) {
    for (const BasicBlock& block : function) {
      add_branch(block);
      add_reunion(block);
      const auto sources = llvm::to_vector<2>(llvm::predecessors(&block));
      if (llvm::none_of(sources, [&](const BasicBlock* from) { return divergence_.is_fork(from); })) {
        add({sources, &block});
      }
    }
    for (const llvm::Loop* loop : loops.getLoopsInPreorder()) add_loop(*loop);
  }

  void conclude(llvm::DenseSet<const BasicBlock*>& whole) const {
    for (auto pending = llvm::to_vector(whole); !pending.empty();) {
      for (const unsigned index : by_premise_.lookup(pending.pop_back_val())) {
        const Rule& rule = rules_[index];
        const bool holds = llvm::all_of(rule.premises, [&](const BasicBlock* block) { return whole.contains(block); });
        if (holds && whole.insert(rule.conclusion).second) pending.push_back(rule.conclusion);
      }
    }
  }

 private:
  void add(Rule rule) {
    for (const BasicBlock* premise : rule.premises) by_premise_[premise].push_back(rules_.size());
    rules_.push_back(std::move(rule));
  }

  // Where all lanes or none go one way, the same holds for the other.
  void add_branch(const BasicBlock& block) {
    const llvm::Instruction* branch = block.getTerminator();
    if (const BasicBlock* next = block.getSingleSuccessor(); next != nullptr && next->getSinglePredecessor()) {
      add({{next}, &block});
    }
    if (branch->getNumSuccessors() != 2) return;
    for (const unsigned side : {0, 1}) add({{&block, branch->getSuccessor(side)}, branch->getSuccessor(1 - side)});
  }

  // Two blocks that the same lanes execute in the same round of the same loop.
  void add_reunion(const BasicBlock& block) {
    const llvm::Loop* loop = loops_.getLoopFor(&block);
    const BasicBlock* later = divergence_.join(&block);
    while (later != nullptr && loops_.getLoopDepth(later) > loops_.getLoopDepth(&block))
      later = divergence_.join(later);
    if (later == nullptr || loops_.getLoopFor(later) != loop || !dominators_.dominates(&block, later)) return;
    if (loop != nullptr && may_end_round(*loop, block, later)) return;
    add({{&block}, later});
    add({{later}, &block});
  }

  // The lanes of a round are those that entered the loop, or those that completed the last round.
  void add_loop(const llvm::Loop& loop) {
    const BasicBlock* entry = loop.getLoopPredecessor();
    const BasicBlock* latch = loop.getLoopLatch();
    if (entry == nullptr || latch == nullptr) return;
    add({{loop.getHeader()}, entry});
    add({{loop.getHeader()}, latch});
    const bool loses_lanes = llvm::any_of(loop.blocks(), [&](const BasicBlock* block) {
      return divergence_.is_fork(block) &&
             (divergence_.join(block) == nullptr || !loop.contains(divergence_.join(block)));
    });
    if (!loses_lanes) add({{entry}, loop.getHeader()});
  }

  const Divergence divergence_;
  const llvm::DominatorTree& dominators_;
  const llvm::LoopInfo& loops_;
  std::vector<Rule> rules_;
  llvm::DenseMap<const BasicBlock*, llvm::SmallVector<unsigned>> by_premise_;
};

}  // namespace

WholeWarps::WholeWarps(llvm::Function& function, unsigned lanes)
    : lanes_(lanes), dominators_(function), loops_(dominators_) {
  const bool is_warp = lanes == Warp::kSize;
  for (const BasicBlock& block : function) {
    if (is_warp && llvm::any_of(block, is_deferred)) whole_.insert(&block);
  }
  llvm::ReversePostOrderTraversal<const llvm::Function*> order(&function);
  if (llvm::containsIrreducibleCFG<const BasicBlock*>(order, loops_)) return;
  const std::optional<BlockSize> block = known_block(*function.getParent());
  if (block && threads_in(*block) % lanes == 0 && function.getCallingConv() == llvm::CallingConv::AMDGPU_KERNEL) {
    whole_.insert(&function.getEntryBlock());
  }
  const Divergence::Kind in_warp =
      block && (*block)[0] % Warp::kSize == 0 ? Divergence::possible : Divergence::conceivable;
  Rules(function, is_warp ? in_warp : Divergence::between_warps, dominators_, loops_).conclude(whole_);
}

bool WholeWarps::all_enter_together(const BasicBlock* block) const {
  return execute(block) &&
         llvm::all_of(llvm::predecessors(block), [&](const BasicBlock* from) { return execute(from); });
}

BasicBlock* WholeWarps::coolest_between(const BasicBlock* first, BasicBlock* last) const {
  BasicBlock* best = nullptr;
  for (const llvm::DomTreeNode* node = dominators_.getNode(last);; node = node->getIDom()) {
    BasicBlock* block = node->getBlock();
    if (execute(block) && (best == nullptr || loop_depth(block) < loop_depth(best))) best = block;
    if (block == first) return best;
  }
}

}  // namespace cuvee::translate
