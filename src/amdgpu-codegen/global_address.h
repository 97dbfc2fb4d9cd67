#pragma once

#include <llvm/IR/Instructions.h>
#include <llvm/Support/AMDGPUAddrSpace.h>

namespace cuvee::codegen {

// The address of a load, store or atomic in global or constant memory. Null for any other instruction.
inline llvm::Use* global_address(llvm::Instruction& access) {
  if (!llvm::isa<llvm::LoadInst, llvm::StoreInst, llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(access)) return nullptr;
  llvm::Use& address = access.getOperandUse(llvm::isa<llvm::StoreInst>(access) ? 1 : 0);
  const unsigned space = address->getType()->getPointerAddressSpace();
  return space == llvm::AMDGPUAS::GLOBAL_ADDRESS || space == llvm::AMDGPUAS::CONSTANT_ADDRESS ? &address : nullptr;
}

}  // namespace cuvee::codegen
