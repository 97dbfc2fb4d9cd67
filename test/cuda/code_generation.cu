// Kernels for the places where cuvee steers LLVM's back end.

#include "check.h"

namespace {

constexpr int kThreads = 64;

// Three paths keep one half of a vector, and a fourth, nested deepest, replaces it.
__host__ __device__ __forceinline__ double through_nested_branches(const double2* pair, volatile int* counters, int way,
                                                                   int thread, const double* other) {
  const double2 both = *pair;
  *counters = static_cast<int>(both.x);
  if (way != 6) {
    if (way == 7) goto keep;
    if ((thread & 55) != 0) return *other;
  }
  counters[1] = way;
keep:
  counters[2] = thread;
  return both.y;
}

__global__ void nested_branches(const double2* pairs, int* counters, const int* ways, double* results,
                                const __grid_constant__ double other) {
  const int thread = threadIdx.x;
  results[thread] = through_nested_branches(&pairs[thread], &counters[3 * thread], ways[thread], thread, &other);
}

void each_lane_gets_the_value_of_its_own_path() {
  std::vector<double2> pairs(kThreads);
  std::vector<int> ways(kThreads);
  std::vector<double> expected(kThreads);
  const double other = -1;
  for (int thread = 0; thread < kThreads; ++thread) {
    pairs[thread] = {1.0 * thread, 100.0 + thread};
    ways[thread] = 5 + thread % 3;
    int counters[3];
    expected[thread] = through_nested_branches(&pairs[thread], counters, ways[thread], thread, &other);
  }
  const check::DeviceArray<double> results(kThreads);
  nested_branches<<<1, kThreads>>>(check::DeviceArray(pairs), check::DeviceArray<int>(3 * kThreads),
                                   check::DeviceArray(ways), results, other);
  CHECK(check::same(results.read(), expected));
}

__host__ __device__ __forceinline__ int through_small_array(int thread, int step) {
  int values[5] = {thread, 2 * thread, 3 * thread, 5 * thread, 7 * thread};
  int* middle = values + 2;
  middle[step] += 1000;
  return middle[-step] + values[thread % 5];
}

__global__ void small_array(const int* steps, int* results) {
  results[threadIdx.x] = through_small_array(threadIdx.x, steps[threadIdx.x]);
}

void a_small_array_takes_indices_of_either_sign() {
  const std::vector<int> steps = check::random_values<int>(kThreads, -2.9, 2.9);
  std::vector<int> expected(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) expected[thread] = through_small_array(thread, steps[thread]);
  const check::DeviceArray<int> results(kThreads);
  small_array<<<1, kThreads>>>(check::DeviceArray(steps), results);
  CHECK(check::same(results.read(), expected));
}

}  // namespace

int main() {
  each_lane_gets_the_value_of_its_own_path();
  a_small_array_takes_indices_of_either_sign();
  return check::summary();
}
