#include "ptx-to-llvm/split_meetings.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/PatternMatch.h>

#include <map>

#include "ptx-to-llvm/meeting.h"

namespace cuvee::translate {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::Value;
using namespace llvm::PatternMatch;

// If its mask is that of the active lanes, they are all there already.
bool can_miss_lanes(const Instruction& instruction) {
  return meeting_of(instruction) && !is_aligned_meeting(instruction) &&
         !match(members_of(instruction), m_Intrinsic<llvm::Intrinsic::amdgcn_ballot>());
}

bool can_meet(const Instruction& a, const Instruction& b) {
  if (&a == &b || meeting_of(a) != meeting_of(b) || !can_miss_lanes(a) || !can_miss_lanes(b)) return false;
  return members_of(a) == members_of(b) || !llvm::isa<llvm::Constant>(members_of(a)) ||
         !llvm::isa<llvm::Constant>(members_of(b));
}

// Whether a side leads, on every path, to an aligned meeting before the join. Then whole warps take that side.
bool is_taken_by_whole_warps(BasicBlock* fork, const Divergence& divergence) {
  const BasicBlock* end = divergence.join(fork);
  for (const BasicBlock* block : llvm::successors(fork)) {
    for (; block != end && block != nullptr; block = divergence.join(block)) {
      if (llvm::any_of(*block, is_aligned_meeting)) return true;
    }
  }
  return false;
}

bool splits_meeting(BasicBlock* fork, const Divergence& divergence) {
  using Meetings = llvm::SmallPtrSet<Instruction*, 4>;
  std::vector<Meetings> sides;
  for (BasicBlock* side : llvm::successors(fork)) {
    Meetings first;
    // Those of part of the warp can be passed without the lanes on the other side.
    walk(side, divergence.join(fork), [&](Instruction& instruction) {
      if (&instruction == fork->getTerminator()) return true;
      if (!meeting_of(instruction)) return false;
      first.insert(&instruction);
      return match(members_of(instruction), m_AllOnes());
    });
    // If both sides can reach both, a later branch chooses between them.
    for (const Meetings& other : sides) {
      for (Instruction* a : first) {
        const auto splits = [&](Instruction* b) {
          return can_meet(*a, *b) && !(other.contains(a) && first.contains(b));
        };
        if (llvm::any_of(other, splits)) return true;
      }
    }
    sides.push_back(std::move(first));
  }
  return false;
}

// Whether the lanes on one side of the fork reach a meeting of the whole warp, and the others pass the join and then
// reach one of the same kind: `@p shfl.sync` and `@!p shfl.sync`, say, or one meeting in different turns of a loop.
bool overtakes_meeting(BasicBlock* fork, const Divergence& divergence) {
  BasicBlock* join = divergence.join(fork);
  if (join == nullptr) return false;
  const auto first_meetings = [](BasicBlock* start, const BasicBlock* end, bool& reaches_end) {
    std::vector<Instruction*> found;
    reaches_end = reaches_end || start == end;
    walk(start, end, [&](Instruction& instruction) {
      if (instruction.isTerminator() && llvm::is_contained(llvm::successors(&instruction), end)) reaches_end = true;
      if (!meeting_of(instruction) || !match(members_of(instruction), m_AllOnes())) return false;
      if (!is_aligned_meeting(instruction)) found.push_back(&instruction);
      return true;
    });
    return found;
  };
  std::vector<Instruction*> before;
  bool overtakes = false;
  for (BasicBlock* side : llvm::successors(fork)) llvm::append_range(before, first_meetings(side, join, overtakes));
  if (before.empty() || !overtakes) return false;
  return llvm::any_of(first_meetings(join, nullptr, overtakes), [&](Instruction* later) {
    return llvm::any_of(before, [&](Instruction* earlier) { return meeting_of(*earlier) == meeting_of(*later); });
  });
}

// A bit for each kind of meeting.
using Kinds = std::uint32_t;

Kinds kinds_of(const Instruction& instruction) {
  const std::optional<Meeting> kind = meeting_of(instruction);
  return kind && can_miss_lanes(instruction) ? Kinds{1} << static_cast<unsigned>(*kind) : 0;
}

// The meetings that lanes can reach before the whole warp is together at an aligned one.
class Outlook {
 public:
  explicit Outlook(llvm::Function& function) {
    llvm::SmallVector<BasicBlock*> pending;
    for (BasicBlock& block : function) {
      Summary& summary = summaries_[&block];
      for (const Instruction& instruction : block) {
        summary.is_border = is_aligned_meeting(instruction);
        if (summary.is_border) break;
        summary.own |= kinds_of(instruction);
      }
      summary.ahead = summary.own;
      if (summary.own != 0) pending.push_back(&block);
    }
    while (!pending.empty()) {
      BasicBlock* block = pending.pop_back_val();
      const Kinds kinds = from(block);
      for (BasicBlock* previous : llvm::predecessors(block)) {
        Summary& summary = summaries_[previous];
        if (summary.is_border || (kinds & ~summary.ahead) == 0) continue;
        summary.ahead |= kinds;
        pending.push_back(previous);
      }
    }
  }

  Kinds from(const BasicBlock* start) const { return summaries_.at(start).ahead; }

