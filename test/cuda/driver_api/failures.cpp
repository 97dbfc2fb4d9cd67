// Each group here needs a process of its own, and driver_api_test.py checks what it prints.

#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "harness.h"

namespace {

// More than there are hardware queues. Returns the last.
CUstream endless_streams() {
  CUstream stream = nullptr;
  for (int i = 0; i < 8; ++i) const KernelGate never_opened(stream = new_stream());
  return stream;
}

// `fail` enqueues a kernel that fails, while other streams run ones that would never end.
template <class Fail>
void check_sticky(CUresult error, Fail fail) {
  CUstream stream = new_stream();
  CUevent after = new_event();
  const CUdeviceptr memory = device_int();
  int* host = pinned_int();
  static std::atomic<CUresult> seen;
  KernelGate gate(stream);
  CHECK_OK(fail(stream));
  CHECK_OK(cuMemcpyDtoHAsync(host, memory, 4, stream));
  CHECK_OK(cuStreamAddCallback(stream, [](CUstream, CUresult status, void*) { seen = status; }, nullptr, 0));
  CHECK_OK(cuEventRecord(after, stream));
  CUstream busy = endless_streams();
  CUresult waits[2] = {};
  std::thread on_event([&] { waits[0] = cuEventSynchronize(after); });
  std::thread on_stream([&] { waits[1] = cuStreamSynchronize(busy); });
  gate.open();
  CHECK_STATUS(cuCtxSynchronize(), error);
  on_event.join();
  on_stream.join();
  CHECK(waits[0] == error && waits[1] == error);
  while (seen == CUDA_SUCCESS) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  CHECK(seen == error);
  CUdeviceptr more = 0;
  CHECK_STATUS(cuMemAlloc(&more, 4), error);
  CHECK_STATUS(cuStreamQuery(stream), error);
  CHECK_STATUS(launch("nothing", nullptr), error);
  CHECK_STATUS(cuMemcpyDtoH(host, memory, 4), error);
}

}  // namespace

TEST("fault", "a wild pointer is sticky, and reaches every waiting thread") {
  check_sticky(CUDA_ERROR_ILLEGAL_ADDRESS,
               [](CUstream stream) { return launch("store", stream, CUdeviceptr{0x7000}, 1); });
}

TEST("trap", "a trap is sticky, and reaches every waiting thread") {
  check_sticky(CUDA_ERROR_LAUNCH_FAILED, [](CUstream stream) { return launch("give_up", stream); });
}

TEST("trap", "a new context works after a trap") {
  const CUdeviceptr number = device_int(1);
  CHECK_OK(launch("append_digit", nullptr, number, 2));
  CHECK(read_int(number) == 12);
}

TEST("overflow", "recursion that outgrows the stack is sticky, and reaches every waiting thread") {
  check_sticky(CUDA_ERROR_HARDWARE_STACK_ERROR,
               [](CUstream stream) { return launch("recurse", stream, device_int(), 100'000); });
}

TEST("overflow", "an alloca works up to the size of the stack, and fails beyond it") {
  const CUdeviceptr to = device_int();
  CHECK_OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 2048));
  CHECK_OK(launch("use_stack", nullptr, to, size_t{2048}));
  CHECK(read_int(to) == 3);
  CHECK_OK(launch("use_stack", nullptr, to, size_t{1} << 32));
  CHECK_STATUS(cuCtxSynchronize(), CUDA_ERROR_HARDWARE_STACK_ERROR);
}

TEST("illegal", "an illegal instruction is sticky, and reaches every waiting thread") {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  REQUIRE_OK(cuModuleLoad(&module, native_file().c_str()));
  REQUIRE_OK(cuModuleGetFunction(&function, module, "run_nonsense"));
  check_sticky(CUDA_ERROR_ILLEGAL_INSTRUCTION, [&](CUstream stream) { return launch(function, {}, stream); });
}

TEST("assert", "a failed assertion is sticky, and reaches every waiting thread") {
  CHECK_OK(launch("insist", nullptr, 42));
  CHECK_OK(cuCtxSynchronize());
  check_sticky(CUDA_ERROR_ASSERT, [](CUstream stream) { return launch("insist", stream, 41); });
}

TEST("printf", "what a kernel prints is out after each kind of wait") {
  CUevent event = new_event();
  const CUdeviceptr number = device_int();
  CHECK_OK(cuCtxSetLimit(CU_LIMIT_PRINTF_FIFO_SIZE, 1 << 16));
  for (int i = 0; i < 4; ++i) {
    CHECK_OK(launch("greet", nullptr, i));
    if (i == 0) CHECK_OK(cuCtxSynchronize());
    if (i == 1) CHECK_OK(cuStreamSynchronize(nullptr));
    if (i == 2) CHECK(cuEventRecord(event, nullptr) == CUDA_SUCCESS && cuEventSynchronize(event) == CUDA_SUCCESS);
    if (i == 3) read_int(number);
    std::printf("host says %d\n", i);
  }
  CHECK_STATUS(cuCtxSetLimit(CU_LIMIT_PRINTF_FIFO_SIZE, 1 << 20), CUDA_ERROR_INVALID_VALUE);
}

TEST("fork", "a child of fork gets an error, and its parent goes on") {
  const CUdeviceptr number = device_int(6);
  const pid_t child = fork();
  if (child == 0) {
    const bool refused = cuMemFree(number) == CUDA_ERROR_NOT_INITIALIZED && cuInit(0) == CUDA_ERROR_NOT_INITIALIZED;
    std::exit(refused ? 0 : 1);
  }
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  CHECK(read_int(number) == 6);
}

// Made before the driver starts, so destroyed after it has stopped.
static struct FreedLast {
  CUdeviceptr memory = 0;
  ~FreedLast() {
    if (memory == 0) return;
    CHECK_STATUS(cuMemFree(memory), CUDA_ERROR_DEINITIALIZED);
    CHECK_STATUS(cuCtxSynchronize(), CUDA_ERROR_DEINITIALIZED);
    check::summary();
  }
} freed_last;

TEST("exit", "exit with work in flight ends the process, and static destructors get an error") {
  freed_last.memory = device_int();
  CHECK_OK(cuLaunchHostFunc(endless_streams(), [](void*) { std::abort(); }, nullptr));
  std::exit(0);
}
