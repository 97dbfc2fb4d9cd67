// LLVM folds v_perm_b32 only if all its operands are constants. CUDA's saturating arithmetic on bytes spreads their
// signs with prmt, and where the bytes were masked first, those signs are known and most of the sequence does nothing.
//
// Assumes SSA form. Guarantees that no permutation with a constant selector is left that gives one of its operands, or
// only known bits.

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/KnownBits.h>

#include "ptx-to-llvm/passes.h"

namespace cuvee::translate {
namespace {

using llvm::KnownBits;
using llvm::Value;
using namespace llvm::PatternMatch;

// Selectors 0 to 7 take a byte, 8 to 11 the sign of an odd one, 12 gives zeros and the rest give ones.
KnownBits select_byte(const KnownBits& bytes, unsigned selector) {
  if (selector < 8) return bytes.extractBits(8, 8 * selector);
  if (selector < 12) return bytes.extractBits(1, 16 * (selector - 8) + 15).sext(8);
  return KnownBits::makeConstant(llvm::APInt(8, selector == 12 ? 0 : 0xff));
}

Value* fold(llvm::Instruction& permute) {
  Value* high = nullptr;
  Value* low = nullptr;
  std::uint64_t selectors = 0;
  if (!match(&permute,
             m_Intrinsic<llvm::Intrinsic::amdgcn_perm>(m_Value(high), m_Value(low), m_ConstantInt(selectors)))) {
    return nullptr;
  }
  if (selectors == 0x03020100) return low;
  if (selectors == 0x07060504) return high;
  const llvm::DataLayout& layout = permute.getDataLayout();
  const KnownBits bytes = llvm::computeKnownBits(high, layout).concat(llvm::computeKnownBits(low, layout));
  KnownBits result(32);
  for (unsigned shift = 0; shift < 32; shift += 8)
    result.insertBits(select_byte(bytes, selectors >> shift & 0xff), shift);
  return result.isConstant() ? llvm::ConstantInt::get(permute.getType(), result.getConstant()) : nullptr;
}

}  // namespace

void fold_permutes(llvm::Function& function) {
  for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&function)) {
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(*block)) {
      Value* same = fold(instruction);
      if (same == nullptr) continue;
      instruction.replaceAllUsesWith(same);
      instruction.eraseFromParent();
    }
  }
}

}  // namespace cuvee::translate
