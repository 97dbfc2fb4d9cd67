#pragma once

// Expressions that clang compiles both for the GPU and for the host. Each has one right result for every input.

#include "device.h"

// Every view of an input's bits.
struct Value {
  DEVICE explicit Value(u64 bits)
      : ul(bits),
        l(bits),
        u(bits),
        i(bits),
        us(bits),
        uh(bits >> 16),
        s(bits),
        sh(bits >> 16),
        ub(bits >> 8),
        sb(bits >> 16),
        h(__builtin_bit_cast(half, us)),
        hh(__builtin_bit_cast(half, uh)),
        f(__builtin_bit_cast(float, u)),
        d(__builtin_bit_cast(double, bits)) {}

  u64 ul;
  i64 l;
  u32 u;
  i32 i;
  u16 us, uh;
  i16 s, sh;
  u8 ub;
  i8 sb;
  half h, hh;
  float f;
  double d;
};

// The payload and sign of a NaN are the machine's choice.
template <class T>
DEVICE u64 result_bits(T value) {
  if constexpr (__is_same(T, half)) {
    return __builtin_isnan(value) ? 1 : __builtin_bit_cast(u16, value);
  } else if constexpr (__is_same(T, float)) {
    return __builtin_isnan(value) ? 1 : __builtin_bit_cast(u32, value);
  } else if constexpr (__is_same(T, double)) {
    return __builtin_isnan(value) ? 1 : __builtin_bit_cast(u64, value);
  } else {
    return value;
  }
}

template <class T>
DEVICE T least(T a, T b) {
  return b < a ? b : a;
}

template <class T>
DEVICE T most(T a, T b) {
  return a < b ? b : a;
}

// Signalling NaNs, and the order of the two zeros, are left out.
template <class T>
DEVICE T plain(T value) {
  return value + T{0};
}

// Converting to an integer is defined only within its range.
template <class T>
DEVICE T within(T value, T low, T high) {
  return value > low && value < high ? value : T{1};
}

