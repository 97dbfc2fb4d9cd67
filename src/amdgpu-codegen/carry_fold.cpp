// LLVM 22's AMDGPU back end rewrites (x + y) + 0 + carry as x + y + carry, and likewise for subtraction, even when the
// carry out is used. That carry is then wrong whenever x + y wraps. Ordinary code gets there: `s = a * b + c; s < c`
// with a 64-bit product and a 32-bit c is enough. The back end makes these nodes itself, from many shapes of IR, so no
// pass can keep them apart, and there is no option. This clears the two bits that ask for the fold, which costs one
// instruction at the end of a carry chain.
#include "amdgpu-codegen/carry_fold.h"

#include <llvm/CodeGen/TargetLowering.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/Target/TargetMachine.h>

namespace cuvee::codegen {

// The bits are private, but an explicit instantiation may name a private member.
unsigned char* combine_bits(llvm::TargetLoweringBase& lowering);

template <auto kMember>
struct CombineBits {
  friend unsigned char* combine_bits(llvm::TargetLoweringBase& lowering) { return lowering.*kMember; }
};
template struct CombineBits<&llvm::TargetLoweringBase::TargetDAGCombineArray>;

void disable_carry_fold(const llvm::TargetMachine& machine, const llvm::Function& function) {
  auto* lowering = const_cast<llvm::TargetLowering*>(machine.getSubtargetImpl(function)->getTargetLowering());
  for (const unsigned node : {llvm::ISD::UADDO_CARRY, llvm::ISD::USUBO_CARRY}) {
    combine_bits(*lowering)[node / 8] &= ~(1U << node % 8);
  }
}

}  // namespace cuvee::codegen
