// Starts CUDA's driver API or HIP's module API, which have the same shape, runs a kernel, and checks its result.
//
//   host_cost MODULE BATCHES cuda LIBCUDA
//   host_cost MODULE BATCHES hip LIBAMDHIP64 ROCR SIMULATOR
//
// It prints the microseconds of CPU time and of real time from before the libraries are loaded to the end of the first
// kernel. Then it launches the kernel in batches, for callgrind and strace, and prints how often and how many
// allocations that took.

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <span>
#include <string>
#include <vector>

#include "gpu-sim/attach.h"

namespace {

thread_local long allocations = 0;

// Few enough that neither runtime waits for the GPU.
constexpr int kBatch = 50;
constexpr int kThreads = 32;

void insist(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "host_cost: failed: %s\n", what);
  std::exit(1);
}

long microseconds(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000 + time.tv_nsec / 1000;
}

void* open_library(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  if (library == nullptr) insist(false, dlerror());
  return library;
}

void attach_simulator(const char* rocr, const char* simulator) {
  const auto attach =
      reinterpret_cast<cuvee::sim::AttachFunction>(dlsym(open_library(simulator), cuvee::sim::kAttachSymbol));
  char error[256] = "";
  insist(attach(open_library(rocr), std::getenv("CUVEE_SIM"), nullptr, error, sizeof error), error);
}

struct Runtime {
  void* library;
  bool is_hip;

  template <class... Arguments>
  auto find(const char* cuda, const char* hip) const {
    void* function = dlsym(library, is_hip ? hip : cuda);
    insist(function != nullptr, is_hip ? hip : cuda);
    return reinterpret_cast<int (*)(Arguments...)>(function);
  }

  template <class... Arguments>
  void call(const char* cuda, const char* hip, Arguments... arguments) const {
    insist(find<Arguments...>(cuda, hip)(arguments...) == 0, is_hip ? hip : cuda);
  }
};

struct Launch {
  int (*launch_kernel)(void*, int, int, int, int, int, int, int, void*, void**, void**);
  void* kernel;
  void** parameters;

  int operator()() const { return launch_kernel(kernel, 1, 1, 1, kThreads, 1, 1, 0, nullptr, parameters, nullptr); }
};

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier): glibc's name.
extern "C" void* __libc_malloc(std::size_t size);

extern "C" [[gnu::visibility("default")]] void* malloc(std::size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}

// Callgrind counts what happens inside this function, by its name.
extern "C" [[gnu::noinline]] int counted_launches(const void* launch) {
  int errors = 0;
  for (int i = 0; i < kBatch; ++i) errors |= (*static_cast<const Launch*>(launch))();
  return errors;
}

int main(int argc, char** argv) {
  const std::span words(argv, argc);
  const bool is_hip = argc == 7 && std::string(words[3]) == "hip";
  insist(is_hip || argc == 5, "reading the command line");
  const int batches = std::stoi(words[2]);
  const long cpu_start = microseconds(CLOCK_PROCESS_CPUTIME_ID), real_start = microseconds(CLOCK_MONOTONIC);

  if (is_hip) attach_simulator(words[5], words[6]);
  const Runtime runtime{open_library(words[4]), is_hip};
  void *context = nullptr, *module = nullptr, *kernel = nullptr, *x = nullptr, *y = nullptr;
  runtime.call("cuInit", "hipInit", 0);
  runtime.call("cuDevicePrimaryCtxRetain", "hipDevicePrimaryCtxRetain", &context, 0);
  runtime.call("cuCtxSetCurrent", "hipCtxSetCurrent", context);
  runtime.call("cuModuleLoad", "hipModuleLoad", &module, words[1]);
  runtime.call("cuModuleGetFunction", "hipModuleGetFunction", &kernel, module, "saxpy");
  std::vector<float> values(kThreads, 1);
  const std::size_t bytes = values.size() * sizeof(float);
  for (void** buffer : {&x, &y}) {
    runtime.call("cuMemAlloc_v2", "hipMalloc", buffer, bytes);
    runtime.call("cuMemcpyHtoD_v2", "hipMemcpyHtoD", *buffer, values.data(), bytes);
  }
  int n = kThreads;
  float a = 2;
  void* parameters[] = {&n, &a, &x, &y};
  const Launch launch{runtime.find<void*, int, int, int, int, int, int, int, void*, void**, void**>(
                          "cuLaunchKernel", "hipModuleLaunchKernel"),
                      kernel, parameters};
  insist(launch() == 0, "the first launch");
  runtime.call("cuCtxSynchronize", "hipDeviceSynchronize");
  const long cpu = microseconds(CLOCK_PROCESS_CPUTIME_ID) - cpu_start,
             real = microseconds(CLOCK_MONOTONIC) - real_start;

  long allocations_in_launches = 0;
  for (int batch = 0; batch < batches; ++batch) {
    allocations = 0;
    // Neither runtime makes these two calls, which mark the batch in strace's list.
    getppid();
    insist(counted_launches(&launch) == 0, "a launch");
    getpgrp();
    allocations_in_launches += allocations;
    runtime.call("cuCtxSynchronize", "hipDeviceSynchronize");
  }
  runtime.call("cuMemcpyDtoH_v2", "hipMemcpyDtoH", values.data(), y, bytes);
  const float expected = 1 + a * static_cast<float>(1 + batches * kBatch);
  insist(std::ranges::count(values, expected) == kThreads, "the kernel's result");
  std::printf("%ld %ld %d %ld\n", cpu, real, batches * kBatch, allocations_in_launches);
}
