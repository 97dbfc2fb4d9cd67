// Lanes of one warp that wait for each other, which works on NVIDIA's GPUs since Volta.

#include <cuda/atomic>

#include <string>

#include "check.h"

namespace {

constexpr int kThreads = 80;  // the last warp is half empty
constexpr unsigned kAll = ~0U;

using check::DeviceArray;
using check::for_each_thread;

__device__ __noinline__ void lock(int* mutex) {
  while (atomicCAS(mutex, 0, 1) != 0) {
  }
  __threadfence();
}

__device__ __noinline__ void unlock(int* mutex) {
  __threadfence();
  atomicExch(mutex, 0);
}

// state is three locks, then the three sums that they guard.
__global__ void add_under_lock(int* state) {
  for (int round = 0; round < 2; ++round) {
    const int which = (threadIdx.x + round) % 3;
    lock(&state[which]);
    volatile int* sum = &state[3 + which];
    *sum = *sum + threadIdx.x;
    unlock(&state[which]);
  }
}

void lanes_take_turns_at_a_spin_lock() {
  DeviceArray<int> state(std::vector<int>(6));
  add_under_lock<<<2, kThreads>>>(state);
  std::vector<int> expected(6);
  for (int thread = 0; thread < kThreads; ++thread) {
    for (int round = 0; round < 2; ++round) expected[3 + (thread + round) % 3] += 2 * thread;
  }
  CHECK(check::same(state.read(), expected));
}

// After the lock, the lanes must come together again for the barrier and the shuffle.
__global__ void ticket_lock_then_barrier(int* out) {
  __shared__ int next, serving, total;
  if (threadIdx.x == 0) next = serving = total = 0;
  __syncthreads();
  cuda::atomic_ref<int, cuda::thread_scope_block> turn(serving);
  const int ticket = atomicAdd(&next, 1);
  while (turn.load(cuda::memory_order_acquire) != ticket) {
  }
  total += threadIdx.x;
  turn.store(ticket + 1, cuda::memory_order_release);
  __syncthreads();
  out[threadIdx.x] =
      total + 10000 * __shfl_xor_sync(kAll, threadIdx.x, 1) + 1000000 * __syncthreads_count(threadIdx.x < 7);
}

void barriers_and_shuffles_still_work_after_a_lock() {
  DeviceArray<int> out(kThreads);
  ticket_lock_then_barrier<<<1, kThreads>>>(out);
  const auto expected = [](int thread) { return kThreads * (kThreads - 1) / 2 + 10000 * (thread ^ 1) + 7000000; };
  CHECK(check::same(out.read(), for_each_thread(kThreads, expected)));
}

// Whichever side a wave runs first, it has to wait for the other.
__global__ void hand_over(volatile int* flags) {
  if (threadIdx.x == 3) {
    flags[0] = 5;
    while (flags[1] == 0) {
    }
    flags[2] = flags[1] * 2;
  } else if (threadIdx.x == 20) {
    while (flags[0] == 0) {
    }
    flags[1] = flags[0] + 1;
  }
}

void two_sides_of_a_branch_signal_each_other() {
  DeviceArray<int> flags(std::vector<int>(3));
  hand_over<<<1, 32>>>(flags);
  CHECK(check::same(flags.read(), {5, 6, 12}));
}

__global__ void meet_from_two_branches(int* out, const int* in) {
  __shared__ int exchange[64];
  const int thread = threadIdx.x;
  if (thread % 32 >= 30) {
    out[thread] = -1;
    return;
  }
  if (thread % 2 == 0) {
    exchange[thread] = __shfl_xor_sync(kAll, in[thread] * 3, 1);
    __syncwarp();
    out[thread] = exchange[thread + 1] + 1000 * __popc(__ballot_sync(kAll, true));
  } else {
    const int partner = __shfl_xor_sync(kAll, in[thread] + 7, 1);
    atomicExch(&exchange[thread], -partner);
    __syncwarp();
    atomicExch(&out[thread], exchange[thread - 1] * __popc(__ballot_sync(kAll, thread % 32 < 10)));
  }
}

void lanes_meet_from_different_branches() {
  const auto in = check::random_values<int>(64, 0, 100);
  DeviceArray<int> out(64);
  meet_from_two_branches<<<1, 64>>>(out, DeviceArray<int>(in));
  const auto expected = [&](int thread) {
    constexpr int kVotes = 15 + 5;
    if (thread % 32 >= 30) return -1;
    return thread % 2 == 0 ? -in[thread] * 3 + 1000 * kVotes : (in[thread] + 7) * kVotes;
  };
  CHECK(check::same(out.read(), for_each_thread(64, expected)));
}

// The low half has a meeting of its own first, with the same instruction that the high half is already waiting in.
__global__ void meet_with_different_masks(int* out) {
  const int lane = threadIdx.x;
  if (lane < 16) {
    const int half = __shfl_sync(0xffff, lane * 2, 15 - lane);
    atomicExch(&out[lane], __shfl_sync(kAll, half, 31 - lane));
  } else {
    out[lane] = __shfl_sync(kAll, lane + 100, 31 - lane);
  }
}

void a_meeting_waits_for_its_own_mask() {
  DeviceArray<int> out(32);
  meet_with_different_masks<<<1, 32>>>(out);
  CHECK(
      check::same(out.read(), for_each_thread(32, [](int lane) { return lane < 16 ? 131 - lane : (lane - 16) * 2; })));
}

__global__ void meet_one_after_the_other(int* out) {
  int value = threadIdx.x;
  asm volatile(
      "{ .reg .pred low; setp.lt.u32 low, %0, 16;"
      "@low shfl.sync.bfly.b32 %0, %0, 16, 31, -1; @!low shfl.sync.bfly.b32 %0, %0, 17, 31, -1; }"
      : "+r"(value));
  out[threadIdx.x] = value;
}

__global__ void meet_in_different_turns(int* out, int turns) {
#pragma unroll 1
  for (int turn = 0; turn < turns; ++turn) {
    if (turn == threadIdx.x % 2) out[threadIdx.x] = __shfl_xor_sync(kAll, 100 * turn + threadIdx.x, 1);
  }
}

void lanes_that_pass_a_meeting_join_it_later() {
  DeviceArray<int> out(32);
  meet_one_after_the_other<<<1, 32>>>(out);
  CHECK(check::same(out.read(), for_each_thread(32, [](int lane) { return lane ^ (lane < 16 ? 16 : 17); })));
  meet_in_different_turns<<<1, 32>>>(out, 2);
  CHECK(check::same(out.read(), for_each_thread(32, [](int lane) { return 100 * (1 - lane % 2) + (lane ^ 1); })));
}

__device__ int shuffle_if(int condition, int value) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p shfl.sync.bfly.b32 %0, %0, 1, 31, -1; }"
               : "+r"(value)
               : "r"(condition));
  return value;
}