template <class T>
DEVICE u32 compare(T a, T b) {
  return (a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | (a > b) << 4 | (a >= b) << 5 | !(a < b) << 6;
}

template <class T>
DEVICE u32 classify(T a) {
  return __builtin_isfpclass(a, 0x0f0) | __builtin_isfpclass(a, 0x109) << 1 | __builtin_isfpclass(a, 0x292) << 2;
}

template <class T>
DEVICE u64 split(T value) {
  int exponent = 0;
  const T mantissa = sizeof(T) == 4 ? __builtin_frexpf(value, &exponent) : __builtin_frexp(value, &exponent);
  return __builtin_isfinite(value) ? result_bits(mantissa) + exponent : 0;
}

using Shorts = i16 __attribute__((ext_vector_type(2)));
using Words = u16 __attribute__((ext_vector_type(2)));
using Bytes = u8 __attribute__((ext_vector_type(4)));

DEVICE inline Shorts shorts(const Value& value) { return __builtin_bit_cast(Shorts, value.u); }
DEVICE inline Words words(const Value& value) { return __builtin_bit_cast(Words, value.u); }
DEVICE inline Halves halves(const Value& value) { return __builtin_bit_cast(Halves, value.u); }
DEVICE inline Bytes bytes(const Value& value) { return __builtin_bit_cast(Bytes, value.u); }
DEVICE inline u32 packed(Shorts value) { return __builtin_bit_cast(u32, value); }
DEVICE inline u32 packed(Words value) { return __builtin_bit_cast(u32, value); }
DEVICE inline u32 packed(Bytes value) { return __builtin_bit_cast(u32, value); }
DEVICE inline u32 packed(Halves value) { return result_bits<half>(value.x) | result_bits<half>(value.y) << 16; }

template <class Element>
DEVICE u32 dot4(u32 a, u32 b, u32 sum) {
  for (int shift = 0; shift < 32; shift += 8) sum += Element(a >> shift) * Element(b >> shift);
  return sum;
}

// clang-format off
#define INTEGER_EXPRESSIONS(X) \
  X(a.u + b.u) X(a.u - b.u) X(7 - a.u) X(a.u * b.u) X(a.u * b.u + c.u) X(a.u + b.u + c.u) X(a.u * 1234) X(a.u + 1234) \
  X(a.u / (b.u | 1)) X(a.u % (b.u | 1)) X(a.i / most(b.i, 3)) X(a.i % least(b.i, -3)) X(a.u / 7) X(a.i / 10) \
  X(u64{a.u} * b.u) X(i64{a.i} * b.i) X(u64{a.u} * b.u + c.ul) X(u64(i64{a.i} * b.i) + c.ul) \
  X((a.u & 0xffffff) * (b.u & 0xffffff) + c.u) X(u32(a.i >> 8) * u32(b.i >> 8) + c.u) X((a.ul >> 40) * (b.ul >> 40)) \
  X((a.l >> 40) * (b.l >> 40)) X(a.ul + b.ul) X(a.ul - b.ul) X(a.ul * b.ul) X(a.ul / (b.ul | 1)) X(a.l % most(b.l, 3L)) \
  X(u64((unsigned __int128){a.ul} * b.ul >> 64)) X(u64(((unsigned __int128){a.ul} + b.ul - c.ul) >> 64)) \
  X(least(a.u, b.u)) X(most(a.i, b.i)) X(least(least(a.i, b.i), c.i)) X(most(most(a.u, b.u), c.u)) \
  X(most(least(a.i, b.i), c.i)) X(least(most(a.u, b.u), c.u)) X(least(most(a.i, -9), 17)) X(least(a.l, b.l)) \
  X(__builtin_elementwise_add_sat(a.u, b.u)) X(__builtin_elementwise_sub_sat(a.u, b.u)) \
  X(__builtin_elementwise_add_sat(a.i, b.i)) X(__builtin_elementwise_sub_sat(a.i, b.i)) \
  X(a.i < 0 ? -a.u : a.u) X(most(a.u, b.u) - least(a.u, b.u) + c.u) \
  X(a.u & ~b.u) X(a.u | ~b.u) X(~(a.u ^ b.u)) X(~(a.u & b.u)) X(~(a.ul | b.ul)) X(a.u ^ b.u ^ c.u) X(a.u | b.u | c.u) \
  X((a.u & b.u) | c.u) X((a.u & b.u) | (~a.u & c.u)) X((a.u ^ b.u) + c.u) X((a.u << 3) + b.u) X((a.u + c.u) << 5) \
  X(a.u << (b.u & 31) | c.u) X(a.u >> (b.u & 31)) X(a.i >> (b.u & 31)) X(a.ul << (b.u & 63)) X(a.ul >> (b.u & 63)) \
  X(a.l >> (b.u & 63)) X(a.u >> 7 & 0x3ff) X(i32(a.u << 5) >> 19) X(a.u & ((1U << (b.u & 31)) - 1)) \
  X(i64(a.ul << 40) >> 40) X(a.ul >> 27 & 0xfff) X(((1U << (a.u & 31)) - 1) << (b.u & 31)) X(a.u | 1U << (b.u & 31)) \
  X(a.u << (b.u & 31) | a.u >> (-b.u & 31)) X(__builtin_bswap32(a.u)) X(__builtin_bswap64(a.ul)) \
  X(__builtin_popcount(a.u) + b.u) X(__builtin_popcountl(a.ul)) X(a.u == 0 ? -1 : __builtin_clz(a.u)) \
  X(a.u == 0 ? 32 : __builtin_ctz(a.u)) X(a.ul == 0 ? 64 : __builtin_clzl(a.ul)) X(__builtin_ffsl(a.l)) \
  X(__builtin_bitreverse32(a.u)) X(__builtin_bitreverse64(a.ul)) \
  X(compare(a.u, b.u)) X(compare(a.i, b.i)) X(compare(a.ul, b.ul)) X(compare(a.l, b.l)) X(compare(a.i, -300)) \
  X(compare(a.u, 40000U)) X(compare(a.ul, 0xfffffff0UL)) X(compare(a.l, -0x7ffffff0L)) X(a.u < b.u ? c.ul : a.ul)

#define SMALL_INTEGER_EXPRESSIONS(X) \
  X(u16(a.us + b.uh)) X(u16(a.uh - b.us)) X(u16(u32{a.us} * b.us + c.uh)) X(u32{a.uh} * b.us + c.u) X(a.s * b.sh + c.u) \
  X(u16(a.us << (b.us & 15))) X(u16(a.uh >> (b.us & 15))) X(i16(a.s >> (b.uh & 15))) X(least(a.s, b.sh)) \
  X(most(most(a.us, b.uh), c.us)) X(least(most(a.s, i16{-9}), i16{17})) X(compare(a.s, b.sh)) X(compare(a.uh, b.us)) \
  X(compare(a.ub, b.ub)) X(compare(a.sb, b.sb)) X(a.ub + b.sb) X(a.ub * b.ub) X(a.ub / (b.ub | 1)) X(a.us % (b.uh | 1)) \
  X(a.us | u32{b.us} << 16) X(a.uh | u32{b.uh} << 16) X(a.ub | b.ub << 8 | u32{c.us} << 16) X(a.u < b.u ? a.uh : c.us) \
  X(dot4<u8>(a.u, b.u, c.u)) X(dot4<i8>(a.u, b.u, c.u)) X(packed(words(a) + words(b).yx)) X(packed(words(a) - 1)) \
  X(packed(words(a) * words(b) + words(c).xx)) X(packed(words(a) << (words(b) & 15))) \
  X(packed(shorts(a) >> (shorts(b) & 15))) X(packed(words(a) >> 3)) X(packed(words(a) + Words{0x3c00, 5})) \
  X(packed(__builtin_elementwise_min(shorts(a), shorts(b)))) X(packed(__builtin_elementwise_max(words(a), words(b)))) \
  X(packed(__builtin_elementwise_add_sat(shorts(a), shorts(b)))) \
  X(packed(__builtin_elementwise_sub_sat(words(a), words(b)))) X(packed(bytes(a) + bytes(b))) \
  X(packed(__builtin_shufflevector(bytes(a), bytes(b), 6, 1, 3, 4))) X(packed(bytes(a) * bytes(b).wzyx))

#define FLOAT_EXPRESSIONS(X) \
  X(a.f + b.f) X(a.f - b.f) X(a.f * -b.f) X(__builtin_fabsf(a.f) - 0.5F) X(a.f * 0.15915494F) X(a.f / b.f) X(1 / a.f) \
  X(__builtin_fmaf(a.f, b.f, -c.f)) X(__builtin_fmaf(a.f, b.f, 3.25F)) X(__builtin_fmaf(a.f, 7.5F, c.f)) \
  X(__builtin_sqrtf(a.f)) X(__builtin_floorf(a.f)) X(__builtin_ceilf(a.f)) X(__builtin_truncf(a.f)) \
  X(__builtin_rintf(a.f)) X(__builtin_roundf(a.f)) X(__builtin_copysignf(a.f, b.f)) X(__builtin_ldexpf(a.f, b.sb * 2)) \
  X(__builtin_fminf(plain(a.f), plain(b.f))) X(__builtin_fmaxf(__builtin_fmaxf(plain(a.f), plain(b.f)), plain(c.f))) \
  X(__builtin_fminf(__builtin_fmaxf(plain(a.f * b.f), 0), 1)) X(__builtin_fminf(__builtin_fmaxf(plain(c.f), -2), 4)) \
  X(compare(a.f, b.f)) X(classify(a.f)) X(split(a.f)) X(a.f < b.f ? -a.f : __builtin_fabsf(c.f)) \
  X(a.d + b.d) X(a.d - 100) X(a.d * -b.d) X(a.d * 0.1) X(a.d / b.d) X(1 / a.d) X(__builtin_fma(a.d, b.d, -c.d)) \
  X(__builtin_sqrt(a.d)) X(__builtin_floor(a.d)) X(__builtin_ceil(a.d)) X(__builtin_trunc(a.d)) X(__builtin_rint(a.d)) \
  X(__builtin_ldexp(a.d, b.s >> 4)) X(__builtin_fmin(plain(a.d), plain(b.d))) X(__builtin_fmax(plain(a.d), 4)) \
  X(compare(a.d, b.d)) X(classify(a.d)) X(split(a.d)) \
  X(half(a.h + b.hh)) X(half(a.hh - b.h)) X(half(a.h * half{2})) X(half(a.h * half{3.5})) X(half(a.h / b.h)) \
  X(half(float{a.h} * b.hh + c.f)) X(__builtin_fmaf(a.h, b.hh, c.f)) X(__builtin_fmaf(-a.hh, 2, __builtin_fabsf(c.h))) \
  X(half(__builtin_sqrtf(a.h))) X(half(__builtin_floorf(a.h))) X(half(__builtin_rintf(a.hh))) X(compare(a.h, b.hh)) \
  X(classify(a.h)) X(half(__builtin_fminf(plain(a.h), plain(b.h)))) X(packed(halves(a) + halves(b).yx)) \
  X(packed(halves(a) * -halves(b))) X(packed(halves(a) * half{4})) X(packed(halves(a) + Halves{1, 2.5})) \
  X(float(a.i)) X(float(a.u)) X(float(a.l)) X(float(a.ul)) X(float(a.ub)) X(double(a.i)) X(double(a.u)) X(double(a.l)) \
  X(double(a.ul)) X(half(a.s)) X(half(a.uh)) X(half(a.f)) X(half(a.d)) X(float(a.hh)) X(float(a.d)) X(double(a.f)) \
  X(i32(within(a.f, -2e9F, 2e9F))) X(u32(within(a.f, -1.0F, 4e9F))) X(i64(within(a.f, -9e18F, 9e18F))) \
  X(i32(within(a.d, -2e9, 2e9))) X(u32(within(a.d, -1.0, 4e9))) X(u64(within(a.d, -1.0, 1.8e19))) \
  X(i16(within<half>(a.h, -32000, 32000))) X(u16(within<half>(a.h, -1, 64000)))
// clang-format on

#define EXPRESSIONS(X) INTEGER_EXPRESSIONS(X) SMALL_INTEGER_EXPRESSIONS(X) FLOAT_EXPRESSIONS(X)

// Writes one result for each expression, `stride` apart.
DEVICE inline __attribute__((always_inline)) void evaluate(const u64* inputs, u64* results, u32 stride) {
  const Value a(inputs[0]), b(inputs[1]), c(inputs[2]);
#define EVALUATE(...) *results = result_bits(__VA_ARGS__), results += stride;
  EXPRESSIONS(EVALUATE)
#undef EVALUATE
}
