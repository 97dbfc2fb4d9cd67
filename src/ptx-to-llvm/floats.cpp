#include "ptx-to-llvm/floats.h"

#include <llvm/IR/PatternMatch.h>

#include "ptx-to-llvm/denormals.h"
#include "ptx-to-llvm/integers.h"

namespace cuvee::translate {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

Value* read_as(Lowering& op, std::size_t index, ptx::Type type) {
  return op.builder().CreateBitCast(op.read(index), op.llvm_type(type));
}

Value* per_element(Builder& builder, const Values& values, llvm::function_ref<Value*(const Values&)> apply) {
  const auto* type = llvm::dyn_cast<llvm::FixedVectorType>(values[0]->getType());
  if (!type) return apply(values);
  Value* result = nullptr;
  for (unsigned i = 0; i < type->getNumElements(); ++i) {
    Values elements;
    for (Value* value : values) elements.push_back(builder.CreateExtractElement(value, i));
    Value* element = apply(elements);
    if (!result)
      result = llvm::PoisonValue::get(llvm::FixedVectorType::get(element->getType(), type->getNumElements()));
    result = builder.CreateInsertElement(result, element, i);
  }
  return result;
}

llvm::Constant* float_like(const Value* like, double number) { return llvm::ConstantFP::get(like->getType(), number); }

bool is_bfloat(const Value* value) { return value->getType()->getScalarType()->isBFloatTy(); }

Value* element_bits(Builder& builder, Value* value) {
  return builder.CreateBitCast(value, value->getType()->getWithNewType(builder.getIntNTy(width_of(value))));
}

Value* absolute(Builder& builder, Value* value) { return builder.CreateUnaryIntrinsic(Intrinsic::fabs, value); }

Value* fused(Builder& builder, Value* a, Value* b, Value* c) {
  return builder.CreateIntrinsic(Intrinsic::fma, {a->getType()}, {a, b, c});
}

Value* sign_is_set(Builder& builder, Value* value) { return builder.CreateIsNeg(element_bits(builder, value)); }

Value* is_nan(Builder& builder, Value* value) { return builder.CreateFCmpUNO(value, float_like(value, 0)); }

Value* canonical_nan(Builder& builder, Value* like) {
  llvm::Type* bits = like->getType()->getWithNewType(builder.getIntNTy(width_of(like)));
  return builder.CreateBitCast(llvm::ConstantInt::get(bits, llvm::APInt::getSignedMaxValue(width_of(like))),
                               like->getType());
}

Value* widen(Builder& builder, Value* value) {
  if (width_of(value) != 16) return value;
  llvm::Type* wide = value->getType()->getWithNewType(builder.getFloatTy());
  if (!is_bfloat(value)) return builder.CreateFPExt(value, wide);
  return per_element(builder, {value}, [&](const Values& element) {
    Value* bits = builder.CreateZExt(to_bits(builder, element[0]), builder.getInt32Ty());
    return builder.CreateBitCast(builder.CreateShl(bits, 16), builder.getFloatTy());
  });
}

Split split(Builder& builder, Value* value) {
  Value* both = builder.CreateIntrinsic(Intrinsic::frexp, {value->getType(), builder.getInt32Ty()}, {value});
  return {builder.CreateExtractValue(both, 0), builder.CreateExtractValue(both, 1)};
}

Value* scale(Builder& builder, Value* value, Value* exponent) {
  return builder.CreateIntrinsic(Intrinsic::ldexp, {value->getType(), exponent->getType()}, {value, exponent});
}

// LLVM turns this pair into the clamp bit of the instruction before it.
Value* saturate(Builder& builder, Value* value) {
  Value* positive = builder.CreateBinaryIntrinsic(Intrinsic::maximumnum, value, float_like(value, 0));
  return builder.CreateBinaryIntrinsic(Intrinsic::minimumnum, positive, float_like(value, 1));
}

bool is_saturated(Value* value) {
  using namespace llvm::PatternMatch;
  const auto positive = m_Intrinsic<Intrinsic::maximumnum>(m_Value(), m_PosZeroFP());
  return match(value, m_Intrinsic<Intrinsic::minimumnum>(positive, m_FPOne()));
}

Value* rectify(Builder& builder, Value* value) {
  Value* bits = element_bits(builder, value);
  Value* positive = builder.CreateBitCast(integer_max(builder, bits, integer_like(bits, 0), true), value->getType());
  return builder.CreateSelect(is_nan(builder, value), canonical_nan(builder, value), positive);
}

Value* flush_in_code(Builder& builder, Value* value) {
  return per_element(builder, {value}, [&](const Values& element) -> Value* {
    Value* x = element[0];
    if (const auto* constant = llvm::dyn_cast<llvm::ConstantFP>(x)) {
      return constant->getValue().isDenormal() ? llvm::ConstantFP::getZero(x->getType(), constant->isNegative()) : x;
    }
    // In this shape LLVM sees that the result is no denormal, and drops the next instruction's flush of it.
    Value* zero = builder.CreateCopySign(float_like(x, 0), x);
    return builder.CreateSelect(builder.createIsFPClass(x, llvm::fcSubnormal), zero, x);
  });
}

Flush::Flush(Lowering& op, ptx::Type type) : builder_(op.builder()) {
  if (!op.has(ptx::Mod::ftz)) return;
  type_ = op.llvm_type(type)->getScalarType();
  if (!type_->isFloatTy()) return;
  matters_ = f32_denormals(op.instruction()) == Denormals::flush;
  by_mode_ = op.flushes_f32_denormals();
}

// LLVM folds constants without regard to the mode, so they are always flushed here.
bool Flush::applies_to(const Value* value) const {
  return value->getType()->getScalarType() == type_ && (matters_ || llvm::isa<llvm::Constant>(value));
}

Value* Flush::at_arithmetic(Value* value) const {
  return by_mode_ && !llvm::isa<llvm::Constant>(value) ? value : now(value);
}

Value* Flush::now(Value* value) const {
  if (!applies_to(value)) return value;
  if (by_mode_ && !llvm::isa<llvm::Constant>(value))
    return builder_.CreateUnaryIntrinsic(Intrinsic::canonicalize, value);
  return flush_in_code(builder_, value);
}

}  // namespace cuvee::translate
