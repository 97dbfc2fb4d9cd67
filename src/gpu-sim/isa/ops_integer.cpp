// Integer arithmetic and bit operations of the vector ALU.

#include <algorithm>
#include <bit>

#include "gpu-sim/isa/semantics.h"

namespace cuvee::sim::isa {
namespace {

i64 signed_24(u32 value) { return sign_extend(value, 24); }
i64 unsigned_24(u32 value) { return value & 0xffffff; }

Flagged<u32> add_with_carry(u32 a, u32 b, bool carry) {
  const u32 sum = a + b + carry;
  return {sum, carry ? sum <= a : sum < a};
}

Flagged<u32> subtract_with_borrow(u32 a, u32 b, bool borrow) { return {a - b - borrow, borrow ? a <= b : a < b}; }

template <u32 kLimit, class Function, class... P>
Opcode make_carry_op(Flagged<u32> (Function::*)(P...) const) {
  Opcode opcode = vector_op(Function{});
  opcode.saturating_lanes = vector_op([](P... sources) {
                              const Flagged<u32> result = Function{}(sources...);
                              return Flagged<u32>{result.flag ? kLimit : result.value, result.flag};
                            }).lanes;
  return opcode;
}

// With the clamp bit, a carry makes the result kLimit.
template <u32 kLimit, class Function>
Opcode carry_op(Function) {
  return make_carry_op<kLimit>(&Function::operator());
}

template <class T>
void add_sums(OpcodeTable& table, std::string_view type) {
  constexpr u16 kTraits = std::is_signed_v<T> ? kKeepsHigh : 0;
  table.add("v_add_nc_* v_add_*", saturable_op<T>([](T a, T b) { return i64{a} + b; }, kTraits), type);
  table.add("v_sub_nc_* v_sub_*", saturable_op<T>([](T a, T b) { return i64{a} - b; }, kTraits), type);
}

template <class T>
void add_extrema(OpcodeTable& table, std::string_view type) {
  using std::max, std::min;
  table.add("v_min_*", vector_op([](T a, T b) { return min(a, b); }), type);
  table.add("v_max_*", vector_op([](T a, T b) { return max(a, b); }), type);
  table.add("v_min3_*", vector_op([](T a, T b, T c) { return min(min(a, b), c); }), type);
  table.add("v_max3_*", vector_op([](T a, T b, T c) { return max(max(a, b), c); }), type);
  table.add("v_med3_*", vector_op([](T a, T b, T c) { return max(min(a, b), min(max(a, b), c)); }), type);
  if constexpr (sizeof(T) == 4) {
    table.add("v_minmax_*", vector_op([](T a, T b, T c) { return max(min(a, b), c); }), type);
    table.add("v_maxmin_*", vector_op([](T a, T b, T c) { return min(max(a, b), c); }), type);
  }
}

template <class T>
void add_shifts(OpcodeTable& table, std::string_view bits) {
  using Signed = std::make_signed_t<T>;
  using Count = std::conditional_t<sizeof(T) == 2, u16, u32>;
  constexpr u32 kMask = 8 * sizeof(T) - 1;
  table.add("v_lshlrev_b*", vector_op([](Count n, T a) -> T { return a << (n & kMask); }), bits);
  table.add("v_lshrrev_b*", vector_op([](Count n, T a) -> T { return a >> (n & kMask); }), bits);
  table.add("v_ashrrev_i*", vector_op([](Count n, Signed a) -> T { return a >> (n & kMask); }), bits);
}

u32 copy_lanes(Row* result, const LaneInputs& inputs) {
  const Row copy = *inputs.sources[0];
  *result = copy;
  return 0;
}

template <class T>
void add_logic(OpcodeTable& table, std::string_view bits) {
  // The compiler makes 32 scalar moves of the plain loop.
  Opcode move = vector_op([](T a) { return a; });
  if constexpr (sizeof(T) == 4) move.lanes = copy_lanes;
  table.add("v_mov_b*", move, bits);
  table.add("v_cndmask_b*", vector_op([](T a, T b, bool second) { return second ? b : a; }), bits);
  table.add("v_not_b*", vector_op([](T a) -> T { return ~a; }), bits);
  table.add("v_and_b*", vector_op([](T a, T b) -> T { return a & b; }), bits);
  table.add("v_or_b*", vector_op([](T a, T b) -> T { return a | b; }), bits);
  table.add("v_xor_b*", vector_op([](T a, T b) -> T { return a ^ b; }), bits);
}

void add_carries(OpcodeTable& table) {
  table.add("v_add_co_u32", carry_op<~0U>([](u32 a, u32 b) { return add_with_carry(a, b, false); }));
  table.add("v_sub_co_u32", carry_op<0>([](u32 a, u32 b) { return subtract_with_borrow(a, b, false); }));
  table.add("v_subrev_co_u32", carry_op<0>([](u32 a, u32 b) { return subtract_with_borrow(b, a, false); }));
  table.add("v_add_co_ci_u32 v_addc_co_u32",
            carry_op<~0U>([](u32 a, u32 b, bool c) { return add_with_carry(a, b, c); }));
  table.add("v_sub_co_ci_u32 v_subb_co_u32",
            carry_op<0>([](u32 a, u32 b, bool c) { return subtract_with_borrow(a, b, c); }));
  table.add("v_subrev_co_ci_u32 v_subbrev_co_u32",
            carry_op<0>([](u32 a, u32 b, bool c) { return subtract_with_borrow(b, a, c); }));
}

void add_products(OpcodeTable& table) {
  table.add("v_mul_lo_u32 v_mul_lo_i32", vector_op([](u32 a, u32 b) { return a * b; }));
  table.add("v_mul_hi_u32", vector_op([](u32 a, u32 b) -> u32 { return u64{a} * b >> 32; }));
  table.add("v_mul_hi_i32", vector_op([](i32 a, i32 b) -> i32 { return i64{a} * b >> 32; }));
  table.add("v_mul_lo_u16", saturable_op<u16>([](u16 a, u16 b) { return i64{a} * b; }));
  table.add("v_mul_u32_u24", saturable_op<u32>([](u32 a, u32 b) { return unsigned_24(a) * unsigned_24(b); }));
  table.add("v_mul_i32_i24", saturable_op<i32>([](u32 a, u32 b) { return signed_24(a) * signed_24(b); }));
  table.add("v_mul_hi_u32_u24", vector_op([](u32 a, u32 b) -> u32 { return unsigned_24(a) * unsigned_24(b) >> 32; }));
  table.add("v_mul_hi_i32_i24", vector_op([](u32 a, u32 b) -> i32 { return signed_24(a) * signed_24(b) >> 32; }));
  table.add("v_mad_u32_u24",
            saturable_op<u32>([](u32 a, u32 b, u32 c) { return unsigned_24(a) * unsigned_24(b) + c; }));
  table.add("v_mad_i32_i24", saturable_op<i32>([](u32 a, u32 b, i32 c) { return signed_24(a) * signed_24(b) + c; }));
  table.add("v_mad_u16", saturable_op<u16>([](u16 a, u16 b, u16 c) { return i64{a} * b + c; }));
  table.add("v_mad_i16", saturable_op<i16>([](i16 a, i16 b, i16 c) { return i64{a} * b + c; }));
  table.derive("v_mad_legacy_u16", "v_mad_u16", Syntax::valu, kClearsHigh);
  table.derive("v_mad_legacy_i16", "v_mad_i16", Syntax::valu, kClearsHigh);
  table.add("v_mad_u32_u16", saturable_op<u32>([](u16 a, u16 b, u32 c) { return i64{a} * b + c; }));
  table.add("v_mad_i32_i16", saturable_op<i32>([](i16 a, i16 b, i32 c) { return i64{a} * b + c; }));
  // The flag of these two is bit 64 of the exact result.
  table.add("v_mad_u64_u32 v_mad_co_u64_u32", vector_op([](u32 a, u32 b, u64 c) {
              const u64 sum = u64{a} * b + c;
              return Flagged<u64>{sum, sum < c};
            }));
  table.add("v_mad_i64_i32 v_mad_co_i64_i32", vector_op([](i32 a, i32 b, i64 c) {
              const i64 product = i64{a} * b;
              const u64 sum = static_cast<u64>(product) + c;
              return Flagged<u64>{sum, (product < 0) == (c < 0) ? c < 0 : bit(sum, 63)};
            }));
}

[[gnu::always_inline]] inline u32 select_byte(u32 high, u32 low, u32 selector) {
  const bool is_sign = selector >= 8;
  const u32 index = is_sign ? 2 * selector + 1 : selector;
  const u32 byte = bit_field(bit(index, 2) ? high : low, index % 4 * 8, 8);
  if (selector >= 12) return selector == 12 ? 0 : 0xff;
  return is_sign ? (byte >> 7) * 0xff : byte;
}

[[gnu::always_inline]] inline u32 permute_bytes(u32 high, u32 low, u32 selectors) {
  const auto byte = [&](u32 shift) { return select_byte(high, low, bit_field(selectors, shift, 8)) << shift; };
  return byte(0) | byte(8) | byte(16) | byte(24);
}

u32 lanes_below(u32 mask, i32 count) {
  return std::popcount(count >= 32 ? mask : bit_field(mask, 0, std::max(count, 0)));
}

void add_bit_operations(OpcodeTable& table) {
  table.add("v_xnor_b32", vector_op([](u32 a, u32 b) { return ~(a ^ b); }));
  table.add("v_or3_b32", vector_op([](u32 a, u32 b, u32 c) { return a | b | c; }));
  table.add("v_xor3_b32", vector_op([](u32 a, u32 b, u32 c) { return a ^ b ^ c; }));
  table.add("v_and_or_b32", vector_op([](u32 a, u32 b, u32 c) { return (a & b) | c; }));
  table.add("v_lshl_or_b32", vector_op([](u32 a, u32 n, u32 c) { return a << (n & 31) | c; }));
  table.add("v_lshl_add_u32", vector_op([](u32 a, u32 n, u32 c) { return (a << (n & 31)) + c; }));
  table.add("v_lshl_add_u64", vector_op([](u64 a, u32 n, u64 c) { return (a << (n % 8 <= 4 ? n % 8 : 0)) + c; }));
  table.add("v_add_lshl_u32", vector_op([](u32 a, u32 b, u32 n) { return (a + b) << (n & 31); }));
  table.add("v_add3_u32", vector_op([](u32 a, u32 b, u32 c) { return a + b + c; }));
  table.add("v_xad_u32", vector_op([](u32 a, u32 b, u32 c) { return (a ^ b) + c; }));
  table.add("v_bfi_b32", vector_op([](u32 mask, u32 a, u32 b) { return (mask & a) | (~mask & b); }));
  table.add("v_bfm_b32", vector_op([](u32 width, u32 first) { return ((1U << (width & 31)) - 1) << (first & 31); }));
  table.add("v_bfe_u32", vector_op([](u32 a, u32 first, u32 width) { return bit_field(a, first & 31, width & 31); }));
  table.add("v_bfe_i32", vector_op([](i32 a, u32 first, u32 width) {
              return (width & 31) == 0 ? 0 : sign_extend(a >> (first & 31), width & 31);
            }));
  table.add("v_alignbit_b32", vector_op([](u32 high, u32 low, u16 n) -> u32 { return join(low, high) >> (n & 31); }));
  table.add("v_alignbyte_b32", vector_op([](u32 high, u32 low, u16 n) -> u32 { return join(low, high) >> n % 4 * 8; }));
  table.add("v_perm_b32", vector_op([](u32 high, u32 low, u32 which) { return permute_bytes(high, low, which); }));
  table.add("v_bfrev_b32", vector_op([](u32 a) { return reverse_bits(a); }));
  table.add("v_bcnt_u32_b32", vector_op([](u32 a, u32 b) { return std::popcount(a) + b; }));
  table.add("v_clz_i32_u32 v_ffbh_u32", vector_op([](u32 a) { return leading_zeros(a); }));
  table.add("v_ctz_i32_b32 v_ffbl_b32", vector_op([](u32 a) { return trailing_zeros(a); }));
  table.add("v_cls_i32 v_ffbh_i32", vector_op([](i32 a) { return leading_sign_bits(a); }));
  table.add("v_mbcnt_lo_u32_b32", vector_op([](u32 a, u32 b, LaneIndex i) { return lanes_below(a, i.value) + b; }));
  table.add("v_mbcnt_hi_u32_b32",
            vector_op([](u32 a, u32 b, LaneIndex i) { return lanes_below(a, i.value - 32) + b; }));
}

}  // namespace

void add_integer_opcodes(OpcodeTable& table) {
  add_sums<u32>(table, "u32");
  add_sums<i32>(table, "i32");
  add_sums<u16>(table, "u16");
  add_sums<i16>(table, "i16");
  table.add("v_subrev_nc_u32 v_subrev_u32", saturable_op<u32>([](u32 a, u32 b) { return i64{b} - a; }));
  table.add("v_subrev_u16", saturable_op<u16>([](u16 a, u16 b) { return i64{b} - a; }));
  add_extrema<u32>(table, "u32");
  add_extrema<i32>(table, "i32");
  add_extrema<u16>(table, "u16");
  add_extrema<i16>(table, "i16");
  add_shifts<u16>(table, "16");
  add_shifts<u32>(table, "32");
  add_shifts<u64>(table, "64");
  add_logic<u16>(table, "16");
  add_logic<u32>(table, "32");
  table.add("v_mov_b64", vector_op([](u64 a) { return a; }));
  table.derive("v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32", "v_mov_b32", Syntax::valu);
  add_carries(table);
  add_products(table);
  add_bit_operations(table);
}

}  // namespace cuvee::sim::isa
