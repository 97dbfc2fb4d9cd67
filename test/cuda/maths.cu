// CUDA's device maths functions stay within the errors that the CUDA C++ Programming Guide gives for them. They reach
// cuvee inlined as PTX, and lean on the accuracy of NVIDIA's approximate instructions. The judge is the host's long
// double.

#include <bit>
#include <cstdint>
#include <limits>
#include <numbers>
#include <random>
#include <type_traits>

#include "check.h"

using check::DeviceArray;
using Real = long double;

constexpr int kCount = 8192;
constexpr Real kPi = std::numbers::pi_v<Real>;

template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

// Special values, then any bits, moderate magnitudes and the stretch around 1.
template <class T>
std::vector<T> arguments(unsigned seed) {
  using Limits = std::numeric_limits<T>;
  const T special[] = {
      0, Limits::denorm_min(), Limits::min(), 0.5, 1, 2, 3, Limits::max(), Limits::infinity(), Limits::quiet_NaN()};
  constexpr int kSpecials = 2 * std::size(special);
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> uniform(-1, 1);
  std::vector<T> values(kCount);
  for (int i = 0; i < kCount; ++i) {
    const int choice = seed == 1 ? i % kSpecials : i / kSpecials;
    if (i < kSpecials * kSpecials) {
      values[i] = choice % 2 ? -special[choice / 2] : special[choice / 2];
    } else if (i % 4 == 0) {
      values[i] = std::bit_cast<T>(static_cast<Bits<T>>(random()));
      if (std::isnan(values[i])) values[i] = Limits::quiet_NaN();
    } else {
      values[i] = std::ldexp(uniform(random), i % 4 == 1 ? 1 : static_cast<int>(random() % 16) - 5);
    }
  }
  return values;
}

// How many floats lie from one to the other.
template <class T>
Real ulps_between(T a, T b) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) == std::isnan(b) ? 0 : INFINITY;
  const auto rank = [](T x) { return std::copysign(static_cast<Real>(std::bit_cast<Bits<T>>(std::fabs(x))), x); };
  return std::fabs(rank(a) - rank(b));
}

// What a result may be off by: either bound will do.
struct Bound {
  Bound(double ulps, double absolute = 0) : ulps(ulps), absolute(absolute) {}
  double ulps, absolute;
};
const Bound kAnything(INFINITY);

template <class T, class Function>
__global__ void apply(Function function, T* results, const T* xs, const T* ys) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  results[i] = function(xs[i], ys[i]);
}

template <class T>
const std::vector<T> xs = arguments<T>(1);
template <class T>
const std::vector<T> ys = arguments<T>(2);

template <class T, class Function>
std::vector<T> on_device(Function function) {
  const DeviceArray<T> device_xs(xs<T>), device_ys(ys<T>), results(kCount);
  apply<T><<<kCount / 256, 256>>>(function, results, device_xs, device_ys);
  return results.read();
}

template <class T>
void compare(const char* name, const std::vector<T>& results, Real (*exact)(Real, Real), Bound (*bound)(Real, Real)) {
  int wrong = 0;
  for (int i = 0; i < kCount; ++i) {
    const T x = xs<T>[i], y = ys<T>[i];
    const Bound allowed = bound(x, y);
    const Real wanted = exact(x, y), ulps = ulps_between<T>(results[i], wanted);
    if (ulps <= allowed.ulps || std::fabs(results[i] - wanted) <= allowed.absolute) continue;
    if (wrong++ < 3) std::printf("%s of %a and %a is %a, %Lg ulps from %La\n", name, x, y, results[i], ulps, wanted);
  }
  check::record(wrong == 0, name, __FILE__, __LINE__);
}

// The three expressions are in x and y.
#define COMPARE(T, device, exact, bound)                                             \
  compare<T>(                                                                        \
      #T " " #device, on_device<T>([] __device__(T x, T y) -> T { return device; }), \
      [](Real x, Real y) -> Real { return exact; }, [](Real x, Real y) -> Bound { return bound; })

// CUDA overloads the names for float.
#define BOTH(device, exact, float_bound, double_bound) \
  COMPARE(float, device, exact, float_bound);          \
  COMPARE(double, device, exact, double_bound)
#define STANDARD(call, float_bound, double_bound) BOTH(call, std::call, float_bound, double_bound)

// sin(pi * x), with the argument reduced exactly.
Real sin_of_half_turns(Real x) {
  const Real rest = std::remainder(x, 2);
  return std::sin(kPi * (std::fabs(rest) > 0.5 ? std::copysign(1, rest) - rest : rest));
}

Real inverse_erfc(Real value) {
  if (!(value > 0 && value < 2)) return value == 0 ? INFINITY : value == 2 ? -INFINITY : NAN;
  if (value > 1) return -inverse_erfc(2 - value);
  Real x = std::sqrt(-std::log(value));
  for (int step = 0; step < 12; ++step) {
    const Real slope = 2 / std::sqrt(kPi) * std::exp(-x * x);
    x += value > 0.5 ? (1 - value - std::erf(x)) / slope : std::log(std::erfc(x) / value) * std::erfc(x) / slope;
  }
  return x;
}

