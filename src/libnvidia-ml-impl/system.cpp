#include <cuda.h>

#include "libnvidia-ml-impl/session.h"
#include "support/format.h"

using namespace cuvee::nvml;

namespace {

// Programs compare it with the oldest that their CUDA runs on. This one came with CUDA 13.0.
constexpr std::string_view kDriverRelease = "580.65.06";
static_assert(CUDA_VERSION == 13000);

}  // namespace

nvmlReturn_t nvmlInit() { return nvmlInit_v2(); }
nvmlReturn_t nvmlInit_v2() { return nvmlInitWithFlags(0); }

nvmlReturn_t nvmlInitWithFlags(unsigned flags) { return begin_session((flags & NVML_INIT_FLAG_NO_GPUS) == 0); }

nvmlReturn_t nvmlShutdown() { return end_session(); }

const char* nvmlErrorString(nvmlReturn_t result) {
  switch (result) {
    case NVML_SUCCESS: return "Success";
    case NVML_ERROR_UNINITIALIZED: return "Uninitialized";
    case NVML_ERROR_INVALID_ARGUMENT: return "Invalid Argument";
    case NVML_ERROR_NOT_SUPPORTED: return "Not Supported";
    case NVML_ERROR_NOT_FOUND: return "Not Found";
    case NVML_ERROR_INSUFFICIENT_SIZE: return "Insufficient Size";
    case NVML_ERROR_DRIVER_NOT_LOADED: return "Driver Not Loaded";
    case NVML_ERROR_GPU_IS_LOST: return "GPU is lost";
    case NVML_ERROR_MEMORY: return "Insufficient Memory";
    case NVML_ERROR_ARGUMENT_VERSION_MISMATCH: return "Argument Version Mismatch";
    default: return "Unknown Error";
  }
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned size) {
  return call([&] { copy_text(kDriverRelease, version, size); });
}

// This and the next need no session.
nvmlReturn_t nvmlSystemGetNVMLVersion(char* version, unsigned size) {
  return guarded([&] { copy_text(cuvee::format("{}.{}", CUDA_VERSION / 1000, kDriverRelease), version, size); });
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int* version) {
  return guarded([&] { out(version) = CUDA_VERSION; });
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int* version) { return nvmlSystemGetCudaDriverVersion_v2(version); }
