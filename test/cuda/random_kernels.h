#pragma once

// What the programs of random_program.py are written in, and how each is run on the GPU and on the host.
// Every operation here is defined for all its inputs, so the two must agree bit for bit.

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <random>
#include <type_traits>

#include "check.h"

#define INLINE __host__ __device__ __forceinline__
#define OUTLINE __host__ __device__ __noinline__
#define PRAGMA(text) _Pragma(#text)
#define UNROLL(times) PRAGMA(unroll times)

using i8 = std::int8_t;
using u8 = std::uint8_t;
using i16 = std::int16_t;
using u16 = std::uint16_t;
using i32 = std::int32_t;
using u32 = std::uint32_t;
using i64 = std::int64_t;
using u64 = std::uint64_t;
using f32 = float;
using f64 = double;

namespace op {

template <class T>
using Unsigned = std::conditional_t<sizeof(T) == 8, u64, u32>;
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, Unsigned<T>, T>;
template <class T>
constexpr unsigned kBits = 8 * sizeof(T);

// clang-format off
template <class T> INLINE T add(T a, T b) { return Wrapping<T>(a) + Wrapping<T>(b); }
template <class T> INLINE T subtract(T a, T b) { return Wrapping<T>(a) - Wrapping<T>(b); }
template <class T> INLINE T multiply(T a, T b) { return Wrapping<T>(a) * Wrapping<T>(b); }
template <class T> INLINE T negate(T a) { return -Wrapping<T>(a); }
// nvcc makes min and max of these, which choose between the two zeros in another way. Adding 0 leaves one zero.
template <class T> INLINE T smaller(T a, T b) { return (b < a ? b : a) + T(0); }
template <class T> INLINE T larger(T a, T b) { return (a < b ? b : a) + T(0); }
template <class T> INLINE bool divisible(T b) { return b != 0 && !(std::is_signed_v<T> && b == T(-1)); }
template <class T> INLINE T divide(T a, T b) { return !std::is_integral_v<T> || divisible(b) ? T(a / b) : a; }
template <class T> INLINE T modulo(T a, T b) { return divisible(b) ? T(a % b) : a; }
template <class T> INLINE T shift_left(T a, T b) { return Unsigned<T>(a) << (b & (kBits<T> - 1)); }
template <class T> INLINE T shift_right(T a, T b) { return a >> (b & (kBits<T> - 1)); }
// clang-format on

template <class T>
INLINE T rotate(T a, T b) {
  using Bits = std::make_unsigned_t<T>;
  return shift_left<Bits>(a, b) | shift_right<Bits>(a, negate(b));
}

template <class T>
INLINE T multiply_high(T a, T b) {
  using Wide = std::conditional_t<sizeof(T) == 8, unsigned __int128, u64>;
  return Wide(a) * Wide(b) >> kBits<T>;
}

// nvcc 13.0 folds ceil(1e30) to -2^63, so its PTX would be wrong. From 2^52 on, every double is whole.
INLINE f64 ceiling(f64 a) { return fabs(a) < 0x1p52 ? ceil(a) : a; }

// The sign and payload of a NaN differ between processors.
template <class T>
INLINE u64 bits(T value) {
  if (value != value) return 1;
  std::conditional_t<std::is_integral_v<T>, T, Unsigned<T>> result;
  memcpy(&result, &value, sizeof value);
  return result;
}

template <class To, class From>
INLINE To convert(From value) {
  if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    constexpr From kLimit = From(u64{1} << (kBits<To> - 1)) * (std::is_signed_v<To> ? 1 : 2);
    if (!(value < kLimit && value > (std::is_signed_v<To> ? -kLimit : -1))) return To(bits(value));
  }
  return static_cast<To>(value);
}

}  // namespace op

// Copied with vector loads and stores.
struct alignas(16) Quad {
  u32 x, y;
  f32 z;
  i16 v, w;
};

// Passed to and returned from functions, with padding.
struct Pair {
  i8 small;
  f64 real;
  u16 medium;
};

