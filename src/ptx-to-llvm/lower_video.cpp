// The video instructions. Each works on signed integers wide enough for its exact result, and LLVM narrows them.
#include <llvm/IR/IntrinsicsAMDGPU.h>

#include "ptx-to-llvm/comparisons.h"
#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/integers.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
using ptx::Mod;
using ptx::Opcode;

enum class Operation { add, subtract, average, distance, min, max, shift_left, shift_right, compare, multiply_add };

struct Video {
  Opcode opcode;
  Operation operation;
  unsigned lanes;
};

constexpr Video kVideos[] = {
    {Opcode::vadd, Operation::add, 1},           {Opcode::vadd2, Operation::add, 2},
    {Opcode::vadd4, Operation::add, 4},          {Opcode::vsub, Operation::subtract, 1},
    {Opcode::vsub2, Operation::subtract, 2},     {Opcode::vsub4, Operation::subtract, 4},
    {Opcode::vavrg2, Operation::average, 2},     {Opcode::vavrg4, Operation::average, 4},
    {Opcode::vabsdiff, Operation::distance, 1},  {Opcode::vabsdiff2, Operation::distance, 2},
    {Opcode::vabsdiff4, Operation::distance, 4}, {Opcode::vmin, Operation::min, 1},
    {Opcode::vmin2, Operation::min, 2},          {Opcode::vmin4, Operation::min, 4},
    {Opcode::vmax, Operation::max, 1},           {Opcode::vmax2, Operation::max, 2},
    {Opcode::vmax4, Operation::max, 4},          {Opcode::vset, Operation::compare, 1},
    {Opcode::vset2, Operation::compare, 2},      {Opcode::vset4, Operation::compare, 4},
    {Opcode::vshl, Operation::shift_left, 1},    {Opcode::vshr, Operation::shift_right, 1},
    {Opcode::vmad, Operation::multiply_add, 1},
};

// Of the destination (0) or a source (1 and 2). A comparison has no type for its result, which is unsigned.
bool is_signed(const Lowering& op, Operation operation, std::size_t operand) {
  if (operation != Operation::compare) return ptx::is_signed(op.type(operand));
  return operand > 0 && ptx::is_signed(op.type(operand - 1));
}

Value* shift(Lowering& op, Operation operation, Value* value, Value* amount) {
  Builder& builder = op.builder();
  Value* word = integer_like(amount, 32);
  const bool wraps = op.which({Mod::clamp, Mod::wrap}) == Mod::wrap;
  amount = wraps ? builder.CreateAnd(amount, 31) : integer_min(builder, amount, word, false);
  if (operation == Operation::shift_right) return builder.CreateAShr(value, amount);
  // 33 bits shifted by 32 would not fit. Only the sign of such a result can still matter.
  Value* small = clamp_to_range(builder, value, true, 2, true);
  return builder.CreateShl(builder.CreateSelect(builder.CreateICmpEQ(amount, word), small, value), amount);
}

Value* apply(Lowering& op, Operation operation, Value* a, Value* b) {
  Builder& builder = op.builder();
  switch (operation) {
    case Operation::add: return builder.CreateAdd(a, b);
    case Operation::subtract: return builder.CreateSub(a, b);
    case Operation::distance: return magnitude_of(builder, builder.CreateSub(a, b));
    case Operation::min: return integer_min(builder, a, b, true);
    case Operation::max: return integer_max(builder, a, b, true);
    case Operation::compare:
      return builder.CreateZExt(builder.CreateICmp(integer_comparison(op, true), a, b), a->getType());
    case Operation::average: {
      Value* sum = builder.CreateAdd(a, b);
      return builder.CreateAShr(builder.CreateAdd(sum, builder.CreateZExt(builder.CreateIsNotNeg(sum), a->getType())),
                                1);
    }
    default: return shift(op, operation, a, b);
  }
}

Value* read_part(Lowering& op, std::size_t index, bool is_signed, unsigned width) {
  Builder& builder = op.builder();
  const ptx::Selector& selector = op.operand(index).selector;
  Value* value = op.read(index);
  if (selector.bits) value = extract_field(builder, value, selector.parts[0] * selector.bits, selector.bits, is_signed);
  return builder.CreateIntCast(value, builder.getIntNTy(width), is_signed);
}

Value* merge(Builder& builder, Value* whole, Value* part, unsigned index, unsigned bits) {
  Value* mask = builder.getInt32(((1U << bits) - 1) << index * bits);
  return select_bits(builder, mask, builder.CreateShl(part, index * bits), whole);
}