__global__ void meet_under_opposite_tests(int* out, const int* is_odd) {
  int value = threadIdx.y;
  asm volatile(
      "{ .reg .pred odd, even; setp.ne.u32 odd, %1, 0; setp.eq.u32 even, %1, 0;"
      "@odd shfl.sync.bfly.b32 %0, %0, 1, 31, -1; @even shfl.sync.bfly.b32 %0, %0, 3, 31, -1; }"
      : "+r"(value)
      : "r"(is_odd[threadIdx.y]));
  out[threadIdx.y] = value;
}

void lanes_meet_under_opposite_tests_of_data() {
  DeviceArray<int> out(32);
  meet_under_opposite_tests<<<1, dim3(1, 32)>>>(
      out, DeviceArray<int>(for_each_thread(32, [](int lane) { return lane % 2; })));
  CHECK(check::same(out.read(), for_each_thread(32, [](int lane) { return lane ^ (lane % 2 == 1 ? 1 : 3); })));
}

// Only the data and the shape of the block show whether the lanes part.
__global__ void shuffle_twice_or_less(int* out, const int* first, const int* second) {
  const int thread = threadIdx.y;
  out[thread] = shuffle_if(second[thread], shuffle_if(first[thread], thread) + 100);
}

template <class First, class Second>
std::vector<int> shuffle_where(First first, Second second) {
  DeviceArray<int> out(kThreads);
  shuffle_twice_or_less<<<1, dim3(1, kThreads)>>>(out, DeviceArray<int>(for_each_thread(kThreads, first)),
                                                  DeviceArray<int>(for_each_thread(kThreads, second)));
  return out.read();
}

