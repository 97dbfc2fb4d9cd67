// Integer arithmetic, carry chains and dot products.
#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/integers.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
using ptx::Mod;
using ptx::Opcode;
namespace Intrinsic = llvm::Intrinsic;

bool is_signed(const Lowering& op) { return ptx::is_signed(op.type()); }

// As the instruction's type, which for .s16x2 is not the operand's.
Value* source(Lowering& op, std::size_t index) {
  return op.builder().CreateBitCast(op.read(index), op.llvm_type(op.type()));
}

// Two overflow tests joined by `or` are the shape that LLVM turns into one add or subtract with carry.
Value* with_carry(Lowering& op, Intrinsic::ID step, Value* a, Value* b, bool carry_in) {
  Builder& builder = op.builder();
  Value* first = builder.CreateBinaryIntrinsic(step, a, b);
  Value* result = builder.CreateExtractValue(first, 0);
  Value* carry_out = builder.CreateExtractValue(first, 1);
  if (carry_in) {
    Value* second = builder.CreateBinaryIntrinsic(step, result, builder.CreateZExt(op.carry(), a->getType()));
    result = builder.CreateExtractValue(second, 0);
    carry_out = builder.CreateOr(carry_out, builder.CreateExtractValue(second, 1));
  }
  if (op.has(Mod::cc)) op.set_carry(carry_out);
  return result;
}

Value* add(Lowering& op, Value* a, Value* b) {
  const bool carry_in = op.opcode() == Opcode::addc || op.opcode() == Opcode::madc;
  if (carry_in || op.has(Mod::cc)) return with_carry(op, Intrinsic::uadd_with_overflow, a, b, carry_in);
  if (op.has(Mod::sat)) return op.builder().CreateBinaryIntrinsic(Intrinsic::sadd_sat, a, b);
  return op.builder().CreateAdd(a, b);
}

Value* subtract(Lowering& op, Value* a, Value* b) {
  const bool borrow_in = op.opcode() == Opcode::subc;
  if (borrow_in || op.has(Mod::cc)) return with_carry(op, Intrinsic::usub_with_overflow, a, b, borrow_in);
  if (op.has(Mod::sat)) return op.builder().CreateBinaryIntrinsic(Intrinsic::ssub_sat, a, b);
  return op.builder().CreateSub(a, b);
}

Value* wide_product(Lowering& op, Value* a, Value* b) {
  Builder& builder = op.builder();
  llvm::Type* wide = a->getType()->getExtendedType();
  a = builder.CreateIntCast(a, wide, is_signed(op));
  b = builder.CreateIntCast(b, wide, is_signed(op));
  return builder.CreateMul(a, b, "", !is_signed(op), is_signed(op));
}

Value* multiply(Lowering& op, Value* a, Value* b) {
  Builder& builder = op.builder();
  const Mod part = op.which({Mod::lo, Mod::hi, Mod::wide}).value_or(Mod::lo);
  // A carry chain wants both halves of each product, and one v_mad_u64_u32 gives them.
  const bool in_chain = op.opcode() == Opcode::madc || op.has(Mod::cc);
  if (part == Mod::lo && !in_chain) return builder.CreateMul(a, b);
  Value* product = wide_product(op, a, b);
  if (part == Mod::wide) return product;
  if (part == Mod::hi) product = builder.CreateLShr(product, width_of(a));
  return builder.CreateTrunc(product, a->getType());
}

Value* multiply_24(Lowering& op, Value* a, Value* b) {
  Builder& builder = op.builder();
  a = extract_field(builder, a, 0, 24, is_signed(op));
  b = extract_field(builder, b, 0, 24, is_signed(op));
  if (op.which({Mod::lo, Mod::hi}) != Mod::hi) return builder.CreateMul(a, b);
  return builder.CreateTrunc(builder.CreateLShr(wide_product(op, a, b), 16), a->getType());
}

