// Since Volta, each lane of a warp makes progress by itself. A lane can spin on a lock that its neighbour holds, and
// lanes can meet in a shuffle from the two sides of a branch. A wave runs one side of a branch after the other and
// keeps lanes that leave a loop waiting for the rest, so the first would hang and the second would miss its partner.
//
// Assumes SSA form, and meetings that are not yet expanded. Leaves alone a function in which find_lock_step_hazards
// finds nothing. In any other, each stretch that holds a hazard becomes a scheduler: one loop, in each round of which
// every lane runs from where it last stopped to its next stop, which is a turn of a spin loop, a meeting, or an exit of
// the stretch. After the round, with the whole wave together again, each meeting whose members have all arrived or
// ended is held.
//
//          entries -> resume --(place)--> the stretch's own blocks --(stop)--> gather -> meetings -> end -> exits
//                       ^                                                                    |
//                       +--------------------------------------------------------------------+
//
// Where a wave holds two warps, they take turns in the same way. A block's barrier is then held when both have arrived,
// and a warp that waits at a named barrier looks at it once in each round.
//
// Guarantees that no lane waits for ever for another that could run, and that a meeting's members reach it together or
// else check_meetings fails the launch.

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <map>

#include "ptx-to-llvm/carry_values.h"
#include "ptx-to-llvm/check_meetings.h"
#include "ptx-to-llvm/lock_step_hazards.h"
#include "ptx-to-llvm/meeting.h"
#include "ptx-to-llvm/pair_warps.h"
#include "ptx-to-llvm/passes.h"
#include "ptx-to-llvm/split_barriers.h"
#include "ptx-to-llvm/stretches.h"
#include "ptx-to-llvm/warp.h"

namespace cuvee::translate {
namespace {

using llvm::AllocaInst;
using llvm::BasicBlock;
using llvm::Instruction;
using llvm::Value;

// What a lane waits for: nothing, the end of the others, or a meeting.
constexpr unsigned kRunning = 0;
constexpr unsigned kEnded = 1;
constexpr unsigned waiting_for(Meeting kind) { return 2 + static_cast<unsigned>(kind); }

class Scheduler {
 public:
  // Its variables and detours are added to these, for making the function whole again.
  Scheduler(llvm::Function& function, std::vector<AllocaInst*>& variables, std::vector<Detour>& detours)
      : function_(function), detours_(detours), b_(function.getContext()), paired_(pairs_warps(function)) {
    for (AllocaInst** variable : {&place_, &waits_for_, &members_, &result_}) *variable = new_variable();
    for (AllocaInst*& operand : operands_) operand = new_variable();
    llvm::append_range(variables, variables_);
  }

  void build(const Stretch& stretch, llvm::ArrayRef<Instruction*> turns) {
    std::vector<llvm::CallInst*> meetings;
    for (BasicBlock* block : stretch.blocks) {
      for (Instruction& instruction : *block) {
        if (meeting_of(instruction)) meetings.push_back(llvm::cast<llvm::CallInst>(&instruction));
      }
    }
    const auto is_inside = [&](BasicBlock* block) { return stretch.blocks.contains(block); };
    const auto own_turns =
        llvm::filter_to_vector(turns, [&](Instruction* turn) { return is_inside(turn->getParent()); });

    begin_loop();
    for (BasicBlock* exit : stretch.exits) {
      const llvm::SmallSetVector<BasicBlock*, 4> sources(llvm::from_range,
                                                         llvm::make_filter_range(llvm::predecessors(exit), is_inside));
      stop_before(llvm::SplitBlockPredecessors(exit, sources.getArrayRef(), ".exit")->getTerminator(), kEnded);
    }
    for (Instruction* turn : own_turns) stop_before(turn, kRunning);
    for (llvm::CallInst* meeting : meetings) stop_at_meeting(*meeting);
    for (BasicBlock* entry : stretch.entries) enter_from(*entry);
    end_loop();
    if (exits_->getNumCases() != 0) make_first_exit_default();
  }

 private:
  BasicBlock* new_block(const char* name) { return BasicBlock::Create(b_.getContext(), name, &function_); }

  AllocaInst* new_variable() {
    variables_.push_back(new AllocaInst(b_.getInt32Ty(), kLocal, "", function_.getEntryBlock().begin()));
    return variables_.back();
  }
  Value* get(AllocaInst* variable) { return b_.CreateLoad(variable->getAllocatedType(), variable); }
  Value* is_waiting_for(unsigned what) { return b_.CreateICmpEQ(get(waits_for_), b_.getInt32(what)); }

