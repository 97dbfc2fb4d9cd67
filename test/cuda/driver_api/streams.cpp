#include <chrono>
#include <thread>

#include "harness.h"

namespace {

void append_nine(void* number) { *static_cast<int*>(number) = *static_cast<int*>(number) * 10 + 9; }

}  // namespace

TEST("streams", "a stream knows what it was made with") {
  int least = 0, greatest = 0, priority = 1;
  CHECK_OK(cuCtxGetStreamPriorityRange(&least, &greatest));
  CUstream stream = nullptr;
  REQUIRE_OK(cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, -100));
  CHECK_OK(cuStreamGetPriority(stream, &priority));
  CHECK(priority == greatest && greatest < least);
  unsigned flags = 0;
  CHECK_OK(cuStreamGetFlags(stream, &flags));
  CHECK(flags == CU_STREAM_NON_BLOCKING);
  CUcontext context = nullptr, again = nullptr;
  CUdevice device = -1;
  CHECK_OK(cuStreamGetCtx(stream, &context));
  CHECK_OK(cuStreamGetCtx_v2(nullptr, &again, nullptr));
  CHECK_OK(cuStreamGetDevice(stream, &device));
  CHECK(context == current_context() && again == context && device == 0);
  unsigned long long id = 0, legacy_id = 0;
  CHECK_OK(cuStreamGetId(stream, &id));
  CHECK_OK(cuStreamGetId(nullptr, &legacy_id));
  CHECK(id != legacy_id);
  int* number = pinned_int();
  CHECK_OK(launch("store", stream, number, 4));
  CHECK_OK(cuStreamSynchronize(stream));
  CHECK(*number == 4);
  CHECK_STATUS(cuStreamCreate(&stream, 8), CUDA_ERROR_INVALID_VALUE);
}

