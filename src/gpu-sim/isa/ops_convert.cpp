// Conversions between number formats.

#include <algorithm>
#include <cmath>

#include "gpu-sim/isa/semantics.h"

namespace cuvee::sim::isa {
namespace {

// The host's vector code for unsigned numbers gives -0 for 0 when it rounds down, and this does not.
double from_unsigned(u32 value) { return std::abs(static_cast<i32>(value ^ 0x80000000) + 0x1p31); }

u16 half_toward_zero(float value) {
  const Half nearest(value);
  return nearest.bits - (std::abs(float{nearest}) > std::abs(value) ? 1 : 0);
}

// [-1, 1] or [0, 1] to the range of T.
template <class T>
T normalised(float value) {
  const double clamped = std::clamp<double>(value, std::is_signed_v<T> ? -1 : 0, 1);
  return to_integer<T>(round_to_even(clamped * std::numeric_limits<T>::max()));
}

template <u32 kByte>
Opcode from_byte_op() {
  return vector_op([](u32 a) { return static_cast<float>(static_cast<i32>(bit_field(a, 8 * kByte, 8))); });
}

void add_to_float(OpcodeTable& table) {
  table.add("v_cvt_f32_f16", vector_op([](Half a) -> float { return a; }));
  table.add("v_cvt_f16_f32", vector_op([](float a) { return Half(a); }));
  table.add("v_cvt_f64_f32", vector_op([](float a) -> double { return a; }));
  table.add("v_cvt_f32_f64", vector_op([](double a) { return static_cast<float>(a); }));
  table.add("v_cvt_f16_i16", vector_op([](i16 a) { return Half(a); }));
  table.add("v_cvt_f16_u16", vector_op([](u16 a) { return Half(a); }));
  table.add("v_cvt_f32_i32", vector_op([](i32 a) { return static_cast<float>(a); }));
  table.add("v_cvt_f32_u32", vector_op([](u32 a) { return static_cast<float>(from_unsigned(a)); }));
  table.add("v_cvt_f64_i32", vector_op([](i32 a) -> double { return a; }));
  table.add("v_cvt_f64_u32", vector_op([](u32 a) { return from_unsigned(a); }));
  table.add("v_cvt_f32_ubyte0", from_byte_op<0>());
  table.add("v_cvt_f32_ubyte1", from_byte_op<1>());
  table.add("v_cvt_f32_ubyte2", from_byte_op<2>());
  table.add("v_cvt_f32_ubyte3", from_byte_op<3>());
  table.add("v_cvt_off_f32_i4", vector_op([](u32 a) { return static_cast<float>(sign_extend(a, 4)) / 16; }));
}

void add_to_integer(OpcodeTable& table) {
  table.add("v_cvt_i16_f16", vector_op([](Half a) { return to_integer<i16, float>(a); }));
  table.add("v_cvt_u16_f16", vector_op([](Half a) { return to_integer<u16, float>(a); }));
  table.add("v_cvt_i32_f32", vector_op([](float a) { return to_integer<i32>(a); }));
  table.add("v_cvt_u32_f32", vector_op([](float a) { return to_integer<u32>(a); }));
  table.add("v_cvt_i32_f64", vector_op([](double a) { return to_integer<i32>(a); }));
  table.add("v_cvt_u32_f64", vector_op([](double a) { return to_integer<u32>(a); }));
  table.add("v_cvt_floor_i32_f32 v_cvt_flr_i32_f32", vector_op([](float a) { return to_integer<i32>(std::floor(a)); }));
  table.add("v_cvt_nearest_i32_f32 v_cvt_rpi_i32_f32",
            vector_op([](float a) { return to_integer<i32>(std::floor(a + 0.5)); }));
  table.add("v_cvt_norm_i16_f16", vector_op([](Half a) { return normalised<i16>(a); }));
  table.add("v_cvt_norm_u16_f16", vector_op([](Half a) { return normalised<u16>(a); }));
  table.add("v_cvt_i32_i16", vector_op([](i16 a) -> i32 { return a; }));
  table.add("v_cvt_u32_u16", vector_op([](u16 a) -> u32 { return a; }));
}

template <class T>
void add_packing(OpcodeTable& table, std::string_view type) {
  table.add("v_cvt_pk_*_f32", vector_op([](float a, float b) { return pack(to_integer<T>(a), to_integer<T>(b)); }),
            type);
  table.add("v_cvt_pk_norm_*_f32 v_cvt_pknorm_*_f32",
            vector_op([](float a, float b) { return pack(normalised<T>(a), normalised<T>(b)); }), type);
  table.add("v_cvt_pk_norm_*_f16 v_cvt_pknorm_*_f16",
            vector_op([](Half a, Half b) { return pack(normalised<T>(a), normalised<T>(b)); }), type);
}

}  // namespace

void add_convert_opcodes(OpcodeTable& table) {
  add_to_float(table);
  add_to_integer(table);
  add_packing<i16>(table, "i16");
  add_packing<u16>(table, "u16");
  table.add("v_pack_b32_f16", vector_op([](Half a, Half b) { return pack(a.bits, b.bits); }));
  table.add("v_cvt_pk_rtz_f16_f32 v_cvt_pkrtz_f16_f32",
            vector_op([](float a, float b) { return pack(half_toward_zero(a), half_toward_zero(b)); }));
  table.add("v_cvt_pk_i16_i32", vector_op([](i32 a, i32 b) { return pack(saturate<i16>(a), saturate<i16>(b)); }));
  table.add("v_cvt_pk_u16_u32", vector_op([](u32 a, u32 b) { return pack(saturate<u16>(a), saturate<u16>(b)); }));
  table.add("v_sat_pk_u8_i16", vector_op([](u32 a) -> u16 {
              return saturate<u8>(sign_extend(a, 16)) | saturate<u8>(sign_extend(a >> 16, 16)) << 8;
            }));
}

}  // namespace cuvee::sim::isa