  Kinds between(BasicBlock* start, const BasicBlock* end) const {
    Kinds kinds = 0;
    llvm::DenseSet<BasicBlock*> seen;
    for (llvm::SmallVector<BasicBlock*> pending{start}; !pending.empty();) {
      BasicBlock* block = pending.pop_back_val();
      if (block == end || (from(block) & ~kinds) == 0 || !seen.insert(block).second) continue;
      const Summary& summary = summaries_.at(block);
      kinds |= summary.own;
      if (!summary.is_border) llvm::append_range(pending, llvm::successors(block));
    }
    return kinds;
  }

 private:
  struct Summary {
    Kinds own = 0;
    Kinds ahead = 0;
    bool is_border = false;
  };
  llvm::DenseMap<const BasicBlock*, Summary> summaries_;
};

// The kinds that lanes on one side can reach before the join, and those on another side at all.
Kinds doubtful_kinds(BasicBlock* fork, const Divergence& divergence, const Outlook& outlook) {
  Kinds kinds = 0;
  for (BasicBlock* side : llvm::successors(fork)) {
    Kinds others = 0;
    for (const BasicBlock* other : llvm::successors(fork)) others |= other == side ? 0 : outlook.from(other);
    if (others != 0) kinds |= others & outlook.between(side, divergence.join(fork));
  }
  return kinds;
}

// A branch's condition, the same for its opposite, and the successor that is taken when it holds.
using Condition = std::tuple<unsigned, Value*, Value*>;
std::pair<Condition, unsigned> condition_of(const llvm::BranchInst& branch) {
  Value* test = branch.getCondition();
  unsigned side = 0;
  for (Value* opposite = nullptr; match(test, m_Not(m_Value(opposite))); test = opposite) side ^= 1;
  const auto* comparison = llvm::dyn_cast<llvm::CmpInst>(test);
  if (comparison == nullptr) return {{0, test, nullptr}, side};
  const auto predicate = std::min(comparison->getPredicate(), comparison->getInversePredicate());
  if (predicate != comparison->getPredicate()) side ^= 1;
  return {{predicate, comparison->getOperand(0), comparison->getOperand(1)}, side};
}

// `if (p) meet(); if (!p) meet();` is the two sides of one branch, written apart.
std::vector<Instruction*> find_opposite_branches(const Doubts& doubts, const Divergence& possible,
                                                 const Outlook& outlook) {
  using Sides = std::array<Kinds, 2>;
  std::map<Condition, Sides> by_condition;
  std::vector<std::tuple<Instruction*, Condition, Sides>> candidates;
  for (BasicBlock* fork : possible.forks()) {
    auto* branch = llvm::dyn_cast<llvm::BranchInst>(fork->getTerminator());
    if (branch == nullptr) continue;
    const auto [condition, holds] = condition_of(*branch);
    Sides own;
    for (const unsigned side : {0, 1})
      own[side] = outlook.between(branch->getSuccessor(side ^ holds), possible.join(fork));
    if (own[0] != 0 && own[1] != 0) continue;
    for (const unsigned side : {0, 1}) by_condition[condition][side] |= own[side];
    if (doubts.branches.contains(branch)) candidates.emplace_back(branch, condition, own);
  }
  std::vector<Instruction*> branches;
  for (const auto& [branch, condition, own] : candidates) {
    const Sides& all = by_condition[condition];
    if (((own[0] & all[1]) | (own[1] & all[0])) != 0) branches.push_back(branch);
  }
  return branches;
}

Doubts find_doubts(llvm::Function& function, const Outlook& outlook) {
  const Divergence divergence(function, Divergence::conceivable);
  Doubts doubts;
  Kinds kinds = 0;
  llvm::SetVector<BasicBlock*> reached;
  for (BasicBlock* fork : divergence.forks()) {
    const Kinds more = doubtful_kinds(fork, divergence, outlook);
    if (more == 0 || is_taken_by_whole_warps(fork, divergence)) continue;
    kinds |= more;
    doubts.branches.insert(fork->getTerminator());
    reached.insert_range(llvm::successors(fork));
  }
  for (std::size_t index = 0; index < reached.size(); ++index) {
    BasicBlock* block = reached[index];
    const auto border = llvm::find_if(*block, is_aligned_meeting);
    for (Instruction& instruction : llvm::make_range(block->begin(), border)) {
      if ((kinds_of(instruction) & kinds) != 0) doubts.meetings.insert(&instruction);
    }
    if (border == block->end()) reached.insert_range(llvm::successors(block));
  }
  return doubts;
}

}  // namespace

SplitMeetings find_split_meetings(llvm::Function& function, const Divergence& possible) {
  if (llvm::none_of(llvm::instructions(function), can_miss_lanes)) return {};
  const Outlook outlook(function);
  Doubts doubts = find_doubts(function, outlook);
  if (doubts.branches.empty()) return {};
  std::vector<Instruction*> branches = find_opposite_branches(doubts, possible, outlook);
  const Divergence likely(function, Divergence::likely);
  for (Instruction* branch : doubts.branches) {
    BasicBlock* fork = branch->getParent();
    if ((possible.is_fork(fork) && splits_meeting(fork, possible)) ||
        (likely.is_fork(fork) && overtakes_meeting(fork, likely))) {
      branches.push_back(branch);
    }
  }
  return {std::move(doubts), std::move(branches)};
}

}  // namespace cuvee::translate
