// Floating-point arithmetic of the vector ALU. The executor has applied the MODE register's rounding and flushing.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "gpu-sim/isa/semantics.h"

namespace cuvee::sim::isa {
namespace {

// The host type in which T's arithmetic is done.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, Half>, float, T>;

template <class T>
T fused(T a, T b, T c) {
  if constexpr (std::is_same_v<T, Half>) {
    return to_half(std::fma(double{a}, double{b}, double{c}));
  } else {
    return std::fma(a, b, c);
  }
}

template <class T>
T minimum(T a, T b, Mode mode) {
  return choose_number(rank(a) < rank(b), a, b, mode.has(Mode::kIeee));
}

template <class T>
T maximum(T a, T b, Mode mode) {
  return choose_number(rank(a) > rank(b), a, b, mode.has(Mode::kIeee));
}

template <class T>
[[gnu::always_inline]] inline T median(T a, T b, T c, Mode mode) {
  if (is_nan(a) || is_nan(b) || is_nan(c)) return minimum(minimum(a, b, mode), c, mode);
  const Wide<T> largest = maximum(maximum(a, b, mode), c, mode);
  return largest == a ? maximum(b, c, mode) : largest == b ? maximum(a, c, mode) : maximum(a, b, mode);
}

// IEEE 754's minimum and maximum, in which a NaN wins.
template <bool kLeast, class T>
T extreme(T a, T b) {
  if (is_nan(a) || is_nan(b)) return quieted(is_signalling(a) || (is_nan(a) && !is_signalling(b)) ? a : b);
  return (rank(a) < rank(b)) == kLeast ? a : b;
}

template <class T>
T fraction(T a) {
  const T below_one = from_bits<T>(bits_of(T(1.0F)) - 1);
  const T rest(a - std::floor(Wide<T>{a}));
  return rest > below_one ? below_one : rest;
}

template <class T>
T scale(T a, i32 exponent) {
  if constexpr (std::is_same_v<T, double>) {
    return std::scalbn(a, exponent);
  } else if constexpr (std::is_same_v<T, float>) {
    return static_cast<float>(a * from_bits<double>(u64(std::clamp(exponent, -300, 300) + 1023) << 52));
  } else {
    return Half(a * from_bits<float>((std::clamp(exponent, -60, 60) + 127) << 23));
  }
}

template <class T>
std::pair<T, int> split(T a) {
  if (!is_finite(a)) return {a, 0};
  int exponent = 0;
  const T mantissa(std::frexp(Wide<T>{a}, &exponent));
  return {mantissa, exponent};
}

// The argument is in turns. Folding it into a quarter turn keeps zeros exact.
double sine(double turns) {
  if (turns == 0) return turns;
  const double reduced = turns - round_to_even(turns);
  const double folded = std::abs(reduced) > 0.25 ? std::copysign(0.5, reduced) - reduced : reduced;
  return std::sin(2 * std::numbers::pi * folded);
}

double cosine(double turns) { return sine(0.25 - std::abs(turns - round_to_even(turns))); }

// Hardware gives these to within 1 ULP, by a method that is not published. In single precision it flushes denormals
// whatever the mode.
template <class T, class Function>
Opcode approximate_op(Function) {
  return vector_op(
      [](T a) {
        if constexpr (std::is_same_v<T, float>) return flushed<float>(Function{}(flushed(a)));
        return T(Function{}(a));
      },
      kIgnoresRoundingMode);
}

// In double precision they are good to 2^29 ULP only, so that many bits are rounded off.
double coarse(double exact) {
  constexpr u64 kUnit = u64{1} << 29;
  if (!is_finite(exact) || is_tiny(exact)) return exact;
  return from_bits<double>((bits_of(exact) + kUnit / 2) & ~(kUnit - 1));
}

double coarse_reciprocal(double a) {
  // The division sequence converges on the right result for every divisor but this one, whose reciprocal is all but a
  // tie, unless it starts there.
  constexpr u64 kMantissa = FloatFormat<double>::kSmallestNormal - 1;
  return (bits_of(a) & kMantissa) == kMantissa ? 1 / a : coarse(1 / a);
}

template <class T>
void add_for_every_format(OpcodeTable& table, std::string_view type) {
  using Exponent = std::conditional_t<std::is_same_v<T, Half>, i16, i32>;
  const auto add = [&](std::string_view names, const Opcode& opcode) { table.add(names, opcode, type); };
  add("v_add_*", vector_op([](T a, T b) { return T(a + b); }));
  add("v_mul_*", vector_op([](T a, T b) { return T(a * b); }));
  add("v_fma_* v_fmaak_* v_fmamk_*", vector_op([](T a, T b, T c) { return fused(a, b, c); }));
  table.derive("v_fmac_" + std::string(type), "v_fma_" + std::string(type), Syntax::valu, kAccumulates);
  add("v_min_*", vector_op([](T a, T b, Mode mode) { return minimum(a, b, mode); }, kKeepsOutputDenormals));
  add("v_max_*", vector_op([](T a, T b, Mode mode) { return maximum(a, b, mode); }, kKeepsOutputDenormals));
  add("v_min_num_*", vector_op([](T a, T b) { return minimum_number(a, b); }, kKeepsOutputDenormals));
  add("v_max_num_*", vector_op([](T a, T b) { return maximum_number(a, b); }, kKeepsOutputDenormals));
  add("v_minimum_*", vector_op([](T a, T b) { return extreme<true>(a, b); }, kKeepsOutputDenormals));
  add("v_maximum_*", vector_op([](T a, T b) { return extreme<false>(a, b); }, kKeepsOutputDenormals));
  add("v_floor_*", vector_op([](T a) { return T(std::floor(Wide<T>{a})); }));
  add("v_ceil_*", vector_op([](T a) { return T(std::ceil(Wide<T>{a})); }));
  add("v_trunc_*", vector_op([](T a) { return T(std::trunc(Wide<T>{a})); }));
  add("v_rndne_*", vector_op([](T a) { return T(round_to_even(Wide<T>{a})); }));
  add("v_fract_*", vector_op([](T a) { return fraction(a); }));
  add("v_ldexp_*", vector_op([](T a, Exponent n) { return scale(a, n); }));
  add("v_frexp_mant_*", vector_op([](T a) { return split(a).first; }));
  add(sizeof(T) == 2 ? "v_frexp_exp_i16_*" : "v_frexp_exp_i32_*",
      vector_op([](T a) -> Exponent { return split(a).second; }));
}

template <class T>
void add_for_half_and_single(OpcodeTable& table, std::string_view type) {
  const auto add = [&](std::string_view names, const Opcode& opcode) { table.add(names, opcode, type); };
  const auto add_choice = [&](std::string_view names, auto function) {
    add(names, vector_op(function, kKeepsOutputDenormals));
  };
  add("v_sub_*", vector_op([](T a, T b) { return T(a - b); }));
  add("v_subrev_*", vector_op([](T a, T b) { return T(b - a); }));
  add_choice("v_min3_*", [](T a, T b, T c, Mode mode) { return minimum(minimum(a, b, mode), c, mode); });
  add_choice("v_max3_*", [](T a, T b, T c, Mode mode) { return maximum(maximum(a, b, mode), c, mode); });
  add_choice("v_minmax_*", [](T a, T b, T c, Mode mode) { return maximum(minimum(a, b, mode), c, mode); });
  add_choice("v_maxmin_*", [](T a, T b, T c, Mode mode) { return minimum(maximum(a, b, mode), c, mode); });
  add_choice("v_med3_*", [](T a, T b, T c, Mode mode) { return median(a, b, c, mode); });
  add_choice("v_min3_num_*", [](T a, T b, T c) { return minimum_number(minimum_number(a, b), c); });
  add_choice("v_max3_num_*", [](T a, T b, T c) { return maximum_number(maximum_number(a, b), c); });
  add_choice("v_minmax_num_*", [](T a, T b, T c) { return maximum_number(minimum_number(a, b), c); });
  add_choice("v_maxmin_num_*", [](T a, T b, T c) { return minimum_number(maximum_number(a, b), c); });
  add_choice("v_med3_num_*", [](T a, T b, T c) {
    const T middle = median(a, b, c, Mode{});
    return is_nan(middle) ? quieted(middle) : middle;
  });
  add_choice("v_minimum3_*", [](T a, T b, T c) { return extreme<true>(extreme<true>(a, b), c); });
  add_choice("v_maximum3_*", [](T a, T b, T c) { return extreme<false>(extreme<false>(a, b), c); });
  add_choice("v_minimummaximum_*", [](T a, T b, T c) { return extreme<false>(extreme<true>(a, b), c); });
  add_choice("v_maximumminimum_*", [](T a, T b, T c) { return extreme<true>(extreme<false>(a, b), c); });
  add("v_mad_* v_madak_* v_madmk_*", vector_op([](T a, T b, T c) { return multiply_add(a, b, c); }));
  table.derive("v_mac_" + std::string(type), "v_mad_" + std::string(type), Syntax::valu, kAccumulates);
  add("v_rcp_* v_rcp_iflag_*", approximate_op<T>([](float a) { return 1 / a; }));
  add("v_sqrt_*", approximate_op<T>([](float a) { return std::sqrt(a); }));
  add("v_rsq_*", approximate_op<T>([](float a) { return static_cast<float>(1 / std::sqrt(double{a})); }));
  add("v_exp_*", approximate_op<T>([](float a) { return std::exp2(a); }));
  add("v_log_*", approximate_op<T>([](float a) { return std::log2(a); }));
  add("v_sin_*", vector_op([](T a) { return T(static_cast<float>(sine(a))); }, kIgnoresRoundingMode));
  add("v_cos_*", vector_op([](T a) { return T(static_cast<float>(cosine(a))); }, kIgnoresRoundingMode));
}

// The face of a cube map that a direction points at, and the coordinates on it.
struct CubeFace {
  float id, s, t, major;

