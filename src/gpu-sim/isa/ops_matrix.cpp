// RDNA3's wave matrix multiply-accumulate: D = A * B + C, all 16 x 16.
//
// Lane i holds row i of A and column i of B, packed into consecutive registers, and every further 16 lanes repeat
// that. C and D have one element per lane and register: they run along the lanes of a register, then on to the next.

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
  static float read(u32 bits, bool) { return from_bits<Half>(bits); }
  static u32 write(float value, bool) { return Half(value).bits; }
};

struct BfloatElement {
  static constexpr u32 kWidth = 16;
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
  static i32 read(u32 bits, bool is_signed) {
    return is_signed ? sign_extend(bits, kBits) : static_cast<i32>(bit_field<u64>(bits, 0, kBits));
  }
  static u32 write(i64 value, bool clamp) { return clamp ? saturate<i32>(value) : static_cast<i32>(value); }
};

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
template <class Element>
auto read_factor(Wave& wave, const Operand& operand) {
  check_repeated(wave, operand);
  using Value = decltype(Element::read(0, false));
  std::array<std::array<float, kSize>, kSize> matrix;
  const bool is_signed = operand.neg;
  for (u32 k = 0; k < kSize; ++k) {
    const Row& row = wave.rows(0, operand)[k * Element::kWidth / 32];
    // On integers, neg means that they are signed.
    const bool negate = std::is_floating_point_v<Value> && (k % 2 == 0 ? operand.neg : operand.neg_high);
    for (u32 lane = 0; lane < kSize; ++lane) {
      const auto value = static_cast<float>(Element::read(row[lane] >> k * Element::kWidth % 32, is_signed));
      matrix[k][lane] = negate ? -value : value;
    }
  }
  return matrix;
}

template <class In, class Out>
void multiply_accumulate(Wave& wave, const Instruction& instruction) {
  const u64 exec = wave.mask(kExec);
  if (exec == 0) return;
  if (exec != ~u64{0} >> (64 - wave.size())) raise_fault(FaultKind::strictness, "some lanes are inactive");
  const auto a = read_factor<In>(wave, instruction.sources[0]), b = read_factor<In>(wave, instruction.sources[1]);
  using Value = decltype(In::read(0, false));
  using Sum = std::conditional_t<std::is_integral_v<Value>, i64, float>;

  const Operand& c = instruction.sources[2];
  const u32 shift = Out::kWidth == 16 ? instruction.immediates[0] : 0;
  const u32 kept = Out::kWidth == 16 ? ~(0xffffU << shift) : 0;
  const auto place = [&](const Operand& operand, u32 row) {
    const u32 lane = row * kSize % wave.size();
    return &wave.rows(lane / kRowLanes, operand)[row * kSize / wave.size()][lane % kRowLanes];
  };

  // Four rows at a time, so that the host's additions do not wait for each other.
  std::array<std::array<float, kSize>, kSize> products;
  for (u32 first = 0; first < kSize; first += 4) {
    std::array<Floats, 4> sums = {};
    for (u32 k = 0; k < kSize; ++k) {
      Floats b_row;
      std::memcpy(&b_row, &b[k], sizeof b_row);
      for (u32 i = 0; i < 4; ++i) sums[i] += a[k][first + i] * b_row;
    }
    std::memcpy(&products[first], sums.data(), sizeof sums);
  }

  Row constant;
  broadcast(constant, wave.scalar<u32>(c) << shift);
  const bool abs = c.abs, neg = c.neg, clamp = instruction.clamp;
  std::array<std::array<u32, kSize>, kSize> d;
  for (u32 row = 0; row < kSize; ++row) {
    const u32* addends = c.is_vgpr() ? place(c, row) : constant.lanes;
    for (u32 column = 0; column < kSize; ++column) {
      Sum addend = Out::read(addends[column] >> shift, true);
      if (abs) addend = std::abs(addend);
      d[row][column] = Out::write(static_cast<Value>(products[row][column]) + (neg ? -addend : addend), clamp);
    }
  }
  for (u32 row = 0; row < kSize; ++row) {
    u32* out = place(instruction.dest, row);
    for (u32 column = 0; column < kSize; ++column) out[column] = (out[column] & kept) | d[row][column] << shift;
  }
}

template <class In, class Out>
Opcode matrix_op(Type addend) {
  const Signature signature = {Type::b32, {Type::b32, Type::b32, addend}};
  return {multiply_accumulate<In, Out>, InstructionClass::valu, Syntax::matrix, signature};
}

}  // namespace

void add_matrix_opcodes(OpcodeTable& table) {
  table.add("v_wmma_f32_16x16x16_f16", matrix_op<HalfElement, FloatElement>(Type::f32));
  table.add("v_wmma_f32_16x16x16_bf16", matrix_op<BfloatElement, FloatElement>(Type::f32));
  table.add("v_wmma_f16_16x16x16_f16", matrix_op<HalfElement, HalfElement>(Type::f16));
  table.add("v_wmma_bf16_16x16x16_bf16", matrix_op<BfloatElement, BfloatElement>(Type::bf16));
  table.add("v_wmma_i32_16x16x16_iu8", matrix_op<IntegerElement<8>, IntegerElement<32>>(Type::b32));
  table.add("v_wmma_i32_16x16x16_iu4", matrix_op<IntegerElement<4>, IntegerElement<32>>(Type::b32));
}

}  // namespace cuvee::sim::isa
