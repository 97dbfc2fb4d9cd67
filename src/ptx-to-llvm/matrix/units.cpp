#include "ptx-to-llvm/matrix/units.h"

#include <llvm/ADT/SmallVectorExtras.h>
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
                             Words sums) {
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
    {2, [](unsigned lane, unsigned index) { return Place{lane % 16, lane / 16 % 2 * 2 + index}; }},
    {2,
     [](unsigned lane, unsigned index) { return Place{column_of(lane / 8 % 2, lane % 8), lane / 16 % 2 * 2 + index}; }},
    multiply_with_wmma};

// The order of K is free. This one takes wider loads, and more shuffles.
constexpr TileUnit kRdna4FromMemory = {
    {4, [](unsigned lane, unsigned index) { return Place{lane % 16, lane / 16 % 2 * 4 + index}; }, 2},
    {4,
     [](unsigned lane, unsigned index) { return Place{column_of(lane / 8 % 2, lane % 8), lane / 16 % 2 * 4 + index}; },
     2},
    multiply_with_wmma};

// One instruction, or two in turn, for the words of two steps.
Value* add_with_mfma(Builder& b, const GpuTarget& target, Type type, Words x, Words y, Value* sum) {
  const auto call = [&](Intrinsic::ID id, Value* first, Value* second) {
    llvm::Type* factor = Intrinsic::getType(b.getContext(), id)->getParamType(0);
    Value* no_broadcast = b.getInt32(0);
    return b.CreateIntrinsic(id, {b.CreateBitCast(first, factor), b.CreateBitCast(second, factor), sum, no_broadcast,
                                  no_broadcast, no_broadcast});
  };
  const bool takes_one_word = type == Type::s8 ? target.matrix_unit != MatrixUnit::cdna3_mfma
                                               : type == Type::bf16 && target.matrix_unit == MatrixUnit::cdna1_mfma;
  if (takes_one_word) {
    const auto id = type == Type::s8 ? Intrinsic::amdgcn_mfma_i32_16x16x16i8 : Intrinsic::amdgcn_mfma_f32_16x16x8bf16;
    for (const auto& [first, second] : llvm::zip_equal(x, y)) sum = call(id, first, second);
    return sum;
  }
  const auto both = [&](Words words) { return as_vector(b, {words[0], words.size() > 1 ? words[1] : b.getInt32(0)}); };
  const auto of_floats =
      type == Type::f16 ? Intrinsic::amdgcn_mfma_f32_16x16x16f16 : Intrinsic::amdgcn_mfma_f32_16x16x16bf16_1k;
  return call(type == Type::s8 ? Intrinsic::amdgcn_mfma_i32_16x16x32_i8 : of_floats, both(x), both(y));
}

// Here too the instruction's A is the tiles' B.
Registers multiply_with_mfma(Builder& b, const GpuTarget& target, const Tile& tile, Words rows, Words columns,
                             Words addends) {
  Registers sums(addends);
  for (const unsigned warp : {0, 1}) {
    const unsigned places[] = {2 * warp, 2 * warp + 1, 2 * warp + 4, 2 * warp + 5};
    Value* sum = as_vector(b, llvm::map_to_vector(places, [&](unsigned place) { return sums[place]; }));
    for (unsigned first = 0; first < tile.steps(); first += 2) {
      Registers x, y;
      for (unsigned step = first; step < std::min(first + 2, tile.steps()); ++step) {
        x.push_back(columns[2 * step + warp]);
        y.push_back(rows[2 * step + warp]);
      }
      sum = add_with_mfma(b, target, tile.a_type, x, y, sum);
    }
    for (const auto& [place, element] : llvm::zip_equal(places, elements_of(b, sum))) sums[place] = element;
  }
  return sums;
}

// Lanes l, l + 16, l + 32 and l + 48 share line l. Register i of quarter q of the result belongs to the line in lane 4q
// + i.
unsigned column_for_mfma(unsigned lane) { return lane / 2 % 2 * 8 + lane / 4 % 4 * 2 + lane % 2; }

constexpr TileUnit kCdna = {
    {2, [](unsigned lane, unsigned warp) { return Place{lane % 16, lane / 16, warp}; }},
    {2, [](unsigned lane, unsigned warp) { return Place{column_for_mfma(lane), lane / 16, warp}; }},
    multiply_with_mfma};

