#include "ptx-to-llvm/rounding.h"

#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/PatternMatch.h>

#include "ptx-to-llvm/floats.h"
#include "ptx-to-llvm/integers.h"

namespace cuvee::translate {
namespace {

using llvm::Value;

// Where the exact result lies, from the nearest float. Neither holds if that is exact, or NaN.
struct Side {
  Value* below;
  Value* above;
};

// Neighbouring floats of one sign are neighbouring integers, from zero up to infinity.
Value* step(Builder& builder, Rounding rounding, Value* nearest, const Side& exact) {
  Value* bits = to_bits(builder, nearest);
  Value* negative = builder.CreateIsNeg(bits);
  const auto add_if = [&](Value* condition, Value* amount) {
    return builder.CreateAdd(bits, builder.CreateSelect(condition, amount, integer_like(bits, 0)));
  };
  const auto upwards = [&] { return builder.CreateSelect(negative, integer_like(bits, -1), integer_like(bits, 1)); };
  Value* result = nullptr;
  switch (rounding) {
    case Rounding::nearest: return nearest;
    case Rounding::up: result = add_if(exact.above, upwards()); break;
    case Rounding::down: result = add_if(exact.below, builder.CreateNeg(upwards())); break;
    case Rounding::zero:
    case Rounding::odd: {
      // Logic on conditions is scalar work, where LLVM would move a select between them into vector registers.
      Value* inexact = builder.CreateOr(exact.below, exact.above);
      result = add_if(builder.CreateAnd(inexact, builder.CreateXor(exact.below, negative)), integer_like(bits, -1));
      if (rounding == Rounding::odd) result = builder.CreateOr(result, builder.CreateZExt(inexact, bits->getType()));
    }
  }
  return builder.CreateBitCast(result, nearest->getType());
}

Side only_if(Builder& builder, Value* condition, const Side& side) {
  return {builder.CreateAnd(side.below, condition), builder.CreateAnd(side.above, condition)};
}

// Of a result that was cut towards zero.
Side further_from_zero(Builder& builder, Value* inexact, Value* negative) {
  return only_if(builder, inexact, {negative, builder.CreateNot(negative)});
}

Side compare(Builder& builder, Value* exact, Value* nearest) {
  return {builder.CreateFCmpOLT(exact, nearest), builder.CreateFCmpOGT(exact, nearest)};
}

Side either_of(Builder& builder, const Side& first, const Side& second) {
  return {builder.CreateOr(first.below, second.below), builder.CreateOr(first.above, second.above)};
}

// The side of a * b from c. One fma gives it even if the difference underflows: that leaves a zero of the right
// sign, while two terms that cancel leave +0. So if the product can be -0 while c is +0, `minus_c` must be +0 too.
Side compare_product(Builder& builder, Value* a, Value* b, Value* c, Value* minus_c = nullptr) {
  // LLVM 22 believes that fma(x, x, y) is never -0. Taking the mantissa hides the fma from it, and keeps the sign.
  const bool may_be_square = !llvm::isa<llvm::Constant>(a) && !llvm::isa<llvm::Constant>(b);
  const auto is_negative = [&](Value* value) {
    if (may_be_square) value = builder.CreateUnaryIntrinsic(llvm::Intrinsic::amdgcn_frexp_mant, value);
    return builder.createIsFPClass(value, llvm::fcNegative);
  };
  return {is_negative(fused(builder, a, b, minus_c ? minus_c : builder.CreateFNeg(c))),
          is_negative(fused(builder, builder.CreateFNeg(a), b, c))};
}

// Knuth's two-sum: what `sum`, which is a + b to nearest, left out.
Value* error_of_sum(Builder& builder, Value* a, Value* b, Value* sum) {
  Value* b_part = builder.CreateFSub(sum, a);
  Value* a_error = builder.CreateFSub(a, builder.CreateFSub(sum, b_part));
  return builder.CreateFAdd(a_error, builder.CreateFSub(b, b_part));
}

// The side of a * b + c from `nearest`, when c is far from both underflow and overflow. With nearest - c split into a
// float and its error, the product is compared with the float. If there is an error, the two are so close that their
// difference is exact.
Side compare_moderate_fma(Builder& builder, Value* a, Value* b, Value* c, Value* nearest) {
  Value* minus_c = builder.CreateFNeg(c);
  Value* rest = builder.CreateFAdd(nearest, minus_c);
  Value* error = error_of_sum(builder, nearest, minus_c, rest);
  const Side plain = compare_product(builder, a, b, rest, builder.CreateFSub(c, nearest));
  const Side corrected = compare(builder, fused(builder, a, b, builder.CreateFNeg(rest)), error);
  // The error is NaN after an overflow.
  return either_of(builder, corrected, only_if(builder, builder.CreateFCmpUEQ(error, float_like(error, 0)), plain));
}

// Scales the product to about 1. A term that is more than `reach` bits below the other counts only by its sign, so it
// is brought up to there.
Side compare_any_fma(Builder& builder, Value* a, Value* b, Value* c, Value* nearest) {
  Value* reach = builder.getInt32(2 * a->getType()->getFPMantissaWidth() + 8);
  const Split x = split(builder, a), y = split(builder, b), z = split(builder, c);
  Value* product_exponent = builder.CreateAdd(x.exponent, y.exponent);
  Value* c_exponent = builder.CreateSelect(builder.CreateFCmpOEQ(c, float_like(c, 0)), product_exponent, z.exponent);
  Value* exponent = integer_max(builder, product_exponent, builder.CreateSub(c_exponent, reach), true);
  Value* c_shift = integer_max(builder, builder.CreateSub(c_exponent, exponent), builder.CreateNeg(reach), true);
  Value* scaled_c = scale(builder, z.mantissa, c_shift);
  Value* scaled_nearest = scale(builder, nearest, builder.CreateNeg(exponent));
  const Side side = compare_moderate_fma(builder, x.mantissa, y.mantissa, scaled_c, scaled_nearest);
  Value* has_product = builder.CreateFCmpONE(builder.CreateFMul(x.mantissa, y.mantissa), float_like(a, 0));
  return only_if(builder, has_product, side);
}

bool is_moderate_constant(const Value* value) {
  const auto* constant = llvm::dyn_cast<llvm::ConstantFP>(value);
  return constant && constant->getValue().isNormal() && std::abs(ilogb(constant->getValue())) <= 40;
}

// Whether a * b + c is between c and 1.5 * c, with c positive. expf() finds its exponent with such an fma.
bool adds_little(Value* a, Value* b, Value* c) {
  using namespace llvm::PatternMatch;
  while (const auto* cast = llvm::dyn_cast<llvm::BitCastInst>(a)) a = cast->getOperand(0);
  const llvm::APFloat *factor = nullptr, *addend = nullptr;
  return a->getType() == b->getType() && is_saturated(a) && match(b, m_APFloat(factor)) &&
         match(c, m_APFloat(addend)) && is_moderate_constant(c) && !factor->isNegative() &&
         factor->convertToDouble() <= addend->convertToDouble() / 2;
}

// Then taking c away again is exact, and the sign is known.
Value* rounded_little_fma(Builder& builder, Rounding rounding, Value* a, Value* b, Value* c) {
  Value* nearest = fused(builder, a, b, c);
  const Side exact = compare_product(builder, a, b, builder.CreateFSub(nearest, c));
  Value* bits = to_bits(builder, nearest);
  Value* change = rounding == Rounding::up ? builder.CreateZExt(exact.above, bits->getType())
                                           : builder.CreateSExt(exact.below, bits->getType());
  return builder.CreateBitCast(builder.CreateAdd(bits, change), nearest->getType());
}

// roundf() adds such a half.
bool has_sign_of(Value* value, Value* other) {
  using namespace llvm::PatternMatch;
  const auto uncast = [](Value* bits) {
    while (const auto* cast = llvm::dyn_cast<llvm::BitCastInst>(bits)) bits = cast->getOperand(0);
    return bits;
  };
  Value* sign = nullptr;
  return match(uncast(value), m_CopySign(m_Value(), m_Value(sign))) && uncast(sign) == uncast(other) &&
         sign->getType() == other->getType();
}

// Then only magnitudes count.
Value* cut_sum_of_one_sign(Builder& builder, Value* a, Value* b, Value* nearest) {
  const auto overshoots = [&](Value* term, Value* other) {
    return builder.CreateFCmpOLT(absolute(builder, term), absolute(builder, builder.CreateFSub(nearest, other)));
  };
  Value* by_a = overshoots(a, b);
  Value* bits = to_bits(builder, nearest);
  Value* change = builder.CreateSExt(builder.CreateOr(by_a, overshoots(b, a)), bits->getType());
  return builder.CreateBitCast(builder.CreateAdd(bits, change), nearest->getType());
}

// Cuts a magnitude to the bits that `type` can hold, so that the conversion is exact.
Value* cut_integer_to_float(Builder& builder, Rounding rounding, Value* value, bool is_signed, llvm::Type* type) {
  Value* magnitude = is_signed ? magnitude_of(builder, value) : value;
  Value* zeros =
      builder.CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, builder.CreateOr(magnitude, 1), builder.getFalse());
  Value* excess = builder.CreateLShr(builder.CreateLShr(integer_like(value, -1), type->getFPMantissaWidth()), zeros);
  Value* inexact = builder.CreateIsNotNull(builder.CreateAnd(magnitude, excess));
  Value* cut = builder.CreateUIToFP(builder.CreateAnd(magnitude, builder.CreateNot(excess)), type);
  Value* negative = is_signed ? builder.CreateIsNeg(value) : builder.getFalse();
  const Side side = further_from_zero(builder, inexact, negative);
  return step(builder, rounding, builder.CreateSelect(negative, builder.CreateFNeg(cut), cut), side);
}

// A bf16 is the top half of an f32. Working on the bits keeps denormals in either mode.
Value* cut_to_bfloat(Builder& builder, Rounding rounding, Value* value) {
  Value* bits = to_bits(builder, value);
  Value* cut = reinterpret(builder, builder.CreateLShr(bits, 16), builder.getBFloatTy());
  Value* inexact = builder.CreateIsNotNull(builder.CreateAnd(bits, 0xffff));
  Value* negative = builder.CreateIsNeg(bits);
  const Side side = further_from_zero(builder, inexact, negative);
  Value* result = rounding == Rounding::zero ? cut : step(builder, rounding, cut, side);
  return builder.CreateSelect(is_nan(builder, value), canonical_nan(builder, cut), result);
}

}  // namespace

