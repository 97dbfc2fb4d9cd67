// Instructions on several small elements in one register: packed and mixed maths, dot products and differences.

#include <cmath>
#include <string>

#include "gpu-sim/isa/semantics.h"
#include "gpu-sim/isa/wave.h"

namespace cuvee::sim::isa {
namespace {

Opcode with_syntax(Syntax syntax, Opcode opcode) {
  opcode.syntax = syntax;
  return opcode;
}

void add_packed(OpcodeTable& table) {
  for (const std::string name :
       {"add_f16",     "mul_f16",     "fma_f16",     "fmac_f16",    "min_f16",     "max_f16",    "min_num_f16",
        "max_num_f16", "minimum_f16", "maximum_f16", "min_i16",     "max_i16",     "min_u16",    "max_u16",
        "mad_i16",     "mad_u16",     "mul_lo_u16",  "lshlrev_b16", "lshrrev_b16", "ashrrev_i16"}) {
    table.derive("v_pk_" + name, "v_" + name, Syntax::packed);
  }
  table.derive("v_pk_add_u16", "v_add_nc_u16", Syntax::packed);
  table.derive("v_pk_add_i16", "v_add_nc_i16", Syntax::packed);
  table.derive("v_pk_sub_u16", "v_sub_nc_u16", Syntax::packed);
  table.derive("v_pk_sub_i16", "v_sub_nc_i16", Syntax::packed);
  for (const std::string name : {"add_f32", "mul_f32", "fma_f32"})
    table.derive("v_pk_" + name, "v_" + name, Syntax::packed_words);
  table.add("v_pk_mov_b32", with_syntax(Syntax::packed_words,
                                        vector_op([](u32 a, u32 b, Control high) { return high.bits != 0 ? b : a; })));

  table.derive("v_mad_mix_f32", "v_mad_f32", Syntax::mixed);
  table.add(
      "v_mad_mixlo_f16",
      with_syntax(Syntax::mixed, vector_op([](float a, float b, float c) { return Half(multiply_add(a, b, c)); })));
  table.derive("v_mad_mixhi_f16", "v_mad_mixlo_f16", Syntax::mixed, kWritesHigh);
  table.derive("v_fma_mix_f32", "v_fma_f32", Syntax::mixed);
  table.add("v_fma_mixlo_f16",
            with_syntax(Syntax::mixed, vector_op([](float a, float b, float c) { return Half(std::fma(a, b, c)); })));
  table.derive("v_fma_mixhi_f16", "v_fma_mixlo_f16", Syntax::mixed, kWritesHigh);
}

template <u32 kWidth>
[[gnu::always_inline]] inline i32 element(u32 packed, u32 index, bool is_signed) {
  const u32 bits = bit_field(packed, kWidth * index, kWidth);
  return is_signed ? sign_extend(bits, kWidth) : static_cast<i32>(bits);
}

// The term of each element, summed. Unrolled here, because the loop over the lanes is vectorised only if innermost.
template <u32 kCount, class Term>
[[gnu::always_inline]] inline auto sum_of(Term term) {
  if constexpr (kCount == 1) {
    return term(0);
  } else {
    return sum_of<kCount - 1>(term) + term(kCount - 1);
  }
}

template <class T, u32 kWidth>
Opcode integer_dot_op(u8 signs, u16 traits = 0) {
  using Sum = std::conditional_t<kWidth == 16, i64, i32>;
  const auto dot = [](u32 a, u32 b, T c, Control is_signed) {
    return i64{c} + sum_of<32 / kWidth>([&](u32 i) {
             return Sum{element<kWidth>(a, i, bit(is_signed.bits, 0))} * element<kWidth>(b, i, bit(is_signed.bits, 1));
           });
  };
  Opcode opcode = with_syntax(Syntax::dot, saturable_op<T>(dot, traits));
  opcode.control = signs;
  return opcode;
}

// The manual does not say how the sum is rounded. Here it is rounded once, as far as double precision reaches.
template <class Pair>
double float_dot(Pair a, Pair b, double c) {
  return double{a.low()} * double{b.low()} + double{a.high()} * double{b.high()} + c;
}

// Without denormals, whatever the mode.
Bfloat bfloat_dot(BfloatPair a, BfloatPair b, Bfloat c) {
  const auto normal = [](float value) -> double { return flushed(value); };
  const double sum = normal(a.low()) * normal(b.low()) + normal(a.high()) * normal(b.high());
  return {to_bfloat(flushed(static_cast<float>(sum + normal(from_bfloat(c.bits)))))};
}

void add_dot_products(OpcodeTable& table) {
  constexpr u8 kUnsigned = 0, kSigned = 3;
  table.add("v_dot2_u32_u16", integer_dot_op<u32, 16>(kUnsigned));
  table.add("v_dot2_i32_i16", integer_dot_op<i32, 16>(kSigned));
  table.add("v_dot4_u32_u8", integer_dot_op<u32, 8>(kUnsigned));
  table.add("v_dot4_i32_i8", integer_dot_op<i32, 8>(kSigned));
  table.add("v_dot8_u32_u4", integer_dot_op<u32, 4>(kUnsigned));
  table.add("v_dot8_i32_i4", integer_dot_op<i32, 4>(kSigned));
  table.derive("v_dot2c_i32_i16", "v_dot2_i32_i16", Syntax::dot, kAccumulates);
  table.derive("v_dot8c_i32_i4", "v_dot8_i32_i4", Syntax::dot, kAccumulates);
  table.derive("v_dot4c_i32_i8", "v_dot4_i32_i8", Syntax::dot, kAccumulates);
  table.derive("v_dot4_i32_iu8", "v_dot4_i32_i8", Syntax::dot, kSignsInNeg);
  table.derive("v_dot8_i32_iu4", "v_dot8_i32_i4", Syntax::dot, kSignsInNeg);

  const auto of_halves = [](HalfPair a, HalfPair b, float c) -> float { return float_dot(a, b, c); };
  const auto of_bfloats = [](BfloatPair a, BfloatPair b, float c) -> float { return float_dot(a, b, c); };
  table.add("v_dot2_f32_f16", with_syntax(Syntax::dot, vector_op(of_halves)));
  table.add("v_dot2_f32_bf16", with_syntax(Syntax::dot, vector_op(of_bfloats)));
  table.derive("v_dot2acc_f32_f16 v_dot2c_f32_f16", "v_dot2_f32_f16", Syntax::dot, kAccumulates);
  table.derive("v_dot2acc_f32_bf16", "v_dot2_f32_bf16", Syntax::dot, kAccumulates);
  table.add("v_dot2_f16_f16", vector_op([](HalfPair a, HalfPair b, Half c) { return to_half(float_dot(a, b, c)); },
                                        kIgnoresRoundingMode));
  table.add("v_dot2_bf16_bf16", vector_op([](BfloatPair a, BfloatPair b, Bfloat c) { return bfloat_dot(a, b, c); }));
}

// A masked sum leaves out the elements whose reference is zero.
template <u32 kWidth, bool kMasked = false>
i64 differences(u32 a, u32 reference) {
  return sum_of<32 / kWidth>([&](u32 i) {
    const i32 wanted = element<kWidth>(reference, i, false);
    return kMasked && wanted == 0 ? 0 : std::abs(element<kWidth>(a, i, false) - wanted);
  });
}

// Four sums, with the reference at each byte offset of `a`.
template <bool kMasked>
u64 sliding_differences(u64 a, u32 reference, u64 addends) {
  return sum_of<4>([&](u32 i) {
    return u64{static_cast<u16>(differences<8, kMasked>(a >> 8 * i, reference) + (addends >> 16 * i))} << 16 * i;
  });
}

void wide_sliding_differences(Wave& wave, const Instruction& instruction) {
  for (u32 pass = 0; pass < wave.passes; ++pass) {
    const auto word = [&](u32 source, u32 row, u32 lane) -> u32 {
      const Operand& operand = instruction.sources[source];
      return operand.is_vgpr() ? wave.rows(pass, operand)[row][lane] : wave.scalar<u64>(operand) >> 32 * (row % 2);
    };
    std::array<Row, 4> sums;
    for (u32 i = 0; i < 4; ++i) {
      for (u32 lane = 0; lane < kRowLanes; ++lane) {
        const u64 bytes = join(word(0, 0, lane), word(0, 1, lane));
        sums[i][lane] = differences<8, true>(bytes >> 8 * i, word(1, 0, lane)) + word(2, i, lane);
      }
    }
    for (u32 i = 0; i < 4; ++i) blend(wave.rows(pass, instruction.dest)[i], sums[i], wave.exec(pass));
  }
}

u32 average_bytes(u32 a, u32 b, u32 round_up) {
  return sum_of<4>([&](u32 i) {
    return static_cast<u32>(element<8>(a, i, false) + element<8>(b, i, false) + bit(round_up, 8 * i)) >> 1 << 8 * i;
  });
}

void add_differences(OpcodeTable& table) {
  table.add("v_sad_u8", saturable_op<u32>([](u32 a, u32 b, u32 c) { return differences<8>(a, b) + c; }));
  table.add("v_sad_hi_u8", saturable_op<u32>([](u32 a, u32 b, u32 c) { return (differences<8>(a, b) << 16) + c; }));
  table.add("v_msad_u8", saturable_op<u32>([](u32 a, u32 b, u32 c) { return differences<8, true>(a, b) + c; }));
  table.add("v_sad_u16", saturable_op<u32>([](u32 a, u32 b, u32 c) { return differences<16>(a, b) + c; }));
  table.add("v_sad_u32", saturable_op<u32>([](u32 a, u32 b, u32 c) { return i64{a > b ? a - b : b - a} + c; }));
  table.add("v_qsad_pk_u16_u8", vector_op([](u64 a, u32 b, u64 c) { return sliding_differences<false>(a, b, c); }));
  table.add("v_mqsad_pk_u16_u8", vector_op([](u64 a, u32 b, u64 c) { return sliding_differences<true>(a, b, c); }));
  table.add("v_mqsad_u32_u8",
            {wide_sliding_differences, InstructionClass::valu, Syntax::plain, kSignatureOf<u32, u64, u32, u32>});
  table.add("v_lerp_u8", vector_op([](u32 a, u32 b, u32 round_up) { return average_bytes(a, b, round_up); }));
}

}  // namespace

void add_packed_opcodes(OpcodeTable& table) {
  add_packed(table);
  add_dot_products(table);
  add_differences(table);
}

}  // namespace cuvee::sim::isa
