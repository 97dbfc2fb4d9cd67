// The .approx and .full forms. The GPU's f32 reciprocal, roots, logarithm and exponential are good to one ulp and flush
// denormals in either mode, so with .ftz each is one instruction, and without it the argument is scaled.
#include <llvm/IR/IntrinsicsAMDGPU.h>

#include <numbers>

#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/floats.h"
#include "ptx-to-llvm/integers.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
using ptx::Mod;
using ptx::Opcode;
namespace Intrinsic = llvm::Intrinsic;

Value* is_below(Builder& builder, Value* value, double limit) {
  return builder.CreateFCmpOLT(absolute(builder, value), float_like(value, limit));
}

Value* multiply_if(Builder& builder, Value* condition, Value* value, double factor) {
  return builder.CreateFMul(value, builder.CreateSelect(condition, float_like(value, factor), float_like(value, 1)));
}

// Applies a root to a denormal times 2^24, and corrects the result by `factor`.
Value* scaled_root(Builder& builder, Intrinsic::ID root, Value* x, double factor) {
  Value* denormal = is_below(builder, x, 0x1p-126);
  Value* result = builder.CreateUnaryIntrinsic(root, multiply_if(builder, denormal, x, 0x1p24));
  return multiply_if(builder, denormal, result, factor);
}

Value* scaled_reciprocal(Builder& builder, Value* x) {
  const Split parts = split(builder, x);
  Value* inverse = builder.CreateUnaryIntrinsic(Intrinsic::amdgcn_rcp, parts.mantissa);
  return scale(builder, inverse, builder.CreateNeg(parts.exponent));
}

// The GPU's sine and cosine take turns, not radians.
Value* of_turns(Builder& builder, Intrinsic::ID function, Value* x) {
  return builder.CreateUnaryIntrinsic(function, builder.CreateFMul(x, float_like(x, std::numbers::inv_pi / 2)));
}

// 1 - 2 / (e^2x + 1) cancels near zero. There x itself is within 2^-13 of the result.
Value* hyperbolic_tangent(Builder& builder, Value* x) {
  Value* exponent = builder.CreateFMul(x, float_like(x, 2 * std::numbers::log2e));
  Value* power = builder.CreateUnaryIntrinsic(Intrinsic::amdgcn_exp2, exponent);
  Value* inverse = builder.CreateUnaryIntrinsic(Intrinsic::amdgcn_rcp, builder.CreateFAdd(power, float_like(x, 1)));
  Value* result = fused(builder, inverse, float_like(x, -2), float_like(x, 1));
  return builder.CreateSelect(is_below(builder, x, 0x1p-6), x, result);
}

Value* single_function(Builder& builder, Opcode opcode, bool ftz, Value* x) {
  const auto call = [&](Intrinsic::ID function) { return builder.CreateUnaryIntrinsic(function, x); };
  switch (opcode) {
    case Opcode::rcp: return ftz ? call(Intrinsic::amdgcn_rcp) : scaled_reciprocal(builder, x);
    case Opcode::sqrt:
      return ftz ? call(Intrinsic::amdgcn_sqrt) : scaled_root(builder, Intrinsic::amdgcn_sqrt, x, 0x1p-12);
    case Opcode::rsqrt:
      return ftz ? call(Intrinsic::amdgcn_rsq) : scaled_root(builder, Intrinsic::amdgcn_rsq, x, 0x1p12);
    case Opcode::lg2: return call(ftz ? Intrinsic::ID{Intrinsic::amdgcn_log} : Intrinsic::ID{Intrinsic::log2});
    case Opcode::ex2:
      return call(ftz ? Intrinsic::ID{Intrinsic::amdgcn_exp2} : Intrinsic::ID{Intrinsic::exp2});
      // LLVM would fold the sine of -0 to +0.
    case Opcode::sin: return x == float_like(x, -0.0) ? x : of_turns(builder, Intrinsic::amdgcn_sin, x);
    case Opcode::cos: return of_turns(builder, Intrinsic::amdgcn_cos, x);
    default: return hyperbolic_tangent(builder, x);
  }
}

// rcp and rsqrt with .ftz read and write only the high word. The result is rounded to it, because the Newton steps of
// CUDA's maths library count on all its bits.
Value* high_word_function(Builder& builder, Intrinsic::ID function, Value* x) {
  const auto high_word = [&](Value* bits) {
    return builder.CreateBitCast(builder.CreateAnd(bits, 0xffffffff00000000), builder.getDoubleTy());
  };
  Value* estimate = builder.CreateUnaryIntrinsic(function, flush_in_code(builder, high_word(to_bits(builder, x))));
  Value* rounded = high_word(builder.CreateAdd(to_bits(builder, estimate), builder.getInt64(0x80000000)));
  Value* nan = high_word(builder.getInt64(0x7fffffff00000000));
  return builder.CreateSelect(is_nan(builder, estimate), nan, flush_in_code(builder, rounded));
}

