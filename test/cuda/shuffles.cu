// Shuffles with constant distances, and reductions and scans that need each step's result in only some lanes.

#include <utility>

#include "check.h"

namespace {

constexpr unsigned kAll = 0xffffffff;
constexpr int kThreads = 96;

enum Kind { kUp, kDown, kXor, kIndex };

// Which lanes keep the result.
enum Keep { kEvery, kFirst, kUpperRow, kFromDistance, kOdd, kFirstThreads };

struct Case {
  Kind kind;
  int distance, width;
  Keep keep;
};

__host__ __device__ constexpr Case case_number(int n) {
  constexpr int kDistances[] = {1, 2, 3, 4, 7, 8, 15, 16, 17, 31}, kWidths[] = {32, 16, 8, 32, 4, 32, 2};
  return {static_cast<Kind>(n % 4), kDistances[n / 4 % 10], kWidths[n / 40 % 7],
          static_cast<Keep>(n < 200 ? 0 : n * 7 / 5 % 6)};
}
constexpr int kCases = 440;

__host__ __device__ bool keeps(const Case& c, unsigned thread_x) {
  const unsigned lane = thread_x % 32;
  switch (c.keep) {
    case kEvery: return true;
    case kFirst: return lane == 0;
    case kUpperRow: return lane > 15;
    case kFromDistance: return lane >= c.distance;
    case kOdd: return (thread_x & 1) != 0;
    default: return thread_x < 3;
  }
}

__device__ unsigned thread_number() { return threadIdx.y * blockDim.x + threadIdx.x; }

template <int n>
__device__ void shuffle(const int* in, int* out) {
  constexpr Case c = case_number(n);
  const int value = in[thread_number()] + n;
  const int moved = c.kind == kUp     ? __shfl_up_sync(kAll, value, c.distance, c.width)
                    : c.kind == kDown ? __shfl_down_sync(kAll, value, c.distance, c.width)
                    : c.kind == kXor  ? __shfl_xor_sync(kAll, value, c.distance, c.width)
                                      : __shfl_sync(kAll, value, c.distance, c.width);
  out[n * kThreads + thread_number()] = keeps(c, threadIdx.x) ? moved : 0;
}

template <int... n>
__global__ void shuffle_all(const int* __restrict__ in, int* __restrict__ out,
                            std::integer_sequence<int, n...> /*cases*/) {
  (shuffle<n>(in, out), ...);
}

// From the programming guide: a lane whose source is outside its segment keeps its value, but an xor may read an
// earlier segment.
int source_of(const Case& c, int lane) {
  const int first = lane / c.width * c.width;
  switch (c.kind) {
    case kUp: return lane - c.distance >= first ? lane - c.distance : lane;
    case kDown: return lane + c.distance < first + c.width ? lane + c.distance : lane;
    case kXor: return (lane ^ c.distance) < first + c.width ? lane ^ c.distance : lane;
    default: return first + c.distance % c.width;
  }
}

// The lanes that keep a total are those where threadIdx.x is a multiple of 32, which in a narrow block is not lane 0.
__global__ void reduce_and_scan(const int* in, int* totals, int* scans) {
  int total = in[thread_number()];
  int scan = total;
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) total += __shfl_down_sync(kAll, total, distance);
  if (threadIdx.x % 32 == 0) totals[thread_number()] = total;
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    const int before = __shfl_up_sync(kAll, scan, distance);
    if (threadIdx.x % 32 >= distance) scan += before;
  }
  scans[thread_number()] = scan;
}

template <class Step>
void step_all(std::vector<int>& values, Step step) {
  const std::vector<int> before = values;
  for (int thread = 0; thread < kThreads; ++thread) values[thread] += step(before, thread);
}

void check_block(const std::vector<int>& in, dim3 block) {
  const check::DeviceArray<int> input(in), out(kCases * kThreads), totals{std::vector<int>(kThreads)}, scans(kThreads);
  shuffle_all<<<1, block>>>(input, out, std::make_integer_sequence<int, kCases>());
  std::vector<int> expected;
  for (int n = 0; n < kCases; ++n) {
    const Case c = case_number(n);
    for (int thread = 0; thread < kThreads; ++thread) {
      expected.push_back(keeps(c, thread % block.x) ? in[thread / 32 * 32 + source_of(c, thread % 32)] + n : 0);
    }
  }
  CHECK(check::same(out.read(), expected));

  reduce_and_scan<<<1, block>>>(input, totals, scans);
  std::vector<int> total = in, scan = in;
  for (int distance = 1; distance < 32; distance *= 2) {
    const int far = 16 / distance;
    step_all(total, [&](const std::vector<int>& v, int t) { return v[t % 32 + far < 32 ? t + far : t]; });
    step_all(scan, [&](const std::vector<int>& v, int t) {
      return static_cast<int>(t % block.x % 32) >= distance ? v[t % 32 >= distance ? t - distance : t] : 0;
    });
  }
  for (int thread = 0; thread < kThreads; ++thread) total[thread] *= thread % block.x % 32 == 0;
  CHECK(check::same(totals.read(), total));
  CHECK(check::same(scans.read(), scan));
}

}  // namespace

int main() {
  const std::vector<int> in = check::random_values<int>(kThreads, 1, 1e6);
  check_block(in, {kThreads});
  check_block(in, {12, kThreads / 12});
  return check::summary();
}
