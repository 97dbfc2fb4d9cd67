#include "ptx-to-llvm/warp.h"

#include <llvm/IR/IntrinsicsAMDGPU.h>

namespace cuvee::translate {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

Value* Warp::lane_id() {
  llvm::CallInst* lane =
      builder_.CreateIntrinsic(Intrinsic::amdgcn_mbcnt_lo, {}, {builder_.getInt32(~0U), builder_.getInt32(0)});
  lane->addRangeRetAttr(llvm::ConstantRange(llvm::APInt(32, 0), llvm::APInt(32, kSize)));
  return lane;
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

Value* Warp::broadcast(Value* value, Value* lane) {
  return for_each_word(value, [&](Value* word) {
    return builder_.CreateIntrinsic(word->getType(), Intrinsic::amdgcn_readlane, {word, lane});
  });
}

Value* Warp::shuffle_xor(Value* value, unsigned bits) {
  if (bits == 0) return value;
  Builder& b = builder_;
  return for_each_word(value, [&](Value* word) {
    Value* unused = llvm::PoisonValue::get(word->getType());
    if (bits < 16) {
      constexpr unsigned kRowXorMask = 0x160;
      return b.CreateIntrinsic(
          word->getType(), Intrinsic::amdgcn_update_dpp,
          {unused, word, b.getInt32(kRowXorMask | bits), b.getInt32(15), b.getInt32(15), b.getTrue()});
    }
    // v_permlanex16 reads the other row of 16 lanes, with a nibble to select for each lane.
    const unsigned flip = (bits & 15) * 0x11111111U;
    return b.CreateIntrinsic(
        word->getType(), Intrinsic::amdgcn_permlanex16,
        {unused, word, b.getInt32(0x76543210U ^ flip), b.getInt32(0xfedcba98U ^ flip), b.getFalse(), b.getTrue()});
  });
}

Value* Warp::broadcast_in_quad(Value* value, unsigned place) {
  Builder& b = builder_;
  return for_each_word(value, [&](Value* word) {
    // DPP's quad_perm has two bits to select for each lane.
    return b.CreateIntrinsic(word->getType(), Intrinsic::amdgcn_update_dpp,
                             {llvm::PoisonValue::get(word->getType()), word, b.getInt32(place * 0x55), b.getInt32(15),
                              b.getInt32(15), b.getTrue()});
  });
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
