// The host's view of PTX's floats. The FPU rounds to f32 and f64, and CUDA's own headers to the shorter formats.
#pragma once

#include <cstdint>

#include "ptx-parser/form.h"

namespace cuvee::test {

// Holds every f64 and every 64-bit integer.
using Real = long double;

constexpr std::uint64_t low_bits(unsigned count) {
  return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}

// Of a packed type, or else the type itself.
ptx::Type element_of(ptx::Type type);

// Of f16, bf16, tf32, f32 and f64. The mantissa's bits are those that are stored.
unsigned mantissa_bits(ptx::Type type);
Real smallest_normal(ptx::Type type);
Real largest_finite(ptx::Type type);

// FE_TONEAREST, or the direction that the form names.
int rounding_of(const ptx::Form& form);

Real decode(ptx::Type type, std::uint64_t bits);

// Rounds once. The floats of eight bits and fewer saturate.
std::uint64_t encode(ptx::Type type, Real value, int rounding, bool saturate = false);

// Sets the FPU's rounding while it lives.
class HostRounding {
 public:
  explicit HostRounding(int rounding);
  HostRounding(const HostRounding&) = delete;
  ~HostRounding();
};

}  // namespace cuvee::test
