// v_fma_mix_f32 reads f16 operands for nothing, but LLVM selects it only for an fma. Quantised weights' scales and
// half-precision inputs are mostly multiplied or added alone.
//
// Assumes that limit_contraction has run. Guarantees that such a product or sum is an fma with the same result, where
// that makes a conversion unnecessary.

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include "amdgpu-codegen/late_passes.h"
#include "amdgpu-codegen/uniformity.h"

namespace cuvee::codegen {
namespace {

using llvm::Instruction;
using llvm::Value;
using namespace llvm::PatternMatch;

bool is_widened_for_one_use(Value* value) {
  Value* narrow = nullptr;
  const auto widened = m_FPExt(m_Value(narrow));
  return match(value, m_OneUse(m_CombineOr(widened, m_ExtractElt(widened, m_ConstantInt())))) &&
         narrow->getType()->getScalarType()->isHalfTy();
}

bool will_fuse(const Value* value) {
  const auto* product = llvm::dyn_cast<Instruction>(value);
  return product != nullptr && product->getOpcode() == Instruction::FMul && product->hasAllowContract();
}

}  // namespace

void mix_precisions(llvm::Function& function, const Uniformity& uniformity) {
  // Instruction selection would turn the fma back if it saw the constant.
  Value* minus_zero = nullptr;
  Value* one = nullptr;
  const auto hidden = [&](Value*& value, float number) {
    llvm::IRBuilder<> b(&*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
    if (value == nullptr)
      value = b.CreateArithmeticFence(llvm::ConstantFP::get(b.getFloatTy(), number), b.getFloatTy());
    return value;
  };
  for (Instruction& operation : llvm::make_early_inc_range(llvm::instructions(function))) {
    const bool is_product = operation.getOpcode() == Instruction::FMul;
    if ((!is_product && operation.getOpcode() != Instruction::FAdd) || !operation.getType()->isFloatTy()) continue;
    if (llvm::none_of(operation.operands(), is_widened_for_one_use) || uniformity.is_uniform(&operation)) continue;
    if (will_fuse(&operation) || (!is_product && llvm::any_of(operation.operands(), will_fuse))) continue;
    Value* left = operation.getOperand(0);
    Value* right = operation.getOperand(1);
    llvm::IRBuilder<> b(&operation);
    operation.replaceAllUsesWith(is_product ? b.CreateFMA(left, right, hidden(minus_zero, -0.0F))
                                            : b.CreateFMA(left, hidden(one, 1), right));
    operation.eraseFromParent();
  }
}

}  // namespace cuvee::codegen
