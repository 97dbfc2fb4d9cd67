// All detours share one loop, so LLVM would keep every value that is live across any of them live across all. But a
// lane is on one detour at a time. Values that never share a detour therefore share a slot, and the loop carries only
// as many as the fullest detour needs.

#include "ptx-to-llvm/carry_values.h"

#include <llvm/ADT/BitVector.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Local.h>

#include "ptx-to-llvm/types.h"

namespace cuvee::translate {
namespace {

using llvm::AllocaInst;
using llvm::BasicBlock;
using llvm::Instruction;

class Carrier {
 public:
  Carrier(llvm::Function& function, llvm::ArrayRef<Detour> detours) : function_(function), detours_(detours) {
    for (const auto& [index, detour] : llvm::enumerate(detours)) arrivals_[detour.to] = index;
  }

  void carry(Instruction& value) {
    const llvm::BitVector crossed = detours_crossed_by(value);
    Slot& slot = free_slot(value.getType(), crossed);
    slot.is_used_on |= crossed;
    AllocaInst* own = variables_.emplace_back(llvm::DemoteRegToStack(value));
    for (const unsigned index : crossed.set_bits()) {
      copy(*own, *slot.variable, detours_[index].from->getTerminator());
      copy(*slot.variable, *own, &detours_[index].to->front());
    }
  }

  std::vector<AllocaInst*> finish() {
    for (const Slot& slot : slots_) {
      for (const auto& [index, detour] : llvm::enumerate(detours_)) {
        if (slot.is_used_on[index]) continue;
        Builder(detour.from->getTerminator()).CreateStore(llvm::UndefValue::get(slot.type()), slot.variable);
      }
    }
    return std::move(variables_);
  }

 private:
  struct Slot {
    AllocaInst* variable;
    llvm::BitVector is_used_on;
    llvm::Type* type() const { return variable->getAllocatedType(); }
  };

  llvm::BitVector detours_crossed_by(Instruction& value) const {
    llvm::SmallVector<BasicBlock*> pending;
    for (const llvm::Use& use : value.uses()) {
      auto* user = llvm::cast<Instruction>(use.getUser());
      const auto* phi = llvm::dyn_cast<llvm::PHINode>(user);
      pending.push_back(phi != nullptr ? phi->getIncomingBlock(use) : user->getParent());
    }
    llvm::BitVector crossed(detours_.size());
    llvm::DenseSet<BasicBlock*> seen{value.getParent()};
    while (!pending.empty()) {
      BasicBlock* block = pending.pop_back_val();
      if (!seen.insert(block).second) continue;
      if (const auto arrival = arrivals_.find(block); arrival != arrivals_.end()) {
        crossed.set(arrival->second);
        pending.push_back(detours_[arrival->second].from);
      } else {
        llvm::append_range(pending, llvm::predecessors(block));
      }
    }
    return crossed;
  }

  Slot& free_slot(llvm::Type* type, const llvm::BitVector& crossed) {
    for (Slot& slot : slots_) {
      if (slot.type() == type && !slot.is_used_on.anyCommon(crossed)) return slot;
    }
    variables_.push_back(new AllocaInst(type, kLocal, "", function_.getEntryBlock().begin()));
    return slots_.emplace_back(variables_.back(), llvm::BitVector(detours_.size()));
  }

  static void copy(AllocaInst& from, AllocaInst& to, Instruction* before) {
    Builder b(before);
    b.CreateStore(b.CreateLoad(from.getAllocatedType(), &from), &to);
  }

  llvm::Function& function_;
  llvm::ArrayRef<Detour> detours_;
  llvm::DenseMap<BasicBlock*, unsigned> arrivals_;
  std::vector<Slot> slots_;
  std::vector<AllocaInst*> variables_;
};

}  // namespace

std::vector<AllocaInst*> carry_values(llvm::Function& function, llvm::ArrayRef<Detour> detours) {
  const llvm::DominatorTree dominators(function);
  std::vector<Instruction*> stranded;
  for (Instruction& value : llvm::instructions(function)) {
    if (llvm::any_of(value.uses(), [&](const llvm::Use& use) { return !dominators.dominates(&value, use); })) {
      stranded.push_back(&value);
    }
  }
  Carrier carrier(function, detours);
  for (Instruction* value : stranded) carrier.carry(*value);
  return carrier.finish();
}

}  // namespace cuvee::translate
