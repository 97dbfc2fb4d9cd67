// In a function that flushes f32 denormals, arithmetic flushes its own inputs. This removes each llvm.canonicalize
// whose result reaches nothing else, so that abs.ftz and neg.ftz become the source modifiers that cost nothing.
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "amdgpu-codegen/late_passes.h"

namespace cuvee::codegen {
namespace {

llvm::Intrinsic::ID intrinsic_of(const llvm::Value* value) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(value);
  return call ? call->getIntrinsicID() : llvm::Intrinsic::not_intrinsic;
}

bool flushes_its_inputs(const llvm::User* user) {
  const llvm::Intrinsic::ID intrinsic = intrinsic_of(user);
  switch (llvm::cast<llvm::Instruction>(user)->getOpcode()) {
    case llvm::Instruction::FAdd:
    case llvm::Instruction::FSub:
    case llvm::Instruction::FMul:
    case llvm::Instruction::FCmp: return true;
    case llvm::Instruction::FNeg: return llvm::all_of(user->users(), flushes_its_inputs);
    default:
      if (intrinsic == llvm::Intrinsic::fabs) return llvm::all_of(user->users(), flushes_its_inputs);
      return intrinsic == llvm::Intrinsic::fma || intrinsic == llvm::Intrinsic::canonicalize ||
             intrinsic == llvm::Intrinsic::minimumnum || intrinsic == llvm::Intrinsic::maximumnum;
  }
}

}  // namespace

void drop_repeated_flushes(llvm::Function& function) {
  if (function.getDenormalMode(llvm::APFloat::IEEEsingle()) != llvm::DenormalMode::getPreserveSign()) return;
  for (llvm::Instruction& flush : llvm::make_early_inc_range(llvm::instructions(function))) {
    if (intrinsic_of(&flush) != llvm::Intrinsic::canonicalize || !flush.getType()->isFloatTy()) continue;
    if (!llvm::all_of(flush.users(), flushes_its_inputs)) continue;
    flush.replaceAllUsesWith(flush.getOperand(0));
    flush.eraseFromParent();
  }
}

}  // namespace cuvee::codegen
