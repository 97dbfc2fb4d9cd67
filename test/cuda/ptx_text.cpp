// A program of the driver API alone, which loads PTX as text. With the argument `invalid`, the text has a mistake.

#include <cuda.h>

#include <cstdint>
#include <cstring>
#include <string>

#include "check.h"

namespace {

const std::string kPtx = R"(.version 8.0
.target sm_75
.address_size 64

.global .u32 bias = 1000;

// values[i] = values[i] * factor + bias
.visible .entry scale(.param .u64 values, .param .u32 factor, .param .u32 count) {
  .reg .pred %past_end;
  .reg .u32 %block, %width, %index, %count, %value, %factor, %bias;
  .reg .u64 %address;
  mov.u32 %block, %ctaid.x;
  mov.u32 %width, %ntid.x;
  mov.u32 %index, %tid.x;
  mad.lo.u32 %index, %block, %width, %index;
  ld.param.u32 %count, [count];
  setp.ge.u32 %past_end, %index, %count;
  @%past_end ret;
  ld.param.u64 %address, [values];
  mad.wide.u32 %address, %index, 4, %address;
  ld.u32 %value, [%address];
  ld.param.u32 %factor, [factor];
  ld.global.u32 %bias, [bias];
  mad.lo.u32 %value, %value, %factor, %bias;
  st.u32 [%address], %value;
  ret;
}
)";

void a_kernel_from_text_runs() {
  CUmodule module = nullptr;
  CUfunction scale = nullptr;
  REQUIRE_OK(cuModuleLoadData(&module, kPtx.c_str()));
  REQUIRE_OK(cuModuleGetFunction(&scale, module, "scale"));

  auto expected = check::random_values<std::uint32_t>(1000, 0, 4e9);
  const std::size_t bytes = expected.size() * sizeof(std::uint32_t);
  CUdeviceptr values = 0;
  REQUIRE_OK(cuMemAlloc(&values, bytes));
  REQUIRE_OK(cuMemcpyHtoD(values, expected.data(), bytes));
  std::uint32_t factor = 7, count = 990;
  void* arguments[] = {&values, &factor, &count};
  REQUIRE_OK(cuLaunchKernel(scale, 8, 1, 1, 128, 1, 1, 0, nullptr, arguments, nullptr));

  for (std::uint32_t index = 0; index < count; ++index) expected[index] = expected[index] * factor + 1000;
  std::vector<std::uint32_t> actual(expected.size());
  REQUIRE_OK(cuMemcpyDtoH(actual.data(), values, bytes));
  CHECK(check::same(actual, expected));
  CHECK_OK(cuMemFree(values));
  CHECK_OK(cuModuleUnload(module));
}

void invalid_text_is_refused_with_its_line() {
  std::string text = kPtx;
  text.replace(text.find("%factor, %bias;\n  st"), 7, "%typo");
  char log[1000] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log, reinterpret_cast<void*>(sizeof log)};
  CUmodule module = nullptr;
  CHECK_STATUS(cuModuleLoadDataEx(&module, text.c_str(), 2, options, values), CUDA_ERROR_INVALID_PTX);
  CHECK(std::strstr(log, "24") != nullptr);
  CHECK(std::strstr(log, "%typo") != nullptr);
  CHECK_STATUS(cuModuleLoadData(&module, text.c_str()), CUDA_ERROR_INVALID_PTX);
}

}  // namespace

int main(int argc, char** argv) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  REQUIRE_OK(cuInit(0));
  REQUIRE_OK(cuDeviceGet(&device, 0));
  REQUIRE_OK(cuCtxCreate(&context, nullptr, 0, device));
  if (argc > 1 && std::strcmp(argv[1], "invalid") == 0) invalid_text_is_refused_with_its_line();
  a_kernel_from_text_runs();
  CHECK_OK(cuCtxDestroy(context));
  return check::summary();
}
