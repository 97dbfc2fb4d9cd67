#include "ptx-to-llvm/small_floats.h"

#include <cmath>

#include "ptx-to-llvm/floats.h"
#include "ptx-to-llvm/integers.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
using Specials = SmallFloat::Specials;

constexpr unsigned kF32MantissaBits = 23;
constexpr int kF32Bias = 127;
constexpr std::uint32_t kF32Magnitude = 0x7fffffff;

int bias_of(const SmallFloat& format) { return (1 << (format.exponent_bits - 1)) - 1; }
unsigned magnitude_bits(const SmallFloat& format) { return format.exponent_bits + format.mantissa_bits; }

// NaN, or the largest number in a format without one.
std::uint32_t all_ones(const SmallFloat& format) { return (1U << magnitude_bits(format)) - 1; }

std::uint32_t largest_code(const SmallFloat& format) {
  switch (format.specials) {
    case Specials::none: return all_ones(format);
    case Specials::nan: return all_ones(format) - 1;
    default: return all_ones(format) - (1U << format.mantissa_bits);
  }
}

// Adds what makes dropping the low `count` bits round to nearest even.
Value* add_half_to_even(Builder& builder, Value* bits, unsigned count) {
  Value* odd = extract_field(builder, bits, count, 1, false);
  return builder.CreateAdd(builder.CreateAdd(bits, odd), builder.getInt32((1U << (count - 1)) - 1));
}

// The two elements of an integer, each in the low bits of an i16.
Value* unpack(Builder& builder, Value* pair, unsigned stride) {
  Value* bits = builder.CreateZExt(pair, builder.getInt32Ty());
  Value* spread = builder.CreateOr(builder.CreateShl(bits, 16 - stride), bits);
  Value* elements = builder.CreateAnd(spread, ((1U << stride) - 1) * 0x10001);
  return builder.CreateBitCast(elements, llvm::FixedVectorType::get(builder.getInt16Ty(), 2));
}

}  // namespace

const SmallFloat* small_float_of(ptx::Type pair) {
  static constexpr SmallFloat kE4m3{4, 3, Specials::nan, 8}, kE5m2{5, 2, Specials::infinity_and_nan, 8},
      kE3m2{3, 2, Specials::none, 8}, kE2m3{2, 3, Specials::none, 8}, kE2m1{2, 1, Specials::none, 4};
  switch (pair) {
    case ptx::Type::e4m3x2: return &kE4m3;
    case ptx::Type::e5m2x2: return &kE5m2;
    case ptx::Type::e3m2x2: return &kE3m2;
    case ptx::Type::e2m3x2: return &kE2m3;
    case ptx::Type::e2m1x2: return &kE2m1;
    default: return nullptr;
  }
}

Value* encode_small_float(Builder& builder, const SmallFloat& format, Value* value, bool relu) {
  const unsigned dropped = kF32MantissaBits - format.mantissa_bits;
  const int bias = bias_of(format);
  Value* bits = to_bits(builder, value);
  Value* magnitude = absolute(builder, value);

  Value* rebiased =
      builder.CreateSub(to_bits(builder, magnitude), builder.getInt32((kF32Bias - bias) << kF32MantissaBits));
  Value* normal = builder.CreateLShr(add_half_to_even(builder, rebiased, dropped), dropped);

  // Adding a number whose last bit is worth the smallest denormal has the adder round, and leaves the code at the end.
  Value* anchor = float_like(value, std::ldexp(1.0, 1 - bias + static_cast<int>(dropped)));
  Value* denormal =
      builder.CreateSub(to_bits(builder, builder.CreateFAdd(magnitude, anchor)), to_bits(builder, anchor));

  Value* is_denormal = builder.CreateFCmpOLT(magnitude, float_like(value, std::ldexp(1.0, 1 - bias)));
  Value* code = builder.CreateSelect(is_denormal, denormal, normal);
  code = integer_min(builder, code, builder.getInt32(largest_code(format)), false);
  if (relu) {
    code = builder.CreateSelect(builder.CreateIsNeg(bits), builder.getInt32(0), code);
  } else {
    code = builder.CreateOr(code, builder.CreateShl(builder.CreateLShr(bits, 31), magnitude_bits(format)));
  }
  return builder.CreateSelect(is_nan(builder, value), builder.getInt32(all_ones(format)), code);
}

