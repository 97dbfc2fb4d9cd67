// To make a v_perm_b32, LLVM 22 traces each byte of an `or` or a funnel shift to its origin. It takes a byte that an
// arithmetic shift filled with the sign for a zero, or for a byte of some other register. This follows the same paths,
// and where one ends at such a byte it hides the shift's amount, which stops the tracing and costs a scalar register.
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/PatternMatch.h>

#include "amdgpu-codegen/late_passes.h"

namespace cuvee::codegen {
namespace {

using llvm::APInt;
using llvm::Instruction;
using llvm::Value;
using namespace llvm::PatternMatch;

// Deeper than LLVM looks.
constexpr unsigned kMaxDepth = 12;

Value* hidden_amount(llvm::IRBuilder<>& builder, unsigned amount, llvm::Type* type) {
  Value* as_float = builder.CreateBitCast(builder.getInt32(amount), builder.getFloatTy());
  Value* fenced = builder.CreateArithmeticFence(as_float, builder.getFloatTy());
  return builder.CreateZExtOrTrunc(builder.CreateBitCast(fenced, builder.getInt32Ty()), type);
}

// Instruction selection would merge the extension with a shift before it, into an arithmetic shift.
void hide_extension(Instruction& extension, unsigned filled) {
  llvm::IRBuilder<> builder(&extension);
  llvm::Type* type = extension.getType();
  Value* raised = builder.CreateShl(builder.CreateZExt(extension.getOperand(0), type), filled);
  extension.replaceAllUsesWith(builder.CreateAShr(raised, hidden_amount(builder, filled, type)));
}

// `wanted` has the bits of `value` that reach the place where the search began.
void trace(Value* value, const APInt& wanted, unsigned depth) {
  auto* instruction = llvm::dyn_cast<Instruction>(value);
  if (!instruction || wanted.isZero() || depth == kMaxDepth) return;
  const unsigned width = wanted.getBitWidth();
  const auto follow = [&](const APInt& bits) { trace(instruction->getOperand(0), bits, depth + 1); };

  const APInt* constant = nullptr;
  if (match(value, m_And(m_Value(), m_APInt(constant)))) return follow(wanted & *constant);
  if (match(value, m_Shift(m_Value(), m_APInt(constant)))) {
    const unsigned amount = constant->getLimitedValue(width);
    if (amount % 8 != 0) return;
    if (instruction->getOpcode() == Instruction::Shl) return follow(wanted.lshr(amount));
    if (instruction->getOpcode() == Instruction::LShr || wanted.countl_zero() >= amount)
      return follow(wanted.shl(amount));
    llvm::IRBuilder<> builder(instruction);
    return instruction->setOperand(1, hidden_amount(builder, amount, value->getType()));
  }
  if (llvm::isa<llvm::TruncInst, llvm::ZExtInst, llvm::SExtInst, llvm::FreezeInst>(value)) {
    const unsigned source_width = instruction->getOperand(0)->getType()->getIntegerBitWidth();
    const bool takes_sign = llvm::isa<llvm::SExtInst>(value) && wanted.getActiveBits() > source_width;
    if (takes_sign && (source_width == 8 || source_width == 16))
      return hide_extension(*instruction, width - source_width);
    follow(wanted.zextOrTrunc(source_width));
  }
}

bool gathers_bytes(Instruction& instruction) {
  if (!instruction.getType()->isIntegerTy() || instruction.getType()->getIntegerBitWidth() < 16) return false;
  if (instruction.getOpcode() == Instruction::Or) return !llvm::isa<llvm::Constant>(instruction.getOperand(1));
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  switch (call ? call->getIntrinsicID() : llvm::Intrinsic::not_intrinsic) {
    case llvm::Intrinsic::fshl:
    case llvm::Intrinsic::fshr:
    case llvm::Intrinsic::bswap:
    case llvm::Intrinsic::amdgcn_perm: return true;
    default: return false;
  }
}

}  // namespace

void hide_sign_bytes(llvm::Function& function) {
  for (Instruction& instruction : llvm::instructions(function)) {
    if (!gathers_bytes(instruction)) continue;
    const APInt all = APInt::getAllOnes(instruction.getType()->getIntegerBitWidth());
    for (Value* operand : instruction.operands()) {
      if (operand->getType() == instruction.getType()) trace(operand, all, 0);
    }
  }
}

}  // namespace cuvee::codegen
