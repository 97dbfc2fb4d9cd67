#include <catch2/catch_test_macros.hpp>

#include "gpu-sim/kfd/test_kernels.h"

namespace cuvee::sim::test {
namespace {

struct Fixture {
  const TestGpu& gpu = TestGpu::named("gfx1100");
  const Program program = test_kernels(gpu);
  const SharedWord flag{gpu}, word{gpu};
  const TestSignal first_done, second_done;
  TestQueue queue{gpu};

  void submit(TestQueue& to, const char* kernel, const Arguments& arguments, bool barrier_bit, hsa_signal_t done) {
    auto packet = to.packet(program.kernel(kernel), {}, arguments);
    packet.header = packet_header(HSA_PACKET_TYPE_KERNEL_DISPATCH, barrier_bit);
    packet.completion_signal = done;
    to.submit(packet);
  }
};

hsa_barrier_and_packet_t barrier(hsa_packet_type_t type, hsa_signal_t first, hsa_signal_t second) {
  return {.header = packet_header(type, false), .dep_signal = {{}, first, {}, second}};
}

TEST_CASE_METHOD(Fixture, "a packet without the barrier bit overtakes the one before it") {
  submit(queue, "await", Arguments(flag.address()), true, first_done.handle);
  submit(queue, "store", Arguments(word.address(), 1U), false, second_done.handle);
  REQUIRE(queue.wait(second_done).completed);
  CHECK(first_done.value() == 1);
  CHECK(hsa_queue_load_read_index_scacquire(queue.handle) == 0);
  flag.store(1);
  REQUIRE(queue.wait(first_done).completed);
  CHECK(hsa_queue_load_read_index_scacquire(queue.handle) == 2);
}

TEST_CASE_METHOD(Fixture, "of two packets that nothing orders, the earlier need not run first") {
  bool reordered = false;
  for (int attempt = 0; attempt < 1000 && !reordered; ++attempt) {
    const TestSignal done(2);
    for (const std::uint32_t value : {1, 2}) {
      auto packet = queue.packet(program.kernel("store"), {}, Arguments(word.address(), value));
      packet.header = packet_header(HSA_PACKET_TYPE_KERNEL_DISPATCH, false);
      packet.completion_signal = done.handle;
      const std::uint64_t index = queue.place(&packet);
      if (value == 2) hsa_signal_store_screlease(queue.handle->doorbell_signal, index);
    }
    REQUIRE(queue.wait(done).completed);
    reordered = word.load() == 1;
  }
  CHECK(reordered);
}

TEST_CASE_METHOD(Fixture, "a packet with the barrier bit waits for the one before it") {
  submit(queue, "await", Arguments(flag.address()), true, {});
  submit(queue, "store", Arguments(word.address(), 1U), true, second_done.handle);
  let_the_gpu_work(program);
  CHECK(word.load() == 0);
  flag.store(1);
  REQUIRE(queue.wait(second_done).completed);
  CHECK(word.load() == 1);
}

TEST_CASE_METHOD(Fixture, "a packet does not run until the doorbell rings") {
  auto packet = queue.packet(program.kernel("store"), {}, Arguments(word.address(), 1U));
  packet.completion_signal = first_done.handle;
  const std::uint64_t index = queue.place(&packet);
  let_the_gpu_work(program);
  CHECK(word.load() == 0);
  hsa_signal_store_screlease(queue.handle->doorbell_signal, index);
  CHECK(queue.wait(first_done).completed);
}

TEST_CASE_METHOD(Fixture, "packets keep their order while the ring fills and wraps") {
  std::uint32_t expected = 0;
  for (std::uint32_t step = 0; step < 200; ++step) {
    submit(queue, "multiply_add", Arguments(word.address(), 31U, step), true,
           step == 199 ? first_done.handle : hsa_signal_t{});
    expected = expected * 31 + step;
  }
  REQUIRE(queue.wait(first_done).completed);
  CHECK(word.load() == expected);
}

TEST_CASE_METHOD(Fixture, "a barrier packet holds back its queue until all of its signals, or any, are zero") {
  const hsa_packet_type_t type = GENERATE(HSA_PACKET_TYPE_BARRIER_AND, HSA_PACKET_TYPE_BARRIER_OR);
  const TestSignal one, other;
  queue.submit(barrier(type, one.handle, other.handle));
  submit(queue, "store", Arguments(word.address(), 1U), false, first_done.handle);
  if (type == HSA_PACKET_TYPE_BARRIER_AND) hsa_signal_store_screlease(one.handle, 0);
  let_the_gpu_work(program);
  CHECK(first_done.value() == 1);
  hsa_signal_store_screlease(other.handle, 0);
  CHECK(queue.wait(first_done).completed);
}

TEST_CASE_METHOD(Fixture, "a kernel on one queue can wait for a kernel on another") {
  TestQueue other(gpu);
  submit(queue, "await", Arguments(flag.address()), true, first_done.handle);
  submit(other, "store", Arguments(flag.address(), 1U), true, {});
  CHECK(queue.wait(first_done).completed);
}

TEST_CASE_METHOD(Fixture, "a copy waits for its signal, and a kernel for the copy's") {
  const DeviceArray<std::uint32_t> device(gpu, 1);
  const SharedWord source(gpu, 1);
  const TestSignal go;
  check(hsa_amd_memory_async_copy(device.data(), gpu.agent, source.address(), gpu.cpu, 4, 1, &go.handle,
                                  first_done.handle));
  queue.submit(barrier(HSA_PACKET_TYPE_BARRIER_AND, first_done.handle, {}));
  submit(queue, "load", Arguments(word.address(), device), false, second_done.handle);
  let_the_gpu_work(program);
  source.store(2);
  hsa_signal_store_screlease(go.handle, 0);
  REQUIRE(queue.wait(second_done).completed);
  CHECK(word.load() == 2);
}

TEST_CASE_METHOD(Fixture, "destroying a queue ends its kernels") {
  {
    TestQueue doomed(gpu);
    submit(doomed, "meet", Arguments(flag.address(), 2U), true, first_done.handle);
    submit(doomed, "store", Arguments(word.address(), 1U), true, {});
    for (int round = 0; round < 1000 && flag.load() == 0; ++round) let_the_gpu_work(program);
    REQUIRE(flag.load() == 1);
  }
  flag.store(2);
  let_the_gpu_work(program);
  CHECK(first_done.value() == 1);
  CHECK(word.load() == 0);
}

TEST_CASE_METHOD(Fixture, "timestamps of kernels, barriers and copies follow the order of events") {
  check(hsa_amd_profiling_set_profiler_enabled(queue.handle, 1));
  check(hsa_amd_profiling_async_copy_enable(true));
  const DeviceArray<std::uint32_t> device(gpu, 1);
  const TestSignal copied;
  submit(queue, "nothing", Arguments(), true, first_done.handle);
  queue.submit(hsa_barrier_and_packet_t{.header = packet_header(HSA_PACKET_TYPE_BARRIER_AND, true),
                                        .completion_signal = second_done.handle});
  check(hsa_amd_memory_async_copy(device.data(), gpu.agent, word.address(), gpu.cpu, 4, 1, &second_done.handle,
                                  copied.handle));
  REQUIRE(queue.wait(copied).completed);

  hsa_amd_profiling_dispatch_time_t kernel, marker;
  hsa_amd_profiling_async_copy_time_t copy;
  check(hsa_amd_profiling_get_dispatch_time(gpu.agent, first_done.handle, &kernel));
  check(hsa_amd_profiling_get_dispatch_time(gpu.agent, second_done.handle, &marker));
  check(hsa_amd_profiling_get_async_copy_time(copied.handle, &copy));
  check(hsa_amd_profiling_async_copy_enable(false));
  CHECK(kernel.start < kernel.end);
  CHECK(kernel.start < marker.end);
  CHECK(marker.start < copy.end);
  CHECK(copy.start <= copy.end);
}

}  // namespace
}  // namespace cuvee::sim::test