// Each thread has one of these in global, one in shared and one in local memory, and reads one that all share.
struct Cells {
  Quad quads[2];
  f64 f64s[4];
  i64 i64s[4];
  u64 u64s[4];
  f32 f32s[4];
  i32 i32s[4];
  u32 u32s[4];
  i16 i16s[4];
  u16 u16s[4];
  i8 i8s[4];
  u8 u8s[4];
};

struct Variables {
  f64 f64a, f64b;
  i64 i64a, i64b;
  u64 u64a, u64b;
  f32 f32a, f32b;
  i32 i32a, i32b;
  u32 u32a, u32b;
  i16 i16a, i16b;
  u16 u16a, u16b;
  i8 i8a, i8b;
  u8 u8a, u8b;
};

struct Memory {
  Cells* global;
  Cells* shared;
  Cells* local;
  const Cells* constant;
  u32* totals;  // four, for all threads
  u32 thread;
  u32 uniform;  // the same in all threads, and unknown to the compiler

  INLINE void count(u32 index, u32 amount) const {
#ifdef __CUDA_ARCH__
    atomicAdd(&totals[index % 4], amount);
#else
    totals[index % 4] += amount;
#endif
  }
};

namespace harness {

constexpr unsigned kThreads = 64;
constexpr unsigned kWarpSize = 32;

struct Thread {
  Variables variables;
  Cells global, shared, local;
};

struct Block {
  Thread threads[kThreads];
  u32 totals[4];
};

// The values of `a` and `b`, which are laid out alike, in pairs.
template <class Visit>
void visit_values(Cells& a, Cells& b, Visit visit) {
  for (int index = 0; index < 4; ++index) {
    const auto each = [&](auto... member) { (visit((a.*member)[index], (b.*member)[index]), ...); };
    each(&Cells::f64s, &Cells::i64s, &Cells::u64s, &Cells::f32s, &Cells::i32s, &Cells::u32s, &Cells::i16s, &Cells::u16s,
         &Cells::i8s, &Cells::u8s);
  }
  for (int index = 0; index < 2; ++index) {
    const auto each = [&](auto... member) { (visit(a.quads[index].*member, b.quads[index].*member), ...); };
    each(&Quad::x, &Quad::y, &Quad::z, &Quad::v, &Quad::w);
  }
}

template <class Visit>
void visit_values(Thread& a, Thread& b, Visit visit) {
  using V = Variables;
  const auto each = [&](auto... member) { (visit(a.variables.*member, b.variables.*member), ...); };
  each(&V::f64a, &V::f64b, &V::i64a, &V::i64b, &V::u64a, &V::u64b, &V::f32a, &V::f32b, &V::i32a, &V::i32b, &V::u32a,
       &V::u32b, &V::i16a, &V::i16b, &V::u16a, &V::u16b, &V::i8a, &V::i8b, &V::u8a, &V::u8b);
  visit_values(a.global, b.global, visit);
  visit_values(a.shared, b.shared, visit);
  visit_values(a.local, b.local, visit);
}

// Small values, values at the type's edges, and any.
template <class T>
T random_value(std::mt19937_64& random) {
  const u64 any = random();
  const int small = static_cast<int>(any % 41) - 20;
  if constexpr (std::is_integral_v<T>) {
    const u64 choices[] = {any, any, u64(small), any >> random() % 64, (u64{1} << (op::kBits<T> - 1)) - any % 2};
    return static_cast<T>(choices[random() % std::size(choices)]);
  } else {
    T pattern;
    std::memcpy(&pattern, &any, sizeof pattern);
    const T choices[] = {T(small),    T(small) / 2, T(i32(any)) / 1'000'003,
                         T(i64(any)), pattern,      T(small) * std::numeric_limits<T>::min() / 7};
    return choices[random() % std::size(choices)];
  }
}

// Between a program's two halves, every thread takes values from others. That shows whether they have come together.
INLINE void receive(Variables& variables, u32 shuffled, u32 ballot, i32 neighbours) {
  variables.u32a = shuffled;
  variables.u32b ^= ballot;
  variables.i32a ^= neighbours;
}

template <class Program>
__global__ void kernel(Block* block, const __grid_constant__ Cells constant, u32 uniform) {
  __shared__ Cells shared[kThreads];
  const u32 index = threadIdx.x;
  Thread& thread = block->threads[index];
  Variables variables = thread.variables;
  Cells local = thread.local;
  shared[index] = thread.shared;
  const Memory memory{&thread.global, &shared[index], &local, &constant, block->totals, index, uniform};

  Program::first(variables, memory);
  const u32 shuffled = __shfl_xor_sync(~0U, variables.u32a, uniform % kWarpSize);
  const u32 ballot = __ballot_sync(~0U, variables.i16a < 0);
  __syncthreads();
  receive(variables, shuffled, ballot, shared[kThreads - 1 - index].i32s[0]);
  __syncthreads();
  Program::second(variables, memory);

  thread.variables = variables;
  thread.shared = shared[index];
  thread.local = local;
}

using Half = void (*)(Variables&, const Memory&);
using Kernel = void (*)(Block*, Cells, u32);

inline void run_on_host(Half first, Half second, Block& block, const Cells& constant, u32 uniform) {
  const auto run = [&](Half half) {
    for (u32 index = 0; index < kThreads; ++index) {
      Thread& thread = block.threads[index];
      half(thread.variables, {&thread.global, &thread.shared, &thread.local, &constant, block.totals, index, uniform});
    }
  };
  run(first);
  const Block between = block;
  u32 ballots[kThreads / kWarpSize] = {};
  for (u32 index = 0; index < kThreads; ++index) {
    ballots[index / kWarpSize] |= u32{between.threads[index].variables.i16a < 0} << index % kWarpSize;
  }
  for (u32 index = 0; index < kThreads; ++index) {
    receive(block.threads[index].variables, between.threads[index ^ uniform % kWarpSize].variables.u32a,
            ballots[index / kWarpSize], between.threads[kThreads - 1 - index].shared.i32s[0]);
  }
  run(second);
}

inline bool same(Block& actual, Block& expected, u64 seed) {
  int differences = 0;
  for (Thread& thread : actual.threads) {
    const std::ptrdiff_t index = &thread - actual.threads;
    visit_values(thread, expected.threads[index], [&](auto& got, auto& wanted) {
      if (op::bits(got) == op::bits(wanted) || ++differences > 3) return;
      std::printf("seed %lu, thread %td, byte %td of Thread: %#lx, expected %#lx\n", seed, index,
                  reinterpret_cast<char*>(&got) - reinterpret_cast<char*>(&thread), op::bits(got), op::bits(wanted));
    });
  }
  const bool same_totals = std::memcmp(actual.totals, expected.totals, sizeof actual.totals) == 0;
  if (!same_totals) std::printf("seed %lu: the atomic totals differ\n", seed);
  return differences == 0 && same_totals;
}

inline void compare(u64 seed, Kernel on_gpu, Half first, Half second) {
  std::mt19937_64 random(seed);
  const auto fill = [&]<class T>(T& value, T&) { value = random_value<T>(random); };
  std::vector<Block> expected(1);
  Cells constant;
  for (Thread& thread : expected[0].threads) visit_values(thread, thread, fill);
  visit_values(constant, constant, fill);
  const u32 uniform = random();

  const check::DeviceArray<Block> block(expected);
  on_gpu<<<1, kThreads>>>(block, constant, uniform);
  if (!CHECK_OK(cudaGetLastError())) {
    std::printf("seed %lu could not be launched\n", seed);
    return;
  }
  run_on_host(first, second, expected[0], constant, uniform);
  CHECK(same(block.read()[0], expected[0], seed));
}

template <class Program>
void compare(u64 seed) {
  compare(seed, kernel<Program>, Program::first, Program::second);
}

}  // namespace harness
