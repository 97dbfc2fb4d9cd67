#include <cuda.h>
#include <dlfcn.h>

#include <cstring>

#include "libnvidia-ml-impl/gpu.h"
#include "support/error.h"
#include "support/installation.h"

// cuda.h has made `function` the name of its newest version by the time that it is quoted.
#define CUVEE_QUOTE(function) #function
#define CUVEE_DRIVER(function) driver.find<decltype(function)>(CUVEE_QUOTE(function))

namespace cuvee::nvml {
namespace {

// cuvee's own libcuda, whichever the program's search path holds.
class Driver {
 public:
  explicit Driver(int flags) : handle_(dlopen(installed_file("libcuda.so.1").c_str(), RTLD_LAZY | flags)) {}
  Driver(const Driver&) = delete;
  ~Driver() {
    if (handle_ != nullptr) dlclose(handle_);
  }

  bool is_loaded() const { return handle_ != nullptr; }

  template <class Function>
  Function* find(const char* name) const {
    void* function = dlsym(handle_, name);
    if (function == nullptr) fail(ErrorKind::internal, "libcuda has no {}.", name);
    return reinterpret_cast<Function*>(function);
  }

 private:
  void* handle_;
};

void require(CUresult result) {
  if (result != CUDA_SUCCESS) fail(ErrorKind::system, "the driver gave error {}.", static_cast<int>(result));
}

std::uint64_t free_memory(const Driver& driver, CUdevice device) {
  CUcontext context = nullptr;
  std::size_t free = 0;
  std::size_t total = 0;
  require(CUVEE_DRIVER(cuDevicePrimaryCtxRetain)(&context, device));
  CUresult result = CUVEE_DRIVER(cuCtxPushCurrent)(context);
  if (result == CUDA_SUCCESS) {
    result = CUVEE_DRIVER(cuMemGetInfo)(&free, &total);
    CUVEE_DRIVER(cuCtxPopCurrent)(&context);
  }
  CUVEE_DRIVER(cuDevicePrimaryCtxRelease)(device);
  require(result);
  return free;
}

Gpu describe(const Driver& driver, CUdevice device, int count) {
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    require(CUVEE_DRIVER(cuDeviceGetAttribute)(&value, which, device));
    return value;
  };
  Gpu gpu{
      .pci_domain = attribute(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID),
      .pci_bus = attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID),
      .pci_device = attribute(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID),
      .pci_id = attribute(CU_DEVICE_ATTRIBUTE_GPU_PCI_DEVICE_ID),
      .capability_major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
      .capability_minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
      .clock_khz = attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
      .memory_clock_khz = attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE),
      .memory_bus_bits = attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH),
      .free_memory = free_memory(driver, device),
  };
  require(CUVEE_DRIVER(cuDeviceGetName)(gpu.name, sizeof gpu.name, device));
  require(CUVEE_DRIVER(cuDeviceGetUuid)(reinterpret_cast<CUuuid*>(gpu.uuid), device));
  require(CUVEE_DRIVER(cuDeviceTotalMem)(&gpu.total_memory, device));
  for (CUdevice peer = 0; peer < std::min(count, 64); ++peer) {
    int can_access = 0;
    require(CUVEE_DRIVER(cuDeviceCanAccessPeer)(&can_access, device, peer));
    if (can_access != 0) gpu.peers |= std::uint64_t{1} << peer;
  }
  return gpu;
}

}  // namespace

std::vector<Gpu> ask_driver() {
  const Driver driver(0);
  if (!driver.is_loaded()) fail(ErrorKind::not_found, "{}", static_cast<const char*>(dlerror()));
  int count = 0;
  require(CUVEE_DRIVER(cuInit)(0));
  require(CUVEE_DRIVER(cuDeviceGetCount)(&count));
  std::vector<Gpu> gpus;
  gpus.reserve(count);
  for (CUdevice device = 0; device < count; ++device) gpus.push_back(describe(driver, device, count));
  return gpus;
}

std::optional<std::uint64_t> free_memory_if_in_use(const Gpu& gpu) {
  const Driver driver(RTLD_NOLOAD);
  int count = 0;
  if (!driver.is_loaded() || CUVEE_DRIVER(cuDeviceGetCount)(&count) != CUDA_SUCCESS) return {};
  for (CUdevice device = 0; device < count; ++device) {
    CUuuid uuid;
    require(CUVEE_DRIVER(cuDeviceGetUuid)(&uuid, device));
    if (std::memcmp(uuid.bytes, gpu.uuid, sizeof uuid) != 0) continue;
    CUdevice current = -1;
    std::size_t free = 0;
    std::size_t total = 0;
    if (CUVEE_DRIVER(cuCtxGetDevice)(&current) == CUDA_SUCCESS && current == device) {
      require(CUVEE_DRIVER(cuMemGetInfo)(&free, &total));
      return free;
    }
    unsigned flags = 0;
    int is_active = 0;
    require(CUVEE_DRIVER(cuDevicePrimaryCtxGetState)(device, &flags, &is_active));
    if (is_active != 0) return free_memory(driver, device);
  }
  return {};
}

}  // namespace cuvee::nvml
