#include "ptx-to-llvm/lock_step_hazards.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/CycleInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include "ptx-to-llvm/device_library.h"
#include "ptx-to-llvm/divergence.h"
#include "ptx-to-llvm/meeting.h"
#include "ptx-to-llvm/pair_warps.h"
#include "ptx-to-llvm/split_barriers.h"
#include "ptx-to-llvm/split_meetings.h"

namespace cuvee::translate {
namespace {

using llvm::BasicBlock;
using llvm::Cycle;
using llvm::Instruction;
using llvm::Value;
using namespace llvm::PatternMatch;

Value* without_casts(Value* value) {
  while (llvm::isa<llvm::BitCastInst, llvm::ZExtInst, llvm::TruncInst>(value))
    value = llvm::cast<Instruction>(value)->getOperand(0);
  return value;
}

bool is_made_in(const Cycle& cycle, const Value* value) {
  const auto* instruction = llvm::dyn_cast<Instruction>(value);
  return instruction != nullptr && cycle.contains(instruction->getParent());
}

// A loop that repeats a compare-and-swap with the value it last saw always lets one lane through.
bool is_retry_test(const Cycle& cycle, const Instruction& test) {
  if (!llvm::isa<llvm::CmpInst>(test)) return false;
  for (const unsigned side : {0, 1}) {
    Value* pair = nullptr;
    if (!match(without_casts(test.getOperand(side)), m_ExtractValue<0>(m_Value(pair)))) continue;
    auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(pair);
    if (swap == nullptr) continue;
    Value* expected = without_casts(swap->getCompareOperand());
    if (expected == without_casts(test.getOperand(1 - side)) && is_made_in(cycle, expected)) return true;
  }
  return false;
}

unsigned count_in(const Cycle& cycle, llvm::function_ref<bool(const Instruction&)> matches) {
  unsigned count = 0;
  for (const BasicBlock* block : cycle.blocks()) count += llvm::count_if(*block, matches);
  return count;
}

// Whether each turn of the loop adds one constant to this.
bool is_counter(const Cycle& cycle, const llvm::PHINode& phi) {
  if (phi.getParent() != cycle.getHeader()) return false;
  const Value* next = nullptr;
  for (const auto& [value, block] : llvm::zip(phi.incoming_values(), phi.blocks())) {
    if (cycle.contains(block) && std::exchange(next, value.get()) != nullptr) return false;
  }
  const llvm::APInt* step = nullptr;
  return (match(next, m_Add(m_Specific(&phi), m_APInt(step))) ||
          match(next, m_PtrAdd(m_Specific(&phi), m_APInt(step)))) &&
         !step->isZero() && step->abs().getActiveBits() <= step->getBitWidth() / 2;
}

// Whether an address or index is a new one in each turn. One that wraps around a table is not.
bool advances(const Cycle& cycle, const Value* value) {
  constexpr unsigned kLargestShift = 16;
  while (is_made_in(cycle, value) &&
         (value->getType()->isPointerTy() || value->getType()->getScalarSizeInBits() >= 32)) {
    if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(value)) return is_counter(cycle, *phi);
    const Value *first = nullptr, *second = nullptr;
    const llvm::APInt* factor = nullptr;
    if (match(value, m_Add(m_Value(first), m_Value(second))) ||
        match(value, m_PtrAdd(m_Value(first), m_Value(second)))) {
      if (is_made_in(cycle, second)) std::swap(first, second);
      if (is_made_in(cycle, second)) return false;
    } else if (match(value, m_Mul(m_Value(first), m_APInt(factor)))) {
      if (factor->countr_zero() > kLargestShift) return false;
    } else if (match(value, m_Shl(m_Value(first), m_APInt(factor)))) {
      if (factor->ugt(kLargestShift)) return false;
    } else if (llvm::isa<llvm::SExtInst, llvm::ZExtInst, llvm::IntToPtrInst, llvm::AddrSpaceCastInst>(value)) {
      first = llvm::cast<Instruction>(value)->getOperand(0);
    }
    if (first == nullptr) return false;
    value = first;
  }
  return false;
}

// Whether repeating this can be a way to watch for another thread's write.
bool polls(const Cycle& cycle, const Instruction& read) {
  const bool reads = llvm::isa<llvm::LoadInst, llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(read);
  if (!reads || advances(cycle, read.getOperand(0))) return false;
  if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&read)) {
    if (!load->isSimple()) return true;
    return !is_made_in(cycle, load->getPointerOperand()) && load->getPointerAddressSpace() != kConstant &&
           count_in(cycle, [](const Instruction& other) { return llvm::isa<llvm::FenceInst>(other); }) > 0;
  }
  const auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&read);
  if (update == nullptr) return true;
  // Drawing numbers from a counter gets somewhere by itself, unless the loop puts them back.
  const bool counts =
      (update->getOperation() == llvm::AtomicRMWInst::Add && !match(update->getValOperand(), m_Zero())) ||
      update->getOperation() == llvm::AtomicRMWInst::UIncWrap;
  return !counts || count_in(cycle, [&](const Instruction& other) {
                      return llvm::isa<llvm::AtomicRMWInst>(other) && other.getOperand(0) == update->getOperand(0);
                    }) > 1;
}

