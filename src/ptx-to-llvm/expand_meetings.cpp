// Assumes that all the members of a meeting that have not exited reach it together, which interleave_lanes has seen to.
// Guarantees that every meeting in the module is replaced by the GPU's instructions.

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/Module.h>

#include "ptx-to-llvm/device_library.h"
#include "ptx-to-llvm/meeting.h"
#include "ptx-to-llvm/memory_model.h"
#include "ptx-to-llvm/needed_lanes.h"
#include "ptx-to-llvm/passes.h"
#include "ptx-to-llvm/unit.h"

namespace cuvee::translate {
namespace {

using llvm::AtomicOrdering;
using llvm::BasicBlock;
using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

constexpr llvm::StringLiteral kNamedBarriers = "cuvee.named_barriers";

// Ends the builder's block where it is, and returns the rest.
BasicBlock* split(Builder& b) {
  BasicBlock* before = b.GetInsertBlock();
  BasicBlock* after = before->splitBasicBlock(b.GetInsertPoint());
  before->getTerminator()->eraseFromParent();
  b.SetInsertPoint(before);
  return after;
}

// Runs `body(here)` for each value that `key` has in some lane, where `here` holds in the lanes that have it. Each lane
// gets the result for its own key. All lanes stay in the loop to the end, so LLVM cannot move the body out of it.
Value* for_each_key(Builder& b, Value* key, llvm::function_ref<Value*(Value*)> body) {
  if (llvm::isa<llvm::Constant>(key)) return body(b.getTrue());
  Warp warp(b);
  Value* active = warp.active_mask();
  BasicBlock* after = split(b);
  BasicBlock* before = b.GetInsertBlock();
  BasicBlock* loop = BasicBlock::Create(b.getContext(), "next_key", before->getParent(), after);
  b.CreateBr(loop);
  b.SetInsertPoint(loop);
  llvm::PHINode* waiting = b.CreatePHI(b.getInt32Ty(), 2);
  llvm::PHINode* earlier = b.CreatePHI(b.getInt32Ty(), 2);
  Value* here =
      b.CreateICmpEQ(key, warp.broadcast(key, b.CreateBinaryIntrinsic(Intrinsic::cttz, waiting, b.getTrue())));
  Value* result = b.CreateSelect(here, body(here), earlier);
  Value* rest = b.CreateAnd(waiting, b.CreateNot(warp.ballot(here)));
  b.CreateCondBr(b.CreateIsNull(rest), after, loop);
  waiting->addIncoming(active, before);
  waiting->addIncoming(rest, loop);
  earlier->addIncoming(b.getInt32(0), before);
  earlier->addIncoming(result, loop);
  b.SetInsertPoint(after, after->begin());
  return result;
}

// Runs `body` in the first active lane, and gives its result to all.
Value* in_one_lane(Builder& b, llvm::function_ref<Value*()> body) {
  Warp warp(b);
  Value* leader = b.CreateBinaryIntrinsic(Intrinsic::cttz, warp.active_mask(), b.getTrue());
  BasicBlock* after = split(b);
  BasicBlock* before = b.GetInsertBlock();
  BasicBlock* alone = BasicBlock::Create(b.getContext(), "one_lane", before->getParent(), after);
  b.CreateCondBr(b.CreateICmpEQ(warp.lane_id(), leader), alone, after);
  b.SetInsertPoint(alone);
  Value* value = body();
  b.CreateBr(after);
  b.SetInsertPoint(after, after->begin());
  llvm::PHINode* result = b.CreatePHI(b.getInt32Ty(), 2);
  result->addIncoming(b.getInt32(0), before);
  result->addIncoming(value, alone);
  return warp.broadcast(result, leader);
}

Value* shuffle(Builder& b, Meeting kind, Value* value, Value* distance, Value* bounds) {
  Warp warp(b);
  const ShuffleSource source = shuffle_source(b, kind, warp.lane_id(), distance, bounds);
  return warp.shuffle(value, b.CreateSelect(source.in_range, source.lane, warp.lane_id()));
}

Value* combine(Builder& b, Meeting kind, Value* x, Value* y) {
  switch (kind) {
    case Meeting::reduce_add: return b.CreateAdd(x, y);
    case Meeting::reduce_and: return b.CreateAnd(x, y);
    case Meeting::reduce_or: return b.CreateOr(x, y);
    case Meeting::reduce_xor: return b.CreateXor(x, y);
    case Meeting::reduce_smin: return b.CreateBinaryIntrinsic(Intrinsic::smin, x, y);
    case Meeting::reduce_smax: return b.CreateBinaryIntrinsic(Intrinsic::smax, x, y);
    case Meeting::reduce_umin: return b.CreateBinaryIntrinsic(Intrinsic::umin, x, y);
    default: return b.CreateBinaryIntrinsic(Intrinsic::umax, x, y);
  }
}

std::uint32_t identity(Meeting kind) {
  switch (kind) {
    case Meeting::reduce_and:
    case Meeting::reduce_umin: return UINT32_MAX;
    case Meeting::reduce_smin: return INT32_MAX;
    case Meeting::reduce_smax: return INT32_MIN;
    default: return 0;
  }
}

Value* reduce(Builder& b, Meeting kind, Value* value, Value* members) {
  Value* nothing = b.getInt32(identity(kind));
  return for_each_key(b, members, [&](Value* here) {
    return Warp(b).reduce(b.CreateSelect(here, value, nothing), nothing,
                          [&](Value* x, Value* y) { return combine(b, kind, x, y); });
  });
}

void fence_block(Builder& b, AtomicOrdering order) { b.CreateFence(order, sync_scope(b.getContext(), ptx::Mod::cta)); }

void sync_block(Builder& b) {
  fence_block(b, AtomicOrdering::Release);
  b.CreateIntrinsic(Intrinsic::amdgcn_s_barrier, {});
  fence_block(b, AtomicOrdering::Acquire);
}

Value* count_votes(Builder& b, Value* vote) {
  return b.CreateUnaryIntrinsic(Intrinsic::ctpop, Warp(b).ballot(b.CreateIsNotNull(vote)));
}

// The counter is never reset. All warps read it before any adds to it, and again when all have.
Value* count_in_block(Builder& b, Value* vote) {
  Value* counter = own_shared(*b.GetInsertBlock()->getModule(), "cuvee.block_count", 4, 4);
  const llvm::SyncScope::ID scope = sync_scope(b.getContext(), ptx::Mod::cta);
  const auto read = [&] {
    llvm::LoadInst* value = b.CreateLoad(b.getInt32Ty(), counter, /*isVolatile=*/true);
    value->setAtomic(AtomicOrdering::Monotonic, scope);
    return value;
  };
  Value* before = read();
  Value* votes = count_votes(b, vote);
  sync_block(b);
  in_one_lane(b, [&] {
    return b.CreateAtomicRMW(llvm::AtomicRMWInst::Add, counter, votes, {}, AtomicOrdering::Monotonic, scope);
  });
  sync_block(b);
  return b.CreateSub(read(), before);
}

Value* word_of_barrier(Builder& b, Value* barrier) {
  Value* words = own_shared(*b.GetInsertBlock()->getModule(), kNamedBarriers, Unit::kBarriers * 8, 8);
  return b.CreateGEP(b.getInt64Ty(), words, b.CreateAnd(barrier, Unit::kBarriers - 1));
}

Value* acquire_barrier(Builder& b, llvm::StringRef function, Value* word, Value* generation) {
  Value* count = call_device_library(b, function, b.getInt32Ty(), {word, generation});
  fence_block(b, AtomicOrdering::Acquire);
  return count;
}

Value* named_barrier(Builder& b, Value* barrier, Value* threads, Value* vote, bool waits) {
  Value* word = word_of_barrier(b, barrier);
  Value* votes = count_votes(b, vote);
  fence_block(b, AtomicOrdering::Release);
  Value* generation = in_one_lane(
      b, [&] { return call_device_library(b, "named_barrier_arrive", b.getInt32Ty(), {word, threads, votes}); });
  return waits ? acquire_barrier(b, "named_barrier_wait", word, generation) : generation;
}

// Null if the meeting has no result.
Value* expand(Builder& b, Meeting kind, llvm::CallInst& call) {
  const auto operand = [&](unsigned index) { return call.getArgOperand(index); };
  Value* members = members_of(call);
  Warp warp(b);
  switch (kind) {
    case Meeting::converge: return nullptr;
    case Meeting::sync_warp: warp.synchronize(); return nullptr;
    case Meeting::shuffle_up:
    case Meeting::shuffle_down:
    case Meeting::shuffle_butterfly:
    case Meeting::shuffle_index: return shuffle(b, kind, operand(0), operand(1), operand(2));
    case Meeting::ballot: return b.CreateAnd(warp.ballot(b.CreateIsNotNull(operand(0))), members);
    case Meeting::match:
      return b.CreateAnd(for_each_key(b, operand(0), [&](Value* here) { return warp.ballot(here); }), members);
    case Meeting::block_sync: sync_block(b); return nullptr;
    case Meeting::block_count: return count_in_block(b, operand(0));
    case Meeting::named_arrive: return named_barrier(b, operand(0), operand(1), operand(2), false);
    case Meeting::named_sync: return named_barrier(b, operand(0), operand(1), operand(2), true);
    case Meeting::named_test:
      return acquire_barrier(b, "named_barrier_test", word_of_barrier(b, operand(0)), operand(1));
    default: return reduce(b, kind, operand(0), members);
  }
}

void clear_named_barriers(llvm::Function& kernel, llvm::GlobalVariable& words) {
  Builder b(kernel.getContext());
  b.SetInsertPointPastAllocas(&kernel);
  b.CreateAlignedStore(llvm::Constant::getNullValue(llvm::FixedVectorType::get(b.getInt64Ty(), Unit::kBarriers)),
                       &words, words.getAlign());
  sync_block(b);
}

}  // namespace

void expand_meetings(llvm::Function& kernel) {
  llvm::Module& module = *kernel.getParent();
  std::vector<llvm::CallInst*> meetings;
  llvm::DenseMap<llvm::CallInst*, LaneSources> permutations;
  for (llvm::Function& function : module) {
    std::optional<NeededLanes> needed;
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (!meeting_of(instruction)) continue;
      meetings.push_back(llvm::cast<llvm::CallInst>(&instruction));
      if (const std::optional<LaneSources> sources = constant_sources(instruction)) {
        if (!needed) needed.emplace(function);
        permutations[meetings.back()] = only_in(needed->of(instruction), *sources);
      }
    }
  }
  for (llvm::CallInst* call : meetings) {
    Builder b(call);
    Value* result = permutations.contains(call) ? Warp(b).permute(call->getArgOperand(0), permutations[call]) : nullptr;
    if (result == nullptr) result = expand(b, *meeting_of(*call), *call);
    call->replaceAllUsesWith(result != nullptr ? result : b.getInt32(0));
    llvm::Function* placeholder = call->getCalledFunction();
    call->eraseFromParent();
    if (placeholder->use_empty()) placeholder->eraseFromParent();
  }
  if (llvm::GlobalVariable* words = module.getNamedGlobal(kNamedBarriers)) clear_named_barriers(kernel, *words);
}

}  // namespace cuvee::translate