constexpr TileUnit kCdnaFromMemory = {
    {4, [](unsigned lane, unsigned index) { return Place{lane % 16, lane / 16 * 2 + index / 2, index % 2}; }, 2},
    {4,
     [](unsigned lane, unsigned index) { return Place{column_for_mfma(lane), lane / 16 * 2 + index / 2, index % 2}; },
     2},
    multiply_with_mfma};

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
  // It stays one call while LLVM optimises. See emulate_dot_products.cpp.
  if (ptx::is_integer(tile.a_type) && ptx::bit_size(tile.a_type) == 8 && target.dot_products == DotProducts::none) {
    return builder.CreateIntrinsic(Intrinsic::amdgcn_sudot4, {},
                                   {builder.getInt1(ptx::is_signed(tile.a_type)), a,
                                    builder.getInt1(ptx::is_signed(tile.b_type)), b, sum, builder.getFalse()});
  }
  if (ptx::is_integer(tile.a_type)) return dot_product(builder, target, tile.a_type, a, tile.b_type, b, sum);
  // On gfx90a this takes a denormal half for zero, which programs do not expect. Its relatives are not trusted either.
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

const FactorLayout kRowInLane = {4, [](unsigned lane, unsigned index) { return Place{lane / 4 % 8, index}; }};
const FactorLayout kColumnsInLane = {
    8, [](unsigned lane, unsigned index) { return Place{lane % 4 * 2 + index / 4, index % 4}; }};

Picks FactorLayout::picks(Words of_tiles, unsigned index) const {
  return Picks::from([&](unsigned lane) {
    const auto [line, word, warp] = place(lane, index);
    const unsigned first_lane = (warp == kOwnWarp ? lane / Warp::kSize : warp) * Warp::kSize;
    return std::pair(of_tiles[word / 4 * 2 + line / 8], first_lane + line % 8 * 4 + word % 4);
  });
}

// Both layouts have two pairs of columns for each tile. In the tiles those are of two rows. With WMMA they are those of
// an even and an odd lane, and with MFMA those of the two warps.
Picks SumLayout::to_unit(Words of_tiles, unsigned index) const {
  const unsigned tile = index / per_pair / 2, pair = index / per_pair % 2;
  return Picks::from([&](unsigned lane) {
    const unsigned past_quad = spans_wave ? pair * Warp::kSize + lane / 16 : lane / 16 % 2 * 2 + pair;
    return std::pair(of_tiles[(2 * tile + lane / 8 % 2) * per_pair + index % per_pair], lane % 8 * 4 + past_quad);
  });
}

Picks SumLayout::to_tiles(Words of_unit, unsigned index) const {
  const unsigned tile = index / per_pair / 2, row_group = index / per_pair % 2;
  return Picks::from([&](unsigned lane) {
    const unsigned pair = spans_wave ? lane / Warp::kSize : lane % 2, part = spans_wave ? lane % 4 : lane / 2 % 2;
    return std::pair(of_unit[(2 * tile + pair) * per_pair + index % per_pair],
                     16 * part + 8 * row_group + lane / 4 % 8);
  });
}

bool needs_whole_waves(const GpuTarget& target) { return target.matrix_unit >= MatrixUnit::cdna1_mfma; }

const TileUnit* find_matrix_unit(const GpuTarget& target, const Tile& tile) {
  const unsigned steps = steps_per_wmma(tile.a_type);
  if (tile.row_groups() != 2 || steps == 0 || target.matrix_unit == MatrixUnit::none) return nullptr;
  const bool is_loaded = tile.steps() % 2 == 0 && llvm::all_of(tile.a, llvm::IsaPred<llvm::LoadInst>) &&
                         llvm::all_of(tile.b, llvm::IsaPred<llvm::LoadInst>);
  if (needs_whole_waves(target)) {
    if (tile.a_type == Type::u8 || tile.b_type == Type::u8) return nullptr;
    return is_loaded ? &kCdnaFromMemory : &kCdna;
  }
  if (tile.steps() % steps != 0) return nullptr;
  if (target.matrix_unit == MatrixUnit::rdna3_wmma) return &kRdna3;
  return is_loaded ? &kRdna4FromMemory : &kRdna4;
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
