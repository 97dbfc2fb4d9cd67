// Neighbouring warps that go different ways or wait for each other. On a GPU with waves of 64 they share a wave.

#include <cuda/barrier>

#include "check.h"

namespace {

constexpr unsigned kAll = ~0U;

using check::DeviceArray;
using check::for_each_thread;

// Each warp has its own number of rounds, and of lanes that vote.
__global__ void vote_in_own_rounds(int* out) {
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  int sum = 0;
#pragma unroll 1
  for (int round = 0; round <= warp; ++round) {
    sum += __popc(__ballot_sync(kAll, lane < warp + round)) + 100 * __shfl_sync(kAll, threadIdx.x, round);
    sum += 100000 * __reduce_max_sync(kAll, threadIdx.x) + __any_sync(kAll, threadIdx.x == 40);
  }
  out[threadIdx.x] = sum + __popc(__match_any_sync(kAll, threadIdx.x % 2));
}

void votes_and_shuffles_see_only_their_own_warp() {
  DeviceArray<int> out(160);
  vote_in_own_rounds<<<1, 160>>>(out);
  CHECK(check::same(out.read(), for_each_thread(160, [](int thread) {
                      const int warp = thread / 32;
                      int sum = 16;
                      for (int round = 0; round <= warp; ++round) {
                        sum += warp + round + 100 * (32 * warp + round) + 100000 * (32 * warp + 31) + (warp == 1);
                      }
                      return sum;
                    })));
}

// The last wave of 64 has one warp, and passes only one of the two places.
__global__ void barrier_in_two_places(int* out) {
  __shared__ int cells[160];
  const int thread = threadIdx.x, other = (thread + 96) % 160;
  if (thread / 32 % 2 == 0) {
    cells[thread] = thread;
    asm volatile("bar.sync 0; // even" ::: "memory");
    atomicExch(&out[thread], cells[other]);
  } else {
    atomicExch(&cells[thread], -thread);
    asm volatile("bar.sync 0; // odd" ::: "memory");
    out[thread] = 2 * cells[other];
  }
  __syncthreads();
  cells[thread] = out[thread];
  __syncthreads();
  out[thread] = cells[159 - thread];
}

void warps_meet_at_a_barrier_from_two_places() {
  DeviceArray<int> out(160);
  barrier_in_two_places<<<1, 160>>>(out);
  CHECK(check::same(out.read(), for_each_thread(160, [](int reader) {
                      const int thread = 159 - reader, other = (thread + 96) % 160;
                      return (thread / 32 % 2 + 1) * (other / 32 % 2 == 0 ? other : -other);
                    })));
}

// Every warp passes four barriers, but warp N passes N of them in the first loop. Each digit is one warp's turn.
__global__ void barriers_out_of_step(int* out) {
  __shared__ int digits;
  const int warp = threadIdx.x / 32;
  if (threadIdx.x == 0) digits = 0;
  __syncthreads();
#pragma unroll 1
  for (int turn = 0; turn < warp; ++turn) __syncthreads();
  if (threadIdx.x % 32 == 0) digits = 10 * digits + warp + 1;
  __syncthreads();
#pragma unroll 1
  for (int turn = warp; turn < 3; ++turn) __syncthreads();
  out[threadIdx.x] = digits;
}

void warps_count_barriers_whatever_their_place() {
  DeviceArray<int> out(128);
  barriers_out_of_step<<<1, 128>>>(out);
  CHECK(check::same(out.read(), std::vector<int>(128, 1234)));
}

constexpr int kRounds = 5;

// Each even warp fills a buffer for the next, with a barrier for "full" and one for "empty".
__global__ void produce_and_consume(int* out) {
  __shared__ int buffers[3][32];
  const int pair = threadIdx.x / 64, lane = threadIdx.x % 32, full = 1 + 2 * pair, empty = full + 1;
  int sum = 0;
  for (int round = 0; round < kRounds; ++round) {
    if (threadIdx.x / 32 % 2 == 0) {
      if (round > 0) asm volatile("bar.sync %0, 64;" ::"r"(empty) : "memory");
      buffers[pair][lane] = (round + 1) * __shfl_xor_sync(kAll, threadIdx.x, 1);
      asm volatile("bar.arrive %0, 64;" ::"r"(full) : "memory");
    } else {
      asm volatile("bar.sync %0, 64;" ::"r"(full) : "memory");
      sum += buffers[pair][31 - lane];
      if (round + 1 < kRounds) asm volatile("bar.arrive %0, 64;" ::"r"(empty) : "memory");
    }
  }
  out[threadIdx.x] = sum;
}

void a_producer_and_its_consumer_take_turns_at_named_barriers() {
  DeviceArray<int> out(192);
  produce_and_consume<<<1, 192>>>(out);
  CHECK(check::same(out.read(), for_each_thread(192, [](int thread) {
                      return thread / 32 % 2 == 0 ? 0 : kRounds * (kRounds + 1) / 2 * (thread ^ 62);
                    })));
}

// A token goes down through all warps of the largest block, and then up again.
__global__ void pass_token(int* out) {
  __shared__ volatile int token;
  const int warp = threadIdx.x / 32;
  if (threadIdx.x == 0) token = 0;
  __syncthreads();
  int seen = 0;
  for (const int turn : {31 - warp, 32 + warp}) {
    while (token != turn) {
    }
    seen += token * __shfl_sync(kAll, threadIdx.x, 3);
    __syncwarp();
    if (threadIdx.x % 32 == 0) token = turn + 1;
  }
  out[threadIdx.x] = seen;
}

void warps_spin_until_it_is_their_turn() {
  DeviceArray<int> out(1024);
  pass_token<<<1, 1024>>>(out);
  CHECK(check::same(out.read(), for_each_thread(1024, [](int thread) { return 63 * (thread / 32 * 32 + 3); })));
}

__global__ void answer_through_mbarriers(int* out) {
  using Barrier = cuda::barrier<cuda::thread_scope_block>;
  __shared__ std::uint64_t words[2];
  Barrier &asked = reinterpret_cast<Barrier&>(words[0]), &answered = reinterpret_cast<Barrier&>(words[1]);
  __shared__ int cells[32];
  if (threadIdx.x == 0) {
    init(&asked, 64);
    init(&answered, 64);
  }
  __syncthreads();
  const int lane = threadIdx.x % 32;
  if (threadIdx.x < 32) {
    cells[lane] = lane;
    (void)asked.arrive();
    answered.arrive_and_wait();
    out[lane] = cells[lane];
  } else {
    asked.arrive_and_wait();
    cells[lane] = cells[lane] * cells[lane] + 1;
    (void)answered.arrive();
  }
}

void warps_answer_each_other_through_mbarriers() {
  DeviceArray<int> out(32);
  answer_through_mbarriers<<<1, 64>>>(out);
  CHECK(check::same(out.read(), for_each_thread(32, [](int lane) { return lane * lane + 1; })));
}

// The second warp never comes to the barrier, and the third waits for it before the barrier.
__global__ void signal_and_leave(int* out) {
  __shared__ volatile int flag;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  if (threadIdx.x / 32 == 1) {
    flag = 7;
    return;
  }
  while (threadIdx.x >= 64 && flag == 0) {
  }
  __syncthreads();
  out[threadIdx.x] = flag;
}

void a_warp_that_leaves_is_not_held_up_by_a_barrier() {
  DeviceArray<int> out(std::vector<int>(96));
  signal_and_leave<<<1, 96>>>(out);
  CHECK(check::same(out.read(), for_each_thread(96, [](int thread) { return thread / 32 == 1 ? 0 : 7; })));
}

// Warp N multiplies N + 1 times by a matrix of ones, between barriers that it shares with its neighbour.
__global__ void multiply_between_barriers(int* out) {
  const int warp = threadIdx.x / 32;
  const unsigned ones = 0x3c003c00, own = warp % 2 == 0 ? ones : 0x40004000;
  float d[4] = {static_cast<float>(threadIdx.x)};
#pragma unroll 1
  for (int round = 0; round < 4; ++round) {
    asm volatile("bar.sync %0, 64;" ::"r"(1 + warp / 2));
    if (round > warp) continue;
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %4, %4, %4}, {%5, %5}, {%0, %1, %2, "
        "%3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(ones), "r"(own));
  }
  out[threadIdx.x] = d[0] + 1000 * d[3];
}

void a_warp_multiplies_matrices_without_its_neighbour() {
  DeviceArray<int> out(128);
  multiply_between_barriers<<<1, 128>>>(out);
  CHECK(check::same(out.read(), for_each_thread(128, [](int thread) {
                      const int warp = thread / 32;
                      return thread + 1001 * 16 * (warp + 1) * (warp % 2 + 1);
                    })));
}

}  // namespace

int main() {
  votes_and_shuffles_see_only_their_own_warp();
  warps_meet_at_a_barrier_from_two_places();
  warps_count_barriers_whatever_their_place();
  a_producer_and_its_consumer_take_turns_at_named_barriers();
  warps_spin_until_it_is_their_turn();
  warps_answer_each_other_through_mbarriers();
  a_warp_that_leaves_is_not_held_up_by_a_barrier();
  a_warp_multiplies_matrices_without_its_neighbour();
  return check::summary();
}