  void begin_loop() {
    resume_ = new_block("resume");
    gather_ = new_block("gather");
    b_.SetInsertPoint(resume_);
    places_ = b_.CreateSwitch(b_.CreateSelect(is_waiting_for(kRunning), get(place_), b_.getInt32(~0U)), gather_);

    BasicBlock* no_exit = new_block("");
    b_.SetInsertPoint(no_exit);
    b_.CreateUnreachable();
    b_.SetInsertPoint(new_block("end"));
    exits_ = b_.CreateSwitch(get(place_), no_exit);
  }

  // Makes `from` note the place of its one successor, for `dispatch` to go on there, and go to `to` instead.
  void divert(BasicBlock& from, BasicBlock* to, llvm::SwitchInst* dispatch) {
    llvm::ConstantInt* place = b_.getInt32(dispatch->getNumCases());
    dispatch->addCase(place, from.getSingleSuccessor());
    detours_.push_back({&from, from.getSingleSuccessor()});
    from.getTerminator()->setSuccessor(0, to);
    b_.SetInsertPoint(from.getTerminator());
    b_.CreateStore(place, place_);
  }

  void enter_from(BasicBlock& entry) {
    b_.SetInsertPoint(entry.getTerminator());
    for (AllocaInst* variable : variables_) b_.CreateStore(b_.getInt32(0), variable);
    divert(entry, resume_, places_);
  }

  // Leaves the builder at the stop.
  void stop_before(Instruction* next, unsigned waits_for) {
    BasicBlock* before = next->getParent();
    BasicBlock* after = before->splitBasicBlock(next);
    // The block may already start a detour, from its end.
    for (Detour& detour : detours_) {
      if (detour.from == before) detour.from = after;
    }
    divert(*before, gather_, waits_for == kEnded ? exits_ : places_);
    b_.CreateStore(b_.getInt32(waits_for), waits_for_);
  }

  void stop_at_meeting(llvm::CallInst& call) {
    const Meeting kind = *meeting_of(call);
    const unsigned operands = operand_counts_[kind] = call.arg_size() - 1;
    stop_before(&call, waiting_for(kind));
    for (unsigned index = 0; index < operands; ++index) b_.CreateStore(call.getArgOperand(index), operands_[index]);
    b_.CreateStore(members_of(call), members_);
    b_.SetInsertPoint(&call);
    call.replaceAllUsesWith(get(result_));
    call.eraseFromParent();
  }

  void end_loop() {
    b_.SetInsertPoint(gather_);
    // Every lane stays until the last has ended. LLVM cannot copy a ballot, so it cannot undo the loop either.
    Value* is_alive = b_.CreateNot(is_waiting_for(kEnded));
    Value* alive = Warp(b_).ballot(is_alive);
    Value* alive_in_wave = paired_ ? ballot_in_wave(b_, is_alive) : alive;
    Value* same_members =
        operand_counts_.empty() ? nullptr : meet(b_, Meeting::match, {get(members_)}, b_.getInt32(~0U));
    for (const auto& [kind, operands] : operand_counts_) {
      Value* waits = is_waiting_for(waiting_for(kind));
      Value* missing =
          paired_ && (kind == Meeting::block_sync || kind == Meeting::block_count)
              ? b_.CreateXor(ballot_in_wave(b_, waits), alive_in_wave)
              : b_.CreateAnd({get(members_), alive, b_.CreateNot(b_.CreateAnd(Warp(b_).ballot(waits), same_members))});
      where(b_.CreateAnd(waits, b_.CreateIsNull(missing)), [&] { hold(kind, operands); });
    }
    if (paired_ && operand_counts_.contains(Meeting::named_sync)) test_named_barriers();
    b_.CreateCondBr(b_.CreateIsNull(alive_in_wave), exits_->getParent(), resume_);
  }

  // A default that leads nowhere would count as a way out of the function, after which lanes never join.
  void make_first_exit_default() {
    BasicBlock* no_exit = exits_->getDefaultDest();
    exits_->setDefaultDest(exits_->case_begin()->getCaseSuccessor());
    exits_->removeCase(exits_->case_begin());
    no_exit->eraseFromParent();
  }

