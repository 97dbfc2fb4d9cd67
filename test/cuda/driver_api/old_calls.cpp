// Deprecated calls, and the first versions of others.

#include <climits>
#include <cstring>

#include "harness.h"

namespace {

// cuda.h hides the first versions' types.
template <class... Arguments>
CUresult call_first(const char* name, Arguments... arguments) {
  return reinterpret_cast<CUresult (*)(Arguments...)>(look_up(name, 3000))(arguments...);
}

}  // namespace

TEST("old-calls", "a launch can be put together piece by piece") {
  CUfunction report = kernel("report_shape");
  CUdeviceptr to = device_bytes(Bytes(28));
  CHECK_OK(cuFuncSetBlockShape(report, 7, 5, 3));
  CHECK_STATUS(cuFuncSetBlockShape(report, 0, 1, 1), CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuParamSetv(report, 0, &to, sizeof to));
  CHECK_STATUS(cuParamSetv(report, -8, &to, sizeof to), CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuParamSetSize(report, sizeof to));
  CHECK_OK(cuLaunch(report));
  CHECK_OK(cuLaunchGrid(report, 2, 4));
  std::vector<unsigned> seen(7);
  CHECK_OK(cuMemcpyDtoH(seen.data(), to, 28));
  CHECK(check::same(seen, {2, 4, 1, 7, 5, 3, 9 * 105}));

  CUfunction shared = kernel("use_shared"), store = kernel("store");
  CUstream stream = new_stream();
  for (CUfunction function : {shared, store}) {
    CHECK_OK(cuFuncSetBlockShape(function, 1, 1, 1));
    CHECK_OK(cuParamSetv(function, 0, &to, sizeof to));
    CHECK_OK(cuParamSetSize(function, 12));
  }
  CHECK_OK(cuFuncSetSharedSize(shared, 4000));
  CHECK_OK(cuParamSeti(shared, 8, 999));
  CHECK_OK(cuLaunch(shared));
  CHECK(read_int(to) == 321);
  KernelGate gate(stream);
  CHECK_OK(cuParamSetf(store, 8, 1.0F));
  CHECK_OK(cuLaunchGridAsync(store, 1, 1, stream));
  CHECK_OK(cuParamSetf(store, 8, 2.0F));
  gate.open();
  CHECK_OK(cuStreamSynchronize(stream));
  CHECK(read_int(to) == 0x3f800000);
}

TEST("old-calls", "a context lasts until its last user detaches") {
  CUcontext outer = current_context(), context = nullptr, attached = nullptr;
  REQUIRE_OK(cuCtxCreate(&context, nullptr, 0, 0));
  const CUdeviceptr memory = device_int(4);
  CHECK_STATUS(cuCtxAttach(&attached, 1), CUDA_ERROR_INVALID_VALUE);
  CHECK(cuCtxAttach(&attached, 0) == CUDA_SUCCESS && attached == context);
  CHECK_STATUS(cuCtxDetach(outer), CUDA_ERROR_INVALID_CONTEXT);
  CHECK_OK(cuCtxDetach(context));
  CHECK(current_context() == context && read_int(memory) == 4);
  CHECK_OK(cuCtxDetach(context));
  CHECK(current_context() == outer);
  CHECK_STATUS(cuMemFree(memory), CUDA_ERROR_INVALID_VALUE);
}

TEST("old-calls", "the profiler cannot be configured any more") {
  const auto initialize =
      reinterpret_cast<CUresult (*)(const char*, const char*, int)>(look_up("cuProfilerInitialize", 4000));
  CHECK_STATUS(initialize("in", "out", 0), CUDA_ERROR_NOT_SUPPORTED);
}

// NVIDIA's driver wants a context from the first cuCtxCreate for these.
TEST("amd", "the first versions work where they have no device address") {
  size_t whole = 0;
  unsigned total = 0, free = 0, again = 0;
  CHECK_OK(cuDeviceTotalMem(&whole, 0));
  CHECK_OK(call_first("cuDeviceTotalMem", &total, 0));
  CHECK_OK(call_first("cuMemGetInfo", &free, &again));
  CHECK(total == std::min<size_t>(whole, UINT_MAX) && again == total && free > 0);

  const unsigned flat[4] = {8, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1}, deep[6] = {8, 0, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1, 0};
  unsigned shape[6] = {};
  CUarray first = nullptr, second = nullptr;
  REQUIRE_OK(call_first("cuArrayCreate", &first, flat));
  REQUIRE_OK(call_first("cuArray3DCreate", &second, deep));
  CHECK(call_first("cuArrayGetDescriptor", shape, second) == CUDA_SUCCESS &&
        std::memcmp(shape, flat, sizeof flat) == 0);
  CHECK(call_first("cuArray3DGetDescriptor", shape, first) == CUDA_SUCCESS &&
        std::memcmp(shape, deep, sizeof deep) == 0);
  char* text = nullptr;
  REQUIRE_OK(call_first("cuMemAllocHost", &text, 8U));
  CHECK_OK(call_first("cuMemcpyHtoA", first, 0U, "abc", 3U));
  CHECK_OK(call_first("cuMemcpyHtoAAsync", first, 3U, "def", 4U, CUstream{}));
  CHECK_OK(call_first("cuMemcpyAtoA", second, 2U, first, 1U, 6U));
  CHECK_OK(call_first("cuMemcpyAtoHAsync", text, second, 2U, 2U, CUstream{}));
  CHECK_OK(call_first("cuMemcpyAtoH", text + 2, second, 4U, 4U));
  CHECK(std::strcmp(text, "bcdef") == 0);
}

TEST("two-gpus", "kernels launched together wait for the earlier work of both streams, and the later waits for them") {
  int *number = pinned_int(), *counts[2] = {pinned_int(), pinned_int()}, one = 1;
  CUcontext second = nullptr;
  CUDA_LAUNCH_PARAMS list[2];
  void* pointers[2][2] = {{&counts[0], &one}, {&counts[1], &one}};
  list[0] = {kernel("store"), 1, 1, 1, 1, 1, 1, 0, new_stream(), pointers[0]};
  KernelGate gate(list[0].hStream);
  CHECK_OK(launch("append_digit", list[0].hStream, number, 1));

  REQUIRE_OK(cuCtxCreate(&second, nullptr, 0, 1));
  CUmodule module = nullptr;
  CUfunction append = nullptr;
  list[1] = {nullptr, 2, 1, 1, 1, 1, 1, 0, new_stream(), pointers[1]};
  REQUIRE_OK(cuModuleLoad(&module, built_file("kernels.fatbin").c_str()));
  REQUIRE_OK(cuModuleGetFunction(&list[1].function, module, "store"));
  REQUIRE_OK(cuModuleGetFunction(&append, module, "append_digit"));
  CHECK_STATUS(cuLaunchCooperativeKernelMultiDevice(list, 2, 0), CUDA_ERROR_INVALID_VALUE);
  list[1].gridDimX = 1;
  CHECK_OK(cuLaunchCooperativeKernelMultiDevice(list, 2, 0));
  CHECK_OK(launch(append, {}, list[1].hStream, number, 2));
  CHECK(cuStreamQuery(list[1].hStream) == CUDA_ERROR_NOT_READY && *counts[1] == 0);
  gate.open();
  CHECK_OK(cuStreamSynchronize(list[1].hStream));
  CHECK(*counts[0] == 1 && *counts[1] == 1 && *number == 12);
  CHECK_OK(cuCtxDestroy(second));
}
