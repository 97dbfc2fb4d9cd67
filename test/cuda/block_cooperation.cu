// What the warps of a block do together: named barriers, cooperative groups, cuda::barrier and asynchronous copies.

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda/barrier>

#include "check.h"

namespace {

namespace groups = cooperative_groups;
using check::DeviceArray;

constexpr int kRounds = 5;

// Warp 0 produces and warp 1 consumes, while warps 2 and 3 use a barrier of their own and warp 4 takes no part.
__global__ void specialised_warps(int* out) {
  __shared__ int slot[32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  int result = 0;
  for (int round = 0; round < kRounds; ++round) {
    if (warp == 0) {
      slot[lane] = lane * round;
      asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory");
    } else if (warp == 1) {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      result += slot[31 - lane];
      asm volatile("bar.arrive 2, 64;" ::: "memory");
    } else if (warp < 4) {
      int count;
      asm volatile("{ .reg .pred p; setp.lt.s32 p, %1, %2; bar.red.popc.u32 %0, 3, 64, p; }"
                   : "=r"(count)
                   : "r"(lane), "r"(round));
      result += count;
    }
  }
  __syncthreads();
  out[threadIdx.x] = result;
}

void warps_hand_over_through_named_barriers() {
  DeviceArray<int> out(160);
  specialised_warps<<<2, 160>>>(out);
  constexpr int kSumOfRounds = kRounds * (kRounds - 1) / 2;
  std::vector<int> expected(160);
  for (int lane = 0; lane < 32; ++lane) {
    expected[32 + lane] = (31 - lane) * kSumOfRounds;
    expected[64 + lane] = expected[96 + lane] = 2 * kSumOfRounds;
  }
  CHECK(check::same(out.read(), expected));
}

__global__ void vote_in_block(int* out) {
  const int thread = threadIdx.x;
  const int count = __syncthreads_count(thread % 3 == 0);
  const int votes = (__syncthreads_and(thread < 105) != 0) + 2 * (__syncthreads_and(thread != 104) != 0) +
                    4 * (__syncthreads_or(thread == 70) != 0) + 8 * (__syncthreads_or(thread > 104) != 0);
  out[thread] = count * 16 + votes;
}

void a_partial_block_votes() {
  DeviceArray<int> out(105);
  vote_in_block<<<1, 105>>>(out);
  CHECK(check::same(out.read(), std::vector<int>(105, 35 * 16 + 1 + 4)));
}

__global__ void reduce_in_groups(int* out, const int* in) {
  const auto block = groups::this_thread_block();
  const int value = in[threadIdx.x];
  out[threadIdx.x] = groups::reduce(groups::tiled_partition<8>(block), value, groups::plus<int>());
  out[128 + threadIdx.x] = groups::reduce(groups::tiled_partition<64>(block), value, groups::greater<int>());
  const auto alike = groups::labeled_partition(groups::tiled_partition<32>(block), value % 3);
  out[256 + threadIdx.x] = groups::reduce(alike, value, groups::plus<int>());
}

void groups_of_any_size_reduce() {
  const auto in = check::random_values<int>(128, 0, 1000);
  DeviceArray<int> out(3 * 128);
  reduce_in_groups<<<1, 128>>>(out, DeviceArray<int>(in));
  std::vector<int> expected(3 * 128);
  for (int thread = 0; thread < 128; ++thread) {
    for (int other = 0; other < 128; ++other) {
      if (other / 8 == thread / 8) expected[thread] += in[other];
      if (other / 64 == thread / 64) expected[128 + thread] = std::max(expected[128 + thread], in[other]);
      if (other / 32 == thread / 32 && in[other] % 3 == in[thread] % 3) expected[256 + thread] += in[other];
    }
  }
  CHECK(check::same(out.read(), expected));
}

constexpr int kTile = 96;

__global__ void sum_tiles_with_barrier(int* out, const int* in) {
  __shared__ __align__(16) int tile[kTile];
  using Barrier = cuda::barrier<cuda::thread_scope_block>;
  __shared__ __align__(alignof(Barrier)) char storage[sizeof(Barrier)];
  Barrier& barrier = *reinterpret_cast<Barrier*>(storage);
  const auto block = groups::this_thread_block();
  if (threadIdx.x == 0) init(&barrier, kTile);
  block.sync();
  int sum = 0;
  for (int round = 0; round < kRounds; ++round) {
    cuda::memcpy_async(block, tile, in + round * kTile, sizeof tile, barrier);
    barrier.arrive_and_wait();
    sum += tile[kTile - 1 - threadIdx.x];
    barrier.wait(barrier.arrive());
  }
  out[threadIdx.x] = sum;
}

void a_barrier_object_waits_for_copies() {
  const auto in = check::random_values<int>(kRounds * kTile, 0, 1000);
  DeviceArray<int> out(kTile);
  sum_tiles_with_barrier<<<1, kTile>>>(out, DeviceArray<int>(in));
  std::vector<int> expected(kTile);
  for (std::size_t index = 0; index < in.size(); ++index) expected[kTile - 1 - index % kTile] += in[index];
  CHECK(check::same(out.read(), expected));
}

// The three kinds of memory behind one generic pointer, chosen while the kernel runs.
__device__ __noinline__ int describe_and_bump(int* place) {
  return ++*place * 8 + __isGlobal(place) + 2 * __isShared(place) + 4 * __isLocal(place);
}

__global__ void use_generic_pointers(int* out, int** slots) {
  __shared__ int shared[64];
  int local[3] = {30, 31, 32};
  const int thread = threadIdx.x;
  shared[thread] = 20;
  out[thread] = 10;
  int* places[] = {&out[thread], &shared[thread], &local[thread % 2]};
  *static_cast<int* volatile*>(&slots[thread]) = places[thread % 3];
  int* place = *static_cast<int* volatile*>(&slots[thread]);
  const int description = describe_and_bump(place);
  out[thread] = description * 1000 + out[thread] + shared[thread] + local[0] + local[1];
}

void a_generic_pointer_reaches_each_space() {
  DeviceArray<int> out(64);
  use_generic_pointers<<<1, 64>>>(out, DeviceArray<int*>(64));
  std::vector<int> expected(64);
  for (int thread = 0; thread < 64; ++thread) {
    const int before[] = {10, 20, 30 + thread % 2};
    expected[thread] = ((before[thread % 3] + 1) * 8 + (1 << thread % 3)) * 1000 + 92;
  }
  CHECK(check::same(out.read(), expected));
}

}  // namespace

int main() {
  warps_hand_over_through_named_barriers();
  a_partial_block_votes();
  groups_of_any_size_reduce();
  a_barrier_object_waits_for_copies();
  a_generic_pointer_reaches_each_space();
  return check::summary();
}
