// Vega and CDNA have waves of 64 lanes, so two warps run in each: one in lanes 0 to 31, and the next in 32 to 63.
//
// Assumes that meetings are expanded, into the intrinsics that Warp emits for a wave of 32. The analyses before this
// pass therefore see the same code on every GPU. Guarantees that each of those intrinsics sees only its own warp.
// DPP and ds_swizzle never leave a half of the wave, and stay as they are.

#include "ptx-to-llvm/pair_warps.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/Module.h>

#include "ptx-to-llvm/launch_bounds.h"
#include "ptx-to-llvm/passes.h"
#include "ptx-to-llvm/warp.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

constexpr unsigned kWaveSize = 2 * Warp::kSize;

// On a call that is meant for the wave as it is.
constexpr llvm::StringLiteral kWholeWave = "cuvee.whole_wave";

Value* for_whole_wave(llvm::CallInst* call) {
  call->setMetadata(kWholeWave, llvm::MDNode::get(call->getContext(), {}));
  return call;
}

bool has_wide_waves(const llvm::Function& function) {
  const GpuTarget* target = target_of(function);
  return target != nullptr && target->wave_size == kWaveSize;
}

class Rewriter {
 public:
  explicit Rewriter(llvm::Function& function)
      : function_(function), b_(function.getContext()), paired_(pairs_warps(function)) {}

  // Null if it can stay.
  Value* rewrite(llvm::IntrinsicInst& call) {
    if (call.hasMetadata(kWholeWave)) return nullptr;
    b_.SetInsertPoint(&call);
    switch (call.getIntrinsicID()) {
      case Intrinsic::amdgcn_ballot:
        return call.getType()->isIntegerTy(Warp::kSize) ? ballot(call.getOperand(0)) : nullptr;
      case Intrinsic::amdgcn_inverse_ballot: return inverse_ballot(call.getOperand(0));
      default: return paired_ ? move_in_own_half(call) : nullptr;
    }
  }

 private:
  Value* lane_in_wave() {
    if (lane_ != nullptr) return lane_;
    Builder b(function_.getContext());
    b.SetInsertPointPastAllocas(&function_);
    return lane_ = lane_in_whole_wave(b);
  }

  Value* first_lane() { return b_.CreateAnd(lane_in_wave(), Warp::kSize); }

  Value* ballot(Value* predicate) {
    Value* votes = ballot_in_wave(b_, predicate);
    if (paired_) votes = b_.CreateLShr(votes, b_.CreateZExt(first_lane(), votes->getType()));
    return b_.CreateTrunc(votes, b_.getInt32Ty());
  }

  // Its mask is the same for both warps.
  Value* inverse_ballot(Value* mask) {
    if (!mask->getType()->isIntegerTy(Warp::kSize)) return nullptr;
    Value* low = b_.CreateZExt(mask, b_.getInt64Ty());
    return b_.CreateIntrinsic(b_.getInt1Ty(), Intrinsic::amdgcn_inverse_ballot,
                              {b_.CreateOr(low, b_.CreateShl(low, Warp::kSize))});
  }

  // ds_bpermute addresses lanes in bytes, and in a wave of 32 ignores the bit that here chooses the warp.
  Value* permute(Value* address, Value* word) {
    Value* own = b_.CreateOr(b_.CreateAnd(address, 4 * Warp::kSize - 1), b_.CreateShl(first_lane(), 2));
    return b_.CreateIntrinsic(Intrinsic::amdgcn_ds_bpermute, {}, {own, word});
  }

  Value* move_in_own_half(llvm::IntrinsicInst& call) {
    if (Warp::is_lane_id(call)) return b_.CreateAnd(lane_in_wave(), Warp::kSize - 1);
    if (call.getIntrinsicID() == Intrinsic::amdgcn_ds_bpermute) return permute(call.getOperand(0), call.getOperand(1));
    if (call.getIntrinsicID() != Intrinsic::amdgcn_readlane) return nullptr;
    const auto* lane = llvm::dyn_cast<llvm::ConstantInt>(call.getOperand(1));
    if (lane == nullptr) return permute(b_.CreateShl(call.getOperand(1), 2), call.getOperand(0));
    return swizzle(b_, call.getOperand(0), {.set = static_cast<unsigned>(lane->getZExtValue() % Warp::kSize)});
  }

  llvm::Function& function_;
  Builder b_;
  const bool paired_;
  Value* lane_ = nullptr;
};

}  // namespace

const GpuTarget* target_of(const llvm::Function& function) {
  return find_gpu_target(function.getFnAttribute("target-cpu").getValueAsString());
}

bool pairs_warps(const llvm::Function& function) {
  if (!has_wide_waves(function)) return false;
  const std::optional<BlockSize> block = known_block(*function.getParent());
  return !block || threads_in(*block) > Warp::kSize;
}

Value* ballot_in_wave(Builder& builder, Value* predicate) {
  return builder.CreateIntrinsic(builder.getInt64Ty(), Intrinsic::amdgcn_ballot, {predicate});
}

Value* lane_in_whole_wave(Builder& builder) {
  Value* all = builder.getInt32(~0U);
  Value* below = for_whole_wave(builder.CreateIntrinsic(Intrinsic::amdgcn_mbcnt_lo, {}, {all, builder.getInt32(0)}));
  llvm::CallInst* lane = builder.CreateIntrinsic(Intrinsic::amdgcn_mbcnt_hi, {}, {all, below});
  lane->addRangeRetAttr({llvm::APInt(32, 0), llvm::APInt(32, kWaveSize)});
  return lane;
}

Value* read_in_whole_wave(Builder& builder, Value* word, Value* lane) {
  return for_whole_wave(builder.CreateIntrinsic(Intrinsic::amdgcn_ds_bpermute, {}, {builder.CreateShl(lane, 2), word}));
}

Value* swizzle(Builder& builder, Value* word, Swizzle bits) {
  // Of the ways to fix a bit, only the plain one survives being printed and assembled again.
  const auto kept = bits.keep & ~bits.set;
  bits = {.keep = kept, .set = (bits.set ^ bits.flip) & ~kept, .flip = bits.flip & kept};
  return builder.CreateIntrinsic(Intrinsic::amdgcn_ds_swizzle, {},
                                 {word, builder.getInt32(bits.keep | bits.set << 5 | bits.flip << 10)});
}

void pair_warps(llvm::Function& function) {
  if (!has_wide_waves(function)) return;
  std::vector<llvm::IntrinsicInst*> calls;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction)) calls.push_back(call);
  }
  Rewriter rewriter(function);
  std::vector<llvm::IntrinsicInst*> replaced;
  for (llvm::IntrinsicInst* call : calls) {
    Value* result = rewriter.rewrite(*call);
    if (result == nullptr) continue;
    call->replaceAllUsesWith(result);
    replaced.push_back(call);
  }
  for (llvm::IntrinsicInst* call : replaced) call->eraseFromParent();
}

}  // namespace cuvee::translate