Rounding read_rounding(Lowering& op) {
  using enum ptx::Mod;
  switch (op.which({rn, rz, rm, rp}).value_or(rn)) {
    case rz: return Rounding::zero;
    case rm: return Rounding::down;
    case rp: return Rounding::up;
    default: return Rounding::nearest;
  }
}

Value* rounded_sum(Builder& builder, Rounding rounding, Value* a, Value* b) {
  // Terms that cancel give -0 when rounding down, and +0 otherwise.
  if (rounding == Rounding::down) {
    return builder.CreateFNeg(rounded_sum(builder, Rounding::up, builder.CreateFNeg(a), builder.CreateFNeg(b)));
  }
  Value* nearest = builder.CreateFAdd(a, b);
  if (rounding == Rounding::nearest) return nearest;
  if (rounding == Rounding::zero && has_sign_of(b, a)) return cut_sum_of_one_sign(builder, a, b, nearest);
  // Taking away the larger term is exact. Taking away the other may hide the error, but cannot reverse it.
  const Side by_a = compare(builder, a, builder.CreateFSub(nearest, b));
  const Side by_b = compare(builder, b, builder.CreateFSub(nearest, a));
  return step(builder, rounding, nearest, either_of(builder, by_a, by_b));
}

Value* rounded_product(Builder& builder, Rounding rounding, Value* a, Value* b) {
  Value* nearest = builder.CreateFMul(a, b);
  if (rounding == Rounding::nearest) return nearest;
  return step(builder, rounding, nearest, compare_product(builder, a, b, nearest));
}

