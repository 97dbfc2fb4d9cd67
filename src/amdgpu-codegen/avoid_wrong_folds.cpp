// Keeps out of LLVM 22's AMDGPU instruction selection the shapes that it is known to get wrong. Each function here says
// what would happen without it, and each has a sequence in the instruction tests that then fails.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/KnownBits.h>
#include <llvm/Target/TargetMachine.h>

#include <cmath>

#include "amdgpu-codegen/late_passes.h"

namespace cuvee::codegen {
namespace {

using llvm::Instruction;
using llvm::Value;
using namespace llvm::PatternMatch;

// A constant that instruction selection cannot see. It costs a scalar register.
Value* hidden(Value* constant, Instruction& user) {
  return llvm::IRBuilder<>(&user).CreateArithmeticFence(constant, constant->getType());
}

// 0 - x would become a negation of x, which makes -0 of +0.
void hide_zero_minuend(Instruction& difference) {
  if (match(&difference, m_FSub(m_PosZeroFP(), m_Value())))
    difference.setOperand(0, hidden(difference.getOperand(0), difference));
}

// x != K ? y : K would become x != K ? y : x, even if the comparison is false because x is NaN.
void hide_compared_constant(Instruction& select) {
  const auto* comparison = llvm::dyn_cast<llvm::FCmpInst>(select.getOperand(0));
  if (!comparison || !llvm::isa<llvm::Constant>(comparison->getOperand(1))) return;
  if (comparison->getPredicate() != llvm::CmpInst::FCMP_ONE && comparison->getPredicate() != llvm::CmpInst::FCMP_UEQ)
    return;
  for (llvm::Use& arm : select.operands()) {
    if (arm == comparison->getOperand(1)) arm = hidden(arm, select);
  }
}

// x < K ? x : K would become a minimum, and its like a maximum. Unlike a choice, those take -0 to be below +0, and in a
// kernel that flushes denormals they flush x.
void hide_bound(Instruction& select) {
  llvm::CmpPredicate predicate;
  Value* x = nullptr;
  llvm::Constant* bound = nullptr;
  if (!match(select.getOperand(0), m_FCmp(predicate, m_Value(x), m_Constant(bound)))) return;
  const bool bound_is_last = select.getOperand(1) == x;
  llvm::Use& arm = select.getOperandUse(bound_is_last ? 2 : 1);
  if (arm != bound || select.getOperand(bound_is_last ? 1 : 2) != x) return;
  const llvm::CmpInst::Predicate order = llvm::FCmpInst::getOrderedPredicate(predicate);
  const bool is_less = order == llvm::CmpInst::FCMP_OLT || order == llvm::CmpInst::FCMP_OLE;
  if (!is_less && order != llvm::CmpInst::FCMP_OGT && order != llvm::CmpInst::FCMP_OGE) return;
  const bool is_minimum = is_less == bound_is_last;

  const auto is_harmless = [&](const llvm::APFloat& k) {
    const bool flushes = select.getFunction()->getDenormalMode(k.getSemantics()) != llvm::DenormalMode::getIEEE();
    if (!k.isZero()) return !flushes || (!k.isDenormal() && k.isNegative() == is_minimum);
    if (!llvm::CmpInst::isStrictPredicate(order)) return true;  // LLVM leaves those alone
    // The comparison is false where x is the other zero, or is flushed.
    return (k.isNegative() == bound_is_last) == is_minimum && (bound_is_last || !flushes);
  };
  if (!match(bound, m_CheckedFp(is_harmless))) arm = hidden(arm, select);
}

// A product that is narrowed to f16 would become v_fma_mixlo_f16 with an addend of +0, which makes +0 of -0.
void add_minus_zero(Instruction& narrowing) {
  Value *a = nullptr, *b = nullptr;
  Value* source = narrowing.getOperand(0);
  if (!narrowing.getType()->getScalarType()->isHalfTy() || !source->getType()->getScalarType()->isFloatTy()) return;
  if (const llvm::APFloat* divisor = nullptr;
      match(source, m_FDiv(m_Value(a), m_APFloat(divisor))) && divisor->isInfinity()) {
    b = llvm::ConstantFP::getZero(a->getType(), divisor->isNegative());
  } else if (!match(source, m_FMul(m_Value(a), m_Value(b)))) {
    return;
  }
  llvm::IRBuilder<> builder(&narrowing);
  Value* zero = hidden(llvm::ConstantFP::getNegativeZero(builder.getFloatTy()), narrowing);
  if (const auto* vector = llvm::dyn_cast<llvm::VectorType>(a->getType()))
    zero = builder.CreateVectorSplat(vector->getElementCount(), zero);
  narrowing.setOperand(0, builder.CreateIntrinsic(llvm::Intrinsic::fma, {a->getType()}, {a, b, zero}));
}

// An f16 zero with the sign of an f32 in a scalar register would crash the register allocator on RDNA3.
void hide_vanishing_magnitude(Instruction& narrowing) {
  const llvm::APFloat* magnitude = nullptr;
  if (!match(narrowing.getOperand(0), m_CopySign(m_APFloat(magnitude), m_Value()))) return;
  if (!narrowing.getType()->isHalfTy() || std::abs(magnitude->convertToDouble()) >= 0x1p-24) return;
  auto* copy = llvm::cast<Instruction>(narrowing.getOperand(0));
  copy->setOperand(0, hidden(copy->getOperand(0), *copy));
}

// Operands of up to 24 bits are divided as floats, and past 22 bits the quotient can be one too large. The translator
// divides signed numbers only by constants, which go another way.
void correct_short_division(Instruction& division) {
  Value *a = division.getOperand(0), *b = division.getOperand(1);
  if (llvm::isa<llvm::Constant>(b)) return;
  const auto bits = [&](Value* value) {
    return llvm::computeKnownBits(value, division.getDataLayout(), nullptr, &division).countMaxActiveBits();
  };
  if (bits(a) <= 22 || bits(a) > 24 || bits(b) > 24) return;
  llvm::IRBuilder<> builder(&division);
  Value* estimate = builder.CreateUDiv(a, b);
  Value* too_large = builder.CreateICmpUGT(builder.CreateMul(estimate, b), a);
  Value* quotient = builder.CreateSub(estimate, builder.CreateZExt(too_large, a->getType()));
  division.replaceAllUsesWith(
      division.getOpcode() == Instruction::UDiv ? quotient : builder.CreateSub(a, builder.CreateMul(quotient, b)));
  division.eraseFromParent();
}

bool is_unsigned_dot(const Instruction& instruction) {
  return match(&instruction,
               m_CombineOr(m_Intrinsic<llvm::Intrinsic::amdgcn_udot4>(), m_Intrinsic<llvm::Intrinsic::amdgcn_udot8>()));
}

bool is_signed_dot(const Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  return call != nullptr &&
         llvm::is_contained<llvm::Intrinsic::ID>({llvm::Intrinsic::amdgcn_sdot4, llvm::Intrinsic::amdgcn_sdot8,
                                                  llvm::Intrinsic::amdgcn_sudot4, llvm::Intrinsic::amdgcn_sudot8},
                                                 call->getIntrinsicID());
}

// The translator never asks for the clamping form.
void expand_unsigned_dot(Instruction& dot) {
  llvm::IRBuilder<> builder(&dot);
  const unsigned bits = match(&dot, m_Intrinsic<llvm::Intrinsic::amdgcn_udot4>()) ? 8 : 4;
  Value* sum = dot.getOperand(2);
  for (unsigned shift = 0; shift < 32; shift += bits) {
    const auto field = [&](unsigned operand) {
      return builder.CreateAnd(builder.CreateLShr(dot.getOperand(operand), shift), (1U << bits) - 1);
    };
    Value* left = field(0);
    sum = builder.CreateAdd(sum, builder.CreateMul(left, field(1)));
  }
  dot.replaceAllUsesWith(sum);
  dot.eraseFromParent();
}

// The search for sums of byte products takes other operations for sums: a * b + (c * d >> 8) would become a dot
// product plus 8. It runs only for a GPU with both signed and unsigned dot products, so each function gives up one
// kind.
void forgo_one_kind_of_dot(llvm::Function& function, const llvm::TargetMachine& machine) {
  const bool keeps_unsigned = llvm::any_of(llvm::instructions(function), is_unsigned_dot) &&
                              llvm::none_of(llvm::instructions(function), is_signed_dot);
  for (Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    if (!keeps_unsigned && is_unsigned_dot(instruction)) expand_unsigned_dot(instruction);
  }
  const llvm::Attribute own = function.getFnAttribute("target-features");
  const llvm::StringRef features = own.isValid() ? own.getValueAsString() : machine.getTargetFeatureString();
  function.addFnAttr("target-features",
                     (features + (keeps_unsigned ? ",-dot1-insts,-dot8-insts" : ",-dot7-insts")).str());
}

}  // namespace

void avoid_wrong_folds(llvm::Function& function, const llvm::TargetMachine& machine) {
  forgo_one_kind_of_dot(function, machine);
  for (Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    switch (instruction.getOpcode()) {
      case Instruction::FSub: hide_zero_minuend(instruction); break;
      case Instruction::Select:
        hide_compared_constant(instruction);
        hide_bound(instruction);
        break;
      case Instruction::FPTrunc:
        add_minus_zero(instruction);
        hide_vanishing_magnitude(instruction);
        break;
      case Instruction::UDiv:
      case Instruction::URem: correct_short_division(instruction); break;
      default: break;
    }
  }
}

}  // namespace cuvee::codegen
