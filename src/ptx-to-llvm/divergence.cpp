#include "ptx-to-llvm/divergence.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/PatternMatch.h>

#include "ptx-to-llvm/launch_bounds.h"
#include "ptx-to-llvm/meeting.h"
#include "ptx-to-llvm/warp.h"

namespace cuvee::translate {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::Value;
using namespace llvm::PatternMatch;
namespace Intrinsic = llvm::Intrinsic;

bool is_whole_warp(const Instruction& meeting) { return match(members_of(meeting), m_AllOnes()); }

bool varies_by_itself(const Instruction& instruction) {
  if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(instruction)) return true;
  if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
    return load->getPointerAddressSpace() == kLocal || load->getPointerAddressSpace() == kGeneric;
  }
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  if (call == nullptr || meeting_of(instruction)) return false;
  if (call->getIntrinsicID() == Intrinsic::not_intrinsic) return !call->doesNotAccessMemory();
  return llvm::is_contained<Intrinsic::ID>({Intrinsic::amdgcn_workitem_id_x, Intrinsic::amdgcn_workitem_id_y,
                                            Intrinsic::amdgcn_workitem_id_z, Intrinsic::amdgcn_mbcnt_lo},
                                           call->getIntrinsicID());
}

// Whether two warps can get different results from the same operands.
bool belongs_to_warp(Instruction& instruction) {
  const std::optional<Meeting> kind = meeting_of(instruction);
  if (!kind) return match(&instruction, m_Intrinsic<Intrinsic::amdgcn_ballot>());
  return kind >= Meeting::ballot && kind != Meeting::block_count;
}

// Whether it is %tid.y or %tid.z, and no row or plane of the block ends within a group of so many threads.
bool is_same_in_group(Instruction& instruction, const BlockSize& block, unsigned threads) {
  const auto [x, y, z] = block;
  if (match(&instruction, m_Intrinsic<Intrinsic::amdgcn_workitem_id_y>())) return y == 1 || x % threads == 0;
  return match(&instruction, m_Intrinsic<Intrinsic::amdgcn_workitem_id_z>()) && (z == 1 || x * y % threads == 0);
}

bool numbers_lanes(Instruction& instruction) {
  return match(&instruction,
               m_CombineOr(m_Intrinsic<Intrinsic::amdgcn_workitem_id_x>(), m_Intrinsic<Intrinsic::amdgcn_mbcnt_lo>()));
}

bool drops_lane(Instruction& instruction) {
  std::uint64_t number = 0;
  if (match(&instruction, m_Shr(m_Value(), m_ConstantInt(number)))) return number >= 5;
  if (match(&instruction, m_And(m_Value(), m_ConstantInt(number)))) return number % Warp::kSize == 0;
  return match(&instruction, m_IDiv(m_Value(), m_Value()));
}

// The thread's number in its block, or in a grid whose blocks have a constant number of whole warps.
bool numbers_threads(Value* value) {
  const auto thread = m_Intrinsic<Intrinsic::amdgcn_workitem_id_x>();
  const auto block = m_Intrinsic<Intrinsic::amdgcn_workgroup_id_x>();
  std::uint64_t number = 0;
  match(value, m_ZExtOrSExt(m_Value(value)));
  if (match(value, m_c_Add(thread, m_Shl(block, m_ConstantInt(number))))) return number >= 5;
  if (match(value, m_c_Add(thread, m_c_Mul(block, m_ConstantInt(number))))) return number % Warp::kSize == 0;
  return match(value, thread);
}

