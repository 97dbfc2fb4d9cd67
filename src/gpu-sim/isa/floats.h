#pragma once

#include <bit>
#include <cfenv>
#include <cmath>
#include <type_traits>

#include "gpu-sim/isa/basics.h"

namespace cuvee::sim::isa {

// Arithmetic on it is done in single precision, which is wide enough that rounding twice does no harm, except in an
// FMA.
struct Half {
  u16 bits;

  Half() = default;
  explicit Half(float value) : bits(std::bit_cast<u16>(static_cast<_Float16>(value))) {}
  operator float() const { return static_cast<float>(std::bit_cast<_Float16>(bits)); }
};

template <class T>
struct FloatFormat {
  using Bits = std::conditional_t<sizeof(T) == 2, u16, std::conditional_t<sizeof(T) == 4, u32, u64>>;
  static constexpr int kMantissaBits = sizeof(T) == 2 ? 10 : sizeof(T) == 4 ? 23 : 52;
  static constexpr Bits kSign = Bits{1} << (8 * sizeof(T) - 1);
  static constexpr Bits kSmallestNormal = Bits{1} << kMantissaBits;
  static constexpr Bits kInfinity = kSign - kSmallestNormal;
  static constexpr Bits kQuiet = kSmallestNormal / 2;
  static constexpr int kBias = (kInfinity >> kMantissaBits) / 2;
};

template <class T>
using BitsOf = typename FloatFormat<T>::Bits;

template <class T>
BitsOf<T> bits_of(T value) {
  return std::bit_cast<BitsOf<T>>(value);
}

template <class T>
T from_bits(u64 bits) {
  return std::bit_cast<T>(static_cast<BitsOf<T>>(bits));
}

template <class T>
BitsOf<T> magnitude_bits(T value) {
  return bits_of(value) & (FloatFormat<T>::kSign - 1);
}

template <class T>
bool is_negative(T value) {
  return (bits_of(value) & FloatFormat<T>::kSign) != 0;
}

template <class T>
bool is_nan(T value) {
  return magnitude_bits(value) > FloatFormat<T>::kInfinity;
}

template <class T>
bool is_signalling(T value) {
  return is_nan(value) && (bits_of(value) & FloatFormat<T>::kQuiet) == 0;
}

template <class T>
bool is_infinite(T value) {
  return magnitude_bits(value) == FloatFormat<T>::kInfinity;
}

template <class T>
bool is_finite(T value) {
  return magnitude_bits(value) < FloatFormat<T>::kInfinity;
}

template <class T>
bool is_zero(T value) {
  return magnitude_bits(value) == 0;
}

// Zero or denormal.
template <class T>
bool is_tiny(T value) {
  return magnitude_bits(value) < FloatFormat<T>::kSmallestNormal;
}

template <class T>
int biased_exponent(T value) {
  return static_cast<int>(magnitude_bits(value) >> FloatFormat<T>::kMantissaBits);
}

template <class T>
T quieted(T value) {
  return from_bits<T>(bits_of(value) | FloatFormat<T>::kQuiet);
}

template <class T>
T flushed(T value) {
  return from_bits<T>(is_tiny(value) ? bits_of(value) & FloatFormat<T>::kSign : bits_of(value));
}

// An integer that orders numbers as they are ordered, with -0 below +0.
template <class T>
auto rank(T value) {
  using Signed = std::make_signed_t<BitsOf<T>>;
  return static_cast<Signed>(is_negative(value) ? ~magnitude_bits(value) : magnitude_bits(value));
}

// The NaN rules of min and max: a number wins over a NaN, but in IEEE mode a signalling NaN wins over both.
template <class T>
T choose_number(bool first, T a, T b, bool ieee) {
  BitsOf<T> chosen = is_nan(b) || (first && !is_nan(a)) ? bits_of(a) : bits_of(b);
  if (ieee && is_signalling(b)) chosen = bits_of(quieted(b));
  if (ieee && is_signalling(a)) chosen = bits_of(quieted(a));
  return from_bits<T>(chosen);
}

// IEEE 754's minimumNumber and maximumNumber.
template <class T>
T minimum_number(T a, T b) {
  return is_nan(a) && is_nan(b) ? quieted(a) : choose_number(rank(a) < rank(b), a, b, false);
}

template <class T>
T maximum_number(T a, T b) {
  return is_nan(a) && is_nan(b) ? quieted(a) : choose_number(rank(a) > rank(b), a, b, false);
}

// Not fused, and without denormals whatever the mode.
template <class T>
T multiply_add(T a, T b, T c) {
  return flushed(T(flushed(T(flushed(a) * flushed(b))) + flushed(c)));
}

inline float from_bfloat(u32 bits) { return std::bit_cast<float>(bits << 16); }

// To nearest even.
inline u16 to_bfloat(float value) {
  const u32 bits = bits_of(value);
  return (is_nan(value) ? bits_of(quieted(value)) : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// Rounds once: the step through single precision rounds to odd, which the second step cannot mistake for a tie.
inline Half to_half(double value) {
  constexpr u64 kDropped = (u64{1} << 29) - 1;
  const u64 bits = bits_of(value);
  const u64 odd = (bits & kDropped) != 0 ? (bits & ~kDropped) | (kDropped + 1) : bits;
  return Half(static_cast<float>(from_bits<double>(odd)));
}

// Sets the host's rounding direction for a scope.
class HostRounding {
 public:
  explicit HostRounding(int direction) : previous_(std::fegetround()) { std::fesetround(direction); }
  HostRounding(const HostRounding&) = delete;
  HostRounding& operator=(const HostRounding&) = delete;
  ~HostRounding() { std::fesetround(previous_); }

 private:
  int previous_;
};

}  // namespace cuvee::sim::isa