// Whether leaving the loop depends on such a read.
bool may_spin(const Cycle& cycle) {
  llvm::SmallVector<BasicBlock*> exiting;
  cycle.getExitingBlocks(exiting);
  auto pending = llvm::map_to_vector(exiting, [](BasicBlock* block) -> Value* { return block->getTerminator(); });
  llvm::DenseSet<Value*> seen;
  bool follows_branches = false;
  bool follows_stores = false;
  while (!pending.empty()) {
    Value* value = pending.pop_back_val();
    if (!is_made_in(cycle, value) || !seen.insert(value).second) continue;
    auto& instruction = *llvm::cast<Instruction>(value);
    if (polls(cycle, instruction)) return true;
    if (is_retry_test(cycle, instruction)) continue;
    llvm::append_range(pending, instruction.operand_values());

    // The value can also come through memory, as it does through the stack under -G.
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
    const bool reloads = load != nullptr && !llvm::is_contained({kConstant, kGlobal}, load->getPointerAddressSpace());
    if (reloads && !std::exchange(follows_stores, true)) {
      for (BasicBlock* block : cycle.blocks()) {
        for (Instruction& other : *block) {
          if (llvm::isa<llvm::StoreInst>(other)) pending.push_back(other.getOperand(0));
        }
      }
    }

    // A flag that is set on one path through the loop depends on the branches in it.
    const bool merges = llvm::isa<llvm::PHINode>(instruction) &&
                        llvm::count_if(llvm::predecessors(instruction.getParent()),
                                       [&](const BasicBlock* block) { return cycle.contains(block); }) > 1;
    if ((merges || reloads) && !std::exchange(follows_branches, true)) {
      for (BasicBlock* block : cycle.blocks()) pending.push_back(block->getTerminator());
    }
  }
  return false;
}

bool writes_for_others(const Instruction& instruction) {
  if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction))
    return store->getPointerAddressSpace() != kLocal;
  if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) {
    return call->getIntrinsicID() == llvm::Intrinsic::not_intrinsic && !meeting_of(instruction) &&
           call->mayWriteToMemory() && !only_tells_host(*call->getCalledFunction());
  }
  return llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(instruction);
}

bool uses_named_barrier(const Instruction& instruction) { return meeting_of(instruction) >= Meeting::named_arrive; }

// Whether lanes that stand still at `start` could write before they must wait for the spinning ones anyway.
bool could_release(BasicBlock* start, const Cycle& cycle, bool paired) {
  bool writes = false;
  walk(start, cycle.getHeader(), [&](Instruction& instruction) {
    writes = writes || writes_for_others(instruction) || (paired && uses_named_barrier(instruction));
    if (paired) return writes || is_block_barrier(instruction);
    return writes || (meeting_of(instruction) && match(members_of(instruction), m_AllOnes()));
  });
  return writes;
}

