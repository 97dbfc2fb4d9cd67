// v_cvt_i32_f32 and its unsigned and f64 kin saturate, and turn NaN into 0. LLVM 22 does not know it, and wraps each
// llvm.fpto[su]i.sat in three comparisons. This replaces it by a frozen plain conversion, which selects to the bare
// instruction. It assumes that the optimiser has folded the constants.
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "amdgpu-codegen/late_passes.h"

namespace cuvee::codegen {
namespace {

// Instruction selection would fold a round trip from an integer, as if it stayed in range.
bool may_fold(const llvm::Value* value) {
  while (llvm::isa<llvm::FPExtInst, llvm::FreezeInst>(value)) value = llvm::cast<llvm::User>(value)->getOperand(0);
  return llvm::isa<llvm::Constant, llvm::SIToFPInst, llvm::UIToFPInst>(value);
}

}  // namespace

void select_saturating_conversions(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (!call || !call->getType()->isIntOrIntVectorTy(32)) continue;
    const bool is_signed = call->getIntrinsicID() == llvm::Intrinsic::fptosi_sat;
    if (!is_signed && call->getIntrinsicID() != llvm::Intrinsic::fptoui_sat) continue;
    llvm::Value* source = call->getArgOperand(0);
    if (source->getType()->getScalarSizeInBits() < 32 || may_fold(source)) continue;

    llvm::IRBuilder<> builder(call);
    const auto conversion = is_signed ? llvm::Instruction::FPToSI : llvm::Instruction::FPToUI;
    call->replaceAllUsesWith(builder.CreateFreeze(builder.CreateCast(conversion, source, call->getType())));
    call->eraseFromParent();
  }
}

}  // namespace cuvee::codegen
