// LLVM would fuse a product into a sum even if something else needs the rounded product, which saves nothing. CUDA's
// maths library counts on that not happening: powf computes the error of such a product, and would be off by dozens of
// ulps. After this pass, a product may be contracted only if every use of it is a sum that may be too.
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include "amdgpu-codegen/late_passes.h"

namespace cuvee::codegen {
namespace {

bool absorbs_product(const llvm::User* user) {
  const auto* instruction = llvm::cast<llvm::Instruction>(user);
  switch (instruction->getOpcode()) {
    case llvm::Instruction::FAdd:
    case llvm::Instruction::FSub: return instruction->hasAllowContract();
    case llvm::Instruction::FNeg:
    case llvm::Instruction::ExtractElement:
    case llvm::Instruction::InsertElement:
    case llvm::Instruction::ShuffleVector: return llvm::all_of(user->users(), absorbs_product);
    default: return false;
  }
}

}  // namespace

void limit_contraction(llvm::Function& function) {
  for (llvm::Instruction& product : llvm::instructions(function)) {
    if (product.getOpcode() == llvm::Instruction::FMul && !llvm::all_of(product.users(), absorbs_product)) {
      product.setHasAllowContract(false);
    }
  }
}

}  // namespace cuvee::codegen
