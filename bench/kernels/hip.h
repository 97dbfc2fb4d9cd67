// What HIP's headers give a kernel, for the native side of the benchmark. No package has those headers. The maths
// functions are clang's own for HIP, over AMD's device libraries. The rest use the built-ins that HIP's headers use.
#pragma once

#define __HIPCC_RTC__
#include <__clang_hip_runtime_wrapper.h>

#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define HIP_INLINE __device__ __forceinline__

extern "C" __device__ __attribute__((const)) size_t __ockl_get_num_groups(unsigned axis);

#define HIP_INDEX(name, X, Y, Z)                     \
  struct name##Type {                                \
    __declspec(property(get = get_x)) unsigned x;    \
    __declspec(property(get = get_y)) unsigned y;    \
    __declspec(property(get = get_z)) unsigned z;    \
    static HIP_INLINE unsigned get_x() { return X; } \
    static HIP_INLINE unsigned get_y() { return Y; } \
    static HIP_INLINE unsigned get_z() { return Z; } \
  };                                                 \
  static constexpr name##Type name
HIP_INDEX(threadIdx, __builtin_amdgcn_workitem_id_x(), __builtin_amdgcn_workitem_id_y(),
          __builtin_amdgcn_workitem_id_z());
HIP_INDEX(blockIdx, __builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y(),
          __builtin_amdgcn_workgroup_id_z());
HIP_INDEX(blockDim, __builtin_amdgcn_workgroup_size_x(), __builtin_amdgcn_workgroup_size_y(),
          __builtin_amdgcn_workgroup_size_z());
HIP_INDEX(gridDim, __ockl_get_num_groups(0), __ockl_get_num_groups(1), __ockl_get_num_groups(2));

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

using __half = _Float16;
using __half2 = _Float16 __attribute__((ext_vector_type(2)));
HIP_INLINE float __half2float(__half x) { return x; }
HIP_INLINE __half __float2half(float x) { return x; }
HIP_INLINE float2 __half22float2(__half2 x) { return {x.x, x.y}; }
HIP_INLINE __half2 __float2half2_rn(float x) { return static_cast<__half>(x); }
HIP_INLINE __half2 __floats2half2_rn(float x, float y) { return {static_cast<__half>(x), static_cast<__half>(y)}; }
HIP_INLINE __half2 __hadd2(__half2 a, __half2 b) { return a + b; }
HIP_INLINE __half2 __hfma2(__half2 a, __half2 b, __half2 c) { return __builtin_elementwise_fma(a, b, c); }
HIP_INLINE __half2 __hmax2(__half2 a, __half2 b) { return __builtin_elementwise_max(a, b); }

HIP_INLINE int __popc(unsigned x) { return __builtin_popcount(x); }
HIP_INLINE unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned long long>(a) * b >> 32; }

HIP_INLINE int __dp4a(int a, int b, int sum) {
#if __has_builtin(__builtin_amdgcn_sudot4)
  return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#elif __has_builtin(__builtin_amdgcn_sdot4)
  return __builtin_amdgcn_sdot4(a, b, sum, false);
#else
  for (int shift = 0; shift < 32; shift += 8)
    sum += static_cast<signed char>(a >> shift) * static_cast<signed char>(b >> shift);
  return sum;
#endif
}

HIP_INLINE void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// A warp of the benchmark's kernels has 32 lanes, so on wave64 it is half a wave.
HIP_INLINE unsigned lane_in_wave() {
  const unsigned low = __builtin_amdgcn_mbcnt_lo(~0U, 0);
  return __builtin_amdgcn_wavefrontsize() == 32 ? low : __builtin_amdgcn_mbcnt_hi(~0U, low);
}

template <class T>
HIP_INLINE T read_lane(T value, unsigned lane) {
  int words[sizeof(T) / 4];
  __builtin_memcpy(words, &value, sizeof value);
  for (int& word : words) word = __builtin_amdgcn_ds_bpermute(lane << 2, word);
  __builtin_memcpy(&value, words, sizeof value);
  return value;
}

template <class T>
HIP_INLINE T __shfl_sync(unsigned /*mask*/, T value, int lane) {
  return read_lane(value, (lane_in_wave() & 32) | (lane & 31));
}

template <class T>
HIP_INLINE T __shfl_xor_sync(unsigned /*mask*/, T value, int bits) {
  return read_lane(value, lane_in_wave() ^ bits);
}

template <class T>
HIP_INLINE T __shfl_down_sync(unsigned /*mask*/, T value, unsigned distance) {
  const unsigned self = lane_in_wave();
  return read_lane(value, (self & 31) + distance < 32 ? self + distance : self);
}

template <class T>
HIP_INLINE T __shfl_up_sync(unsigned /*mask*/, T value, unsigned distance) {
  const unsigned self = lane_in_wave();
  return read_lane(value, (self & 31) >= distance ? self - distance : self);
}

HIP_INLINE unsigned __ballot_sync(unsigned /*mask*/, bool predicate) {
  const unsigned long long all = __builtin_amdgcn_ballot_w64(predicate);
  return __builtin_amdgcn_wavefrontsize() == 32 ? all : all >> (lane_in_wave() & 32);
}

template <class T>
HIP_INLINE T atomicAdd(T* address, T value) {
  return __hip_atomic_fetch_add(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

template <class T>
HIP_INLINE T atomicMax(T* address, T value) {
  return __hip_atomic_fetch_max(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

template <class T>
HIP_INLINE T atomicCAS(T* address, T expected, T value) {
  __hip_atomic_compare_exchange_strong(address, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                       __HIP_MEMORY_SCOPE_AGENT);
  return expected;
}
