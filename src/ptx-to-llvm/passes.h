#pragma once

#include "ptx-parser/module.h"
#include "support/gpu_target.h"
#include "support/lane_policy.h"
#include "support/launch_facts.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

// cuvee's own passes, in the order in which translate_kernel runs them. The top of each one's file says what it assumes
// and what it guarantees.
namespace cuvee::translate {

void inline_calls(llvm::Module& module);
void unroll_copies(llvm::Function& function);
void recover_pointers(llvm::Function& function);
void fold_permutes(llvm::Function& function);
void assume_global(llvm::Module& module);
void use_native_atomics(llvm::Module& module, const ptx::Module& source, const ptx::Function& kernel,
                        const LaunchFacts& facts);
void interleave_lanes(llvm::Function& function, LanePolicy policy);
bool has_deferred_tiles(llvm::Function& function);
void multiply_tiles(llvm::Function& function, GpuTarget target);
void expand_meetings(llvm::Function& kernel);
void pair_warps(llvm::Function& function);

}  // namespace cuvee::translate