bool is_about_warp_number(Instruction& instruction) {
  if (instruction.getNumOperands() != 2 || !numbers_threads(instruction.getOperand(0))) return false;
  const auto thread = m_Value();
  std::uint64_t number = 0;
  llvm::CmpPredicate predicate;
  if (match(&instruction, m_Shr(thread, m_ConstantInt(number)))) return number >= 5;
  if (match(&instruction, m_And(thread, m_ConstantInt(number)))) return number % Warp::kSize == 0;
  if (!match(&instruction, m_ICmp(predicate, thread, m_ConstantInt(number)))) return false;
  if (llvm::ICmpInst::isLT(predicate) || llvm::ICmpInst::isGE(predicate)) return number % Warp::kSize == 0;
  return llvm::ICmpInst::isRelational(predicate) && (number + 1) % Warp::kSize == 0;
}

// Whether all lanes get the same result, though this operand differs between them.
bool evens_out(const llvm::Use& operand) {
  auto& instruction = *llvm::cast<Instruction>(operand.getUser());
  const std::optional<Meeting> kind = meeting_of(instruction);
  if (!kind) return match(&instruction, m_Intrinsic<Intrinsic::amdgcn_ballot>());
  if (!is_whole_warp(instruction)) return false;
  if (kind == Meeting::shuffle_index) {
    return operand.getOperandNo() == 0 && match(instruction.getOperand(2), m_SpecificInt(31));
  }
  return kind == Meeting::ballot || kind >= Meeting::reduce_add;
}

}  // namespace

void walk(BasicBlock* start, const BasicBlock* end, llvm::function_ref<bool(Instruction&)> stops) {
  llvm::DenseSet<BasicBlock*> seen;
  for (llvm::SmallVector<BasicBlock*> pending{start}; !pending.empty();) {
    BasicBlock* block = pending.pop_back_val();
    if (block == end || !seen.insert(block).second || llvm::any_of(*block, stops)) continue;
    llvm::append_range(pending, llvm::successors(block));
  }
}

Divergence::Divergence(llvm::Function& function, Kind kind) : kind_(kind), post_dominators_(function) {
  mark_all(function);
  if (kind < possible) return;
  for (Instruction& instruction : llvm::instructions(function)) {
    if (cancels_lanes(instruction)) even_comparisons_.insert(&instruction);
  }
  if (even_comparisons_.empty()) return;
  varying_.clear();
  forks_.clear();
  mark_all(function);
}

// Whether it compares a varying value with itself plus what does not vary, as a look-back over earlier warps does.
bool Divergence::cancels_lanes(Instruction& instruction) const {
  if (!llvm::isa<llvm::ICmpInst>(instruction) || !varying_.contains(instruction.getOperand(0))) return false;
  const auto varying_term = [&](Value* value) {
    Value *first = nullptr, *second = nullptr;
    while (match(value, m_Add(m_Value(first), m_Value(second))) &&
           varying_.contains(first) != varying_.contains(second))
      value = varying_.contains(first) ? first : second;
    return value;
  };
  // Only inside its loop is a counter as far from its start in all lanes.
  const auto origin = [&](Value* value) {
    Value* term = varying_term(value);
    auto* counter = llvm::dyn_cast<llvm::PHINode>(term);
    if (counter == nullptr || !llvm::is_contained(counter->blocks(), instruction.getParent())) return term;
    llvm::SmallVector<Value*, 2> starts;
    for (Value* incoming : counter->incoming_values()) {
      if (varying_term(incoming) != counter) starts.push_back(varying_term(incoming));
    }
    return starts.size() == 1 ? starts.front() : term;
  };
  return origin(instruction.getOperand(0)) == origin(instruction.getOperand(1));
}