// With its mantissa in an f16's place, a code is the right number but for the bias, even if it is a denormal.
Value* decode_small_floats(Builder& builder, const SmallFloat& format, Value* pair) {
  Value* codes = unpack(builder, pair, format.stride);
  llvm::Type* halves = codes->getType()->getWithNewType(builder.getHalfTy());
  if (format.specials == Specials::infinity_and_nan) return builder.CreateBitCast(builder.CreateShl(codes, 8), halves);

  Value* magnitudes = builder.CreateAnd(codes, all_ones(format));
  Value* signs = builder.CreateShl(builder.CreateLShr(codes, magnitude_bits(format)), 15);
  Value* bits = builder.CreateOr(builder.CreateShl(magnitudes, 10 - format.mantissa_bits), signs);
  Value* unscaled = builder.CreateBitCast(bits, halves);
  Value* result = builder.CreateFMul(unscaled, float_like(unscaled, std::ldexp(1.0, 15 - bias_of(format))));
  if (format.specials == Specials::none) return result;
  Value* nans = builder.CreateICmpEQ(magnitudes, integer_like(codes, all_ones(format)));
  return builder.CreateSelect(nans, canonical_nan(builder, result), result);
}

// Code 0 is 2^-127, which as an f32 is a denormal, and 255 is NaN.
Value* encode_ue8m0(Builder& builder, Value* value, bool round_up, bool saturate) {
  Value* magnitude = builder.CreateAnd(to_bits(builder, value), kF32Magnitude);
  Value* rounded = magnitude;
  if (round_up) {
    Value* above_smallest = builder.CreateICmpUGT(magnitude, builder.getInt32(1U << (kF32MantissaBits - 1)));
    Value* raised = builder.CreateAdd(magnitude, builder.getInt32((1U << kF32MantissaBits) - 1));
    rounded = builder.CreateSelect(above_smallest, raised, magnitude);
  }
  Value* code = builder.CreateLShr(rounded, kF32MantissaBits);
  if (saturate) code = integer_min(builder, code, builder.getInt32(254), false);
  return builder.CreateSelect(is_nan(builder, value), builder.getInt32(255), code);
}

Value* decode_ue8m0s(Builder& builder, Value* pair) {
  Value* codes = unpack(builder, pair, 8);
  Value* numbers = integer_max(builder, builder.CreateShl(codes, 7), integer_like(codes, 0x40), false);
  return builder.CreateSelect(builder.CreateICmpEQ(codes, integer_like(codes, 255)), integer_like(codes, 0x7fff),
                              numbers);
}

Value* round_to_tf32(Builder& builder, Value* value, ptx::Mod rounding, bool saturate, bool relu) {
  constexpr unsigned kDropped = 13;
  constexpr std::uint32_t kKept = ~0U << kDropped;
  Value* original = to_bits(builder, value);
  Value* bits = relu ? integer_max(builder, original, builder.getInt32(0), true) : original;
  if (rounding == ptx::Mod::rn) bits = add_half_to_even(builder, bits, kDropped);
  if (rounding == ptx::Mod::rna) bits = builder.CreateAdd(bits, builder.getInt32(1U << (kDropped - 1)));
  if (saturate) {
    Value* finite = integer_min(builder, builder.CreateAnd(bits, kF32Magnitude), builder.getInt32(0x7f7fffff), false);
    bits = select_bits(builder, builder.getInt32(kF32Magnitude), finite, bits);
  }
  return builder.CreateAnd(builder.CreateSelect(is_nan(builder, value), builder.getInt32(kF32Magnitude), bits), kKept);
}

}  // namespace cuvee::translate
