#include "ptx-to-llvm/reference.h"

#include <algorithm>
#include <cfenv>
#include <cmath>

#include "support/format.h"

namespace cuvee::test {
namespace {

using ptx::Mod;
using ptx::Type;
using Kind = Allowed::Kind;

bool is_denormal(Type type, Real value) { return value != 0 && std::fabs(value) < smallest_normal(type); }

bool allows(const Allowed& allowed, Type type, unsigned width, std::uint64_t bits) {
  switch (allowed.kind) {
    case Kind::bits: return bits == (allowed.first & low_bits(width)) || bits == (allowed.second & low_bits(width));
    case Kind::any_nan: return std::isnan(decode(type, bits));
    case Kind::anything: return true;
    default: {
      const Real value = decode(type, bits);
      return allowed.low <= value && value <= allowed.high && !(allowed.no_denormal && is_denormal(type, value));
    }
  }
}

}  // namespace

bool Expected::accepts(Type type, std::uint64_t result) const {
  const unsigned width = ptx::bit_size(type) / count;
  for (unsigned i = 0; i < count; ++i) {
    if (!allows(elements[i], element_of(type), width, result >> i * width & low_bits(width))) return false;
  }
  return true;
}

std::string Expected::describe() const {
  std::string text;
  for (unsigned i = count; i-- > 0;) {
    const Allowed& allowed = elements[i];
    text += allowed.kind == Kind::bits ? cuvee::format("{:#x} ", allowed.first)
            : allowed.kind == Kind::any_nan
                ? "NaN "
                : cuvee::format("[{:a}, {:a}] ", static_cast<double>(allowed.low), static_cast<double>(allowed.high));
  }
  return text + (flag ? "with flag 1" : "with flag 0");
}

Wide extend(std::uint64_t bits, unsigned width, bool is_signed) {
  const Wide value = bits & low_bits(width);
  return is_signed && value >> (width - 1) ? value - (Wide{1} << width) : value;
}

Wide clamp_to(Wide value, unsigned width, bool is_signed) {
  const Wide limit = Wide{1} << (is_signed ? width - 1 : width);
  return std::clamp<Wide>(value, is_signed ? -limit : 0, limit - 1);
}

bool holds(const Case& use, Real a, Real b) {
  const bool unordered = std::isnan(a) || std::isnan(b);
  for (Mod mod : use.form.mods) {
    switch (mod) {
      case Mod::eq: return a == b;
      case Mod::ne: return !unordered && a != b;
      case Mod::lt:
      case Mod::lo: return a < b;
      case Mod::le:
      case Mod::ls: return a <= b;
      case Mod::gt:
      case Mod::hi: return a > b;
      case Mod::ge:
      case Mod::hs: return a >= b;
      case Mod::equ: return unordered || a == b;
      case Mod::neu: return unordered || a != b;
      case Mod::ltu: return unordered || a < b;
      case Mod::leu: return unordered || a <= b;
      case Mod::gtu: return unordered || a > b;
      case Mod::geu: return unordered || a >= b;
      case Mod::num: return !unordered;
      case Mod::nan: return unordered;
      default: break;
    }
  }
  throw std::logic_error(use.form.spelling + " has no comparison");
}

Sources element_sources(const Sources& in, Type element, unsigned index) {
  const unsigned width = ptx::bit_size(element);
  Sources parts = in;
  for (std::uint64_t& part : parts) part = part >> index * width & low_bits(width);
  return parts;
}

Real float_source(const Case& use, Type type, std::uint64_t bits, Type flushed) {
  const Real value = decode(type, bits);
  return type == flushed && use.has(Mod::ftz) && is_denormal(type, value) ? std::copysign(Real{0}, value) : value;
}

Allowed finish_float(const Case& use, Type type, std::uint64_t rounded, std::uint64_t cut, bool ftz) {
  const std::uint64_t sign = std::uint64_t{1} << (ptx::bit_size(type) - 1);
  const Real value = decode(type, rounded);
  if (std::isnan(value)) {
    return use.has(Mod::sat)    ? Allowed::exactly(0)
           : use.has(Mod::relu) ? Allowed::exactly(sign - 1)
                                : Allowed{Kind::any_nan};
  }
  if (use.has(Mod::sat) && value <= 0) return Allowed::exactly(0);
  if (use.has(Mod::sat) && value > 1) return Allowed::exactly(encode(type, 1, FE_TONEAREST));
  // The manual does not say whether -0 is negative.
  if (use.has(Mod::relu) && std::signbit(value)) return Allowed::one_of(0, value == 0 ? sign : 0);
  if (use.has(Mod::satfinite) && std::isinf(value))
    return Allowed::exactly(encode(type, largest_finite(type), FE_TONEAREST) | (rounded & sign));
  if (ftz && is_denormal(type, value)) return Allowed::exactly(rounded & sign);
  // Nor does it say whether a result is flushed before it is rounded up to the smallest normal number.
  if (ftz && is_denormal(type, decode(type, cut))) return Allowed::one_of(rounded, rounded & sign);
  return Allowed::exactly(rounded);
}

}  // namespace cuvee::test
