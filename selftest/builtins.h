// What CUDA's headers give the kernels of the API tests and the benchmark, so that clang can make PTX of them with no
// code of NVIDIA's in it. The maths functions are only as exact, and their domains as wide, as those kernels need.
#pragma once

#define __CUDACC__
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __device__  // clang lacks it, so meson.build marks the variable in the PTX
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(threads) __attribute__((launch_bounds(threads)))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define BUILTIN __device__ __forceinline__

#include <__clang_cuda_builtin_vars.h>
#include <stddef.h>

struct alignas(8) float2 {
  float x, y;
};
struct alignas(16) float4 {
  float x, y, z, w;
};
struct alignas(4) uchar4 {
  unsigned char x, y, z, w;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

// The driver's functions.
using cudaGraphConditionalHandle = unsigned long long;
extern "C" {
__device__ void cudaGraphSetConditional(cudaGraphConditionalHandle condition, unsigned value);
__device__ void* malloc(size_t size);
__device__ void free(void* memory);
__device__ int printf(const char* format, ...);
__device__ void __assertfail(const char* text, const char* file, unsigned line, const char* function, size_t char_size);
}
#define assert(holds) ((holds) ? void() : __assertfail(#holds, __FILE__, __LINE__, __PRETTY_FUNCTION__, 1))
#define alloca __builtin_alloca
BUILTIN void __trap() { asm volatile("trap;"); }
BUILTIN void __nanosleep(unsigned time) { asm volatile("nanosleep.u32 %0;" ::"r"(time)); }

// Integers and halves.
BUILTIN int __popc(unsigned x) { return __builtin_popcount(x); }
BUILTIN unsigned __umulhi(unsigned a, unsigned b) { return __nvvm_mulhi_ui(a, b); }
BUILTIN int __dp4a(int a, int b, int sum) {
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}

using __half = _Float16;
using __half2 = _Float16 __attribute__((ext_vector_type(2)));
BUILTIN float __half2float(__half x) { return x; }
BUILTIN __half __float2half(float x) { return x; }
BUILTIN float2 __half22float2(__half2 x) { return {x.x, x.y}; }
BUILTIN __half2 __float2half2_rn(float x) { return static_cast<__half>(x); }
BUILTIN __half2 __hfma2(__half2 a, __half2 b, __half2 c) { return __builtin_elementwise_fma(a, b, c); }
BUILTIN __half2 __hmax2(__half2 a, __half2 b) { return __builtin_elementwise_max(a, b); }

// Maths.
constexpr double kLn2 = 0.6931471805599453;
constexpr float kInverseLn2 = 1 / kLn2;
BUILTIN float fabsf(float x) { return __builtin_fabsf(x); }
BUILTIN float fminf(float a, float b) { return __builtin_fminf(a, b); }
BUILTIN float fmaxf(float a, float b) { return __builtin_fmaxf(a, b); }
BUILTIN float roundf(float x) { return __builtin_roundf(x); }
BUILTIN float sqrtf(float x) { return __nvvm_sqrt_rn_f(x); }
BUILTIN double sqrt(double x) { return __nvvm_sqrt_rn_d(x); }
BUILTIN float rsqrtf(float x) { return __nvvm_rsqrt_approx_f(x); }
BUILTIN float __sinf(float x) { return __nvvm_sin_approx_f(x); }
BUILTIN float __cosf(float x) { return __nvvm_cos_approx_f(x); }
BUILTIN float expf(float x) { return __nvvm_ex2_approx_f(x * kInverseLn2); }
BUILTIN float logf(float x) { return __nvvm_lg2_approx_f(x) / kInverseLn2; }
BUILTIN float powf(float base, float power) { return __nvvm_ex2_approx_f(power * __nvvm_lg2_approx_f(base)); }
BUILTIN float tanhf(float x) { return 1 - 2 / (expf(2 * x) + 1); }

BUILTIN float within_a_turn(float angle) {
  constexpr double kTurn = 6.283185307179586;
  return angle - kTurn * __builtin_rint(angle * (1 / kTurn));
}
BUILTIN float sinf(float x) { return __sinf(within_a_turn(x)); }
BUILTIN float cosf(float x) { return __cosf(within_a_turn(x)); }

// Abramowitz and Stegun's formula 7.1.26.
BUILTIN float erff(float x) {
  const float t = 1 / (1 + 0.3275911f * fabsf(x));
  const float sum =
      t * (0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f))));
  return __builtin_copysignf(1 - sum * expf(-x * x), x);
}

// A power of two, times Taylor's series of the rest.
BUILTIN double exp(double x) {
  const long long power = __builtin_rint(x * (1 / kLn2));
  const double rest = x - power * kLn2;
  double sum = 1;
#pragma unroll
  for (int term = 13; term > 0; --term) sum = 1 + sum * rest * (1.0 / term);
  return sum * __builtin_bit_cast(double, (power + 1023) << 52);
}

