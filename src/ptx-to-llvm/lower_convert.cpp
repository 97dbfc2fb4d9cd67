// cvt and cvt.pack.
#include <llvm/IR/IntrinsicsAMDGPU.h>

#include <array>

#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/floats.h"
#include "ptx-to-llvm/integers.h"
#include "ptx-to-llvm/rounding.h"
#include "ptx-to-llvm/small_floats.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
using ptx::Mod;
using ptx::Type;
namespace Intrinsic = llvm::Intrinsic;

Value* integer_to_integer(Lowering& op, Value* value, Type to, Type from) {
  if (op.has(Mod::sat)) {
    value = clamp_to_range(op.builder(), value, ptx::is_signed(from), ptx::bit_size(to), ptx::is_signed(to));
  }
  return op.builder().CreateIntCast(value, op.llvm_type(to), ptx::is_signed(from));
}

Value* round_to_integral(Builder& builder, Mod rounding, Value* value) {
  switch (rounding) {
    case Mod::rni: return builder.CreateUnaryIntrinsic(Intrinsic::roundeven, value);
    case Mod::rmi: return builder.CreateUnaryIntrinsic(Intrinsic::floor, value);
    case Mod::rpi: return builder.CreateUnaryIntrinsic(Intrinsic::ceil, value);
    default: return builder.CreateUnaryIntrinsic(Intrinsic::trunc, value);
  }
}

std::optional<Mod> integer_rounding(Lowering& op) { return op.which({Mod::rni, Mod::rzi, Mod::rmi, Mod::rpi}); }

Value* float_to_integer(Lowering& op, Value* value, Type to) {
  Builder& builder = op.builder();
  op.ignore({Mod::sat});  // it always saturates
  const unsigned bits = ptx::bit_size(to);
  const bool is_signed = ptx::is_signed(to);
  value = widen(builder, Flush(op, Type::f32).at_arithmetic(value));
  const Mod rounding = integer_rounding(op).value_or(Mod::rzi);
  Value* integral = rounding == Mod::rzi ? value : round_to_integral(builder, rounding, value);

  Value* result = builder.CreateIntrinsic(is_signed ? Intrinsic::fptosi_sat : Intrinsic::fptoui_sat,
                                          {builder.getIntNTy(std::max(bits, 32U)), value->getType()}, {integral});
  result = builder.CreateTrunc(clamp_to_range(builder, result, is_signed, bits, is_signed), op.llvm_type(to));
  if (bits < 64 && width_of(value) < 64) return result;
  return builder.CreateSelect(is_nan(builder, value), builder.getInt(llvm::APInt::getSignMask(bits)), result);
}

// .sat, .relu and .satfinite, on a rounded result.
Value* limit(Lowering& op, Value* value) {
  Builder& builder = op.builder();
  if (op.has(Mod::sat)) {
    if (is_bfloat(value)) op.refuse(".sat does not apply to .bf16");
    value = saturate(builder, value);
  }
  if (op.has(Mod::satfinite)) {
    Value* bits = element_bits(builder, value);
    Value* infinite =
        builder.CreateICmpEQ(builder.CreateAnd(bits, 0x7fff), integer_like(bits, is_bfloat(value) ? 0x7f80 : 0x7c00));
    value =
        builder.CreateBitCast(builder.CreateAdd(bits, builder.CreateSExt(infinite, bits->getType())), value->getType());
  }
  return op.has(Mod::relu) ? rectify(builder, value) : value;
}

Value* float_to_float(Lowering& op, Value* value, llvm::Type* to) {
  Builder& builder = op.builder();
  const Flush flush(op, Type::f32);
  const Rounding rounding = read_rounding(op);
  if (value->getType() == to) {
    const auto integral = integer_rounding(op);
    if (!integral) return op.has(Mod::sat) ? flush.at_arithmetic(value) : flush.now(value);
    if (!to->isBFloatTy()) return round_to_integral(builder, *integral, flush.at_arithmetic(value));
    return builder.CreateFPTrunc(round_to_integral(builder, *integral, widen(builder, value)), to);
  }
  value = widen(builder, flush.now(value));
  const bool narrows = to->getScalarSizeInBits() < width_of(value);
  return flush.now(narrows ? narrow(builder, rounding, value, to) : builder.CreateFPExt(value, to));
}

// The two sources of a conversion to a pair, as f32, the one for the low element first.
std::array<Value*, 2> read_pair(Lowering& op) {
  Builder& builder = op.builder();
  if (op.type(1) == Type::f32) return {op.read(2), op.read(1)};
  Value* pair = widen(builder, read_as(op, 1, op.type(1)));
  return {builder.CreateExtractElement(pair, std::uint64_t{0}), builder.CreateExtractElement(pair, 1)};
}