TEST("streams", "launches, copies and fills return while the stream is held up, and run in order") {
  CUstream stream = new_stream(), other = new_stream();
  const CUdeviceptr number = device_int();
  int *input = pinned_int(1), *output = pinned_int();
  KernelGate gate(stream);
  CHECK_OK(cuMemcpyHtoDAsync(number, input, 4, stream));
  CHECK_OK(launch("append_digit", stream, number, 2));
  CHECK_OK(cuMemcpyDtoHAsync(output, number, 4, stream));
  CHECK_OK(cuMemsetD32Async(number, 0, 1, stream));
  CHECK_STATUS(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
  CHECK_OK(launch("store", other, input, 7));
  CHECK_OK(cuStreamSynchronize(other));
  CHECK(*output == 0);
  gate.open();
  CHECK_OK(cuStreamSynchronize(stream));
  CHECK_OK(cuStreamQuery(stream));
  CHECK(*output == 72 && read_int(number) == 0);
}

TEST("streams", "the legacy stream and blocking streams take turns, and a non-blocking one does not") {
  CUstream first = new_stream(CU_STREAM_DEFAULT), second = new_stream(CU_STREAM_DEFAULT), free = new_stream();
  int* number = pinned_int();
  KernelGate gate(first);
  CHECK_OK(launch("append_digit", first, number, 2));
  CHECK_OK(launch("append_digit", nullptr, number, 3));
  CHECK_OK(launch("append_digit", second, number, 4));
  CHECK_OK(launch("append_digit", free, number, 1));
  CHECK_OK(cuStreamSynchronize(free));
  CHECK_STATUS(cuStreamQuery(second), CUDA_ERROR_NOT_READY);
  gate.open();
  CHECK_OK(cuStreamSynchronize(second));
  CHECK(*number == 1234);
}

TEST("streams", "each thread has its own default stream, which the _ptsz functions use") {
  decltype(&cuStreamQuery) query_own = nullptr;
  REQUIRE_OK(cuGetProcAddress("cuStreamQuery", reinterpret_cast<void**>(&query_own), 7000,
                              CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, nullptr));
  int* number = pinned_int();
  KernelGate gate(CU_STREAM_PER_THREAD);
  CHECK_OK(launch("append_digit", CU_STREAM_PER_THREAD, number, 2));
  CHECK_STATUS(query_own(nullptr), CUDA_ERROR_NOT_READY);
  std::thread([&, context = current_context()] {
    CHECK_OK(cuCtxSetCurrent(context));
    CHECK_OK(query_own(nullptr));
    CHECK_OK(launch("append_digit", CU_STREAM_PER_THREAD, number, 1));
    CHECK_OK(cuStreamSynchronize(CU_STREAM_PER_THREAD));
  }).join();
  CHECK_OK(launch("append_digit", CU_STREAM_LEGACY, number, 3));
  gate.open();
  CHECK_OK(cuStreamSynchronize(CU_STREAM_LEGACY));
  CHECK(*number == 123);
}

TEST("streams", "a wait is for the event's record at the time of the call") {
  CUstream first = new_stream(), second = new_stream();
  CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
  CHECK_OK(cuEventQuery(event));
  CHECK_OK(cuStreamWaitEvent(second, event, 0));
  int* number = pinned_int();
  KernelGate gate(first);
  CHECK_OK(launch("append_digit", first, number, 1));
  CHECK_OK(cuEventRecord(event, first));
  CHECK_OK(cuStreamWaitEvent(second, event, 0));
  CHECK_OK(launch("append_digit", second, number, 2));
  CHECK_STATUS(cuEventQuery(event), CUDA_ERROR_NOT_READY);
  CHECK_OK(cuEventRecordWithFlags(event, new_stream(), CU_EVENT_RECORD_DEFAULT));
  CHECK_OK(cuEventSynchronize(event));
  CHECK_OK(cuEventDestroy(event));
  CHECK_OK(cuStreamDestroy(first));
  CHECK_OK(cuStreamDestroy(second));
  gate.open();
  CHECK_OK(cuCtxSynchronize());
  CHECK(*number == 12);
}

TEST("streams", "the time between events covers what happened between them") {
  using Clock = std::chrono::steady_clock;
  CUevent start = new_event(), end = new_event(), untimed = new_event(CU_EVENT_DISABLE_TIMING);
  float elapsed = 0;
  CHECK_STATUS(cuEventElapsedTime(&elapsed, start, end), CUDA_ERROR_INVALID_HANDLE);
  const Clock::time_point before = Clock::now();
  CHECK_OK(cuEventRecord(start, nullptr));
  CHECK_OK(cuEventSynchronize(start));
  KernelGate gate(nullptr);
  CHECK_OK(cuEventRecord(end, nullptr));
  CHECK_OK(cuEventRecord(untimed, nullptr));
  CHECK_STATUS(cuEventElapsedTime(&elapsed, start, end), CUDA_ERROR_NOT_READY);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  gate.open();
  CHECK_OK(cuCtxSynchronize());
  const std::chrono::duration<float, std::milli> around = Clock::now() - before;
  CHECK_OK(cuEventElapsedTime(&elapsed, start, end));
  CHECK(elapsed > 10 && elapsed < 2 * around.count());
  CHECK_STATUS(cuEventElapsedTime(&elapsed, start, untimed), CUDA_ERROR_INVALID_HANDLE);
}

TEST("streams", "host functions take their turn, and may not call CUDA") {
  CUstream stream = new_stream();
  int* number = pinned_int();
  static CUresult seen, inner;
  seen = CUDA_ERROR_UNKNOWN;
  KernelGate gate(stream);
  CHECK_OK(launch("append_digit", stream, number, 1));
  CHECK_OK(cuLaunchHostFunc(stream, append_nine, number));
  CHECK_OK(launch("append_digit", stream, number, 2));
  const auto callback = [](CUstream own, CUresult status, void* data) {
    seen = status;
    inner = cuStreamSynchronize(own);
    append_nine(data);
  };
  CHECK_OK(cuStreamAddCallback(stream, callback, number, 0));
  gate.open();
  CHECK_OK(cuStreamSynchronize(stream));
  CHECK(*number == 1929 && seen == CUDA_SUCCESS && inner == CUDA_ERROR_NOT_PERMITTED);
}

TEST("streams", "a host function holds up only the streams that wait for it, however many there are") {
  constexpr int kStreams = 1000;
  CUstream held = new_stream(), follower = new_stream();
  CUevent released = new_event(), link = new_event(CU_EVENT_DISABLE_TIMING);
  const CUdeviceptr count = device_int();
  int* number = pinned_int();
  CHECK_OK(cuFuncLoad(kernel("add")));
  HostGate gate(held);
  CHECK_OK(launch("append_digit", held, number, 1));
  CHECK_OK(cuEventRecord(released, held));
  CHECK_OK(cuStreamWaitEvent(follower, released, 0));
  CHECK_OK(launch("append_digit", follower, number, 2));
  for (int i = 0; i < kStreams; ++i) {
    CUstream stream = new_stream();
    CHECK_OK(cuStreamWaitEvent(stream, link, 0));
    CHECK_OK(launch("add", stream, count, 1, 1));
    CHECK_OK(cuEventRecord(link, stream));
  }
  CHECK_OK(cuEventSynchronize(link));
  CHECK(read_int(count) == kStreams && *number == 0);
  gate.open();
  CHECK_OK(cuCtxSynchronize());
  CHECK(*number == 12);
}

TEST("streams", "each of more launches than a queue holds gets its own arguments") {
  const CUdeviceptr sum = device_int();
  CUfunction add = kernel("add"), add_ends = kernel("add_ends");
  struct {
    int values[1000];
  } large{};
  int expected = 0;
  for (int i = 0; i < 9000; ++i) {
    REQUIRE_OK(launch(add, {}, nullptr, sum, i, 1));
    expected += i;
    if (i < 8400) continue;
    large.values[0] = i, large.values[999] = 1;
    REQUIRE_OK(launch(add_ends, {}, nullptr, large, sum));
    expected += i + 1;
  }
  CHECK(read_int(sum) == expected);
}

TEST("streams", "a stream that waits for a value holds up no other, not even the one that writes it") {
  const CUdeviceptr wide = device_bytes(Bytes(8));
  int *number = pinned_int(), *flag = pinned_int(-3);
  CUstream waiting = new_stream();
  CHECK_OK(cuStreamWaitValue64(waiting, wide, 5ULL << 32, CU_STREAM_WAIT_VALUE_EQ));
  CHECK_OK(launch("append_digit", waiting, number, 2));
  CHECK_OK(cuStreamWriteValue32(waiting, address_of(flag), 1, 0));
  CUstream last = new_stream();
  // The comparison is cyclic, so -3 is less.
  CHECK_OK(cuStreamWaitValue32(last, address_of(flag), 0, CU_STREAM_WAIT_VALUE_GEQ));
  CUstreamBatchMemOpParams batch[] = {
      {.waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_32, wide + 4, {4}, CU_STREAM_WAIT_VALUE_AND}},
      {.waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_32, wide + 4, {~2U}, CU_STREAM_WAIT_VALUE_NOR}},
  };
  CHECK_OK(cuStreamBatchMemOp(last, 2, batch, 0));
  CHECK_OK(launch("append_digit", last, number, 3));
  CUstream writer = nullptr;
  for (int i = 0; i < 12; ++i) {
    CHECK_OK(launch("store", writer = new_stream(), number, 1));
    CHECK_OK(cuStreamSynchronize(writer));
  }
  CHECK_STATUS(cuStreamQuery(last), CUDA_ERROR_NOT_READY);
  CHECK_OK(cuStreamWriteValue64(writer, wide, 5ULL << 32, 0));
  CHECK_OK(cuStreamSynchronize(last));
  CHECK(*number == 123);
  CHECK_STATUS(cuStreamWriteValue32(writer, wide + 2, 0, 0), CUDA_ERROR_INVALID_VALUE);
}