  void where(Value* condition, llvm::function_ref<void()> body) {
    BasicBlock* then = new_block("meeting");
    BasicBlock* next = new_block("");
    b_.CreateCondBr(condition, then, next);
    b_.SetInsertPoint(then);
    body();
    b_.CreateBr(next);
    b_.SetInsertPoint(next);
  }

  void hold(Meeting kind, unsigned operand_count) {
    llvm::SmallVector<Value*, kMeetingOperands> operands;
    for (unsigned index = 0; index < operand_count; ++index) operands.push_back(get(operands_[index]));
    const bool only_arrives = paired_ && kind == Meeting::named_sync;
    b_.CreateStore(meet(b_, only_arrives ? Meeting::named_arrive : kind, operands, get(members_)), result_);
    b_.CreateStore(b_.getInt32(only_arrives ? waiting_for(Meeting::named_test) : kRunning), waits_for_);
  }

  void test_named_barriers() {
    where(is_waiting_for(waiting_for(Meeting::named_test)), [&] {
      Value* votes = meet(b_, Meeting::named_test, {get(operands_[0]), get(result_)}, get(members_));
      Value* is_complete = b_.CreateIsNotNeg(votes);
      b_.CreateStore(b_.CreateSelect(is_complete, votes, get(result_)), result_);
      b_.CreateStore(b_.CreateSelect(is_complete, b_.getInt32(kRunning), get(waits_for_)), waits_for_);
    });
    where(b_.CreateIsNull(ballot_in_wave(b_, is_waiting_for(kRunning))),
          [&] { b_.CreateIntrinsic(llvm::Intrinsic::amdgcn_s_sleep, {}, {b_.getInt32(1)}); });
  }

  llvm::Function& function_;
  std::vector<Detour>& detours_;
  Builder b_;
  const bool paired_;
  BasicBlock* resume_ = nullptr;
  BasicBlock* gather_ = nullptr;
  llvm::SwitchInst* places_ = nullptr;
  llvm::SwitchInst* exits_ = nullptr;
  std::map<Meeting, unsigned> operand_counts_;  // of the kinds that occur

  // Each lane's state.
  std::vector<AllocaInst*> variables_;
  AllocaInst* place_ = nullptr;
  AllocaInst* waits_for_ = nullptr;
  AllocaInst* members_ = nullptr;
  AllocaInst* operands_[kMeetingOperands] = {};
  AllocaInst* result_ = nullptr;
};

// That a warp comes to a meeting as a whole says nothing of the other, so only a block's barriers can end a stretch.
void align_to_waves(llvm::Function& function, const LockStepHazards& hazards) {
  for (Instruction& instruction : llvm::instructions(function)) {
    if (!meeting_of(instruction)) continue;
    set_aligned(instruction, is_block_barrier(instruction) && !hazards.split_barriers.contains(&instruction));
  }
}

void schedule(llvm::Function& function, const LockStepHazards& hazards) {
  // These come first, while the blocks are as the analysis saw them.
  std::vector<Instruction*> turns;
  turns.reserve(hazards.spin_edges.size());
  for (const auto& [latch, header] : hazards.spin_edges) {
    turns.push_back(llvm::SplitBlockPredecessors(header, {latch}, ".turn")->getTerminator());
  }
  std::vector<AllocaInst*> variables;
  std::vector<Detour> detours;
  for (const Stretch& stretch : cut_into_stretches(function, hazards.branches)) {
    Scheduler(function, variables, detours).build(stretch, turns);
  }
  llvm::append_range(variables, carry_values(function, detours));
  llvm::DominatorTree dominators(function);
  llvm::PromoteMemToReg(variables, dominators);
}

}  // namespace

void interleave_lanes(llvm::Function& function, LanePolicy policy) {
  LockStepHazards hazards = find_lock_step_hazards(function);
  if (policy == LanePolicy::independent) llvm::append_range(hazards.branches, hazards.doubts.branches);
  // A scheduler erases those that it takes over.
  const std::vector<llvm::WeakVH> doubtful(hazards.doubts.meetings.begin(), hazards.doubts.meetings.end());
  if (!hazards.branches.empty()) {
    if (pairs_warps(function)) align_to_waves(function, hazards);
    schedule(function, hazards);
  }
  if (policy != LanePolicy::checked) return;
  std::vector<Instruction*> left;
  for (Value* meeting : doubtful) {
    if (meeting != nullptr) left.push_back(llvm::cast<Instruction>(meeting));
  }
  check_meetings(function, left);
}

}  // namespace cuvee::translate