Value* singles_to_halves(Lowering& op) {
  Builder& builder = op.builder();
  const std::array<Value*, 2> sources = read_pair(op);
  const Rounding rounding = read_rounding(op);
  llvm::Type* type = op.llvm_type(op.type());
  if (op.type() == Type::f16x2 && rounding == Rounding::zero) {
    return builder.CreateIntrinsic(Intrinsic::amdgcn_cvt_pkrtz, {}, sources);
  }
  Value* pair = llvm::PoisonValue::get(type);
  for (unsigned i = 0; i < 2; ++i) {
    pair = builder.CreateInsertElement(pair, narrow(builder, rounding, sources[i], type->getScalarType()), i);
  }
  return pair;
}

Value* encode_pair(Lowering& op, unsigned stride, llvm::function_ref<Value*(Value*)> encode) {
  Builder& builder = op.builder();
  const std::array<Value*, 2> sources = read_pair(op);
  Value* low = encode(sources[0]);
  Value* both = builder.CreateOr(builder.CreateShl(encode(sources[1]), stride), low);
  return builder.CreateTrunc(both, builder.getIntNTy(2 * stride));
}

Value* convert(Lowering& op) {
  Builder& builder = op.builder();
  const Type to = op.type(0), from = op.type(1);
  if (op.has(Mod::rs)) op.refuse("stochastic rounding is not supported");
  if (to == Type::s2f6x2 || from == Type::s2f6x2) op.refuse("the type .s2f6x2 is not supported");

  if (const SmallFloat* format = small_float_of(to)) {
    op.ignore({Mod::rn, Mod::satfinite});  // there is no form without them
    const bool relu = op.has(Mod::relu);
    return encode_pair(op, format->stride, [&](Value* x) { return encode_small_float(builder, *format, x, relu); });
  }
  if (to == Type::ue8m0x2) {
    const bool up = read_rounding(op) == Rounding::up, saturate = op.has(Mod::satfinite);
    return encode_pair(op, 8, [&](Value* x) { return encode_ue8m0(builder, x, up, saturate); });
  }
  if (const SmallFloat* format = small_float_of(from)) {
    op.ignore({Mod::rn});  // it is exact
    if (to != Type::f16x2) op.refuse("this type converts only to .f16x2");
    return limit(op, decode_small_floats(builder, *format, op.read_bits(1)));
  }
  if (from == Type::ue8m0x2) {
    op.ignore({Mod::rn});
    return decode_ue8m0s(builder, op.read_bits(1));
  }
  if (to == Type::tf32) {
    const Mod rounding = *op.which({Mod::rn, Mod::rna, Mod::rz});
    return round_to_tf32(builder, op.read(1), rounding, op.has(Mod::satfinite), op.has(Mod::relu));
  }
  if (to == Type::f16x2 || to == Type::bf16x2) return limit(op, singles_to_halves(op));

  Value* value = read_as(op, 1, from);
  if (!ptx::is_float(to)) {
    return ptx::is_float(from) ? float_to_integer(op, value, to) : integer_to_integer(op, value, to, from);
  }
  if (ptx::is_float(from)) return limit(op, float_to_float(op, value, op.llvm_type(to)));
  op.ignore({Mod::ftz});  // no integer is a denormal
  return limit(op, integer_to_float(builder, read_rounding(op), value, ptx::is_signed(from), op.llvm_type(to)));
}

Value* pack(Lowering& op) {
  Builder& builder = op.builder();
  op.ignore({Mod::sat});  // there is no form without it
  const unsigned bits = ptx::bit_size(op.type());
  const bool to_signed = ptx::is_signed(op.type());
  if (bits == 16 && to_signed) {
    return builder.CreateIntrinsic(Intrinsic::amdgcn_cvt_pk_i16, {}, {op.read(2), op.read(1)});
  }
  Value* result = op.operand(3) ? op.read(3) : builder.getInt32(0);
  for (std::size_t source : {1, 2}) {
    Value* clamped = clamp_to_range(builder, op.read(source), true, bits, to_signed);
    result = builder.CreateOr(builder.CreateShl(result, bits), extract_field(builder, clamped, 0, bits, false));
  }
  return result;
}

}  // namespace

bool lower_convert(Lowering& op) {
  if (op.opcode() != ptx::Opcode::cvt && op.opcode() != ptx::Opcode::cvt_pack) return false;
  op.write(0, op.opcode() == ptx::Opcode::cvt ? convert(op) : pack(op));
  return true;
}

}  // namespace cuvee::translate