void a_meeting_goes_without_lanes_that_leave() {
  const auto first = [](int thread) { return thread % 32 < 20; };
  const auto second = [](int thread) { return thread % 32 < 10; };
  const auto expected = [&](int thread) { return (first(thread) && !second(thread) ? thread ^ 1 : thread) + 100; };
  CHECK(check::same(shuffle_where(first, second), for_each_thread(kThreads, expected)));
}

void lanes_that_data_parts_meet_from_two_places() {
  const auto expected = [](int thread) { return (thread ^ 1) + (thread % 2 == 1 ? 200 : 0); };
  CHECK(check::same(shuffle_where([](int thread) { return thread % 2; }, [](int thread) { return 1 - thread % 2; }),
                    for_each_thread(kThreads, expected)));
}

// Lane 1 gives its value in its first shuffle, and its second has no partner.
void lanes_that_data_parts_meet_out_of_turn() {
  std::vector<int> out = shuffle_where([](int thread) { return thread == 1; }, [](int) { return 1; });
  std::vector<int> expected = for_each_thread(kThreads, [](int thread) { return (thread ^ 1) + 100; });
  expected[0] = 1;
  expected[1] = out[1];
  CHECK(check::same(out, expected));
}

// In rows of 48, the second warp has threads from both sides of the test.
__global__ void meet_across_rows(int* out) {
  const int thread = threadIdx.y * 48 + threadIdx.x;
  int value = thread;
  asm volatile(
      "{ .reg .pred low; setp.lt.u32 low, %1, 32; @low bra LOW; shfl.sync.bfly.b32 %0, %0, 16, 31, -1; bra END;"
      "LOW: shfl.sync.bfly.b32 %0, %0, 17, 31, -1; END: }"
      : "+r"(value)
      : "r"(threadIdx.x));
  out[thread] = value;
}

void lanes_meet_across_the_rows_of_a_block() {
  DeviceArray<int> out(96);
  meet_across_rows<<<1, dim3(48, 2)>>>(out);
  CHECK(check::same(out.read(), for_each_thread(96, [](int thread) { return thread ^ (thread % 48 < 32 ? 17 : 16); })));
}

}  // namespace

// cuvee runs the cases that need an argument only with CUVEE_LANES=independent.
int main(int argc, char** argv) {
  const std::string only = argc > 1 ? argv[1] : "";
  if (only == "two-places") lanes_that_data_parts_meet_from_two_places();
  if (only == "out-of-turn") lanes_that_data_parts_meet_out_of_turn();
  if (only == "across-rows") lanes_meet_across_the_rows_of_a_block();
  if (!only.empty()) return check::summary();

  lanes_take_turns_at_a_spin_lock();
  barriers_and_shuffles_still_work_after_a_lock();
  two_sides_of_a_branch_signal_each_other();
  lanes_meet_from_different_branches();
  a_meeting_waits_for_its_own_mask();
  lanes_that_pass_a_meeting_join_it_later();
  lanes_meet_under_opposite_tests_of_data();
  a_meeting_goes_without_lanes_that_leave();
  return check::summary();
}