// While some lanes spin, the others stand at the loop's exits, or on the other side of a branch that leads to it.
bool blocks_own_wave(const Cycle& cycle, const Divergence& divergence, const llvm::DominatorTree& dominators,
                     bool paired) {
  for (BasicBlock* fork : divergence.forks()) {
    if (!divergence.region(fork).contains(cycle.getHeader())) continue;
    llvm::SmallVector<BasicBlock*> standing;
    if (cycle.contains(fork)) {
      cycle.getExitBlocks(standing);
    } else {
      for (BasicBlock* side : llvm::successors(fork)) {
        if (!dominators.dominates(llvm::BasicBlockEdge(fork, side), cycle.getHeader())) standing.push_back(side);
      }
    }
    if (llvm::any_of(standing, [&](BasicBlock* start) { return could_release(start, cycle, paired); })) return true;
  }
  return false;
}

void find_spins(llvm::Function& function, const Divergence& divergence, bool paired, LockStepHazards& hazards) {
  llvm::CycleInfo cycles;
  cycles.compute(function);
  const llvm::DominatorTree dominators(function);
  for (const Cycle* outermost : cycles.toplevel_cycles()) {
    for (const Cycle* cycle : llvm::depth_first(outermost)) {
      if (!may_spin(*cycle)) continue;
      const bool blocks = blocks_own_wave(*cycle, divergence, dominators, paired);
      for (BasicBlock* latch :
           llvm::SmallSetVector<BasicBlock*, 4>(llvm::from_range, llvm::predecessors(cycle->getHeader()))) {
        if (!cycle->contains(latch)) continue;
        hazards.spin_edges.emplace_back(latch, cycle->getHeader());
        if (blocks) hazards.branches.push_back(latch->getTerminator());
      }
    }
  }
}

void find_barrier_hazards(llvm::Function& function, const Divergence& between_warps, LockStepHazards& hazards) {
  bool warps_wait = !hazards.spin_edges.empty();
  for (Instruction& instruction : llvm::instructions(function)) {
    if (meeting_of(instruction) != Meeting::named_sync) continue;
    hazards.branches.push_back(&instruction);
    warps_wait = true;
  }
  SplitBarriers split = find_split_barriers(function, between_warps, [&](const Instruction& instruction) {
    if (warps_wait) return writes_for_others(instruction) || uses_named_barrier(instruction);
    const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
    return store != nullptr && store->getPointerAddressSpace() == kShared;
  });
  llvm::append_range(hazards.branches, split.branches);
  hazards.split_barriers = std::move(split.barriers);
}

}  // namespace

LockStepHazards find_lock_step_hazards(llvm::Function& function) {
  unsigned meetings = 0;
  bool has_atomics = false;
  for (const Instruction& instruction : llvm::instructions(function)) {
    meetings += meeting_of(instruction) ? 1 : 0;
    has_atomics = has_atomics || instruction.isAtomic() || instruction.isVolatile();
  }
  if (meetings == 0 && !has_atomics) return {};

  LockStepHazards hazards;
  const Divergence divergence(function, Divergence::possible);
  if (meetings > 0) {
    SplitMeetings split = find_split_meetings(function, divergence);
    hazards.doubts = std::move(split.doubts);
    hazards.branches = std::move(split.branches);
  }
  if (!pairs_warps(function)) {
    if (has_atomics) find_spins(function, divergence, false, hazards);
    return hazards;
  }
  const Divergence between_warps(function, Divergence::between_warps);
  if (has_atomics) find_spins(function, between_warps, true, hazards);
  find_barrier_hazards(function, between_warps, hazards);
  return hazards;
}

}  // namespace cuvee::translate
