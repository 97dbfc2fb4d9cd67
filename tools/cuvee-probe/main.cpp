// A CUDA program for `cuvee doctor`, which must outlive a ROCr that crashes and a GPU that hangs.
//
//   cuvee-probe      prints "rocr", its file, version and age, and for each GPU "gpu", its target and a description
//   cuvee-probe N    runs a kernel on that GPU, and prints nothing if its result is right
//
// Tabs separate the fields. A failure has a line of prose, and exit status 1.

#include <cuda.h>
#include <dlfcn.h>
#include <hsa/hsa_ext_amd.h>
#include <link.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#define CHECK(function, ...) check(#function, function(__VA_ARGS__))
#define FROM(rocr, function) reinterpret_cast<decltype(&(function))>(dlsym(rocr, #function))

namespace {

constexpr const char* kSquares = R"(.version 7.0
.target sm_70
.address_size 64
.visible .entry squares(.param .u64 to) {
  .reg .u32 %thread, %square;
  .reg .u64 %to;
  mov.u32 %thread, %tid.x;
  ld.param.u64 %to, [to];
  mad.wide.u32 %to, %thread, 4, %to;
  mul.lo.u32 %square, %thread, %thread;
  st.u32 [%to], %square;
})";

void check(const char* function, CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* name = "an unknown error";
  cuGetErrorName(result, &name);
  std::printf("%s returned %s\n", function, name);
  std::exit(1);
}

int attribute(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  CHECK(cuDeviceGetAttribute, &value, which, device);
  return value;
}

// cuvee may have loaded several, and has started one.
void* describe_running_rocr() {
  std::vector<std::string> libraries;
  const auto note = [](dl_phdr_info* library, std::size_t, void* list) {
    if (*library->dlpi_name != '\0') static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(note, &libraries);
  for (const std::string& path : libraries) {
    void* rocr = dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD);
    const auto get_info = rocr != nullptr ? FROM(rocr, hsa_system_get_info) : nullptr;
    const char* version = "";
    if (get_info == nullptr || get_info(HSA_AMD_SYSTEM_INFO_BUILD_VERSION, &version) != HSA_STATUS_SUCCESS) continue;
    std::string number = version;
    std::erase(number, '"');
    const bool is_from_6_2 = dlsym(rocr, "hsa_amd_vmem_address_reserve_align") != nullptr;
    std::printf("rocr\t%s\t%s\t%s\n", std::filesystem::canonical(path).c_str(), number.c_str(),
                is_from_6_2 ? "new" : "old");
    return rocr;
  }
  std::puts("no ROCr is running: the libcuda.so.1 that was loaded is not cuvee's");
  std::exit(1);
}

// CUDA has no such question, so ROCr is asked about the GPU at the same place on the bus.
std::string target_of(CUdevice device, void* rocr) {
  std::vector<hsa_agent_t> agents;
  const auto note = [](hsa_agent_t agent, void* list) {
    static_cast<std::vector<hsa_agent_t>*>(list)->push_back(agent);
    return HSA_STATUS_SUCCESS;
  };
  FROM(rocr, hsa_iterate_agents)(note, &agents);
  for (const hsa_agent_t agent : agents) {
    const auto read = [&](int what, void* to) { FROM(rocr, hsa_agent_get_info)(agent, hsa_agent_info_t(what), to); };
    hsa_device_type_t type{};
    int domain = 0, place = 0;
    char name[65] = "";
    read(HSA_AGENT_INFO_DEVICE, &type);
    if (type != HSA_DEVICE_TYPE_GPU) continue;
    read(HSA_AMD_AGENT_INFO_DOMAIN, &domain);
    read(HSA_AMD_AGENT_INFO_BDFID, &place);
    read(HSA_AGENT_INFO_NAME, name);
    if (domain == attribute(device, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID) &&
        (place >> 8 & 255) == attribute(device, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID) &&
        (place >> 3 & 31) == attribute(device, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)) {
      return name;
    }
  }
  return "unknown";
}

int describe() {
  void* rocr = describe_running_rocr();
  int count = 0;
  CHECK(cuDeviceGetCount, &count);
  for (CUdevice device = 0; device < count; ++device) {
    char name[256] = "";
    std::size_t memory = 0;
    CHECK(cuDeviceGetName, name, sizeof name, device);
    CHECK(cuDeviceTotalMem, &memory, device);
    std::printf("gpu\t%s\t%s, %d multiprocessors, %zu MiB%s\n", target_of(device, rocr).c_str(), name,
                attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), memory >> 20,
                attribute(device, CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0 ? ", integrated" : "");
  }
  return 0;
}

int run_kernel(CUdevice device) {
  constexpr unsigned kThreads = 256;
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  CUdeviceptr memory = 0;
  void* pinned = nullptr;
  void* arguments[] = {&memory};
  CHECK(cuDevicePrimaryCtxRetain, &context, device);
  CHECK(cuCtxSetCurrent, context);
  CHECK(cuModuleLoadData, &module, kSquares);
  CHECK(cuModuleGetFunction, &kernel, module, "squares");
  CHECK(cuMemAlloc, &memory, kThreads * sizeof(unsigned));
  // With such memory, cuvee warns of a slot that has no PCIe atomics.
  CHECK(cuMemAllocHost, &pinned, kThreads * sizeof(unsigned));
  CHECK(cuLaunchKernel, kernel, 1, 1, 1, kThreads, 1, 1, 0, nullptr, arguments, nullptr);
  CHECK(cuMemcpyDtoH, pinned, memory, kThreads * sizeof(unsigned));
  for (unsigned thread = 0; thread < kThreads; ++thread) {
    const unsigned square = static_cast<const unsigned*>(pinned)[thread];
    if (square == thread * thread) continue;
    std::printf("it gave %u for the square of %u\n", square, thread);
    return 1;
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(cuInit, 0);
  return argc > 1 ? run_kernel(std::stoi(argv[1])) : describe();
}
