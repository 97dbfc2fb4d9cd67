// The back end places shared memory too late to leave out the addition of a base that turns out to be 0.
//
// Assumes that unused variables are gone. Guarantees that dynamic shared memory has the address 0 if a kernel has no
// other.

#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/AMDGPUAddrSpace.h>

#include "amdgpu-codegen/late_passes.h"

namespace cuvee::codegen {

void place_dynamic_shared(llvm::Module& module) {
  llvm::SmallVector<llvm::GlobalVariable*> shared;
  for (llvm::GlobalVariable& variable : module.globals()) {
    if (variable.getAddressSpace() == llvm::AMDGPUAS::LOCAL_ADDRESS) shared.push_back(&variable);
  }
  if (shared.size() != 1 || !shared[0]->isDeclaration()) return;
  shared[0]->replaceAllUsesWith(llvm::Constant::getNullValue(shared[0]->getType()));
  shared[0]->eraseFromParent();
}

}  // namespace cuvee::codegen
