// Runs the kernel of kernel.cu from each PTX file on the command line, against the same source on the host.

#include <cuda.h>

#include "../check.h"
#include "work.h"

int main(int argc, char** argv) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  REQUIRE_OK(cuInit(0));
  REQUIRE_OK(cuDeviceGet(&device, 0));
  REQUIRE_OK(cuDevicePrimaryCtxRetain(&context, device));
  REQUIRE_OK(cuCtxSetCurrent(context));

  Settings settings{5, 1.25, {10, 20, 30, 40, 50}};
  std::vector<long long> expected(3 * 50);
  for (std::size_t index = 0; index < expected.size(); ++index)
    expected[index] = work(settings, static_cast<int>(index));
  const std::size_t bytes = expected.size() * sizeof(long long);

  CHECK(argc > 1);
  for (int file = 1; file < argc; ++file) {
    std::printf("%s\n", argv[file]);
    CUmodule module = nullptr;
    CUfunction kernel = nullptr;
    CUdeviceptr out = 0;
    REQUIRE_OK(cuModuleLoad(&module, argv[file]));
    REQUIRE_OK(cuModuleGetFunction(&kernel, module, "run"));
    REQUIRE_OK(cuMemAlloc(&out, bytes));
    void* arguments[] = {&out, &settings};
    REQUIRE_OK(cuLaunchKernel(kernel, 3, 1, 1, 50, 1, 1, 0, nullptr, arguments, nullptr));
    std::vector<long long> actual(expected.size());
    REQUIRE_OK(cuMemcpyDtoH(actual.data(), out, bytes));
    CHECK(check::same(actual, expected));
  }
  return check::summary();
}
