// NVML, against nvml.h's documentation and the driver API's answers. It needs two GPUs.

#include <cuda.h>
#include <nvml.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <string>

#include "cuda/check.h"

namespace {

nvmlDevice_t device_at(unsigned index) {
  nvmlDevice_t device = nullptr;
  REQUIRE_OK(nvmlDeviceGetHandleByIndex(index, &device));
  return device;
}

std::string uuid_of(nvmlDevice_t device) {
  char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
  REQUIRE_OK(nvmlDeviceGetUUID(device, uuid, sizeof uuid));
  return uuid;
}

void sessions_are_counted() {
  unsigned count = 0;
  CHECK_STATUS(nvmlDeviceGetCount(&count), NVML_ERROR_UNINITIALIZED);
  REQUIRE_OK(nvmlInit());
  CHECK_OK(nvmlInit());
  CHECK_OK(nvmlShutdown());
  CHECK_OK(nvmlDeviceGetCount(&count));
  CHECK(count == 2);
  CHECK_OK(nvmlShutdown());
  CHECK_STATUS(nvmlShutdown(), NVML_ERROR_UNINITIALIZED);
}

void a_child_can_still_choose_its_gpu_and_start_the_driver() {
  nvmlMemory_t memory{};
  CHECK_OK(nvmlDeviceGetMemoryInfo(device_at(1), &memory));
  CHECK(memory.free > 0 && memory.free + memory.used == memory.total);
  setenv("CUDA_VISIBLE_DEVICES", uuid_of(device_at(1)).c_str(), 1);
  if (fork() == 0) {
    int count = 0;
    _exit(cuInit(0) == CUDA_SUCCESS && cuDeviceGetCount(&count) == CUDA_SUCCESS && count == 1 ? 0 : 1);
  }
  int status = -1;
  wait(&status);
  CHECK(status == 0);
  unsetenv("CUDA_VISIBLE_DEVICES");
}

void a_gpu_is_described_as_the_driver_describes_it(CUdevice ordinal) {
  char id[32], name[96], expected_name[96];
  nvmlDevice_t device = nullptr, same = nullptr;
  REQUIRE_OK(cuDeviceGetPCIBusId(id, sizeof id, ordinal));
  REQUIRE_OK(nvmlDeviceGetHandleByPciBusId(id, &device));
  nvmlPciInfo_t pci{};
  CHECK_OK(nvmlDeviceGetPciInfo(device, &pci));
  CHECK(std::string("0000") + id == pci.busId);
  CHECK_OK(nvmlDeviceGetName(device, name, sizeof name));
  CHECK_OK(cuDeviceGetName(expected_name, sizeof expected_name, ordinal));
  CHECK(std::string(name) == expected_name);
  CHECK_OK(nvmlDeviceGetHandleByUUID(uuid_of(device).c_str(), &same));
  unsigned index = 0;
  CHECK_OK(nvmlDeviceGetIndex(device, &index));
  CHECK(same == device && device_at(index) == device);

  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    CHECK_OK(cuDeviceGetAttribute(&value, which, ordinal));
    return value;
  };
  int major = 0, minor = 0;
  unsigned megahertz = 0, bits = 0;
  CHECK_OK(nvmlDeviceGetCudaComputeCapability(device, &major, &minor));
  CHECK(major == attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
  CHECK(minor == attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
  CHECK_OK(nvmlDeviceGetMaxClockInfo(device, NVML_CLOCK_MEM, &megahertz));
  CHECK(static_cast<int>(megahertz) == attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) / 1000);
  CHECK_OK(nvmlDeviceGetMemoryBusWidth(device, &bits));
  CHECK(static_cast<int>(bits) == attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH));
  nvmlDeviceArchitecture_t architecture = 0;
  CHECK_OK(nvmlDeviceGetArchitecture(device, &architecture));
  CHECK((architecture == NVML_DEVICE_ARCH_AMPERE) == (major == 8 && minor < 9));
}

