// More streams than there are hardware queues.

#include <thread>
#include <utility>

#include "harness.h"

namespace {

std::vector<CUstream> new_streams(std::size_t count) {
  std::vector<CUstream> streams(count);
  for (std::size_t i = 0; i < count; ++i) {
    REQUIRE_OK(cuStreamCreateWithPriority(&streams[i], CU_STREAM_NON_BLOCKING, i % 7 == 6 ? -1 : 0));
  }
  return streams;
}

// NVIDIA's driver may wait for running kernels when it loads one.
void load_kernels() {
  for (const char* name : {"add", "append_digit", "mix", "store", "wait_for"}) REQUIRE_OK(cuFuncLoad(kernel(name)));
}

}  // namespace

TEST("many-streams", "thousands of streams wait for each other's kernels, copies and host functions") {
  constexpr unsigned kStreams = 2000, kSteps = 3 * kStreams;
  const std::vector<CUstream> streams = new_streams(kStreams);
  load_kernels();
  // Step i writes element i, from two that earlier steps wrote in other streams. A step that ran early would read zero.
  std::vector<unsigned> expected(kSteps, 1);
  std::vector<CUevent> written(kSteps);
  const CUdeviceptr values = device_bytes(Bytes(kSteps * 4));
  unsigned* seen = nullptr;
  REQUIRE_OK(cuMemAllocHost(reinterpret_cast<void**>(&seen), kSteps * 4));
  CUfunction mix = kernel("mix");
  CHECK_OK(launch("store", streams[0], values, 1));
  KernelGate gate(streams[0]);
  CHECK_OK(cuEventRecord(written[0] = new_event(), streams[0]));
  for (unsigned i = 1; i < kSteps; ++i) {
    CUstream stream = streams[lrand48() % kStreams];
    const unsigned near = i - 1 - lrand48() % std::min(i, 30U), far = lrand48() % i;
    for (const unsigned source : {near, far}) REQUIRE_OK(cuStreamWaitEvent(stream, written[source], 0));
    REQUIRE_OK(launch(mix, {}, stream, values + i * 4, values + near * 4, values + far * 4));
    expected[i] = expected[near] * 3 + expected[far] + 1;
    if (i % 5 == 0) REQUIRE_OK(cuMemcpyDtoHAsync(seen + i, values + i * 4, 4, stream));
    if (i % 50 == 0)
      REQUIRE_OK(cuLaunchHostFunc(stream, [](void* copy) { ++*static_cast<unsigned*>(copy); }, seen + i));
    REQUIRE_OK(cuEventRecord(written[i] = new_event(i % 3 == 0 ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING), stream));
    if (i == 200) gate.open();
  }
  for (CUstream stream : streams) REQUIRE_OK(cuStreamDestroy(stream));
  CHECK_OK(cuCtxSynchronize());
  std::vector<unsigned> found(kSteps);
  CHECK_OK(cuMemcpyDtoH(found.data(), values, kSteps * 4));
  CHECK(check::same(found, expected));
  unsigned wrong_copies = 0;
  for (unsigned i = 5; i < kSteps; i += 5) wrong_copies += seen[i] != expected[i] + (i % 50 == 0);
  CHECK(wrong_copies == 0);
}

TEST("many-streams", "streams that are kept busy leave room for one more") {
  const std::vector<CUstream> busy = new_streams(6);
  CUstream late = new_stream();
  const CUdeviceptr unused = device_int();
  int* flag = pinned_int();
  load_kernels();
  CUfunction store = kernel("store");
  for (int round = 0; __atomic_load_n(flag, __ATOMIC_SEQ_CST) == 0; ++round) {
    for (CUstream stream : busy) REQUIRE_OK(launch(store, {}, stream, unused, round));
    if (round == 100) REQUIRE_OK(launch(store, {}, late, flag, 1));
  }
  CHECK_OK(cuCtxSynchronize());
}

// CUDA does not promise the rest, and NVIDIA's driver keeps to it for as many streams as CUDA_DEVICE_MAX_CONNECTIONS.