Value* rounded_fma(Builder& builder, Rounding rounding, Value* a, Value* b, Value* c) {
  if (rounding == Rounding::nearest) return fused(builder, a, b, c);
  if (adds_little(a, b, c)) return rounded_little_fma(builder, rounding, a, b, c);
  if (rounding == Rounding::down) {
    return builder.CreateFNeg(rounded_fma(builder, Rounding::up, builder.CreateFNeg(a), b, builder.CreateFNeg(c)));
  }
  Value* nearest = fused(builder, a, b, c);
  const auto compare_fma = is_moderate_constant(c) ? compare_moderate_fma : compare_any_fma;
  return step(builder, rounding, nearest, compare_fma(builder, a, b, c, nearest));
}

Value* rounded_quotient(Builder& builder, Rounding rounding, Value* a, Value* b) {
  Value* nearest = builder.CreateFDiv(a, b);
  if (rounding == Rounding::nearest) return nearest;
  Value* dividend = builder.CreateSelect(sign_is_set(builder, b), builder.CreateFNeg(a), a);
  const Side product = compare_product(builder, nearest, absolute(builder, b), dividend);
  return step(builder, rounding, nearest, {product.above, product.below});
}

Value* rounded_root(Builder& builder, Rounding rounding, Value* a) {
  Value* nearest = builder.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, a);
  if (rounding == Rounding::nearest) return nearest;
  const Side square = compare_product(builder, nearest, nearest, absolute(builder, a));
  return step(builder, rounding, nearest, {square.above, square.below});
}

