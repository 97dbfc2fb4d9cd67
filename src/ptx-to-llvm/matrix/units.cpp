#include "ptx-to-llvm/matrix/units.h"

#include <llvm/IR/IntrinsicsAMDGPU.h>

#include "ptx-to-llvm/floats.h"
#include "ptx-to-llvm/integers.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
using ptx::Type;
using Place = FactorLayout::Place;
using Words = llvm::ArrayRef<Value*>;
namespace Intrinsic = llvm::Intrinsic;

// The column that register `index` has in SumLayout, in half `half` of the warp.
unsigned column_of(unsigned half, unsigned index) { return index / 4 * 8 + half * 4 + index % 4; }

// How many steps make the 16 elements of K that WMMA takes, or 0 if it lacks the type.
unsigned steps_per_wmma(Type type) {
  if (type == Type::f16 || type == Type::bf16) return 2;
  return type == Type::s8 || type == Type::u8 ? 1 : 0;
}

// The instruction's A is the tiles' B, and so its result is transposed.
Registers multiply_with_wmma(Builder& b, const GpuTarget& /*target*/, const Tile& tile, Words rows, Words columns,
                             Registers sums) {
  const unsigned words = rows.size() / tile.steps() * steps_per_wmma(tile.a_type);
  const bool is_integer = ptx::is_integer(tile.a_type);
  llvm::Type* element = is_integer ? b.getInt32Ty() : tile.a_type == Type::f16 ? b.getHalfTy() : b.getInt16Ty();
  llvm::Type* factor = llvm::FixedVectorType::get(element, words * 32 / element->getScalarSizeInBits());
  Value* sum = as_vector(b, sums);
  for (unsigned first = 0; first < rows.size(); first += words) {
    Value* x = b.CreateBitCast(as_vector(b, columns.slice(first, words)), factor);
    Value* y = b.CreateBitCast(as_vector(b, rows.slice(first, words)), factor);
    if (is_integer) {
      sum = b.CreateIntrinsic(
          sum->getType(), Intrinsic::amdgcn_wmma_i32_16x16x16_iu8,
          {b.getInt1(ptx::is_signed(tile.b_type)), x, b.getInt1(ptx::is_signed(tile.a_type)), y, sum, b.getFalse()});
    } else {
      const auto id =
          tile.a_type == Type::f16 ? Intrinsic::amdgcn_wmma_f32_16x16x16_f16 : Intrinsic::amdgcn_wmma_f32_16x16x16_bf16;
      sum = b.CreateIntrinsic(sum->getType(), id, {x, y, sum});
    }
  }
  return elements_of(b, sum);
}

// Lanes l and l + 16 hold all of line l. Register i of half h of the result belongs to the line in lane 2i + h.
constexpr TileUnit kRdna3 = {
    {4, [](unsigned lane, unsigned index) { return Place{lane % 16, index}; }},
    {4, [](unsigned lane, unsigned index) { return Place{column_of(lane % 2, lane % 16 / 2), index}; }},
    multiply_with_wmma};

// Lanes l and l + 16 share line l. Register i of half h of the result belongs to the line in lane 8h + i.
constexpr TileUnit kRdna4 = {
    {2, [](unsigned lane, unsigned index) { return Place{lane % 16, lane / 16 * 2 + index}; }},
    {2, [](unsigned lane, unsigned index) { return Place{column_of(lane / 8 % 2, lane % 8), lane / 16 * 2 + index}; }},
    multiply_with_wmma};

Value* float_element(Builder& builder, Type type, Value* word, unsigned index) {
  // The tensor cores ignore the low 13 bits of a tf32.
  if (type == Type::tf32) return builder.CreateBitCast(builder.CreateAnd(word, 0xffffe000), builder.getFloatTy());
  Value* pair = builder.CreateBitCast(word, llvm::FixedVectorType::get(value_type(builder.getContext(), type), 2));
  return widen(builder, builder.CreateExtractElement(pair, index));
}

