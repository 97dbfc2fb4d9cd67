// What the PTX manual says that an instruction gives. These follow its formulas, and share nothing with the translator.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "ptx-to-llvm/host_floats.h"
#include "ptx-to-llvm/instruction_case.h"

namespace cuvee::test {

// The results that will do for one element.
struct Allowed {
  enum class Kind { bits, any_nan, interval, anything };

  static Allowed exactly(std::uint64_t bits) { return {Kind::bits, bits, bits}; }
  static Allowed one_of(std::uint64_t first, std::uint64_t second) { return {Kind::bits, first, second}; }

  Kind kind = Kind::anything;
  std::uint64_t first = 0, second = 0;
  Real low = 0, high = 0;
  bool no_denormal = false;
};

struct Expected {
  Expected(std::uint64_t bits, bool flag = false) : elements{Allowed::exactly(bits)}, flag(flag) {}
  Expected(const Allowed& only) : elements{only} {}
  Expected(const Allowed& low, const Allowed& high) : elements{low, high}, count(2) {}

  bool accepts(ptx::Type type, std::uint64_t result) const;
  std::string describe() const;

  std::array<Allowed, 2> elements;
  unsigned count = 1;
  bool flag = false;  // the carry, or the predicate after the bar
};

using Reference = Expected (*)(const Case&, const Sources&);

Expected expect_integer(const Case& use, const Sources& in);
Expected expect_logic(const Case& use, const Sources& in);
Expected expect_float(const Case& use, const Sources& in);
Expected expect_comparison(const Case& use, const Sources& in);
Expected expect_conversion(const Case& use, const Sources& in);
Expected expect_video(const Case& use, const Sources& in);

// Holds any sum or signed product of PTX's integers.
using Wide = __int128;

Wide extend(std::uint64_t bits, unsigned width, bool is_signed);
inline Wide integer_of(ptx::Type type, std::uint64_t bits) {
  return extend(bits, ptx::bit_size(type), ptx::is_signed(type));
}
Wide clamp_to(Wide value, unsigned width, bool is_signed);

// By the case's comparison operator.
bool holds(const Case& use, Real a, Real b);

// The sources of one element of a packed type.
Sources element_sources(const Sources& in, ptx::Type element, unsigned index);

// A source, flushed if the case has .ftz and `flushed` is its type.
Real float_source(const Case& use, ptx::Type type, std::uint64_t bits, ptx::Type flushed);

// Applies .ftz, .satfinite, .sat and .relu to a result. `cut` is the same result rounded towards zero.
Allowed finish_float(const Case& use, ptx::Type type, std::uint64_t rounded, std::uint64_t cut, bool ftz);

}  // namespace cuvee::test
