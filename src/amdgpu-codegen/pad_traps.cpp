// Works around a fault in LLVM 22. On RDNA3 a trap is a pseudo-instruction. When one ends a block that has no
// successor, expanding it makes LLVM skip the pseudo-instructions of all later blocks, and the assembler then refuses
// those.
//
// Assumes that SimplifyCFG, which would undo this, has run for the last time. Guarantees that no trap ends its block.

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>

#include "amdgpu-codegen/late_passes.h"

namespace cuvee::codegen {

void pad_traps(llvm::Function& function) {
  for (llvm::BasicBlock& block : function) {
    const auto* last = llvm::dyn_cast_or_null<llvm::IntrinsicInst>(block.getTerminator()->getPrevNode());
    if (last == nullptr || last->getIntrinsicID() != llvm::Intrinsic::trap) continue;
    llvm::IRBuilder<> builder(block.getTerminator());
    builder.CreateIntrinsic(llvm::Intrinsic::amdgcn_s_nop, {builder.getInt16(0)});
  }
}

}  // namespace cuvee::codegen