TEST("spinning", "a kernel that spins holds up none of a thousand other streams") {
  const std::vector<CUstream> streams = new_streams(1000);
  const CUdeviceptr counts = device_bytes(Bytes(streams.size() * 4));
  int* flag = pinned_int();
  load_kernels();
  CUstream spinner = new_stream();
  CHECK_OK(launch("wait_for", spinner, flag));
  CHECK_OK(launch("append_digit", spinner, flag, 2));
  for (std::size_t i = 0; i < streams.size(); ++i) REQUIRE_OK(launch("store", streams[i], counts + i * 4, 1));
  for (CUstream stream : streams) REQUIRE_OK(cuStreamSynchronize(stream));
  CHECK_OK(launch("store", streams.back(), flag, 1));
  CHECK_OK(cuStreamSynchronize(spinner));
  CHECK(*flag == 12);
}

TEST("spinning", "streams that wait for a spinning kernel leave a queue for the one that releases it") {
  const std::vector<CUstream> streams = new_streams(300);
  const CUdeviceptr counts = device_bytes(Bytes(streams.size() * 4));
  int* flag = pinned_int();
  load_kernels();
  CUstream spinner = new_stream();
  CUevent released = new_event();
  CHECK_OK(launch("wait_for", spinner, flag));
  CHECK_OK(cuEventRecord(released, spinner));
  for (std::size_t i = 0; i < streams.size(); ++i) {
    REQUIRE_OK(launch("append_digit", streams[i], counts + i * 4, 1));
    REQUIRE_OK(cuStreamWaitEvent(streams[i], released, 0));
    REQUIRE_OK(launch("append_digit", streams[i], counts + i * 4, 2));
  }
  CHECK_OK(launch("store", new_stream(), flag, 1));
  CHECK_OK(cuCtxSynchronize());
  std::vector<int> found(streams.size());
  CHECK_OK(cuMemcpyDtoH(found.data(), counts, found.size() * 4));
  CHECK(check::same(found, std::vector<int>(streams.size(), 12)));
}

TEST("spinning", "thirty-one kernels spin until a later one runs, and their streams work on after a rest") {
  std::vector<CUstream> streams(31);
  int* flag = pinned_int();
  load_kernels();
  for (CUstream& stream : streams) CHECK_OK(launch("wait_for", stream = new_stream(), flag));
  CHECK_OK(launch("store", new_stream(), flag, 1));
  CHECK_OK(cuCtxSynchronize());
  // Long enough for the queues that were opened for them to be closed.
  std::this_thread::sleep_for(std::chrono::milliseconds(2300));
  const CUdeviceptr numbers = device_bytes(Bytes(streams.size() * 4));
  for (std::size_t i = 0; i < streams.size(); ++i) CHECK_OK(launch("store", streams[i], numbers + i * 4, 0x01010101));
  CHECK_OK(cuCtxSynchronize());
  CHECK(read_bytes(numbers, streams.size() * 4) == Bytes(streams.size() * 4, 1));
}

TEST("spinning", "copies that wait for a spinning kernel do not hold up the copy that releases it") {
  CUstream spinner = new_stream(), other = new_stream();
  const CUdeviceptr flag = device_int(), number = device_int(5);
  int *input = pinned_int(6), *output = pinned_int();
  const int one = 1;
  int seen = 0;
  load_kernels();
  CHECK_OK(launch("wait_for", spinner, flag));
  CHECK_OK(cuMemcpyHtoDAsync(number, input, 4, spinner));
  CHECK_OK(cuMemcpyDtoHAsync(output, number, 4, spinner));
  CHECK_OK(cuMemcpyDtoHAsync(&seen, number, 4, other));
  CHECK_OK(cuStreamSynchronize(other));
  CHECK_OK(cuMemcpyHtoDAsync(flag, &one, 4, other));
  CHECK_OK(cuStreamSynchronize(spinner));
  CHECK(seen == 5 && *output == 6);
}

TEST("spinning", "a thread that has filled its stream holds up no other") {
  constexpr int kLaunches = 6000;
  CUstream full = new_stream(), other = new_stream();
  const CUdeviceptr count = device_int();
  int* flag = pinned_int();
  load_kernels();
  CHECK_OK(launch("wait_for", full, flag));
  std::atomic<int> launched = 0;
  std::thread filler([&, add = kernel("add")] {
    while (launched < kLaunches && launch(add, {}, full, count, 1, 1) == CUDA_SUCCESS) ++launched;
  });
  for (int before = -1; std::exchange(before, launched) != launched || before == 0;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  CHECK_OK(launch("store", other, flag, 1));
  filler.join();
  CHECK_OK(cuCtxSynchronize());
  CHECK(read_int(count) == kLaunches);
}