TEST("streams", "an event can stand for a whole context, and hold one up") {
  CUstream first = new_stream(), second = new_stream();
  CUevent event = new_event();
  int* number = pinned_int();
  KernelGate gate(first);
  CHECK_OK(launch("append_digit", first, number, 1));
  CHECK_OK(cuCtxRecordEvent(current_context(), event));
  CHECK_OK(cuCtxWaitEvent(current_context(), event));
  CUstream later = new_stream();
  CHECK_OK(launch("append_digit", later, number, 2));
  CHECK_STATUS(cuStreamQuery(second), CUDA_ERROR_NOT_READY);
  gate.open();
  CHECK_OK(cuStreamSynchronize(later));
  CHECK(*number == 12);
}

TEST("streams", "a stream keeps its attributes") {
  CUstream first = new_stream(), second = new_stream();
  CUstreamAttrValue value{.syncPolicy = CU_SYNC_POLICY_YIELD}, read{};
  CHECK_OK(cuStreamSetAttribute(first, CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY, &value));
  CHECK_OK(cuStreamCopyAttributes(second, first));
  CHECK_OK(cuStreamGetAttribute(second, CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY, &read));
  CHECK(read.syncPolicy == CU_SYNC_POLICY_YIELD);
}

TEST("cooperative",
     "grids that fill the GPU meet at their barriers, also from two streams, and a larger one is refused") {
  CUfunction rotate = kernel("rotate");
  int each = 0, rounds = 3;
  constexpr unsigned kShared = 40 << 10;
  CHECK_OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, rotate, 64, kShared));
  const unsigned blocks = each * device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  std::vector<int> values(blocks), expected(blocks);
  for (unsigned i = 0; i < blocks; ++i) values[i] = i, expected[i] = (i + rounds) % blocks;
  CUdeviceptr memory[] = {allocate(blocks * 4), allocate(blocks * 4)};
  for (const CUdeviceptr each_memory : memory) CHECK_OK(cuMemcpyHtoD(each_memory, values.data(), blocks * 4));

  CUstream stream = new_stream(CU_STREAM_DEFAULT);
  void* parameters[] = {&memory[0], &rounds};
  CHECK_STATUS(cuLaunchCooperativeKernel(rotate, blocks + 1, 1, 1, 64, 1, 1, kShared, stream, parameters),
               CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
  CHECK_OK(cuLaunchCooperativeKernel(rotate, blocks, 1, 1, 64, 1, 1, kShared, stream, parameters));
  CUlaunchAttribute attributes[] = {{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = 1}},
                                    {.id = CU_LAUNCH_ATTRIBUTE_PRIORITY, .value = {.priority = -1}}};
  const CUlaunchConfig configuration{blocks, 1, 1, 64, 1, 1, kShared, new_stream(CU_STREAM_DEFAULT), attributes, 2};
  parameters[0] = &memory[1];
  CHECK_OK(cuLaunchKernelEx(&configuration, rotate, parameters, nullptr));
  for (const CUdeviceptr each_memory : memory) {
    CHECK_OK(cuMemcpyDtoH(values.data(), each_memory, blocks * 4));
    CHECK(check::same(values, expected));
  }
}
