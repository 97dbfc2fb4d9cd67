#pragma once

#include "support/gpu_target.h"
#include "support/lane_policy.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

// cuvee's own passes, in the order in which translate_kernel runs them. The top of each one's file says what it assumes
// and what it guarantees.
namespace cuvee::translate {

void inline_calls(llvm::Module& module);
void recover_pointers(llvm::Function& function);
bool has_deferred_tiles(llvm::Function& function);
void pair_tiles(llvm::Function& function, const GpuTarget& target);
void assume_global(llvm::Module& module);
void interleave_lanes(llvm::Function& function, LanePolicy policy);
void expand_meetings(llvm::Function& kernel);

}  // namespace cuvee::translate
