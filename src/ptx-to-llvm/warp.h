#pragma once

#include <array>

#include "ptx-to-llvm/types.h"

namespace cuvee::translate {

// The lane that each lane of a warp reads.
using LaneSources = std::array<std::int8_t, 32>;
constexpr std::int8_t kAnyLane = -1;

// The other lanes may read any.
LaneSources only_in(std::uint32_t lanes, LaneSources sources);

// Whatever crosses lanes goes through here. A warp has 32 lanes. Where a wave has 64, pair_warps later keeps each of
// these within its half.
// Values may have any type of at most 32 bits or of a multiple of 32. What an inactive lane gives is not defined.
class Warp {
 public:
  static constexpr unsigned kSize = 32;

  explicit Warp(Builder& builder) : builder_(builder) {}

  llvm::Value* lane_id();
  static bool is_lane_id(const llvm::Value& value);

  // An i32 with a bit for each active lane in which `predicate` holds.
  llvm::Value* ballot(llvm::Value* predicate);
  llvm::Value* active_mask() { return ballot(builder_.getTrue()); }

  // `value` as it is in another lane: the one that each lane names, from 0 to 31, ...
  llvm::Value* shuffle(llvm::Value* value, llvm::Value* lane);
  // ... the one that all lanes name alike, ...
  llvm::Value* broadcast(llvm::Value* value, llvm::Value* lane);
  // ... or the one whose number differs in `bits`. The last two are much faster than the first.
  llvm::Value* shuffle_xor(llvm::Value* value, unsigned bits);

  // From any of the 64 lanes of a wave whose two warps are both there.
  llvm::Value* shuffle_in_whole_wave(llvm::Value* value, llvm::Value* lane);

  // `value` as it is in lane `place` of the four neighbours that this lane is among. It is as fast as those two.
  llvm::Value* broadcast_in_quad(llvm::Value* value, unsigned place);

  // `value` as it is in the lanes that `sources` names. Null if there is no faster way than `shuffle`.
  llvm::Value* permute(llvm::Value* value, const LaneSources& sources);

  // The 32-bit `value` of all active lanes combined. `identity` stands in for the others.
  llvm::Value* reduce(llvm::Value* value, llvm::Value* identity,
                      llvm::function_ref<llvm::Value*(llvm::Value*, llvm::Value*)> combine);

  // Orders the memory accesses of the active lanes before and after it.
  void synchronize();

 private:
  llvm::Value* for_each_word(llvm::Value* value, llvm::function_ref<llvm::Value*(llvm::Value*)> move);

  Builder& builder_;
};

}  // namespace cuvee::translate
