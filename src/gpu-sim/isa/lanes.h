#pragma once

// Operations on a whole row, and between rows and lane masks.

#include <array>

#include "gpu-sim/isa/basics.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace cuvee::sim::isa {

using Words8 = u32 __attribute__((vector_size(32), may_alias));

// For each mask of eight lanes, all ones in the lanes that it has. A compiler that sees how such words are computed
// turns a blend into masked stores, which are microcoded on AMD's CPUs.
alignas(32) extern const std::array<std::array<u32, 8>, 256> kLaneWords;

inline void broadcast(Row& row, u32 value) {
  for (u32& lane : row.lanes) lane = value;
}

// Copies the lanes whose bits are set.
inline void blend(Row& dest, const Row& source, u32 lanes, u32 bits = ~0U) {
#pragma GCC unroll 4
  for (u32 first = 0; first < kRowLanes; first += 8) {
    Words8& out = reinterpret_cast<Words8&>(dest.lanes[first]);
    const Words8 words = reinterpret_cast<const Words8&>(kLaneWords[lanes >> first & 0xff]);
    out ^= (out ^ reinterpret_cast<const Words8&>(source.lanes[first])) & words & bits;
  }
}

inline u32 negative_lanes(const Row& row) {
  u32 lanes = 0;
#ifdef __AVX2__
  for (u32 first = 0; first < kRowLanes; first += 8) {
    lanes |= static_cast<u32>(_mm256_movemask_ps(_mm256_load_ps(reinterpret_cast<const float*>(row.lanes + first))))
             << first;
  }
#else
  for (u32 lane = 0; lane < kRowLanes; ++lane) lanes |= row[lane] >> 31 << lane;
#endif
  return lanes;
}

template <class Predicate>
[[gnu::always_inline]] inline u32 lanes_where(Predicate predicate) {
  Row answers;
#pragma omp simd
  for (u32 lane = 0; lane < kRowLanes; ++lane) answers[lane] = -u32{predicate(lane)};
  return negative_lanes(answers);
}

// Each lane of `out` gets the lane of `in` that `from` names. Returns the lanes whose source is readable.
inline u32 gather_lanes(Row& out, const Row& in, const Row& from, u32 readable) {
#pragma GCC unroll 32
  for (u32 lane = 0; lane < kRowLanes; ++lane) out[lane] = in[from[lane]];
  return readable == kAllLanes ? kAllLanes : lanes_where([&](u32 lane) { return bit(readable, from[lane]); });
}

}  // namespace cuvee::sim::isa
