#pragma once

// Larger pieces of code that clang compiles both for the GPU and for the host.

#include "device.h"

#define ROUTINE DEVICE inline __attribute__((noinline))

DEVICE inline u32 next_random(u32& state) { return (state = state * 1664525 + 1013904223) >> 8; }

// Lanes leave the loop at different times.
ROUTINE u32 collatz_steps(u32 seed) {
  u32 steps = 0;
  for (u64 n = seed % 1000 + 1; n != 1; n = n % 2 == 0 ? n / 2 : 3 * n + 1) ++steps;
  return steps;
}

template <class T, u32 kCount>
ROUTINE u32 sort_local_array(u32 seed) {
  T values[kCount];
  for (u32 i = 0; i < kCount; ++i) {
    u32 place = i;
    const T value = next_random(seed);
    for (; place > 0 && values[place - 1] > value; --place) values[place] = values[place - 1];
    values[place] = value;
  }
  return values[seed % kCount] + 3 * values[1];
}

ROUTINE u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) ^ (fibonacci(n - 2) + n); }

ROUTINE u32 call_indirectly(u32 seed) {
  u32 (*const volatile functions[])(u32) = {collatz_steps, fibonacci};
  return functions[seed % 2](seed % 7);
}

// Small enough to stay in registers, which are then indexed through M0.
ROUTINE u32 index_registers(u32 seed) {
  using Vector = u32 __attribute__((ext_vector_type(16)));
  Vector values = seed;
  for (u32 i = 0; i < 6; ++i) values[next_random(seed) % 16] += values[seed % 16] * 3;
  return values[seed % 16];
}

// More live values than a function has registers for.
ROUTINE u32 spill_registers(u32 seed) {
  u32 values[150];
#pragma unroll
  for (u32& value : values) value = next_random(seed);
  u32 sum = fibonacci(seed % 3);
#pragma unroll
  for (const u32 value : values) sum = sum * 3 + value;
  return sum;
}

inline constexpr u32 kRoutineCount = 8;

DEVICE inline u32 run_routine(u32 routine, u32 seed) {
  switch (routine) {
    case 0: return collatz_steps(seed);
    case 1: return sort_local_array<u64, 40>(seed);
    case 2: return sort_local_array<i8, 150>(seed);
    case 3: return sort_local_array<i16, 90>(seed);
    case 4: return fibonacci(seed % 9);
    case 5: return call_indirectly(seed);
    case 6: return index_registers(seed);
    default: return spill_registers(seed);
  }
}

template <class T, class Signed, class Float>
struct CellsOf {
  T sum, difference, all, any, parity, least, most, product;
  Signed least_signed, most_signed;
  Float float_sum, float_least, float_most;

  bool operator==(const CellsOf&) const = default;
};

struct Cells {
  CellsOf<u32, i32, float> narrow;
  CellsOf<u64, i64, double> wide;

  bool operator==(const Cells&) const = default;
};

inline constexpr u32 kCellSets = 5;

// The order of the updates does not matter to any of these.
template <class T, class Signed, class Float>
DEVICE void update(CellsOf<T, Signed, Float>& cells, T value) {
  __atomic_fetch_add(&cells.sum, value, __ATOMIC_RELAXED);
  __atomic_fetch_sub(&cells.difference, value, __ATOMIC_RELAXED);
  __atomic_fetch_and(&cells.all, ~(T{1} << value % 23), __ATOMIC_RELAXED);
  __atomic_fetch_or(&cells.any, T{1} << value % 29, __ATOMIC_RELAXED);
  __atomic_fetch_xor(&cells.parity, value, __ATOMIC_RELAXED);
  __atomic_fetch_min(&cells.least, value, __ATOMIC_RELAXED);
  __atomic_fetch_max(&cells.most, value, __ATOMIC_RELAXED);
  __atomic_fetch_min(&cells.least_signed, static_cast<Signed>(value), __ATOMIC_RELAXED);
  __atomic_fetch_max(&cells.most_signed, static_cast<Signed>(value), __ATOMIC_RELAXED);
  __atomic_fetch_add(&cells.float_sum, static_cast<Float>(value % 100), __ATOMIC_RELAXED);
  __atomic_fetch_min(&cells.float_least, static_cast<Float>(static_cast<Signed>(value)), __ATOMIC_RELAXED);
  __atomic_fetch_max(&cells.float_most, static_cast<Float>(static_cast<Signed>(value)), __ATOMIC_RELAXED);
  T old = 0;
  while (
      !__atomic_compare_exchange_n(&cells.product, &old, old * (value | 1), true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
}

DEVICE inline void update_cells(Cells& cells, u32 value) {
  update(cells.narrow, value);
  update(cells.wide, value * 0x9e3779b97f4a7c15);
}

// Members of every size, none of them aligned.
struct __attribute__((packed)) Record {
  i8 a;
  u16 b;
  i16 c;
  u8 d;
  u32 e[3];
  u64 f;
  i8 g;
};

DEVICE inline Record transform(const Record& in) {
  return {i8(in.c >> 8), u16(in.a), i16(in.d), u8(in.e[1] >> 16), {u32(in.c), in.b, u32(in.f)}, in.f + in.g, in.a};
}

DEVICE inline void add_attraction(const float* own, const float* other, float* force) {
  const float x = other[0] - own[0], y = other[1] - own[1], z = other[2] - own[2];
  const float squared = __builtin_fmaf(x, x, __builtin_fmaf(y, y, __builtin_fmaf(z, z, 0.01F)));
  const float strength = other[3] / (squared * __builtin_sqrtf(squared));
  force[0] = __builtin_fmaf(x, strength, force[0]);
  force[1] = __builtin_fmaf(y, strength, force[1]);
  force[2] = __builtin_fmaf(z, strength, force[2]);
}

DEVICE inline u32 scrambled(u32 value, u32 rounds) {
  u32 other = 0;
  for (u32 round = 0; round < rounds; ++round) {
    value = (value ^ value >> 15) * 0x2c1b3c6d + round;
    other += value << 7 | value >> 25;
    value ^= other < value ? other : other >> 3;
  }
  return value;
}

// The logistic map, in packed half precision.
DEVICE inline u32 logistic(u32 seed, u32 rounds) {
  Halves x = __builtin_bit_cast(Halves, (seed & 0x03ff03ff) | 0x38003800);
  for (u32 round = 0; round < rounds; ++round) {
    const Halves rest = half{1} - x, scaled = x * half{3.75};
    x = rest * scaled;
  }
  return __builtin_bit_cast(u32, x);
}
