// A generic access costs more than a global one: it has no scalar base, and waits on two counters.
//
// Assumes that recover_pointers has run. A generic address of shared or local memory can only come from a conversion in
// this kernel. So if no such address is ever turned into an integer, stored or passed on, every generic pointer that
// was made from an integer is global. One that the host passed is global in any case. Guarantees that those are global
// pointers cast to generic ones, which LLVM's address space inference carries to the accesses.

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "ptx-to-llvm/device_library.h"
#include "ptx-to-llvm/passes.h"
#include "ptx-to-llvm/types.h"

namespace cuvee::translate {
namespace {

using llvm::isa;

// The device library gives no pointer back.
bool keeps_to_itself(const llvm::Use& use) {
  const llvm::User* user = use.getUser();
  if (isa<llvm::LoadInst, llvm::ICmpInst, llvm::MemIntrinsic>(user)) return true;
  if (isa<llvm::StoreInst>(user)) return use.getOperandNo() == llvm::StoreInst::getPointerOperandIndex();
  if (isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(user)) return use.getOperandNo() == 0;
  const auto* call = llvm::dyn_cast<llvm::CallInst>(user);
  return call != nullptr && is_device_library_function(*call->getCalledFunction());
}

bool escapes(const llvm::Value& generic) {
  llvm::SmallPtrSet<const llvm::Value*, 16> seen{&generic};
  for (llvm::SmallVector<const llvm::Value*> pending{&generic}; !pending.empty();) {
    for (const llvm::Use& use : pending.pop_back_val()->uses()) {
      const llvm::User* user = use.getUser();
      // Back in its own space it is harmless, until it is converted again.
      if (keeps_to_itself(use) || isa<llvm::AddrSpaceCastOperator>(user)) continue;
      if (!isa<llvm::GEPOperator, llvm::PHINode, llvm::SelectInst, llvm::PtrToIntOperator, llvm::IntrinsicInst>(user)) {
        return true;
      }
      if (seen.insert(user).second) pending.push_back(user);
    }
  }
  return false;
}

bool exposes_window(const llvm::Value& value) {
  const auto* cast = llvm::dyn_cast<llvm::AddrSpaceCastOperator>(&value);
  return cast != nullptr && pointer_bits(cast->getSrcAddressSpace()) == 32 && escapes(value);
}

bool exposes_window(const llvm::Module& module) {
  for (const llvm::GlobalVariable& variable : module.globals()) {
    if (llvm::any_of(variable.users(), [](const llvm::User* user) { return exposes_window(*user); })) return true;
  }
  return llvm::any_of(module, [](const llvm::Function& function) {
    return llvm::any_of(llvm::instructions(function), [](const llvm::Value& value) { return exposes_window(value); });
  });
}

bool comes_from_host(const llvm::Value* integer) {
  const auto* load = llvm::dyn_cast<llvm::LoadInst>(integer);
  return load != nullptr && load->getPointerAddressSpace() == kConstant;
}

}  // namespace

void assume_global(llvm::Module& module) {
  const bool exposed = exposes_window(module);
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
      auto* cast = llvm::dyn_cast<llvm::IntToPtrInst>(&instruction);
      if (cast == nullptr || cast->getAddressSpace() != kGeneric) continue;
      if (exposed && !comes_from_host(cast->getOperand(0))) continue;
      Builder b(cast);
      cast->replaceAllUsesWith(
          b.CreateAddrSpaceCast(b.CreateIntToPtr(cast->getOperand(0), b.getPtrTy(kGlobal)), cast->getType()));
      cast->eraseFromParent();
    }
  }
}

}  // namespace cuvee::translate
