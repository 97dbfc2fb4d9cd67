// Matrix multiply-accumulate with 16 x 16 results, D = A * B + C: RDNA's WMMA and CDNA's MFMA.
//
// In all of them, a group of 16 lanes has the 16 rows of A, or the 16 columns of B, C or D. They differ in which group
// and register has each position along the other dimension.

#include <cmath>

#include "gpu-sim/isa/semantics.h"
#include "gpu-sim/isa/wave.h"
#include "gpu-sim/isa/wave_fault.h"

namespace cuvee::sim::isa {
namespace {

constexpr u32 kSize = 16;
using Floats = float __attribute__((vector_size(kSize * sizeof(float))));

// The element formats. `read` takes the element from the low bits.
struct HalfElement {
  static constexpr u32 kWidth = 16;
  static constexpr float kSmallestNormal = 0x1p-14;
  static float read(u32 bits, bool) { return from_bits<Half>(bits); }
  static u32 write(float value, bool) { return Half(value).bits; }
};

struct BfloatElement {
  static constexpr u32 kWidth = 16;
  static constexpr float kSmallestNormal = 0x1p-126;
  static float read(u32 bits, bool) { return from_bfloat(bits); }
  static u32 write(float value, bool) { return to_bfloat(value); }
};

struct FloatElement {
  static constexpr u32 kWidth = 32;
  static float read(u32 bits, bool) { return from_bits<float>(bits); }
  static u32 write(float value, bool) { return bits_of(value); }
};

template <u32 kBits>
struct IntegerElement {
  static constexpr u32 kWidth = kBits;
  static constexpr float kSmallestNormal = 0;
  static i32 read(u32 bits, bool is_signed) {
    return is_signed ? sign_extend(bits, kBits) : static_cast<i32>(bit_field<u64>(bits, 0, kBits));
  }
  static u32 write(i64 value, bool clamp) { return clamp ? saturate<i32>(value) : static_cast<i32>(value); }
};

// Where 16 elements lie, one in each lane of a group.
struct Spot {
  u32 group, index, shift;