void an_allocation_shows_as_used_memory_and_a_process() {
  constexpr std::size_t kSize = 64 << 20;
  unsigned count = 0;
  CHECK_OK(nvmlDeviceGetComputeRunningProcesses(device_at(0), &count, nullptr));
  CUcontext context = nullptr;
  CUdeviceptr address = 0;
  nvmlMemory_v2_t before{.version = nvmlMemory_v2}, after = before;
  REQUIRE_OK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK_OK(nvmlDeviceGetMemoryInfo_v2(device_at(0), &before));
  REQUIRE_OK(cuCtxSetCurrent(context));
  REQUIRE_OK(cuMemAlloc(&address, kSize));
  CHECK_OK(nvmlDeviceGetMemoryInfo_v2(device_at(0), &after));
  CHECK(after.used >= before.used + kSize && after.free <= before.free - kSize);

  nvmlProcessInfo_t process{};
  CHECK_STATUS(nvmlDeviceGetComputeRunningProcesses(device_at(0), &count, nullptr), NVML_ERROR_INSUFFICIENT_SIZE);
  REQUIRE_OK(nvmlDeviceGetComputeRunningProcesses(device_at(0), &(count = 1), &process));
  CHECK(static_cast<pid_t>(process.pid) == getpid());
}

void the_versions_agree_with_the_driver() {
  int version = 0, expected = 0;
  char release[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE], library[NVML_SYSTEM_NVML_VERSION_BUFFER_SIZE];
  CHECK_OK(nvmlSystemGetCudaDriverVersion(&version));
  CHECK_OK(cuDriverGetVersion(&expected));
  CHECK(version == expected);
  CHECK_OK(nvmlSystemGetDriverVersion(release, sizeof release));
  CHECK_OK(nvmlSystemGetNVMLVersion(library, sizeof library));
  CHECK(std::stoi(release) >= 580 && library == std::to_string(expected / 1000) + "." + release);
}

void bad_arguments_are_refused() {
  char name[4];
  nvmlDevice_t device = nullptr;
  nvmlMemory_v2_t unversioned{};
  unsigned current = 0, pending = 0;
  CHECK_STATUS(nvmlDeviceGetHandleByIndex(2, &device), NVML_ERROR_INVALID_ARGUMENT);
  CHECK_STATUS(nvmlDeviceGetHandleByUUID("GPU-none", &device), NVML_ERROR_NOT_FOUND);
  CHECK_STATUS(nvmlDeviceGetHandleByPciBusId("ffff:ff:1f.0", &device), NVML_ERROR_NOT_FOUND);
  CHECK_STATUS(nvmlDeviceGetHandleByPciBusId("none", &device), NVML_ERROR_INVALID_ARGUMENT);
  CHECK_STATUS(nvmlDeviceGetName(nullptr, name, sizeof name), NVML_ERROR_INVALID_ARGUMENT);
  CHECK_STATUS(nvmlDeviceGetName(device_at(0), name, sizeof name), NVML_ERROR_INSUFFICIENT_SIZE);
  CHECK_STATUS(nvmlDeviceGetCount(nullptr), NVML_ERROR_INVALID_ARGUMENT);
  CHECK_STATUS(nvmlDeviceGetMemoryInfo_v2(device_at(0), &unversioned), NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
  CHECK_STATUS(nvmlDeviceGetMigMode(device_at(0), &current, &pending), NVML_ERROR_NOT_SUPPORTED);
  CHECK(std::string(nvmlErrorString(NVML_ERROR_NOT_SUPPORTED)) == "Not Supported");
}

}  // namespace

int main() {
  // NVML shows every GPU, whatever this says.
  setenv("CUDA_VISIBLE_DEVICES", "1", 1);
  sessions_are_counted();
  REQUIRE_OK(nvmlInit());
  a_child_can_still_choose_its_gpu_and_start_the_driver();
  REQUIRE_OK(cuInit(0));
  for (const CUdevice ordinal : {0, 1}) a_gpu_is_described_as_the_driver_describes_it(ordinal);
  an_allocation_shows_as_used_memory_and_a_process();
  the_versions_agree_with_the_driver();
  bad_arguments_are_refused();
  return check::summary();
}
