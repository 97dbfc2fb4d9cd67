// Counts primes on the GPU with the kernel in primes.ptx, which lies beside the program, and checks the count.
// It uses only the driver API, so it needs no CUDA toolkit to run and holds none of NVIDIA's code.
//
//   primes [LIMIT]

#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <vector>

namespace {

constexpr unsigned kThreads = 256;
constexpr unsigned long kHighestLimit = 10'000'000;

void check(CUresult result, const char* action) {
  if (result == CUDA_SUCCESS) return;
  const char* name = "an unknown error";
  cuGetErrorName(result, &name);
  std::fprintf(stderr, "primes: cannot %s: %s\n", action, name);
  std::exit(1);
}

unsigned count_on_gpu(unsigned limit) {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  const std::filesystem::path ptx = std::filesystem::read_symlink("/proc/self/exe").replace_filename("primes.ptx");
  check(cuModuleLoad(&module, ptx.c_str()), "load primes.ptx");
  check(cuModuleGetFunction(&kernel, module, "count_primes"), "find the kernel");

  unsigned count = 0;
  CUdeviceptr counter = 0;
  check(cuMemAlloc(&counter, sizeof count), "allocate");
  check(cuMemcpyHtoD(counter, &count, sizeof count), "write the counter");
  void* arguments[] = {&limit, &counter};
  const unsigned blocks = (limit + kThreads - 1) / kThreads;
  check(cuLaunchKernel(kernel, blocks, 1, 1, kThreads, 1, 1, 0, nullptr, arguments, nullptr), "launch the kernel");
  check(cuMemcpyDtoH(&count, counter, sizeof count), "read the counter");
  return count;
}

unsigned count_by_sieve(unsigned limit) {
  std::vector<bool> has_divisor(limit);
  unsigned count = 0;
  for (unsigned number = 2; number < limit; ++number) {
    if (has_divisor[number]) continue;
    ++count;
    for (unsigned multiple = number; multiple < limit; multiple += number) has_divisor[multiple] = true;
  }
  return count;
}

}  // namespace

int main(int argc, char** argv) {
  char* rest = nullptr;
  const unsigned long limit = std::strtoul(argc > 1 ? argv[1] : "10000", &rest, 10);
  if (argc > 2 || *rest != '\0' || limit == 0 || limit > kHighestLimit) {
    std::fprintf(stderr, "usage: primes [LIMIT], with a limit from 1 to %lu\n", kHighestLimit);
    return 2;
  }

  CUdevice device = 0;
  CUcontext context = nullptr;
  char name[256] = "";
  check(cuInit(0), "start CUDA");
  check(cuDeviceGet(&device, 0), "find a GPU");
  check(cuDeviceGetName(name, sizeof name, device), "read the GPU's name");
  check(cuDevicePrimaryCtxRetain(&context, device), "make a context");
  check(cuCtxSetCurrent(context), "make a context");

  const unsigned on_gpu = count_on_gpu(limit), on_host = count_by_sieve(limit);
  std::printf("%s counts %u primes below %lu. The host counts %u.\n", name, on_gpu, limit, on_host);
  return on_gpu == on_host ? 0 : 1;
}