Real inverse_erf(Real value) {
  if (!(std::fabs(value) < 0.5)) return std::copysign(inverse_erfc(1 - std::fabs(value)), value);
  Real x = value;
  for (int step = 0; step < 8; ++step) x += (value - std::erf(x)) * std::sqrt(kPi) / 2 * std::exp(x * x);
  return x;
}

void roots_and_quotients() {
  // Rounding a long double root to a double could round twice.
  BOTH(sqrt(x), std::sqrt(static_cast<double>(x)), 0, 0);
  STANDARD(cbrt(x), 1, 1);
  STANDARD(hypot(x, y), 3, 2);
  STANDARD(fmod(x, y), 0, 0);
  STANDARD(remainder(x, y), 0, 0);
  BOTH(rsqrt(x), 1 / std::sqrt(x), 2, 1);
  BOTH(rcbrt(x), 1 / std::cbrt(x), 1, 1);
  COMPARE(float, rhypotf(x, y), 1 / std::hypot(x, y), 2);
  COMPARE(double, rhypot(x, y), 1 / std::hypot(x, y), 1);
}

void exponentials_and_logarithms() {
  STANDARD(exp(x), 2, 1);
  STANDARD(exp2(x), 2, 1);
  STANDARD(expm1(x), 1, 1);
  STANDARD(log(x), 1, 1);
  STANDARD(log2(x), 1, 1);
  STANDARD(log10(x), 2, 1);
  STANDARD(log1p(x), 1, 1);
  STANDARD(pow(x, y), 4, 2);
  STANDARD(logb(x), 0, 0);
  BOTH(exp10(x), std::pow(10.0L, x), 2, 1);
}

void circular_and_hyperbolic_functions() {
  STANDARD(sin(x), 2, 2);
  STANDARD(cos(x), 2, 2);
  STANDARD(tan(x), 4, 2);
  STANDARD(asin(x), 2, 2);
  STANDARD(acos(x), 2, 2);
  STANDARD(atan(x), 2, 2);
  STANDARD(atan2(x, y), 3, 2);
  STANDARD(sinh(x), 3, 2);
  STANDARD(cosh(x), 2, 1);
  STANDARD(tanh(x), 2, 1);
  STANDARD(asinh(x), 3, 3);
  STANDARD(acosh(x), 4, 3);
  STANDARD(atanh(x), 3, 2);
  BOTH(sinpi(x), sin_of_half_turns(x), 1, 2);
  BOTH(cospi(x), sin_of_half_turns(0.5 - std::fabs(std::remainder(x, 2))), 1, 2);
}

void special_functions() {
  STANDARD(erf(x), 2, 2);
  STANDARD(erfc(x), 4, 5);
  STANDARD(tgamma(x), 5, 10);
  STANDARD(lgamma(x), x > -10.001 && x < -2.264 ? kAnything : 6, x > -23.0001 && x < -2.2637 ? kAnything : 4);
  BOTH(erfinv(x), inverse_erf(x), 2, 5);
  BOTH(erfcinv(x), inverse_erfc(x), 4, 6);
  COMPARE(float, normcdff(x), std::erfc(-x / std::sqrt(2.0L)) / 2, 5);
  COMPARE(float, j0f(x), j0l(x), std::fabs(x) < 8 ? 9 : Bound(0, 2.2e-6));
  COMPARE(double, j1(x), j1l(x), std::fabs(x) < 8 ? 7 : Bound(0, 5e-12));
}

void rounding_functions() {
  STANDARD(round(x), 0, 0);
  STANDARD(rint(x), 0, 0);
  STANDARD(floor(x), 0, 0);
  BOTH(llround(x), std::round(x), std::fabs(x) < 0x1p62 ? 0 : kAnything, std::fabs(x) < 0x1p62 ? 0 : kAnything);
}

void fast_intrinsics() {
  COMPARE(float, __fdividef(x, y), x / y, std::fabs(y) >= 0x1p-126 && std::fabs(y) <= 0x1p126 ? 2 : kAnything);
  COMPARE(float, __frsqrt_rn(x), 1 / std::sqrt(x), 0);
  COMPARE(float, __expf(x), std::exp(x), 2 + (std::isnan(x) ? 0 : std::floor(std::fabs(1.173 * x))));
  COMPARE(float, __logf(x), std::log(x), x >= 0.5 && x <= 2 ? Bound(0, std::exp2(-21.41)) : 3);
  COMPARE(float, __log2f(x), std::log2(x), x >= 0.5 && x <= 2 ? Bound(0, 0x1p-22) : 2);
  COMPARE(float, __sinf(x), std::sin(x), std::fabs(x) <= kPi ? Bound(0, std::exp2(-21.41)) : kAnything);
  COMPARE(float, __cosf(x), std::cos(x), std::fabs(x) <= kPi ? Bound(0, std::exp2(-21.19)) : kAnything);
  COMPARE(float, __tanhf(x), std::tanh(x), Bound(0, std::fabs(std::tanh(x)) * 0x1p-11));
}

int main() {
  roots_and_quotients();
  exponentials_and_logarithms();
  circular_and_hyperbolic_functions();
  special_functions();
  rounding_functions();
  fast_intrinsics();
  return check::summary();
}