Value* add_products(Builder& builder, const GpuTarget& target, const Tile& tile, Value* a, Value* b, Value* sum) {
  if (tile.a_type == Type::f64) return rounded_fma(builder, tile.rounding, a, b, sum);
  if (tile.a_type == Type::b1) {
    Value* bits = tile.uses_xor ? builder.CreateXor(a, b) : builder.CreateAnd(a, b);
    return builder.CreateAdd(builder.CreateUnaryIntrinsic(Intrinsic::ctpop, bits), sum);
  }
  // Only the form that saturates can start from a constant, and from zero it never has to.
  if (tile.a_type == Type::s8 && tile.b_type == Type::s8 && sum == builder.getInt32(0) &&
      target.dot_products == DotProducts::same_signs) {
    return builder.CreateIntrinsic(Intrinsic::amdgcn_sdot4, {}, {a, b, sum, builder.getTrue()});
  }
  if (ptx::is_integer(tile.a_type)) return dot_product(builder, target, tile.a_type, a, tile.b_type, b, sum);
  // Before RDNA the instruction takes a denormal half for zero. PTX allows that, but programs do not expect it.
  if (tile.a_type == Type::f16 && target.is_rdna() && target.dot_products != DotProducts::none) {
    llvm::Type* halves = llvm::FixedVectorType::get(builder.getHalfTy(), 2);
    return builder.CreateIntrinsic(
        Intrinsic::amdgcn_fdot2, {},
        {builder.CreateBitCast(a, halves), builder.CreateBitCast(b, halves), sum, builder.getFalse()});
  }
  for (unsigned index = 0; index < 32 / ptx::bit_size(tile.a_type); ++index) {
    Value* factor = float_element(builder, tile.a_type, a, index);
    sum = fused(builder, factor, float_element(builder, tile.b_type, b, index), sum);
  }
  return sum;
}

}  // namespace

const FactorLayout kRowInLane = {4, [](unsigned lane, unsigned index) { return Place{lane / 4, index}; }};
const FactorLayout kColumnsInLane = {
    8, [](unsigned lane, unsigned index) { return Place{lane % 4 * 2 + index / 4, index % 4}; }};

Picks FactorLayout::picks(Value* first, Value* second, unsigned index) const {
  return Picks::from([&](unsigned lane) {
    const auto [line, word] = place(lane, index);
    return std::pair(line < 8 ? first : second, line % 8 * 4 + word);
  });
}

// Both layouts have four pairs of columns. They count (tile, row / 8) in the tiles, and (tile, column / 2 % 2) in the
// unit.
Picks SumLayout::to_unit(Words of_tiles, unsigned index) const {
  const unsigned pair = index / per_pair;
  return Picks::from([&](unsigned lane) {
    const unsigned source = pair / 2 * 2 + lane / 8 % 2;
    return std::pair(of_tiles[source * per_pair + index % per_pair], lane % 8 * 4 + lane / 16 * 2 + pair % 2);
  });
}

Picks SumLayout::to_tiles(Words of_unit, unsigned index) const {
  const unsigned pair = index / per_pair;
  return Picks::from([&](unsigned lane) {
    const unsigned source = pair / 2 * 2 + lane % 2;
    return std::pair(of_unit[source * per_pair + index % per_pair], lane / 2 % 2 * 16 + pair % 2 * 8 + lane / 4);
  });
}

const TileUnit* find_matrix_unit(const GpuTarget& target, const Tile& tile) {
  const unsigned steps = steps_per_wmma(tile.a_type);
  if (tile.row_groups() != 2 || steps == 0 || tile.steps() % steps != 0) return nullptr;
  if (target.matrix_unit == MatrixUnit::rdna3_wmma) return &kRdna3;
  return target.matrix_unit == MatrixUnit::rdna4_wmma ? &kRdna4 : nullptr;
}

void add_step_in_lanes(Builder& builder, const GpuTarget& target, const Tile& tile, Words rows, Words columns,
                       llvm::MutableArrayRef<Value*> sums) {
  for (unsigned word = 0; word < 4; ++word) {
    for (const auto& [index, sum] : llvm::enumerate(sums)) {
      sum = add_products(builder, target, tile, rows[index / 2 * 4 + word], columns[index % 2 * 4 + word], sum);
    }
  }
}

}  // namespace cuvee::translate