void Divergence::mark_all(llvm::Function& function) {
  if (kind_ != likely && function.getCallingConv() != llvm::CallingConv::AMDGPU_KERNEL) {
    for (llvm::Argument& argument : function.args()) mark(&argument);
  }
  const std::optional<BlockSize> block = known_block(*function.getParent());
  const bool counts_lanes = block && thread_x_counts_lanes(*block);
  trusts_warp_numbers_ = kind_ >= possible || (kind_ == conceivable && counts_lanes);
  for (Instruction& instruction : llvm::instructions(function)) {
    if (block && is_same_in_group(instruction, *block, kind_ == between_warps ? 2 * Warp::kSize : Warp::kSize))
      continue;
    if (kind_ == likely ? numbers_lanes(instruction) : varies_by_itself(instruction)) mark(&instruction);
    if (kind_ == between_warps && belongs_to_warp(instruction)) mark(&instruction);
  }
  while (!pending_.empty()) {
    Value* value = pending_.back();
    pending_.pop_back();
    auto* branch = llvm::dyn_cast<Instruction>(value);
    if (branch != nullptr && branch->isTerminator() && branch->getNumSuccessors() > 1)
      mark_effects_of(branch->getParent());
    for (llvm::Use& use : value->uses()) mark_user(use);
  }
}

void Divergence::mark(Value* value) {
  if (varying_.insert(value).second) pending_.push_back(value);
}

void Divergence::mark_user(llvm::Use& varying) {
  auto& user = *llvm::cast<Instruction>(varying.getUser());
  if (kind_ == between_warps ? meeting_of(user) == Meeting::block_count : evens_out(varying)) return;
  if (trusts_warp_numbers_ && is_about_warp_number(user)) return;
  if (even_comparisons_.contains(&user)) return;
  if (kind_ == likely && drops_lane(user)) return;
  mark(&user);
}

BasicBlock* Divergence::join(const BasicBlock* fork) const {
  return post_dominators_.getNode(fork)->getIDom()->getBlock();
}

llvm::DenseSet<BasicBlock*> Divergence::region(BasicBlock* fork) const {
  const BasicBlock* end = join(fork);
  llvm::DenseSet<BasicBlock*> blocks;
  for (llvm::SmallVector<BasicBlock*> pending(llvm::successors(fork)); !pending.empty();) {
    BasicBlock* block = pending.pop_back_val();
    if (block != end && blocks.insert(block).second) llvm::append_range(pending, llvm::successors(block));
  }
  return blocks;
}

// Lanes disagree where their paths from the fork merge, and about what they take out of a loop that they leave apart.
void Divergence::mark_effects_of(BasicBlock* fork) {
  forks_.push_back(fork);
  if (kind_ == likely) return;
  BasicBlock* end = join(fork);

  // A block is a merge if paths reach it from different successors of the fork, or after another merge.
  llvm::DenseMap<BasicBlock*, BasicBlock*> origins;
  llvm::SmallVector<std::pair<BasicBlock*, BasicBlock*>> pending;
  for (BasicBlock* successor : llvm::successors(fork)) pending.emplace_back(successor, successor);
  llvm::DenseSet<BasicBlock*> merges;
  while (!pending.empty()) {
    const auto [block, origin] = pending.pop_back_val();
    const auto [known, is_new] = origins.try_emplace(block, origin);
    if (!is_new && (known->second == origin || !merges.insert(block).second)) continue;
    if (block == end || block == fork) continue;
    for (BasicBlock* successor : llvm::successors(block)) pending.emplace_back(successor, is_new ? origin : block);
  }
  for (BasicBlock* merge : merges) {
    for (llvm::PHINode& phi : merge->phis()) {
      if (phi.hasConstantValue() == nullptr) mark(&phi);
    }
  }

  if (!origins.contains(fork)) return;
  llvm::DenseSet<BasicBlock*> loop;
  for (llvm::SmallVector<BasicBlock*> inside{fork}; !inside.empty();) {
    BasicBlock* block = inside.pop_back_val();
    if (block != end && origins.contains(block) && loop.insert(block).second)
      llvm::append_range(inside, llvm::predecessors(block));
  }
  for (BasicBlock* block : loop) {
    for (Instruction& instruction : *block) {
      for (llvm::Use& use : instruction.uses()) {
        if (!loop.contains(llvm::cast<Instruction>(use.getUser())->getParent())) mark_user(use);
      }
    }
  }
}

}  // namespace cuvee::translate
