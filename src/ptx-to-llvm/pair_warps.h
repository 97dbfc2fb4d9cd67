#pragma once

#include "ptx-to-llvm/types.h"
#include "support/gpu_target.h"

// What the passes before pair_warps must know of waves that hold two warps.
namespace cuvee::translate {

// Null if the function is for no GPU in particular.
const GpuTarget* target_of(const llvm::Function& function);

// Whether a wave that runs the function can have two warps.
bool pairs_warps(const llvm::Function& function);

// An i64 with a bit for each active lane of both warps in which `predicate` holds.
llvm::Value* ballot_in_wave(Builder& builder, llvm::Value* predicate);

// For code that knows both warps to be there: a lane's number from 0 to 63, and `word` as it is in such a lane.
llvm::Value* lane_in_whole_wave(Builder& builder);
llvm::Value* read_in_whole_wave(Builder& builder, llvm::Value* word, llvm::Value* lane);

// Each lane reads the one of its warp whose number is ((own & keep) | set) ^ flip.
struct Swizzle {
  unsigned keep = 0, set = 0, flip = 0;
};
llvm::Value* swizzle(Builder& builder, llvm::Value* word, Swizzle bits);

}  // namespace cuvee::translate
