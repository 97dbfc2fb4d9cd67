#include "ptx-to-llvm/matrix/writes.h"

#include <llvm/IR/IntrinsicsAMDGPU.h>

#include "ptx-to-llvm/meeting.h"
#include "ptx-to-llvm/warp.h"

namespace cuvee::translate {

using llvm::Instruction;

// Synchronising a warp lets nothing in: what its own lanes write is in the same stream of instructions.
bool may_change(const Instruction& instruction, unsigned space) {
  if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction); store != nullptr && store->isSimple()) {
    return store->getPointerAddressSpace() == space || store->getPointerAddressSpace() == kGeneric;
  }
  if (const auto* fence = llvm::dyn_cast<llvm::FenceInst>(&instruction)) {
    return fence->getSyncScopeID() != instruction.getContext().getOrInsertSyncScopeID("wavefront");
  }
  if (const std::optional<Meeting> meeting = meeting_of(instruction)) return meeting >= Meeting::block_sync;
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  if (call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::amdgcn_wave_barrier) return false;
  return instruction.mayWriteToMemory();
}

Writes::Writes(llvm::Function& function) {
  for (llvm::BasicBlock& block : function) {
    for (const unsigned space : {kGlobal, kShared}) {
      Instruction* previous = nullptr;
      unsigned number = 0;
      for (Instruction& instruction : block) {
        Place& place = places_[&instruction];
        place.number = number++;
        place.previous[space == kShared] = previous;
        if (!instruction.isTerminator() && may_change(instruction, space)) previous = &instruction;
      }
      Instruction* next = block.getTerminator();
      for (Instruction& instruction : llvm::reverse(block)) {
        if (may_change(instruction, space)) next = &instruction;
        places_[&instruction].next[space == kShared] = next;
      }
    }
  }
}

Instruction* Writes::next(const Instruction* start, unsigned space) const {
  return places_.lookup(start).next[space == kShared];
}

bool Writes::is_in_order(const Instruction* first, const Instruction* second) const {
  return places_.at(first).number <= places_.at(second).number;
}

void Writes::note_exchange(const Instruction* start, unsigned space) {
  const Place& place = places_.at(start);
  exchanges_.insert({place.previous[space == kShared], place.next[space == kShared]});
}

void Writes::add_fences() {
  for (const auto& [previous, next] : exchanges_) {
    for (Instruction* place : {previous ? previous->getNextNode() : &*next->getParent()->getFirstInsertionPt(), next}) {
      Builder builder(place);
      Warp(builder).synchronize();
    }
  }
}

}  // namespace cuvee::translate