Value* scalar(Lowering& op, Operation operation) {
  Builder& builder = op.builder();
  const ptx::Selector& place = op.operand(0).selector;
  const bool signed_result = is_signed(op, operation, 0);
  Value* a = read_part(op, 1, is_signed(op, operation, 1), 64);
  Value* result = apply(op, operation, a, read_part(op, 2, is_signed(op, operation, 2), 64));
  if (op.has(Mod::sat)) result = clamp_to_range(builder, result, true, place.bits ? place.bits : 32, signed_result);
  if (const auto second = op.which({Mod::add, Mod::min, Mod::max})) {
    const Operation next = second == Mod::add ? Operation::add : second == Mod::min ? Operation::min : Operation::max;
    result = apply(op, next, result, read_part(op, 3, signed_result, 64));
  }
  result = builder.CreateTrunc(result, builder.getInt32Ty());
  return place.bits ? merge(builder, op.read(3), result, place.parts[0], place.bits) : result;
}

Value* multiply_add(Lowering& op) {
  Builder& builder = op.builder();
  const bool a_signed = ptx::is_signed(op.type(1)), b_signed = ptx::is_signed(op.type(2));
  const bool minus_product = op.operand(1).negated != op.operand(2).negated;
  const bool minus_c = op.operand(3).negated;
  if (minus_product && minus_c) op.refuse("vmad cannot negate both the product and the addend");
  const bool signed_result = a_signed || b_signed || minus_product || minus_c;

  Value* a = read_part(op, 1, a_signed, 128);
  Value* product = builder.CreateMul(a, read_part(op, 2, b_signed, 128));
  Value* c = read_part(op, 3, signed_result, 128);
  Value* result = minus_product ? builder.CreateSub(c, product)
                  : minus_c     ? builder.CreateSub(product, c)
                                : builder.CreateAdd(product, c);
  if (op.has(Mod::po)) result = builder.CreateAdd(result, integer_like(result, 1));
  if (const auto scale = op.which({Mod::shr7, Mod::shr15}))
    result = builder.CreateAShr(result, scale == Mod::shr7 ? 7 : 15);
  if (op.has(Mod::sat)) result = clamp_to_range(builder, result, true, 32, signed_result);
  return builder.CreateTrunc(result, builder.getInt32Ty());
}

// The part of the two source registers together that a source takes for a lane.
unsigned chosen_part(const Lowering& op, std::size_t source, unsigned lane, unsigned lanes) {
  const ptx::Selector& selector = op.operand(source).selector;
  return selector.bits ? selector.parts[lane] : (source - 1) * lanes + lane;
}

bool is_written(const Lowering& op, unsigned lane) {
  const ptx::Selector& mask = op.operand(0).selector;
  return !mask.bits || llvm::is_contained(llvm::ArrayRef(mask.parts.data(), mask.count), lane);
}

bool is_plain_unsigned(const Lowering& op, unsigned lanes) {
  for (unsigned lane = 0; lane < lanes; ++lane) {
    const bool in_place = chosen_part(op, 1, lane, lanes) == lane && chosen_part(op, 2, lane, lanes) == lanes + lane;
    if (!in_place || !is_written(op, lane)) return false;
  }
  return !ptx::is_signed(op.type(1)) && !ptx::is_signed(op.type(2));
}

Value* simd(Lowering& op, Operation operation, unsigned lanes) {
  Builder& builder = op.builder();
  const unsigned bits = 32 / lanes;
  const bool accumulates = op.has(Mod::add), saturates = op.has(Mod::sat);
  Value* const registers[] = {op.read(1), op.read(2)};
  Value* result = op.read(3);
  if (operation == Operation::distance && accumulates && !saturates && is_plain_unsigned(op, lanes)) {
    const auto sum_of_distances = lanes == 4 ? llvm::Intrinsic::amdgcn_sad_u8 : llvm::Intrinsic::amdgcn_sad_u16;
    return builder.CreateIntrinsic(sum_of_distances, {}, {registers[0], registers[1], result});
  }
  for (unsigned lane = 0; lane < lanes; ++lane) {
    if (!is_written(op, lane)) continue;
    const auto element = [&](std::size_t source) {
      const unsigned part = chosen_part(op, source, lane, lanes);
      return extract_field(builder, registers[part / lanes], part % lanes * bits, bits,
                           is_signed(op, operation, source));
    };
    Value* a = element(1);
    Value* value = apply(op, operation, a, element(2));
    if (saturates) value = clamp_to_range(builder, value, true, bits, is_signed(op, operation, 0));
    result = accumulates ? builder.CreateAdd(result, value) : merge(builder, result, value, lane, bits);
  }
  return result;
}

}  // namespace

bool lower_video(Lowering& op) {
  for (const auto& [opcode, operation, lanes] : kVideos) {
    if (opcode != op.opcode()) continue;
    op.write(0, lanes > 1                              ? simd(op, operation, lanes)
                : operation == Operation::multiply_add ? multiply_add(op)
                                                       : scalar(op, operation));
    return true;
  }
  return false;
}

}  // namespace cuvee::translate
