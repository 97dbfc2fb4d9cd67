// NVIDIA's compiler tests the high halves of the operands before each 64-bit division, and LLVM makes that a comparison
// with 2^32. Before RDNA4 the scalar unit cannot order 64-bit numbers, and the vector unit takes twice as long to.
//
// Guarantees that whether a 64-bit number is below 2^32 is asked of its high half.

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include "amdgpu-codegen/late_passes.h"

namespace cuvee::codegen {

void narrow_comparisons(llvm::Function& function) {
  using namespace llvm::PatternMatch;
  constexpr std::uint64_t kLimit = std::uint64_t{1} << 32;
  for (llvm::Instruction& comparison : llvm::make_early_inc_range(llvm::instructions(function))) {
    llvm::Value* number = nullptr;
    const bool is_below =
        match(&comparison, m_SpecificICmp(llvm::CmpInst::ICMP_ULT, m_Value(number), m_SpecificInt(kLimit)));
    if (!is_below &&
        !match(&comparison, m_SpecificICmp(llvm::CmpInst::ICMP_UGT, m_Value(number), m_SpecificInt(kLimit - 1)))) {
      continue;
    }
    if (!number->getType()->isIntegerTy(64)) continue;
    llvm::IRBuilder<> b(&comparison);
    llvm::Value* high =
        b.CreateExtractElement(b.CreateBitCast(number, llvm::FixedVectorType::get(b.getInt32Ty(), 2)), 1);
    comparison.replaceAllUsesWith(is_below ? b.CreateIsNull(high) : b.CreateIsNotNull(high));
    comparison.eraseFromParent();
  }
}

}  // namespace cuvee::codegen
