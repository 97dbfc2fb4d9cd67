// LLVM's back end keeps a small local array in registers even if its index is not constant, but only if the address
// is computed in elements. PTX computes it in bytes.
//
// Assumes that InstCombine, which would undo this, has run for the last time. Guarantees that a variable offset into a
// local array counts elements wherever it is known to be a whole number of them.

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Support/KnownBits.h>

#include "amdgpu-codegen/late_passes.h"

namespace cuvee::codegen {
namespace {

void count_in_elements(llvm::GetElementPtrInst& address, llvm::Type* element) {
  const llvm::DataLayout& layout = address.getDataLayout();
  const std::uint64_t size = layout.getTypeAllocSize(element);
  if (!address.getSourceElementType()->isIntegerTy(8) || address.getNumIndices() != 1 ||
      address.hasAllConstantIndices() || size == 1 || !llvm::isPowerOf2_64(size)) {
    return;
  }
  llvm::Value* bytes = address.getOperand(1);
  const unsigned shift = llvm::Log2_64(size);
  if (llvm::computeKnownBits(bytes, layout).countMinTrailingZeros() < shift) return;
  address.setOperand(1, llvm::IRBuilder<>(&address).CreateAShr(bytes, shift, "", /*isExact=*/true));
  address.setSourceElementType(element);
  address.setResultElementType(element);
  // A negative index would overflow as an unsigned number once it is scaled.
  address.setNoWrapFlags(address.getNoWrapFlags().withoutNoUnsignedWrap());
}

}  // namespace

void index_local_arrays(llvm::Function& function) {
  for (llvm::Instruction& instruction : function.getEntryBlock()) {
    const auto* slot = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    if (slot == nullptr || !slot->getAllocatedType()->isArrayTy()) continue;
    for (llvm::SmallVector<llvm::Value*> pending{&instruction}; !pending.empty();) {
      for (llvm::User* user : pending.pop_back_val()->users()) {
        if (auto* address = llvm::dyn_cast<llvm::GetElementPtrInst>(user)) {
          count_in_elements(*address, slot->getAllocatedType()->getArrayElementType());
          pending.push_back(address);
        }
      }
    }
  }
}

}  // namespace cuvee::codegen
