// Floating-point arithmetic and comparisons.
#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <numbers>

#include "ptx-to-llvm/reference.h"

namespace cuvee::test {
namespace {

using ptx::Mod;
using ptx::Opcode;
using ptx::Type;
using std::uint64_t;
using Kind = Allowed::Kind;
using Reals = std::array<Real, 3>;

// The volatile accesses keep the operation between the changes of mode.
template <class T>
T by_fpu(Opcode opcode, const Reals& in, int rounding) {
  const volatile T a = in[0], b = in[1], c = in[2];
  volatile T result = 0;
  const HostRounding mode(rounding);
  switch (opcode) {
    case Opcode::add: result = a + b; break;
    case Opcode::sub: result = a - b; break;
    case Opcode::mul: result = a * b; break;
    case Opcode::div: result = a / b; break;
    case Opcode::rcp: result = 1 / a; break;
    case Opcode::sqrt: result = std::sqrt(T{a}); break;
    default: result = std::fma(T{a}, T{b}, T{c});
  }
  return result;
}

uint64_t rounded(Opcode opcode, Type type, const Reals& in, int rounding) {
  if (type == Type::f32) return std::bit_cast<std::uint32_t>(by_fpu<float>(opcode, in, rounding));
  if (type == Type::f64) return std::bit_cast<uint64_t>(by_fpu<double>(opcode, in, rounding));
  // The exact result is one of these two doubles or lies between them, where no tie of a 16-bit float does.
  const Real low = by_fpu<double>(opcode, in, FE_DOWNWARD), high = by_fpu<double>(opcode, in, FE_UPWARD);
  return encode(type, low == high ? high : (low + high) / 2, rounding);
}

Allowed exact(Type type, Real value) {
  return std::isnan(value) ? Allowed{Kind::any_nan} : Allowed::exactly(encode(type, value, FE_TONEAREST));
}

Allowed min_or_max(const Case& use, Type type, const Sources& bits, const Reals& in) {
  const auto less = [](Real a, Real b) { return a < b || (a == b && std::signbit(a) && !std::signbit(b)); };
  Real result = NAN;
  for (std::size_t i = 0; i + 1 < use.operands.size(); ++i) {
    const Real x = use.has(Mod::abs) ? std::fabs(in[i]) : in[i];
    if (std::isnan(x) && use.has(Mod::NaN)) return Allowed::exactly(low_bits(ptx::bit_size(type) - 1));
    if (std::isnan(result) || (use.form.opcode == Opcode::min ? less(x, result) : less(result, x))) result = x;
  }
  const bool negates = use.has(Mod::xorsign) && (bits[1] ^ bits[2]) >> (ptx::bit_size(type) - 1);
  return exact(type, negates ? -result : result);
}

bool test(const Case& use, Type type, Real x) {
  const bool subnormal = x != 0 && std::fabs(x) < smallest_normal(type);
  if (use.has(Mod::finite)) return std::isfinite(x);
  if (use.has(Mod::infinite)) return std::isinf(x);
  if (use.has(Mod::number)) return !std::isnan(x);
  if (use.has(Mod::notanumber)) return std::isnan(x);
  return use.has(Mod::normal) ? std::isfinite(x) && !subnormal : subnormal;
}

Real ulp_of(Type type, Real value) {
  const int exponent = std::ilogb(std::max(std::fabs(value), smallest_normal(type)));
  return std::ldexp(Real{1}, exponent - static_cast<int>(mantissa_bits(type)));
}

struct Estimate {
  Real value, error;
};

// Each with the manual's bound. For the f64 forms it has none: the gross ones get the last bit of the word that they
// write, and rsqrt the one ulp that CUDA's maths library documents for it.
Estimate estimate(const Case& use, Type type, Real x, Real y) {
  const auto ulps = [&](Real value, Real count) {
    return Estimate{value, std::isfinite(value) ? count * ulp_of(type, value) : 0};
  };
  const auto relative = [](Real value, double exponent) {
    return Estimate{value, std::fabs(value) * std::exp2(exponent)};
  };
  const auto periodic = [&](Real value) {
    const Real turns = std::fabs(x) / (2 * std::numbers::pi);
    return Estimate{value, turns <= 1 ? std::exp2(-20.5) : turns <= 50 ? std::exp2(-14.7) : 2};
  };
  const bool gross = type == Type::f64 && use.has(Mod::ftz);
  const auto single = static_cast<double>(x);
  switch (use.form.opcode) {
    case Opcode::div: return ulps(x / y, 2);
    case Opcode::rcp: return gross ? relative(1 / x, -20) : ulps(1 / x, 1);
    case Opcode::sqrt: return relative(std::sqrt(x), -23);
    case Opcode::rsqrt:
      return type == Type::f64 && !gross ? ulps(1 / std::sqrt(x), 1) : relative(1 / std::sqrt(x), gross ? -20 : -22.9);
    case Opcode::sin: return periodic(std::sin(single));
    case Opcode::cos: return periodic(std::cos(single));
    case Opcode::lg2: return x > 0.5 && x < 2 ? Estimate{std::log2(x), 0x1p-22} : relative(std::log2(x), -22);
    case Opcode::ex2:
      return type == Type::f32 ? ulps(std::exp2(single), 2.5)
                               : relative(std::exp2(single), type == Type::f16 ? -9.9 : -7);
    default:
      return type == Type::f32 ? relative(std::tanh(x), -11)
                               : Estimate{std::tanh(x), std::exp2(type == Type::f16 ? -10.987 : -8)};
  }
}

Allowed approximate(const Case& use, Type type, const Sources& bits, Reals in) {
  const bool ftz = use.has(Mod::ftz), divides = use.form.opcode == Opcode::div;
  const bool gross = type == Type::f64 && ftz;
  if (gross) in[0] = float_source(use, type, bits[1] >> 32 << 32, type);
  if (divides && use.has(Mod::approx) && std::fabs(in[1]) > 0x1p126)
    return exact(type, in[0] * std::copysign(Real{0}, in[1]));

  auto [value, error] = estimate(use, type, in[0], in[1]);
  if (gross && std::isnan(value)) return Allowed::exactly(0x7fffffff00000000);
  const auto is_special = [](Real x) { return x == 0 || !std::isfinite(x); };
  if (is_special(in[0]) || (divides && is_special(in[1])) || !std::isfinite(value)) return exact(type, value);

  // No result can be closer than the format allows.
  error = std::max(error, ulp_of(type, 0));
  Real low = value - error, high = value + error;
  if (high > largest_finite(type)) high = INFINITY;
  if (low < -largest_finite(type)) low = -INFINITY;
  if (ftz && low < smallest_normal(type)) low = std::min<Real>(low, 0);
  if (ftz && high > -smallest_normal(type)) high = std::max<Real>(high, 0);
  return {.kind = Kind::interval, .low = low, .high = high, .no_denormal = ftz};
}

Allowed scalar(const Case& use, Type type, const Sources& bits) {
  const Opcode opcode = use.form.opcode;
  Reals in{};
  for (std::size_t i = 1; i < use.operands.size(); ++i)
    in[i - 1] = float_source(use, element_of(use.operands[i].type), bits[i], type);
  if (use.has(Mod::approx) || use.has(Mod::full)) return approximate(use, type, bits, in);
  switch (opcode) {
    case Opcode::testp: return Allowed::exactly(test(use, type, in[0]));
    case Opcode::copysign: return exact(type, std::copysign(in[1], in[0]));
    case Opcode::abs: return exact(type, std::fabs(in[0]));
    case Opcode::neg: return exact(type, -in[0]);
    case Opcode::min:
    case Opcode::max: return min_or_max(use, type, bits, in);
    default: {
      const bool ftz = use.has(Mod::ftz);
      const uint64_t result = rounded(opcode, type, in, rounding_of(use.form));
      return finish_float(use, type, result, ftz ? rounded(opcode, type, in, FE_TOWARDZERO) : result, ftz);
    }
  }
}

bool compare(const Case& use, Type type, const Sources& in) {
  if (!ptx::is_float(type)) return holds(use, integer_of(type, in[1]), integer_of(type, in[2]));
  return holds(use, float_source(use, type, in[1], type), float_source(use, type, in[2], type));
}

bool combine(const Case& use, bool truth, bool c) {
  if (use.has(Mod::and_)) return truth && c;
  if (use.has(Mod::or_)) return truth || c;
  return use.has(Mod::xor_) ? truth != c : truth;
}

}  // namespace

Expected expect_float(const Case& use, const Sources& in) {
  const Type element = element_of(use.form.type());
  if (element == use.form.type()) return scalar(use, element, in);
  return {scalar(use, element, element_sources(in, element, 0)), scalar(use, element, element_sources(in, element, 1))};
}

Expected expect_comparison(const Case& use, const Sources& in) {
  const Type type = use.form.types.back(), element = element_of(type);
  if (use.form.opcode == Opcode::selp) return in[3] ? in[1] : in[2];
  if (use.form.opcode == Opcode::slct) {
    const Real c = type == Type::f32 ? float_source(use, type, in[3], type) : integer_of(type, in[3]);
    return c >= 0 ? in[1] : in[2];
  }
  const bool packed = element != type;
  const bool truth = compare(use, element, element_sources(in, element, 0));
  const bool first = combine(use, truth, in[3]);
  const bool second = combine(use, packed ? compare(use, element, element_sources(in, element, 1)) : !truth, in[3]);
  if (use.form.opcode == Opcode::setp) return {first, second};

  const Type result = element_of(use.form.type());
  const uint64_t yes = result == Type::f32    ? 0x3f800000
                       : result == Type::f16  ? 0x3c00
                       : result == Type::bf16 ? 0x3f80
                                              : ~uint64_t{0};
  if (!packed) return first ? yes : 0;
  return {Allowed::exactly(first ? yes : 0), Allowed::exactly(second ? yes : 0)};
}

}  // namespace cuvee::test