// PTX leaves a division by zero unspecified, where LLVM makes it and the most negative number over -1 undefined.
Value* divide(Lowering& op, Value* a, Value* b) {
  Builder& builder = op.builder();
  const bool remainder = op.opcode() == Opcode::rem;
  const auto divide_unsigned = [&](Value* dividend, Value* divisor) {
    divisor = integer_max(builder, divisor, integer_like(divisor, 1), false);
    return remainder ? builder.CreateURem(dividend, divisor) : builder.CreateUDiv(dividend, divisor);
  };
  if (!is_signed(op)) return divide_unsigned(a, b);

  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(b);
  if (constant && !constant->isZero() && !constant->isMinusOne()) {
    return remainder ? builder.CreateSRem(a, b) : builder.CreateSDiv(a, b);
  }
  // The GPU has no divider, and LLVM would divide the magnitudes too.
  Value* dividend = magnitude_of(builder, a);
  Value* magnitude = divide_unsigned(dividend, magnitude_of(builder, b));
  Value* sign = builder.CreateAShr(remainder ? a : builder.CreateXor(a, b), width_of(a) - 1);
  return builder.CreateSub(builder.CreateXor(magnitude, sign), sign);
}

Value* min_or_max(Lowering& op, Value* a, Value* b) {
  Builder& builder = op.builder();
  Value* result = (op.opcode() == Opcode::min ? integer_min : integer_max)(builder, a, b, is_signed(op));
  return op.has(Mod::relu) ? integer_max(builder, result, integer_like(result, 0), true) : result;
}

Value* distance(Lowering& op, Value* a, Value* b) {
  Builder& builder = op.builder();
  Value* larger = integer_max(builder, a, b, is_signed(op));
  return builder.CreateSub(larger, integer_min(builder, a, b, is_signed(op)));
}

Value* dot_4(Lowering& op, Value* a, Value* b, Value* sum) {
  const auto byte_type = [&](unsigned index) { return ptx::is_signed(op.type(index)) ? ptx::Type::s8 : ptx::Type::u8; };
  return dot_product(op.builder(), op.target(), byte_type(0), a, byte_type(1), b, sum);
}

Value* dot_2(Lowering& op, Value* a, Value* b, Value* sum) {
  Builder& builder = op.builder();
  const unsigned first_byte = op.which({Mod::lo, Mod::hi}) == Mod::hi ? 2 : 0;
  for (unsigned i = 0; i < 2; ++i) {
    Value* half = extract_field(builder, a, 16 * i, 16, ptx::is_signed(op.type(0)));
    Value* byte = extract_field(builder, b, 8 * (first_byte + i), 8, ptx::is_signed(op.type(1)));
    sum = builder.CreateAdd(builder.CreateMul(half, byte), sum);
  }
  return sum;
}

Value* compute(Lowering& op) {
  Builder& builder = op.builder();
  const auto binary = [&](Value* (*operation)(Lowering&, Value*, Value*)) {
    Value* a = source(op, 1);
    return operation(op, a, source(op, 2));
  };
  const auto plus_third = [&](Value* value) { return add(op, value, op.read(3)); };
  switch (op.opcode()) {
    case Opcode::add:
    case Opcode::addc: return binary(add);
    case Opcode::sub:
    case Opcode::subc: return binary(subtract);
    case Opcode::mul: return binary(multiply);
    case Opcode::mad:
    case Opcode::madc: return plus_third(binary(multiply));
    case Opcode::mul24: return binary(multiply_24);
    case Opcode::mad24: return plus_third(binary(multiply_24));
    case Opcode::sad: return plus_third(binary(distance));
    case Opcode::div:
    case Opcode::rem: return binary(divide);
    case Opcode::min:
    case Opcode::max: return binary(min_or_max);
    case Opcode::abs: return magnitude_of(builder, source(op, 1));
    case Opcode::neg: return builder.CreateNeg(source(op, 1));
    case Opcode::dp4a: return dot_4(op, op.read(1), op.read(2), op.read(3));
    case Opcode::dp2a: return dot_2(op, op.read(1), op.read(2), op.read(3));
    default: return nullptr;
  }
}

}  // namespace

bool lower_integer(Lowering& op) {
  Value* result = ptx::is_integer(op.type()) ? compute(op) : nullptr;
  if (result) op.write(0, result);
  return result != nullptr;
}

}  // namespace cuvee::translate