// Warps.
#define SHUFFLE(name, mode, clamp)                                                         \
  template <class T>                                                                       \
  BUILTIN T name(unsigned mask, T value, int lane) {                                       \
    int words[sizeof(T) / 4];                                                              \
    __builtin_memcpy(words, &value, sizeof value);                                         \
    for (int& word : words) word = __nvvm_shfl_sync_##mode##_i32(mask, word, lane, clamp); \
    __builtin_memcpy(&value, words, sizeof value);                                         \
    return value;                                                                          \
  }
SHUFFLE(__shfl_sync, idx, 31)
SHUFFLE(__shfl_xor_sync, bfly, 31)
SHUFFLE(__shfl_down_sync, down, 31)
SHUFFLE(__shfl_up_sync, up, 0)
BUILTIN unsigned __ballot_sync(unsigned mask, bool predicate) { return __nvvm_vote_ballot_sync(mask, predicate); }

// Atomics, which CUDA has without an order or a scope.
BUILTIN unsigned atomicAdd(unsigned* address, unsigned value) {
  return __nvvm_atom_add_gen_i(reinterpret_cast<int*>(address), value);
}
BUILTIN float atomicAdd(float* address, float value) {
  asm volatile("atom.add.f32 %0, [%1], %0;" : "+f"(value) : "l"(address) : "memory");
  return value;
}
BUILTIN int atomicMax(int* address, int value) { return __nvvm_atom_max_gen_i(address, value); }
BUILTIN unsigned atomicCAS(unsigned* address, unsigned expected, unsigned value) {
  asm volatile("atom.cas.b32 %0, [%1], %2, %0;" : "+r"(value) : "l"(address), "r"(expected) : "memory");
  return value;
}

// The driver provides the grid's barrier, as it does for Numba.
extern "C" {
__device__ unsigned long long __cuda_syscall_CGS_get_intrinsic_handle(unsigned scope);
__device__ unsigned __cuda_syscall_CGS_sync(unsigned long long handle, unsigned flags);
}
namespace cooperative_groups {
struct grid_group {
  unsigned long long handle;
  BUILTIN void sync() const { __cuda_syscall_CGS_sync(handle, 0); }
};
BUILTIN grid_group this_grid() { return {__cuda_syscall_CGS_get_intrinsic_handle(1)}; }
}  // namespace cooperative_groups

// Asynchronous copies of 16 bytes.
BUILTIN size_t __cvta_generic_to_shared(const void* address) {
  return reinterpret_cast<size_t>((const __attribute__((address_space(3))) void*)address);
}
BUILTIN void __pipeline_memcpy_async(uint4* to, const uint4* from, size_t /*size*/) {
  __nvvm_cp_async_ca_shared_global_16((__attribute__((address_space(3))) void*)to,
                                      (const __attribute__((address_space(1))) void*)from);
}
BUILTIN void __pipeline_commit() { __nvvm_cp_async_commit_group(); }
#define __pipeline_wait_prior __nvvm_cp_async_wait_group

// Products of 16 x 16 halves, with A by rows and B by columns.
namespace nvcuda::wmma {
enum Use { matrix_a, matrix_b, accumulator };
enum Layout { row_major, col_major, mem_row_major = row_major };

template <Use, int, int, int, class Element, Layout = row_major>
struct fragment {
  int words[8];
};
template <>
struct fragment<accumulator, 16, 16, 16, float> {
  float values[8];
};
using Rows = fragment<matrix_a, 16, 16, 16, __half, row_major>;
using Columns = fragment<matrix_b, 16, 16, 16, __half, col_major>;
using Sums = fragment<accumulator, 16, 16, 16, float>;

BUILTIN void fill_fragment(Sums& sums, float value) {
  for (float& sum : sums.values) sum = value;
}
BUILTIN void load_matrix_sync(Rows& rows, const __half* from, unsigned pitch) {
  __hmma_m16n16k16_ld_a(rows.words, reinterpret_cast<const int*>(from), pitch, row_major);
}
BUILTIN void load_matrix_sync(Columns& columns, const __half* from, unsigned pitch) {
  __hmma_m16n16k16_ld_b(columns.words, reinterpret_cast<const int*>(from), pitch, col_major);
}
BUILTIN void mma_sync(Sums& d, const Rows& a, const Columns& b, const Sums& c) {
  __hmma_m16n16k16_mma_f32f32(d.values, a.words, b.words, c.values, 2 * row_major + col_major, 0);
}
BUILTIN void store_matrix_sync(float* to, Sums& sums, unsigned pitch, Layout /*by rows*/) {
  __hmma_m16n16k16_st_c_f32(to, sums.values, pitch, mem_row_major);
}
}  // namespace nvcuda::wmma
