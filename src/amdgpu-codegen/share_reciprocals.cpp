// The GPU divides integers by multiplying with a reciprocal, and finding that is half of the work. LLVM shares one only
// with divisions that it dominates, and NVIDIA's compiler puts each division of a small 64-bit number in a branch.
//
// Guarantees that 32-bit divisions by one value in several branches use a reciprocal that is computed before them all.
// The method is the back end's own.

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/KnownBits.h>

#include "amdgpu-codegen/late_passes.h"

namespace cuvee::codegen {
namespace {

using llvm::Instruction;
using llvm::Value;
using namespace llvm::PatternMatch;

// The value that the divisor is, or is the low half of. The translator has put 1 in the place of 0.
Value* source_of(Value* divisor) {
  Value* source = nullptr;
  if (match(divisor, m_UMax(m_Value(source), m_One()))) divisor = source;
  return match(divisor, m_Trunc(m_Value(source))) ? source : divisor;
}

// LLVM has shorter ways for a constant or a power of two, and for numbers that a float holds.
bool needs_reciprocal(const Instruction& instruction) {
  const bool divides = instruction.getOpcode() == Instruction::UDiv || instruction.getOpcode() == Instruction::URem;
  if (!divides || !instruction.getType()->isIntegerTy(32)) return false;
  const llvm::DataLayout& layout = instruction.getDataLayout();
  const Value* divisor = instruction.getOperand(1);
  if (llvm::isa<llvm::Constant>(divisor) || llvm::isKnownToBeAPowerOfTwo(divisor, layout, /*OrZero=*/true))
    return false;
  return llvm::any_of(instruction.operands(), [&](const Value* operand) {
    return llvm::computeKnownBits(operand, layout).countMaxActiveBits() > 24;
  });
}

Value* high_product(llvm::IRBuilder<>& b, Value* x, Value* y) {
  Value* wide = b.CreateZExt(x, b.getInt64Ty());
  return b.CreateTrunc(b.CreateLShr(b.CreateMul(wide, b.CreateZExt(y, b.getInt64Ty())), 32), b.getInt32Ty());
}

// 2^32 / divisor from below, so closely that a quotient is at most 2 too small.
Value* reciprocal_of(llvm::IRBuilder<>& b, Value* divisor) {
  Value* inverse = b.CreateUnaryIntrinsic(llvm::Intrinsic::amdgcn_rcp, b.CreateUIToFP(divisor, b.getFloatTy()));
  Value* estimate =
      b.CreateFPToUI(b.CreateFMul(inverse, llvm::ConstantFP::get(b.getFloatTy(), 0x1.fffffcp31)), b.getInt32Ty());
  return b.CreateAdd(estimate, high_product(b, estimate, b.CreateMul(b.CreateNeg(divisor), estimate)));
}

void divide(Instruction& division, Value* divisor, Value* reciprocal) {
  llvm::IRBuilder<> b(&division);
  Value* quotient = high_product(b, division.getOperand(0), reciprocal);
  Value* remainder = b.CreateSub(division.getOperand(0), b.CreateMul(quotient, divisor));
  for (int correction = 0; correction < 2; ++correction) {
    Value* is_short = b.CreateICmpUGE(remainder, divisor);
    quotient = b.CreateSelect(is_short, b.CreateAdd(quotient, b.getInt32(1)), quotient);
    remainder = b.CreateSelect(is_short, b.CreateSub(remainder, divisor), remainder);
  }
  division.replaceAllUsesWith(division.getOpcode() == Instruction::UDiv ? quotient : remainder);
  division.eraseFromParent();
}

}  // namespace

void share_reciprocals(llvm::Function& function) {
  llvm::MapVector<Value*, llvm::SmallVector<Instruction*>> by_source;
  for (Instruction& instruction : llvm::instructions(function)) {
    if (needs_reciprocal(instruction)) by_source[source_of(instruction.getOperand(1))].push_back(&instruction);
  }
  std::optional<llvm::DominatorTree> dominators;
  for (const llvm::SmallVector<Instruction*>& divisions : llvm::make_second_range(by_source)) {
    if (divisions.size() < 2) continue;
    if (!dominators) dominators.emplace(function);
    Instruction* first = divisions.front();
    for (Instruction* division : divisions) first = dominators->findNearestCommonDominator(first, division);
    if (llvm::is_contained(divisions, first)) continue;
    llvm::IRBuilder<> b(first);
    // Not the map's key, which may be a division that has been replaced.
    Value* low = b.CreateTrunc(source_of(divisions.front()->getOperand(1)), b.getInt32Ty());
    Value* divisor = b.CreateBinaryIntrinsic(llvm::Intrinsic::umax, low, b.getInt32(1));
    Value* reciprocal = reciprocal_of(b, divisor);
    for (Instruction* division : divisions) divide(*division, divisor, reciprocal);
  }
}

}  // namespace cuvee::codegen