// The product of two bf16 is exact in an f32, unless it is too small to make a tie, so the test of a sum will do.
Value* bfloat_fma(Builder& builder, Value* a, Value* b, Value* c) {
  a = widen(builder, a);
  b = widen(builder, b);
  c = widen(builder, c);
  Value* nearest = fused(builder, a, b, c);
  const Side by_c = compare(builder, c, fused(builder, builder.CreateFNeg(a), b, nearest));
  const Side by_product = compare(builder, builder.CreateFMul(a, b), builder.CreateFSub(nearest, c));
  Value* odd = step(builder, Rounding::odd, nearest, either_of(builder, by_c, by_product));
  return builder.CreateFPTrunc(odd, builder.getBFloatTy());
}

Value* narrow(Builder& builder, Rounding rounding, Value* value, llvm::Type* type) {
  if (value->getType()->isDoubleTy() && !type->isFloatTy()) {
    value = narrow(builder, Rounding::odd, value, builder.getFloatTy());
  }
  if (rounding == Rounding::nearest) return builder.CreateFPTrunc(value, type);
  if (type->isBFloatTy()) return cut_to_bfloat(builder, rounding, value);
  if (type->isHalfTy() && rounding == Rounding::zero) {
    Value* pair = builder.CreateIntrinsic(llvm::Intrinsic::amdgcn_cvt_pkrtz, {}, {value, float_like(value, 0)});
    return builder.CreateExtractElement(pair, std::uint64_t{0});
  }
  Value* nearest = builder.CreateFPTrunc(value, type);
  return step(builder, rounding, nearest, compare(builder, value, builder.CreateFPExt(nearest, value->getType())));
}

Value* integer_to_float(Builder& builder, Rounding rounding, Value* value, bool is_signed, llvm::Type* type) {
  if (type->getScalarSizeInBits() == 16 && (type->isBFloatTy() || rounding != Rounding::nearest)) {
    return narrow(builder, rounding, integer_to_float(builder, Rounding::odd, value, is_signed, builder.getFloatTy()),
                  type);
  }
  const bool exact = static_cast<int>(width_of(value)) <= type->getFPMantissaWidth();
  if (!exact && rounding != Rounding::nearest) return cut_integer_to_float(builder, rounding, value, is_signed, type);
  return is_signed ? builder.CreateSIToFP(value, type) : builder.CreateUIToFP(value, type);
}

}  // namespace cuvee::translate
