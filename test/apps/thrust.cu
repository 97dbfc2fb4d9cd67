// /// app
// nvcc = ["-gencode=arch=compute_86,code=compute_86"]
// kernels = ["RadixSort", "MergeSort", "DeviceScan", "DeviceSelect", "add_atomically", "rotate"]
// ///
//
// Thrust's and CUB's algorithms against the standard library's, and libcu++'s atomics and barriers.

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_select.cuh>
#include <cuda/atomic>
#include <cuda/barrier>
#include <thrust/copy.h>
#include <thrust/device_ptr.h>
#include <thrust/merge.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include <functional>
#include <map>
#include <numeric>

#include "support/cases.h"

namespace {

using check::DeviceArray;
using check::random_values;
using check::same;

constexpr int kCount = 30011;  // several tiles, whose blocks look back at each other's results

template <class T>
thrust::device_ptr<T> first(const DeviceArray<T>& values) {
  return thrust::device_ptr<T>(values.get());
}

template <class T>
std::vector<T> head(std::vector<T> values, std::size_t count) {
  values.resize(count);
  return values;
}

std::vector<int> sorted_values(int count, int limit) {
  auto values = random_values<int>(count, 0, limit);
  std::sort(values.begin(), values.end());
  return values;
}

struct IsMultipleOf3 {
  __host__ __device__ bool operator()(int value) const { return value % 3 == 0; }
};

struct ByLastDigit {
  __host__ __device__ bool operator()(int a, int b) const { return a % 10 < b % 10; }
};

void thrust_algorithms() {
  cases::run("thrust_radix_sort", [] {
    auto expected = random_values<double>(kCount, -1e9, 1e9);
    const DeviceArray<double> values(expected);
    thrust::sort(first(values), first(values) + kCount);
    std::sort(expected.begin(), expected.end());
    CHECK(same(values.read(), expected));
  });
  cases::run("thrust_merge_sort", [] {
    auto expected = random_values<int>(kCount, 0, 1e9);
    const DeviceArray<int> values(expected);
    thrust::stable_sort(first(values), first(values) + kCount, ByLastDigit());
    std::stable_sort(expected.begin(), expected.end(), ByLastDigit());
    CHECK(same(values.read(), expected));
  });
  cases::run("thrust_scan", [] {
    auto expected = random_values<long long>(kCount, -1e12, 1e12);
    const DeviceArray<long long> values(expected);
    thrust::inclusive_scan(first(values), first(values) + kCount, first(values));
    std::partial_sum(expected.begin(), expected.end(), expected.begin());
    CHECK(same(values.read(), expected));
  });
  cases::run("thrust_reduce", [] {
    const auto keys = sorted_values(kCount, 500), values = random_values<int>(kCount, -1000, 1000);
    const DeviceArray<int> device_keys(keys), device_values(values), out_keys(kCount), out_sums(kCount);
    CHECK(thrust::reduce(first(device_values), first(device_values) + kCount) ==
          std::reduce(values.begin(), values.end()));
    const auto ends = thrust::reduce_by_key(first(device_keys), first(device_keys) + kCount, first(device_values),
                                            first(out_keys), first(out_sums));
    std::map<int, int> expected, actual;
    for (int index = 0; index < kCount; ++index) expected[keys[index]] += values[index];
    const auto found = head(out_keys.read(), ends.first - first(out_keys)), sums = out_sums.read();
    for (std::size_t index = 0; index < found.size(); ++index) actual[found[index]] = sums[index];
    CHECK(actual == expected && found.size() == expected.size());
  });
  cases::run("thrust_select", [] {
    auto expected = random_values<int>(kCount, 0, 1e9);
    const DeviceArray<int> values(expected), out(kCount);
    const auto end = thrust::copy_if(first(values), first(values) + kCount, first(out), IsMultipleOf3());
    std::erase_if(expected, std::not_fn(IsMultipleOf3()));
    CHECK(same(head(out.read(), end - first(out)), expected));
  });
  cases::run("thrust_unique", [] {
    auto expected = sorted_values(kCount, 9000);
    const DeviceArray<int> values(expected);
    const auto end = thrust::unique(first(values), first(values) + kCount);
    expected.erase(std::unique(expected.begin(), expected.end()), expected.end());
    CHECK(same(head(values.read(), end - first(values)), expected));
  });
  cases::run("thrust_merge", [] {
    constexpr int kOthers = 7001;
    const auto a = sorted_values(kCount, 1e5), b = sorted_values(kOthers, 1e5);
    const DeviceArray<int> device_a(a), device_b(b), out(kCount + kOthers);
    thrust::merge(first(device_a), first(device_a) + kCount, first(device_b), first(device_b) + kOthers, first(out));
    std::vector<int> expected(kCount + kOthers);
    std::merge(a.begin(), a.end(), b.begin(), b.end(), expected.begin());
    CHECK(same(out.read(), expected));
  });
}

// CUB's first call says how much storage the second needs.
template <class Call>
void twice(const Call& call) {
  std::size_t size = 0;
  CHECK_OK(call(nullptr, size));
  CHECK_OK(call(DeviceArray<char>(size), size));
}

void cub_algorithms() {
  const auto values = random_values<int>(kCount, -20000, 20000);
  const DeviceArray<int> in(values), out(kCount);
  cases::run("cub_sort", [&] {
    std::vector<int> order(kCount);
    std::iota(order.begin(), order.end(), 0);
    const DeviceArray<int> places(order), keys(kCount);
    twice([&](void* storage, std::size_t& size) {
      return cub::DeviceRadixSort::SortPairsDescending(storage, size, in.get(), keys.get(), places.get(), out.get(),
                                                       kCount);
    });
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return values[a] > values[b]; });
    CHECK(same(out.read(), order));
  });
  cases::run("cub_scan", [&] {
    twice([&](void* storage, std::size_t& size) {
      return cub::DeviceScan::ExclusiveSum(storage, size, in.get(), out.get(), kCount);
    });
    std::vector<int> expected(kCount);
    std::exclusive_scan(values.begin(), values.end(), expected.begin(), 0);
    CHECK(same(out.read(), expected));
  });
  cases::run("cub_reduce", [&] {
    const std::vector<int> starts{0, 1, 1, 700, 20000, kCount};
    const DeviceArray<int> offsets(starts);
    twice([&](void* storage, std::size_t& size) {
      return cub::DeviceSegmentedReduce::Sum(storage, size, in.get(), out.get(), 5, offsets.get(), offsets + 1);
    });
    twice([&](void* storage, std::size_t& size) {
      return cub::DeviceReduce::Max(storage, size, in.get(), out + 5, kCount);
    });
    std::vector<int> expected(6, *std::max_element(values.begin(), values.end()));
    for (int part = 0; part < 5; ++part) {
      expected[part] = std::reduce(values.begin() + starts[part], values.begin() + starts[part + 1]);
    }
    CHECK(same(head(out.read(), 6), expected));
  });
  cases::run("cub_select", [&] {
    const auto flags = random_values<char>(kCount, 0, 2);
    const DeviceArray<char> device_flags(flags);
    const DeviceArray<int> count(1);
    twice([&](void* storage, std::size_t& size) {
      return cub::DeviceSelect::Flagged(storage, size, in.get(), device_flags.get(), out.get(), count.get(), kCount);
    });
    std::vector<int> expected;
    for (int index = 0; index < kCount; ++index) {
      if (flags[index] != 0) expected.push_back(values[index]);
    }
    CHECK(same(head(out.read(), count.read()[0]), expected));
  });
}

