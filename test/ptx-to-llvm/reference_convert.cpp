#include <algorithm>
#include <cfenv>
#include <cmath>

#include "ptx-to-llvm/reference.h"

namespace cuvee::test {
namespace {

using ptx::Mod;
using ptx::Type;
using std::uint64_t;
using Kind = Allowed::Kind;

Real to_integral(Real value, int rounding) {
  switch (rounding) {
    case FE_TOWARDZERO: return std::trunc(value);
    case FE_DOWNWARD: return std::floor(value);
    case FE_UPWARD: return std::ceil(value);
    default: return std::rint(value);
  }
}

uint64_t to_integer(const Case& use, Type to, Type from, Real value) {
  const unsigned width = ptx::bit_size(to);
  if (std::isnan(value)) return from != Type::f64 && width != 64 ? 0 : uint64_t{1} << (width - 1);
  const Real integral = std::clamp<Real>(to_integral(value, rounding_of(use.form)), -0x1p100, 0x1p100);
  return clamp_to(static_cast<Wide>(integral), width, ptx::is_signed(to));
}

// A tf32 has an f32's exponent and ten bits of mantissa.
Allowed to_tf32(const Case& use, Real value) {
  if (std::isnan(value)) return {Kind::any_nan};
  if (use.has(Mod::relu) && std::signbit(value)) return Allowed::exactly(0);
  if (value != 0 && std::isfinite(value)) {
    const Real unit = std::ldexp(Real{1}, std::max(std::ilogb(value), -126) - 10);
    value = unit * (use.has(Mod::rna) ? std::round(value / unit) : to_integral(value / unit, rounding_of(use.form)));
  }
  if (use.has(Mod::satfinite)) value = std::clamp(value, -largest_finite(Type::tf32), largest_finite(Type::tf32));
  return Allowed::exactly(encode(Type::f32, value, FE_TONEAREST));
}

Allowed to_small_float(const Case& use, Type to, Real value) {
  if (std::isnan(value) && (to == Type::e4m3 || to == Type::e5m2)) return {Kind::any_nan};
  if (use.has(Mod::relu) && !std::isnan(value) && std::signbit(value)) return Allowed::exactly(0);
  return Allowed::exactly(encode(to, value, rounding_of(use.form), use.has(Mod::satfinite)));
}

Allowed convert(const Case& use, Type to, Type from, uint64_t bits) {
  if (!ptx::is_float(from) && !ptx::is_float(to)) {
    const Wide value = integer_of(from, bits);
    return Allowed::exactly(use.has(Mod::sat) ? clamp_to(value, ptx::bit_size(to), ptx::is_signed(to)) : value);
  }
  Real value = ptx::is_float(from) ? float_source(use, from, bits, Type::f32) : integer_of(from, bits);
  if (!ptx::is_float(to)) return Allowed::exactly(to_integer(use, to, from, value));
  if (to == Type::tf32) return to_tf32(use, value);
  if (ptx::bit_size(to) <= 8) return to_small_float(use, to, value);

  const int rounding = rounding_of(use.form);
  if (use.form.which({Mod::rni, Mod::rzi, Mod::rmi, Mod::rpi})) value = to_integral(value, rounding);
  const bool ftz = use.has(Mod::ftz) && to == Type::f32;
  const uint64_t result = encode(to, value, rounding);
  return finish_float(use, to, result, ftz ? encode(to, value, FE_TOWARDZERO) : result, ftz);
}

uint64_t pack(const Case& use, const Sources& in) {
  const Type to = use.form.type();
  const unsigned size = ptx::bit_size(to);
  const auto part = [&](uint64_t bits) -> uint64_t {
    return clamp_to(extend(bits, 32, true), size, ptx::is_signed(to)) & low_bits(size);
  };
  return in[3] << 2 * size | part(in[1]) << size | part(in[2]);
}

}  // namespace

Expected expect_conversion(const Case& use, const Sources& in) {
  if (use.form.opcode == ptx::Opcode::cvt_pack) return pack(use, in);
  const Type to = element_of(use.form.type(0)), from = element_of(use.form.type(1));
  if (to == use.form.type(0)) return convert(use, to, from, in[1]);
  if (from == use.form.type(1)) return {convert(use, to, from, in[2]), convert(use, to, from, in[1])};
  return {convert(use, to, from, element_sources(in, from, 0)[1]),
          convert(use, to, from, element_sources(in, from, 1)[1])};
}

}  // namespace cuvee::test
