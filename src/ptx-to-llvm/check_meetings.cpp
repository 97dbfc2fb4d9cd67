// A meeting may go without members that have exited or are about to, so an absent member proves nothing yet. Each lane
// therefore remembers whom it has missed. Lock step was wrong if one of those turns up at a later meeting, or if two
// lanes have missed each other. The first is noted as missing oneself, so that one test at the function's end finds
// both. Neither happens in a program that lock step runs correctly.

#include "ptx-to-llvm/check_meetings.h"

#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "ptx-to-llvm/device_library.h"
#include "ptx-to-llvm/meeting.h"
#include "ptx-to-llvm/warp.h"

namespace cuvee::translate {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::Value;

void note_absences(Instruction& meeting, llvm::AllocaInst& variable) {
  Builder b(&meeting);
  Value* present = Warp(b).active_mask();
  Value* missed = b.CreateLoad(b.getInt32Ty(), &variable);
  Value* turns_up = b.CreateIsNotNull(b.CreateAnd(missed, present));
  missed = b.CreateOr(missed, b.CreateAnd(members_of(meeting), b.CreateNot(present)));
  b.CreateStore(b.CreateSelect(turns_up, b.getInt32(~0U), missed), &variable);
}

Value* has_bit(Builder& b, Value* mask, Value* lane) { return b.CreateTrunc(b.CreateLShr(mask, lane), b.getInt1Ty()); }

void fail_if_missed_each_other(llvm::ReturnInst& end, llvm::AllocaInst& variable) {
  Builder b(&end);
  Warp warp(b);
  Value* missed = b.CreateLoad(b.getInt32Ty(), &variable);
  Value* suspects = warp.ballot(b.CreateIsNotNull(b.CreateAnd(missed, warp.ballot(b.CreateIsNotNull(missed)))));
  Instruction* rare = llvm::SplitBlockAndInsertIfThen(b.CreateIsNotNull(suspects), &end, false);

  const auto [body, lane] = llvm::SplitBlockAndInsertSimpleForLoop(b.getInt32(Warp::kSize), rare->getIterator());
  b.SetInsertPoint(body);
  Value* theirs = b.CreateSelect(has_bit(b, suspects, lane), warp.broadcast(missed, lane), b.getInt32(0));
  Value* is_mutual = b.CreateAnd(has_bit(b, missed, lane), has_bit(b, theirs, warp.lane_id()));
  b.SetInsertPoint(llvm::SplitBlockAndInsertIfThen(b.CreateIsNotNull(warp.ballot(is_mutual)), body, false));
  require_message_ring(*end.getModule());
  call_device_library(b, "fail_missed_meeting", b.getVoidTy(), {});
}

}  // namespace

void check_meetings(llvm::Function& function, llvm::ArrayRef<Instruction*> meetings) {
  if (meetings.empty()) return;
  Builder b(&function.getEntryBlock().front());
  llvm::AllocaInst* variable = b.CreateAlloca(b.getInt32Ty(), kLocal);
  b.SetInsertPointPastAllocas(&function);
  b.CreateStore(b.getInt32(0), variable);

  llvm::DenseSet<std::pair<BasicBlock*, Value*>> noted;
  for (Instruction* meeting : meetings) {
    if (noted.insert({meeting->getParent(), members_of(*meeting)}).second) note_absences(*meeting, *variable);
  }
  std::vector<llvm::ReturnInst*> ends;
  for (BasicBlock& block : function) {
    if (auto* end = llvm::dyn_cast<llvm::ReturnInst>(block.getTerminator())) ends.push_back(end);
  }
  for (llvm::ReturnInst* end : ends) fail_if_missed_each_other(*end, *variable);
  llvm::DominatorTree dominators(function);
  llvm::PromoteMemToReg({variable}, dominators);
}

}  // namespace cuvee::translate
