// Sixteen threads at once. `./dev sanitize` runs these under ThreadSanitizer.

#include <cstring>
#include <numeric>
#include <thread>

#include "harness.h"

namespace {

constexpr int kThreads = 16, kRounds = 20, kCount = 100;
constexpr size_t kBytes = kCount * sizeof(int);

// Each runs `body(thread)` in the test's context.
template <class Body>
void on_all_threads(Body body) {
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&body, thread, context = current_context()] {
      CHECK_OK(cuCtxSetCurrent(context));
      body(thread);
    });
  }
}

CUstream own_stream(int thread) {
  return thread % 2 != 0 ? CU_STREAM_PER_THREAD
                         : new_stream(thread % 4 == 0 ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT);
}

}  // namespace

TEST("threads", "sixteen threads allocate, copy and launch on their own streams and a shared one") {
  CUstream shared = new_stream();
  const CUdeviceptr total = device_int();
  kernels();
  on_all_threads([&](int thread) {
    CUfunction add = kernel("add");
    for (int round = 0; round < kRounds; ++round) {
      CUstream stream = own_stream(thread);
      CUevent event = new_event();
      const CUdeviceptr memory = allocate(kBytes);
      std::vector<int> values(kCount, round);
      CHECK_OK(cuMemcpyHtoDAsync(memory, values.data(), kBytes, stream));
      CHECK_OK(launch(add, {2, 64}, stream, memory, 1000, kCount));
      int calls = 0;
      CHECK_OK(cuLaunchHostFunc(stream, [](void* count) { ++*static_cast<int*>(count); }, &calls));
      CHECK_OK(cuEventRecord(event, stream));
      CHECK_OK(cuStreamWaitEvent(shared, event, 0));
      CHECK_OK(launch(add, {2, 64}, shared, memory, thread, kCount));
      CHECK_OK(launch(add, {}, shared, total, 1, 1));
      CHECK_OK(cuStreamSynchronize(shared));
      CHECK(calls == 1);
      CHECK_OK(cuMemcpyDtoH(values.data(), memory, kBytes));
      CHECK(values == std::vector<int>(kCount, round + 1000 + thread));
      CHECK_OK(cuMemFree(memory));
      CHECK_OK(cuEventDestroy(event));
      if (stream != CU_STREAM_PER_THREAD) CHECK_OK(cuStreamDestroy(stream));
    }
  });
  CHECK(read_int(total) == kThreads * kRounds);
}

TEST("threads", "sixteen threads share a pool and an event, and use every kind of memory") {
  CUfunction add = kernel("add");
  CUevent everyones = new_event();
  on_all_threads([&](int thread) {
    CUstream stream = own_stream(thread);
    for (int round = 0; round < kRounds / 2; ++round) {
      CUdeviceptr pooled = 0, managed = 0;
      int* pinned = nullptr;
      std::vector<int> registered(kCount, round);
      REQUIRE_OK(cuMemAllocAsync(&pooled, kBytes, stream));
      REQUIRE_OK(cuMemAllocManaged(&managed, kBytes, CU_MEM_ATTACH_GLOBAL));
      REQUIRE_OK(cuMemAllocHost(reinterpret_cast<void**>(&pinned), kBytes));
      REQUIRE_OK(cuMemHostRegister(registered.data(), kBytes, 0));
      CHECK_OK(cuMemAdvise(managed, kBytes, CU_MEM_ADVISE_SET_READ_MOSTLY, {}));
      CHECK_OK(cuMemcpyHtoDAsync(pooled, registered.data(), kBytes, stream));
      CHECK_OK(cuEventRecord(everyones, stream));
      CHECK_OK(cuStreamWaitEvent(stream, everyones, 0));
      CHECK_OK(cuMemsetD32Async(pooled, 77, 1, stream));
      CHECK_OK(launch(add, {2, 64}, stream, pooled, thread, kCount));
      CHECK_OK(cuMemcpyAsync(managed, pooled, kBytes, stream));
      CHECK_OK(cuMemFreeAsync(pooled, stream));
      CHECK_OK(cuMemcpyAsync(address_of(pinned), managed, kBytes, stream));
      CHECK_OK(round % 2 == 0 ? cuStreamSynchronize(stream) : cuCtxSynchronize());
      CHECK(pinned[0] == 77 + thread && pinned[kCount - 1] == round + thread);
      CHECK_OK(cuMemHostUnregister(registered.data()));
      CHECK_OK(cuMemFreeHost(pinned));
      CHECK_OK(cuMemFree(managed));
    }
  });
}

TEST("threads", "sixteen threads load modules and replay graphs, some in contexts that come and go") {
  const std::string image = contents_of(built_file("kernels.fatbin"));
  on_all_threads([&](int thread) {
    CUcontext own = nullptr;
    if (thread % 4 == 0) REQUIRE_OK(cuCtxCreate(&own, nullptr, 0, 0));
    CUmodule module = nullptr;
    CUfunction add = nullptr;
    REQUIRE_OK(cuModuleLoadData(&module, image.data()));
    REQUIRE_OK(cuModuleGetFunction(&add, module, "add"));
    CUstream stream = new_stream();
    int* sum = pinned_int();
    CUgraph graph = nullptr;
    CUgraphExec replay = nullptr;
    REQUIRE_OK(cuGraphCreate(&graph, 0));
    int count = 1;
    void* parameters[] = {static_cast<void*>(&sum), &thread, &count};
    const CUDA_KERNEL_NODE_PARAMS work{add, 1, 1, 1, 1, 1, 1, 0, parameters};
    CUgraphNode node = nullptr;
    CHECK_OK(cuGraphAddKernelNode(&node, graph, nullptr, 0, &work));
    REQUIRE_OK(cuGraphInstantiate(&replay, graph, 0));
    for (int round = 0; round < kRounds; ++round) CHECK_OK(cuGraphLaunch(replay, stream));
    CHECK_OK(cuStreamSynchronize(stream));
    CHECK(*sum == kRounds * thread);
    CHECK_OK(cuGraphExecDestroy(replay));
    CHECK_OK(cuGraphDestroy(graph));
    CHECK_OK(cuModuleUnload(module));
    if (own != nullptr) CHECK_OK(cuCtxDestroy(own));
  });
}