  CubeFace(float x, float y, float z) {
    if (std::abs(z) >= std::abs(x) && std::abs(z) >= std::abs(y)) {
      id = z < 0 ? 5 : 4, s = z < 0 ? -x : x, t = -y, major = z;
    } else if (std::abs(y) >= std::abs(x)) {
      id = y < 0 ? 3 : 2, s = x, t = y < 0 ? -z : z, major = y;
    } else {
      id = x < 0 ? 1 : 0, s = x < 0 ? z : -z, t = -y, major = x;
    }
  }
};

void add_graphics_arithmetic(OpcodeTable& table) {
  // Zero times anything is zero.
  table.add("v_mul_dx9_zero_f32 v_mul_legacy_f32",
            vector_op([](float a, float b) { return a == 0 || b == 0 ? 0.0F : a * b; }));
  table.add("v_fma_dx9_zero_f32 v_fma_legacy_f32",
            vector_op([](float a, float b, float c) { return a == 0 || b == 0 ? c : std::fma(a, b, c); }));
  table.derive("v_fmac_dx9_zero_f32 v_fmac_legacy_f32", "v_fma_dx9_zero_f32", Syntax::valu, kAccumulates);
  table.add("v_mad_legacy_f32", vector_op([](float a, float b, float c) {
              return multiply_add(is_tiny(b) ? 0 : a, is_tiny(a) ? 0 : b, c);
            }));
  table.derive("v_mac_legacy_f32", "v_mad_legacy_f32", Syntax::valu, kAccumulates);
  table.add("v_cubeid_f32", vector_op([](float x, float y, float z) { return CubeFace(x, y, z).id; }));
  table.add("v_cubesc_f32", vector_op([](float x, float y, float z) { return CubeFace(x, y, z).s; }));
  table.add("v_cubetc_f32", vector_op([](float x, float y, float z) { return CubeFace(x, y, z).t; }));
  table.add("v_cubema_f32", vector_op([](float x, float y, float z) { return 2 * CubeFace(x, y, z).major; }));
}

}  // namespace

void add_float_opcodes(OpcodeTable& table) {
  add_for_every_format<Half>(table, "f16");
  add_for_every_format<float>(table, "f32");
  add_for_every_format<double>(table, "f64");
  add_for_half_and_single<Half>(table, "f16");
  add_for_half_and_single<float>(table, "f32");
  table.add("v_rcp_f64", vector_op([](double a) { return coarse_reciprocal(a); }, kIgnoresRoundingMode));
  table.add("v_sqrt_f64", vector_op([](double a) { return coarse(std::sqrt(a)); }, kIgnoresRoundingMode));
  table.add("v_rsq_f64", vector_op([](double a) { return coarse(1 / std::sqrt(a)); }, kIgnoresRoundingMode));
  table.derive("v_mad_legacy_f16", "v_mad_f16", Syntax::valu, kClearsHigh);
  table.derive("v_fma_legacy_f16", "v_fma_f16", Syntax::valu, kClearsHigh);
  add_graphics_arithmetic(table);
}

}  // namespace cuvee::sim::isa