// CUDA's rsqrt() is this instruction, and promises one ulp. A third-order step takes the estimate's 23 bits there.
Value* double_inverse_root(Builder& builder, Value* x) {
  Value* estimate = builder.CreateUnaryIntrinsic(Intrinsic::amdgcn_rsq, x);
  Value* root = builder.CreateFMul(x, estimate);
  Value* error = fused(builder, builder.CreateFNeg(root), estimate, float_like(x, 1));
  Value* series = fused(builder, error, float_like(x, 0.375), float_like(x, 0.5));
  Value* refined = fused(builder, builder.CreateFMul(estimate, error), series, estimate);
  return builder.CreateSelect(builder.createIsFPClass(estimate, llvm::fcPosNormal), refined, estimate);
}

Value* function(Lowering& op) {
  Builder& builder = op.builder();
  const Opcode opcode = op.opcode();
  const bool ftz = op.has(Mod::ftz);
  Value* x = read_as(op, 1, op.type());
  if (op.type() == ptx::Type::f64) {
    if (!ftz) return double_inverse_root(builder, x);
    return high_word_function(builder, opcode == Opcode::rcp ? Intrinsic::amdgcn_rcp : Intrinsic::amdgcn_rsq, x);
  }
  if (op.type() == ptx::Type::f32) {
    const Flush flush(op, op.type());
    Value* result = single_function(builder, opcode, ftz, flush.at_arithmetic(x));
    return ftz && llvm::isa<llvm::Constant>(x) ? flush_in_code(builder, result) : flush.at_arithmetic(result);
  }
  if (opcode == Opcode::ex2 && !is_bfloat(x)) return builder.CreateUnaryIntrinsic(Intrinsic::exp2, x);
  return per_element(builder, {x}, [&](const Values& element) {
    Value* result = single_function(builder, opcode, ftz, widen(builder, element[0]));
    if (ftz && llvm::isa<llvm::Constant>(x)) result = flush_in_code(builder, result);
    return builder.CreateFPTrunc(result, element[0]->getType());
  });
}

// The manual counts on the reciprocal of a divisor past 2^126 being flushed, with or without .ftz.
Value* times_reciprocal(Builder& builder, Value* a, Value* b) {
  Value* inverse = builder.CreateUnaryIntrinsic(Intrinsic::amdgcn_rcp, b);
  return builder.CreateFMul(a, llvm::isa<llvm::Constant>(b) ? flush_in_code(builder, inverse) : inverse);
}

Value* fast_quotient(Builder& builder, bool ftz, Value* a, Value* b) {
  if (ftz) return times_reciprocal(builder, a, b);
  Value* denormal = is_below(builder, b, 0x1p-126);
  Value* scaled = multiply_if(builder, denormal, a, 0x1p24);
  return times_reciprocal(builder, scaled, multiply_if(builder, denormal, b, 0x1p24));
}

// This is not an fdiv marked as less accurate, because LLVM would merge that with an exact one of the same operands.
Value* full_range_quotient(Builder& builder, bool ftz, Value* a, Value* b) {
  if (ftz) {
    Value* huge = builder.CreateNot(is_below(builder, b, 0x1p96));
    return multiply_if(builder, huge, times_reciprocal(builder, a, multiply_if(builder, huge, b, 0x1p-32)), 0x1p-32);
  }
  const Split x = split(builder, a), y = split(builder, b);
  Value* quotient = times_reciprocal(builder, x.mantissa, y.mantissa);
  return scale(builder, quotient, builder.CreateSub(x.exponent, y.exponent));
}

Value* divide(Lowering& op) {
  const Flush flush(op, op.type());
  Value* a = flush.at_arithmetic(op.read(1));
  Value* b = flush.at_arithmetic(op.read(2));
  Value* quotient = (op.has(Mod::full) ? full_range_quotient : fast_quotient)(op.builder(), op.has(Mod::ftz), a, b);
  return llvm::isa<llvm::Constant>(b) ? flush.now(quotient) : flush.at_arithmetic(quotient);
}

}  // namespace

bool lower_approximate(Lowering& op) {
  if (!op.which({Mod::approx, Mod::full})) return false;
  op.write(0, op.opcode() == Opcode::div ? divide(op) : function(op));
  return true;
}

}  // namespace cuvee::translate