  u32* lanes(Wave& wave, const Operand& operand) const {
    const u32 first = group * kSize;
    return &wave.rows(first / kRowLanes, operand)[index][first % kRowLanes];
  }
};

// Item `item` of a lane, if items of `width` bits are packed from the low bits of its first register up.
Spot packed(u32 group, u32 item, u32 width) { return {group, item * width / 32, item * width % 32}; }

enum class Unit { rdna3, rdna4, cdna };

Spot factor_spot(Unit unit, u32 wave_size, u32 width, u32 depth, u32 k) {
  if (unit == Unit::rdna3) return packed(0, k, width);
  if (unit == Unit::cdna) return packed(k / (depth / 4), k % (depth / 4), width);
  if (width == 16) return wave_size == 32 ? packed(k / 4 % 2, k / 8 * 4 + k % 4, width) : packed(k / 4, k % 4, width);
  return wave_size == 32 || width == 4 ? packed(k / 8, k % 8, width) : packed(k / 4 % 2 * 2 + k / 8, k % 4, width);
}

// RDNA3 gives a 16-bit element a register of its own, and the instruction says which half.
Spot sum_spot(Unit unit, u32 wave_size, u32 width, u32 half_shift, u32 row) {
  const u32 groups = wave_size / kSize;
  if (unit == Unit::rdna3) return {row % groups, row / groups, width == 16 ? half_shift : 0};
  if (unit == Unit::cdna) return packed(row / 4, row % 4, width);
  return wave_size == 32 ? packed(row / 8, row % 8, width) : packed(row / 4 % 2 * 2 + row / 8, row % 4, width);
}

Unit unit_of(const Generation& generation) {
  if (generation.has_agprs) return Unit::cdna;
  return generation.is_rdna4() ? Unit::rdna4 : Unit::rdna3;
}

// CDNA2 flushes denormals on the way in and out, whatever the mode.
bool flushes(const Generation& generation) { return generation.unified_vgprs && !generation.has_several_dies; }

void check_repeated(Wave& wave, const Operand& operand) {
  for (u32 i = 0; i < operand.count; ++i) {
    for (u32 first = kSize; first < wave.size(); first += kSize) {
      const u32* copy = &wave.rows(first / kRowLanes, operand)[i][first % kRowLanes];
      if (std::memcmp(copy, wave.rows(0, operand)[i].lanes, kSize * sizeof(u32)) == 0) continue;
      raise_fault(FaultKind::strictness, "lanes {} to {} of v{} do not repeat lanes 0 to 15", first, first + kSize - 1,
                  operand.index + i);
    }
  }
}

// Indexed by position along the shared dimension, then by lane. Sums of products of small integers are exact
// in single precision too.
template <class Element, u32 kDepth>
auto read_factor(Wave& wave, const Operand& operand) {
  const Generation& generation = wave.group.launch.generation;
  const Unit unit = unit_of(generation);
  if (unit == Unit::rdna3) check_repeated(wave, operand);
  using Value = decltype(Element::read(0, false));
  std::array<std::array<float, kSize>, kDepth> matrix;
  // On WMMA's integers, neg means that they are signed.
  const bool is_signed = unit == Unit::cdna || operand.neg;
  const float smallest = flushes(generation) ? Element::kSmallestNormal : 0;
  for (u32 k = 0; k < kDepth; ++k) {
    const Spot spot = factor_spot(unit, wave.size(), Element::kWidth, kDepth, k);
    const u32* lanes = spot.lanes(wave, operand);
    const bool negate = std::is_floating_point_v<Value> && (k % 2 == 0 ? operand.neg : operand.neg_high);
    for (u32 lane = 0; lane < kSize; ++lane) {
      const auto value = static_cast<float>(Element::read(lanes[lane] >> spot.shift, is_signed));
      matrix[k][lane] = std::abs(value) < smallest ? 0 : negate ? -value : value;
    }
  }
  return matrix;
}

template <class In, class Out, u32 kDepth>
void multiply_accumulate(Wave& wave, const Instruction& instruction) {
  const Generation& generation = wave.group.launch.generation;
  const Unit unit = unit_of(generation);
  // MFMA ignores EXEC, and so overwrites the registers of inactive lanes.
  if (unit != Unit::cdna) {
    const u64 exec = wave.mask(kExec);
    if (exec == 0) return;
    if (exec != ~u64{0} >> (64 - wave.size())) raise_fault(FaultKind::strictness, "some lanes are inactive");
  }
  const auto a = read_factor<In, kDepth>(wave, instruction.sources[0]);
  const auto b = read_factor<In, kDepth>(wave, instruction.sources[1]);
  using Value = decltype(In::read(0, false));
  using Sum = std::conditional_t<std::is_integral_v<Value>, i64, float>;

  // Four rows at a time, so that the host's additions do not wait for each other.
  std::array<std::array<float, kSize>, kSize> products;
  for (u32 first = 0; first < kSize; first += 4) {
    std::array<Floats, 4> sums = {};
    for (u32 k = 0; k < kDepth; ++k) {
      Floats b_row;
      std::memcpy(&b_row, &b[k], sizeof b_row);
      for (u32 i = 0; i < 4; ++i) sums[i] += a[k][first + i] * b_row;
    }
    std::memcpy(&products[first], sums.data(), sizeof sums);
  }

  const Operand& c = instruction.sources[2];
  const auto spot_of = [&](u32 row) {
    return sum_spot(unit, wave.size(), Out::kWidth, instruction.immediates[0], row);
  };
  const auto finish = [flush = flushes(generation)](Sum value) -> Sum {
    if constexpr (std::is_floating_point_v<Sum>) return flush ? flushed(value) : value;
    return value;
  };
  Row constant;
  broadcast(constant, wave.scalar<u32>(c));
  const bool abs = c.abs, neg = c.neg, clamp = instruction.clamp;
  std::array<std::array<u32, kSize>, kSize> d;
  for (u32 row = 0; row < kSize; ++row) {
    const u32* addends = c.is_vgpr() ? spot_of(row).lanes(wave, c) : constant.lanes;
    const u32 shift = c.is_vgpr() ? spot_of(row).shift : 0;
    for (u32 column = 0; column < kSize; ++column) {
      Sum addend = finish(Out::read(addends[column] >> shift, true));
      if (abs) addend = std::abs(addend);
      d[row][column] = Out::write(finish(static_cast<Value>(products[row][column]) + (neg ? -addend : addend)), clamp);
    }
  }
  for (u32 row = 0; row < kSize; ++row) {
    const Spot spot = spot_of(row);
    const u32 kept = Out::kWidth == 16 ? ~(0xffffU << spot.shift) : 0;
    u32* out = spot.lanes(wave, instruction.dest);
    for (u32 column = 0; column < kSize; ++column) out[column] = (out[column] & kept) | d[row][column] << spot.shift;
  }
}

template <class In, class Out, u32 kDepth = 16>
Opcode matrix_op(Type addend) {
  const Signature signature = {Type::b32, {Type::b32, Type::b32, addend}};
  return {multiply_accumulate<In, Out, kDepth>, InstructionClass::valu, Syntax::matrix, signature};
}

}  // namespace

void add_matrix_opcodes(OpcodeTable& table) {
  table.add("v_wmma_f32_16x16x16_f16", matrix_op<HalfElement, FloatElement>(Type::f32));
  table.add("v_wmma_f32_16x16x16_bf16", matrix_op<BfloatElement, FloatElement>(Type::f32));
  table.add("v_wmma_f16_16x16x16_f16", matrix_op<HalfElement, HalfElement>(Type::f16));
  table.add("v_wmma_bf16_16x16x16_bf16", matrix_op<BfloatElement, BfloatElement>(Type::bf16));
  table.add("v_wmma_i32_16x16x16_iu8", matrix_op<IntegerElement<8>, IntegerElement<32>>(Type::b32));
  table.add("v_wmma_i32_16x16x16_iu4", matrix_op<IntegerElement<4>, IntegerElement<32>>(Type::b32));

  table.add("v_mfma_f32_16x16x16f16 v_mfma_f32_16x16x16_f16", matrix_op<HalfElement, FloatElement>(Type::f32));
  table.add("v_mfma_f32_16x16x16bf16_1k v_mfma_f32_16x16x16_bf16", matrix_op<BfloatElement, FloatElement>(Type::f32));
  table.add("v_mfma_f32_16x16x8bf16", matrix_op<BfloatElement, FloatElement, 8>(Type::f32));
  table.add("v_mfma_i32_16x16x16i8", matrix_op<IntegerElement<8>, IntegerElement<32>>(Type::b32));
  table.add("v_mfma_i32_16x16x32_i8", matrix_op<IntegerElement<8>, IntegerElement<32>, 32>(Type::b32));
}

}  // namespace cuvee::sim::isa
