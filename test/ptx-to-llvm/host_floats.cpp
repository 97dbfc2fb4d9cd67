#include "ptx-to-llvm/host_floats.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

#include <bit>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <stdexcept>

namespace cuvee::test {
namespace {

using ptx::Mod;
using ptx::Type;

int largest_exponent(Type type) { return type == Type::f16 ? 15 : type == Type::f64 ? 1023 : 127; }

template <class T>
std::uint64_t encode_short(float value, int rounding, T (*nearest)(float), T (*zero)(float), T (*down)(float),
                           T (*up)(float)) {
  const auto convert = rounding == FE_TOWARDZERO ? zero
                       : rounding == FE_DOWNWARD ? down
                       : rounding == FE_UPWARD   ? up
                                                 : nearest;
  const T result = convert(value);
  std::uint16_t bits = 0;
  std::memcpy(&bits, &result, sizeof bits);
  return bits;
}

// The volatile accesses keep the conversion between the changes of mode.
template <class T>
T round_by_fpu(Real value, int rounding) {
  const HostRounding mode(rounding);
  const volatile Real exact = value;
  const volatile T rounded = static_cast<T>(exact);
  return rounded;
}

}  // namespace

Type element_of(Type type) {
  switch (type) {
    case Type::u16x2: return Type::u16;
    case Type::s16x2: return Type::s16;
    case Type::f16x2: return Type::f16;
    case Type::bf16x2: return Type::bf16;
    case Type::f32x2: return Type::f32;
    case Type::e4m3x2: return Type::e4m3;
    case Type::e5m2x2: return Type::e5m2;
    case Type::e3m2x2: return Type::e3m2;
    case Type::e2m3x2: return Type::e2m3;
    case Type::e2m1x2: return Type::e2m1;
    case Type::ue8m0x2: return Type::ue8m0;
    default: return type;
  }
}

unsigned mantissa_bits(Type type) {
  return type == Type::f64 ? 52 : type == Type::f32 ? 23 : type == Type::bf16 ? 7 : 10;
}

Real smallest_normal(Type type) { return type == Type::f16 ? 0x1p-14 : type == Type::f64 ? 0x1p-1022 : 0x1p-126; }

Real largest_finite(Type type) {
  return std::ldexp(2 - std::ldexp(1.0, -static_cast<int>(mantissa_bits(type))), largest_exponent(type));
}

int rounding_of(const ptx::Form& form) {
  if (form.has(Mod::rz) || form.has(Mod::rzi)) return FE_TOWARDZERO;
  if (form.has(Mod::rm) || form.has(Mod::rmi)) return FE_DOWNWARD;
  if (form.has(Mod::rp) || form.has(Mod::rpi)) return FE_UPWARD;
  return FE_TONEAREST;
}

Real decode(Type type, std::uint64_t bits) {
  const auto low_half = static_cast<unsigned short>(bits);
  switch (type) {
    case Type::f64: return std::bit_cast<double>(bits);
    case Type::f32:
    case Type::tf32: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case Type::f16: return __half2float(__half_raw{low_half});
    case Type::bf16: return __bfloat162float(__nv_bfloat16_raw{low_half});
    case Type::e4m3: return __half2float(__nv_cvt_fp8_to_halfraw(bits, __NV_E4M3));
    case Type::e5m2: return __half2float(__nv_cvt_fp8_to_halfraw(bits, __NV_E5M2));
    case Type::e3m2: return __half2float(__nv_cvt_fp6_to_halfraw(bits, __NV_E3M2));
    case Type::e2m3: return __half2float(__nv_cvt_fp6_to_halfraw(bits, __NV_E2M3));
    case Type::e2m1: return __half2float(__nv_cvt_fp4_to_halfraw(bits, __NV_E2M1));
    case Type::ue8m0: return __bfloat162float(__nv_cvt_e8m0_to_bf16raw(bits));
    default: throw std::logic_error("not a float type");
  }
}

std::uint64_t encode(Type type, Real value, int rounding, bool saturate) {
  if (type == Type::f64) return std::bit_cast<std::uint64_t>(round_by_fpu<double>(value, rounding));
  if (type == Type::f32) return std::bit_cast<std::uint32_t>(round_by_fpu<float>(value, rounding));
  auto single = static_cast<float>(value);
  if (single != value && !std::isnan(value)) {
    single = std::bit_cast<float>(std::bit_cast<std::uint32_t>(round_by_fpu<float>(value, FE_TOWARDZERO)) | 1);
  }
  switch (type) {
    case Type::f16:
      return encode_short(single, rounding, __float2half_rn, __float2half_rz, __float2half_rd, __float2half_ru);
    case Type::bf16:
      return encode_short(single, rounding, __float2bfloat16_rn, __float2bfloat16_rz, __float2bfloat16_rd,
                          __float2bfloat16_ru);
    case Type::e4m3: return __nv_cvt_float_to_fp8(single, __NV_SATFINITE, __NV_E4M3);
    case Type::e5m2: return __nv_cvt_float_to_fp8(single, __NV_SATFINITE, __NV_E5M2);
    case Type::e3m2: return __nv_cvt_float_to_fp6(single, __NV_E3M2, cudaRoundNearest);
    case Type::e2m3: return __nv_cvt_float_to_fp6(single, __NV_E2M3, cudaRoundNearest);
    case Type::e2m1: return __nv_cvt_float_to_fp4(single, __NV_E2M1, cudaRoundNearest);
    case Type::ue8m0:
      return __nv_cvt_float_to_e8m0(single, saturate ? __NV_SATFINITE : __NV_NOSAT,
                                    rounding == FE_UPWARD ? cudaRoundPosInf : cudaRoundZero);
    default: throw std::logic_error("not a float type");
  }
}

HostRounding::HostRounding(int rounding) { std::fesetround(rounding); }
HostRounding::~HostRounding() { std::fesetround(FE_TONEAREST); }

}  // namespace cuvee::test
