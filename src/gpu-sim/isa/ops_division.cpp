// The steps of the division and argument-reduction sequences.

#include <cfenv>
#include <cmath>
#include <limits>

#include "gpu-sim/isa/semantics.h"

namespace cuvee::sim::isa {
namespace {

template <class T>
constexpr T kScale = static_cast<T>(sizeof(T) == 4 ? 0x1p64 : 0x1p128);

// Scales the numerator or the denominator, whichever `value` is, so that no step of the iteration meets a denormal.
// The flag says that only one of them is scaled, and so the quotient must be scaled back.
//
// Where the reciprocal and the quotient are both denormal, the manual scales the denominator up. That overflows, and
// the sequence is documented to be exact, so it must be down.
template <class T>
Flagged<T> division_scale(T value, T denominator, T numerator) {
  constexpr int kHugeQuotient = sizeof(T) == 4 ? 96 : 768;
  const T up = value * kScale<T>, down = value / kScale<T>;
  const bool tiny_reciprocal = is_tiny(1 / denominator), tiny_quotient = is_tiny(numerator / denominator);
  if (is_zero(numerator) || is_zero(denominator)) return {std::numeric_limits<T>::quiet_NaN(), false};
  if (biased_exponent(numerator) - biased_exponent(denominator) >= kHugeQuotient) {
    return {value == denominator ? up : value, true};
  }
  if (is_tiny(denominator)) return {up, false};
  if (tiny_reciprocal && tiny_quotient) return {value == denominator ? down : value, true};
  if (tiny_reciprocal) return {down, false};
  if (tiny_quotient) return {value == numerator ? up : value, true};
  return {biased_exponent(numerator) <= (sizeof(T) == 4 ? 23 : 53) ? up : value, false};
}

template <class T>
T fma_rounded(int direction, T a, T b, T c) {
  const HostRounding rounding(direction);
  const volatile T pinned = a;
  const volatile T result = std::fma(pinned, b, c);
  return result;
}

// Scaled down, the result may be denormal, and must still be rounded only once. The exact value lies between its two
// neighbours in T, and any point between them rounds alike.
template <class T>
[[gnu::noinline]] T scaled_fma(T a, T b, T c) {
  const T unscaled = std::fma(a, b, c);
  if (std::abs(c) >= 1) return unscaled * kScale<T>;
  if (std::abs(unscaled) > std::numeric_limits<T>::min() * kScale<T> || is_nan(unscaled)) return unscaled / kScale<T>;
  const long double below = fma_rounded(FE_DOWNWARD, a, b, c), above = fma_rounded(FE_UPWARD, a, b, c);
  return below == above ? unscaled / kScale<T> : static_cast<T>((below + above) / 2 / kScale<T>);
}

// The manual tests the denominator's exponent for overflow, after it has ruled out that exponent. The quotient is
// meant: the iteration turns an overflow into infinity or NaN.
template <class T>
T division_fixup(T quotient, T denominator, T numerator) {
  using Format = FloatFormat<T>;
  constexpr int kUnderflow = -(Format::kBias + Format::kMantissaBits);
  const u64 sign = (bits_of(denominator) ^ bits_of(numerator)) & Format::kSign;
  if (is_nan(numerator)) return quieted(numerator);
  if (is_nan(denominator)) return quieted(denominator);
  if ((is_zero(denominator) && is_zero(numerator)) || (is_infinite(denominator) && is_infinite(numerator))) {
    return from_bits<T>(Format::kSign | Format::kInfinity | Format::kQuiet);
  }
  if (is_zero(denominator) || is_infinite(numerator)) return from_bits<T>(sign | Format::kInfinity);
  if (is_infinite(denominator) || is_zero(numerator)) return from_bits<T>(sign);
  if constexpr (sizeof(T) > 2) {
    // The host's quotient underflows or overflows as the rounding mode says.
    if (biased_exponent(numerator) - biased_exponent(denominator) < kUnderflow) return numerator / denominator;
    if (!is_finite(quotient)) return from_bits<T>(sign | bits_of(std::numeric_limits<T>::max())) * 2;
  }
  return from_bits<T>(sign | magnitude_bits(quotient));
}

// Scaling is rare, and only the function without it can be vectorised.
template <class T>
u32 fmas_lanes(Row* result, const LaneInputs& inputs) {
  const auto general = [](T a, T b, T c, bool scaled) { return scaled ? scaled_fma(a, b, c) : std::fma(a, b, c); };
  const auto unscaled = [](T a, T b, T c) { return std::fma(a, b, c); };
  u32 any_scaled = 0;
  for (const u32 scaled : inputs.sources[3]->lanes) any_scaled |= scaled;
  return (any_scaled != 0 ? vector_op(general) : vector_op(unscaled)).lanes(result, inputs);
}

template <class T>
void add_sequence(OpcodeTable& table, std::string_view type) {
  const auto scale = [](T value, T denominator, T numerator) { return division_scale(value, denominator, numerator); };
  table.add("v_div_scale_*", vector_op(scale, kKeepsOutputDenormals), type);
  table.add("v_div_fmas_*",
            {execute_lanes, InstructionClass::valu, Syntax::valu, kSignatureOf<T, T, T, T, bool>, kKeepsInputDenormals,
             0, fmas_lanes<T>},
            type);
}

// The first 1201 bits of 2 / pi.
constexpr u64 kTwoOverPi[] = {
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
    0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000,
};

u64 two_over_pi_bits(u32 first) {
  const auto word = [](u32 index) { return index < std::size(kTwoOverPi) ? kTwoOverPi[index] : 0; };
  const u32 index = first / 64, offset = first % 64;
  return word(index) << offset | (offset == 0 ? 0 : word(index + 1) >> (64 - offset));
}

double two_over_pi_segment(double argument, u32 segment) {
  const int exponent = biased_exponent(argument);
  const int first = static_cast<int>(segment % 32) * 53 + std::max(exponent - 1077, 0);
  const int scale = -53 - first + (exponent >= 1968 ? 128 : 0);
  // Rounding is toward zero, so bits below the smallest denormal are dropped.
  const int dropped = std::clamp(-1074 - scale, 0, 53);
  return std::scalbn(static_cast<double>(two_over_pi_bits(first) >> 11 >> dropped), scale + dropped);
}

}  // namespace

void add_division_opcodes(OpcodeTable& table) {
  add_sequence<float>(table, "f32");
  add_sequence<double>(table, "f64");
  table.add("v_div_fixup_f16", vector_op([](Half q, Half d, Half n) { return division_fixup(q, d, n); }));
  table.derive("v_div_fixup_legacy_f16", "v_div_fixup_f16", Syntax::valu, kClearsHigh);
  table.add("v_div_fixup_f32", vector_op([](float q, float d, float n) { return division_fixup(q, d, n); }));
  table.add("v_div_fixup_f64", vector_op([](double q, double d, double n) { return division_fixup(q, d, n); }));
  table.add("v_trig_preop_f64", vector_op([](double a, u32 segment) { return two_over_pi_segment(a, segment); }));
}

}  // namespace cuvee::sim::isa