constexpr int kBlocks = 6, kThreads = 96, kAll = kBlocks * kThreads;

struct Totals {
  cuda::atomic<long long, cuda::thread_scope_system> sum;
  cuda::atomic<double, cuda::thread_scope_device> halves;
  cuda::atomic<int, cuda::thread_scope_device> largest, lock;
  cuda::atomic<unsigned char, cuda::thread_scope_device> bytes[3];
  int guarded;
};

__global__ void add_atomically(Totals* totals) {
  const int thread = blockIdx.x * kThreads + threadIdx.x;
  totals->sum.fetch_add(static_cast<long long>(thread) << 32, cuda::memory_order_relaxed);
  totals->halves += 0.5;
  totals->largest.fetch_max(thread * 7 % kAll);
  ++totals->bytes[thread % 3];
  while (totals->lock.exchange(1, cuda::memory_order_acquire) != 0) totals->lock.wait(1, cuda::memory_order_relaxed);
  ++totals->guarded;
  totals->lock.store(0, cuda::memory_order_release);
  totals->lock.notify_all();
}

// In each round every thread takes its neighbour's value: first within its block, then across the grid.
constexpr int kRounds = 3;
using GridBarrier = cuda::barrier<cuda::thread_scope_device>;

__global__ void start_barrier(GridBarrier* barrier) { init(barrier, kAll); }

__global__ void rotate(int* values, GridBarrier* grid) {
  using BlockBarrier = cuda::barrier<cuda::thread_scope_block>;
  __shared__ __align__(alignof(BlockBarrier)) char storage[sizeof(BlockBarrier)];
  auto* block = reinterpret_cast<BlockBarrier*>(storage);
  if (threadIdx.x == 0) init(block, kThreads);
  __syncthreads();
  const int start = blockIdx.x * kThreads, thread = start + threadIdx.x;
  const auto take = [&](auto* barrier, int from) {
    barrier->arrive_and_wait();
    const int value = values[from];
    barrier->wait(barrier->arrive());
    values[thread] = value;
  };
  for (int round = 0; round < kRounds; ++round) take(block, start + (threadIdx.x + 1) % kThreads);
  for (int round = 0; round < kRounds; ++round) take(grid, (thread + 1) % kAll);
}

void synchronisation() {
  cases::run("atomic", [] {
    const DeviceArray<Totals> device(1);
    CHECK_OK(cudaMemset(device, 0, sizeof(Totals)));
    add_atomically<<<kBlocks, kThreads>>>(device);
    const auto all = device.read();
    const Totals& totals = all[0];
    CHECK(totals.sum == (kAll * (kAll - 1LL) / 2) << 32 && totals.halves == kAll / 2.0 && totals.largest == kAll - 1);
    for (const auto& byte : totals.bytes) CHECK(byte == kAll / 3);
    CHECK(totals.guarded == kAll);
  });
  cases::run("barrier", [] {
    auto expected = random_values<int>(kAll, 0, 1e9);
    const DeviceArray<int> values(expected);
    const DeviceArray<GridBarrier> barrier(1);
    start_barrier<<<1, 1>>>(barrier);
    rotate<<<kBlocks, kThreads>>>(values, barrier);
    for (auto block = expected.begin(); block != expected.end(); block += kThreads) {
      std::rotate(block, block + kRounds, block + kThreads);
    }
    std::rotate(expected.begin(), expected.begin() + kRounds, expected.end());
    CHECK(same(values.read(), expected));
  });
}

}  // namespace

int main(int argc, char** argv) {
  cases::choose(argc, argv);
  thrust_algorithms();
  cub_algorithms();
  synchronisation();
  return check::summary();
}
