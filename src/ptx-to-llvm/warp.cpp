#include "ptx-to-llvm/warp.h"

#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/PatternMatch.h>

#include "ptx-to-llvm/pair_warps.h"
#include "ptx-to-llvm/permutations.h"

namespace cuvee::translate {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

LaneSources only_in(std::uint32_t lanes, LaneSources sources) {
  for (unsigned lane = 0; lane < Warp::kSize; ++lane) {
    if ((lanes >> lane & 1) == 0) sources[lane] = kAnyLane;
  }
  return sources;
}

Value* Warp::lane_id() {
  llvm::CallInst* lane =
      builder_.CreateIntrinsic(Intrinsic::amdgcn_mbcnt_lo, {}, {builder_.getInt32(~0U), builder_.getInt32(0)});
  lane->addRangeRetAttr(llvm::ConstantRange(llvm::APInt(32, 0), llvm::APInt(32, kSize)));
  return lane;
}

bool Warp::is_lane_id(const Value& value) {
  using namespace llvm::PatternMatch;
  return match(&value, m_Intrinsic<Intrinsic::amdgcn_mbcnt_lo>(m_AllOnes(), m_Zero()));
}

Value* Warp::ballot(Value* predicate) {
  return builder_.CreateIntrinsic(builder_.getInt32Ty(), Intrinsic::amdgcn_ballot, {predicate});
}

Value* Warp::for_each_word(Value* value, llvm::function_ref<Value*(Value*)> move) {
  llvm::Type* type = value->getType();
  const unsigned words = type->getPrimitiveSizeInBits() / 32;
  if (words <= 1) return reinterpret(builder_, move(reinterpret(builder_, value, builder_.getInt32Ty())), type);
  Value* result = builder_.CreateBitCast(value, llvm::FixedVectorType::get(builder_.getInt32Ty(), words));
  for (unsigned word = 0; word < words; ++word) {
    result = builder_.CreateInsertElement(result, move(builder_.CreateExtractElement(result, word)), word);
  }
  return builder_.CreateBitCast(result, type);
}

Value* Warp::shuffle(Value* value, Value* lane) {
  if (llvm::isa<llvm::ConstantInt>(lane)) return broadcast(value, lane);
  // ds_bpermute addresses lanes in bytes.
  Value* address = builder_.CreateShl(lane, 2);
  return for_each_word(
      value, [&](Value* word) { return builder_.CreateIntrinsic(Intrinsic::amdgcn_ds_bpermute, {}, {address, word}); });
}

Value* Warp::shuffle_in_whole_wave(Value* value, Value* lane) {
  return for_each_word(value, [&](Value* word) { return read_in_whole_wave(builder_, word, lane); });
}

Value* Warp::broadcast(Value* value, Value* lane) {
  return for_each_word(value, [&](Value* word) {
    return builder_.CreateIntrinsic(word->getType(), Intrinsic::amdgcn_readlane, {word, lane});
  });
}

Value* Warp::permute(Value* value, const LaneSources& sources) {
  const WordMove move = plan_permutation(sources, *target_of(*builder_.GetInsertBlock()->getParent()));
  if (!move) return nullptr;
  return for_each_word(value, [&](Value* word) { return move(builder_, word); });
}

Value* Warp::shuffle_xor(Value* value, unsigned bits) {
  LaneSources sources{};
  for (unsigned lane = 0; lane < kSize; ++lane) sources[lane] = lane ^ bits;
  return permute(value, sources);
}

Value* Warp::broadcast_in_quad(Value* value, unsigned place) {
  LaneSources sources{};
  for (unsigned lane = 0; lane < kSize; ++lane) sources[lane] = lane / 4 * 4 + place;
  return permute(value, sources);
}

// Between the two intrinsics, LLVM runs the code in every lane of the wave.
Value* Warp::reduce(Value* value, Value* identity, llvm::function_ref<Value*(Value*, Value*)> combine) {
  llvm::Type* type = value->getType();
  value = builder_.CreateIntrinsic(type, Intrinsic::amdgcn_set_inactive, {value, identity});
  for (unsigned bit = 1; bit < kSize; bit *= 2) value = combine(value, shuffle_xor(value, bit));
  return builder_.CreateIntrinsic(type, Intrinsic::amdgcn_strict_wwm, {value});
}

void Warp::synchronize() {
  const llvm::SyncScope::ID wave = builder_.getContext().getOrInsertSyncScopeID("wavefront");
  builder_.CreateFence(llvm::AtomicOrdering::Release, wave);
  builder_.CreateIntrinsic(Intrinsic::amdgcn_wave_barrier, {});
  builder_.CreateFence(llvm::AtomicOrdering::Acquire, wave);
}

}  // namespace cuvee::translate
