// Counting and finding bits, and bit fields.
#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/integers.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
using ptx::Mod;
using ptx::Opcode;
namespace Intrinsic = llvm::Intrinsic;

Value* count_ones(Builder& builder, Value* value) {
  return builder.CreateTrunc(builder.CreateUnaryIntrinsic(Intrinsic::ctpop, value), builder.getInt32Ty());
}

Value* count_leading_zeros(Builder& builder, Value* value) {
  Value* count = builder.CreateBinaryIntrinsic(Intrinsic::ctlz, value, builder.getFalse());
  return builder.CreateTrunc(count, builder.getInt32Ty());
}

Value* low_mask(Builder& builder, llvm::Type* type, Value* count) {
  return builder.CreateNot(shift_left(builder, llvm::Constant::getAllOnesValue(type), count));
}

// The low `count` bits of `value`, extended. The count may be 0, or past the width.
Value* extend_low_bits(Builder& builder, Value* value, Value* count, bool is_signed) {
  if (!is_signed) return builder.CreateAnd(value, low_mask(builder, value->getType(), count));
  Value* width = builder.getInt32(width_of(value));
  Value* unused = builder.CreateSub(width, integer_min(builder, count, width, false));
  return shift_right(builder, shift_left(builder, value, unused), unused, true);
}

Value* read_byte(Lowering& op, std::size_t index) { return op.builder().CreateAnd(op.read(index), 0xff); }

// A position or a count, under .wrap or .clamp. The shifts clamp by themselves.
Value* read_amount(Lowering& op, std::size_t index) {
  Value* amount = op.read(index);
  return op.which({Mod::clamp, Mod::wrap}) == Mod::wrap ? op.builder().CreateAnd(amount, 31) : amount;
}

Value* find_top_bit(Lowering& op) {
  Builder& builder = op.builder();
  Value* value = op.read(1);
  const unsigned top = width_of(value) - 1;
  if (ptx::is_signed(op.type())) value = builder.CreateXor(value, builder.CreateAShr(value, top));
  Value* zeros = count_leading_zeros(builder, value);
  if (!op.has(Mod::shiftamt)) return builder.CreateSub(builder.getInt32(top), zeros);
  return builder.CreateSelect(builder.CreateIsNull(value), builder.getInt32(~0U), zeros);
}

// A search downwards is a search upwards in the reversed mask. The bit is found by halving.
Value* find_nth_bit(Lowering& op) {
  Builder& builder = op.builder();
  Value* mask = op.read(1);
  Value* base = builder.CreateAnd(op.read(2), 31);
  Value* offset = op.read(3);
  Value* downwards = builder.CreateIsNeg(offset);
  Value* mirror = builder.CreateSelect(downwards, builder.getInt32(31), builder.getInt32(0));
  mask = builder.CreateSelect(downwards, builder.CreateUnaryIntrinsic(Intrinsic::bitreverse, mask), mask);
  Value* reach = builder.CreateSelect(builder.CreateIsNull(offset), builder.getInt32(1), builder.getInt32(~0U));
  mask = builder.CreateAnd(mask, builder.CreateShl(reach, builder.CreateXor(base, mirror)));

  Value* wanted = integer_max(builder, magnitude_of(builder, offset), builder.getInt32(1), false);
  Value* position = builder.getInt32(0);
  for (unsigned step = 16; step > 0; step /= 2) {
    Value* further = builder.CreateOr(position, step);
    Value* passed = count_ones(builder, builder.CreateAnd(mask, low_mask(builder, mask->getType(), further)));
    position = builder.CreateSelect(builder.CreateICmpULT(passed, wanted), further, position);
  }
  Value* exists = builder.CreateICmpUGE(count_ones(builder, mask), wanted);
  return builder.CreateSelect(exists, builder.CreateXor(position, mirror), builder.getInt32(~0U));
}

Value* extract(Lowering& op) {
  Builder& builder = op.builder();
  const bool is_signed = ptx::is_signed(op.type());
  Value* value = op.read(1);
  Value* shifted = shift_right(builder, value, read_byte(op, 2), is_signed);
  return extend_low_bits(builder, shifted, read_byte(op, 3), is_signed);
}

Value* insert(Lowering& op) {
  Builder& builder = op.builder();
  Value* field = op.read(1);
  Value* position = read_byte(op, 3);
  Value* mask = shift_left(builder, low_mask(builder, field->getType(), read_byte(op, 4)), position);
  Value* moved = shift_left(builder, field, position);
  return select_bits(builder, mask, moved, op.read(2));
}

Value* make_mask(Lowering& op) {
  Value* ones = low_mask(op.builder(), op.builder().getInt32Ty(), read_amount(op, 2));
  return shift_left(op.builder(), ones, read_amount(op, 1));
}

Value* compute(Lowering& op) {
  Builder& builder = op.builder();
  switch (op.opcode()) {
    case Opcode::popc: return count_ones(builder, op.read(1));
    case Opcode::clz: return count_leading_zeros(builder, op.read(1));
    case Opcode::brev: return builder.CreateUnaryIntrinsic(Intrinsic::bitreverse, op.read(1));
    case Opcode::bfind: return find_top_bit(op);
    case Opcode::fns: return find_nth_bit(op);
    case Opcode::bfe: return extract(op);
    case Opcode::bfi: return insert(op);
    case Opcode::bmsk: return make_mask(op);
    case Opcode::szext: return extend_low_bits(builder, op.read(1), read_amount(op, 2), ptx::is_signed(op.type()));
    default: return nullptr;
  }
}

}  // namespace

bool lower_bits(Lowering& op) {
  Value* result = compute(op);
  if (result) op.write(0, result);
  return result != nullptr;
}

}  // namespace cuvee::translate
