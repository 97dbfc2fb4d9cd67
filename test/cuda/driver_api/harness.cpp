#include "harness.h"

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string_view>

namespace {

struct Test {
  std::string_view group;
  const char* behaviour;
  void (*body)();
};

std::vector<Test>& tests() {
  static std::vector<Test> all;
  return all;
}

CUmodule loaded_kernels = nullptr;

// The groups of `cuvee doctor --selftest`, with those that are hardest on a GPU last. The others need files from nvcc
// or a certain machine, or provoke a fault that might make the kernel reset a user's card.
constexpr const char* kSelftestGroups[] = {
    "contexts",     "machine",      "memory",      "modules",    "streams",      "printf",       "allocators",
    "images",       "array-memory", "graphs",      "capture",    "conditionals", "variants",     "many-kernels",
    "old-calls",    "error-log",    "bad-handles", "bad-images", "fork",         "interprocess", "threads",
    "many-streams", "cooperative",  "spinning",    "exit",       "assert",       "trap",         "overflow"};

}  // namespace

bool add_test(const char* group, const char* behaviour, void (*body)()) {
  tests().push_back({group, behaviour, body});
  return true;
}

void* look_up(const char* name, int version, cuuint64_t flags, CUdriverProcAddressQueryResult* status) {
  void* function = nullptr;
  CHECK_OK(cuGetProcAddress(name, &function, version, flags, status));
  return function;
}

std::string built_file(const char* name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

std::string native_file(bool is_for_this_gpu) {
  const char* simulated = std::getenv("CUVEE_SIM");
  std::string gpu = simulated == nullptr ? "gfx1100" : std::string(simulated, std::strcspn(simulated, ",:"));
  if (!is_for_this_gpu) gpu = gpu == "gfx1030" ? "gfx1100" : "gfx1030";
  return built_file(("native-" + gpu + ".co").c_str());
}

std::string contents_of(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  return contents.str();
}

CUmodule kernels() {
  if (loaded_kernels == nullptr) REQUIRE_OK(cuModuleLoad(&loaded_kernels, built_file("kernels.fatbin").c_str()));
  return loaded_kernels;
}

CUfunction kernel(const char* name) {
  CUfunction function = nullptr;
  REQUIRE_OK(cuModuleGetFunction(&function, kernels(), name));
  return function;
}

CUdeviceptr allocate(std::size_t size) {
  CUdeviceptr address = 0;
  REQUIRE_OK(cuMemAlloc(&address, size));
  return address;
}

CUdeviceptr device_bytes(const Bytes& bytes) {
  const CUdeviceptr address = allocate(bytes.size());
  REQUIRE_OK(cuMemcpyHtoD(address, bytes.data(), bytes.size()));
  // The copy may return once the bytes are staged.
  REQUIRE_OK(cuStreamSynchronize(nullptr));
  return address;
}

CUdeviceptr device_int(int value) {
  const auto* first = reinterpret_cast<const unsigned char*>(&value);
  return device_bytes({first, first + sizeof value});
}

int* pinned_int(int value) {
  void* memory = nullptr;
  REQUIRE_OK(cuMemAllocHost(&memory, sizeof value));
  return new (memory) int(value);
}

Bytes read_bytes(CUdeviceptr address, std::size_t size) {
  Bytes bytes(size);
  REQUIRE_OK(cuMemcpyDtoH(bytes.data(), address, size));
  return bytes;
}

int read_int(CUdeviceptr address) {
  int value = 0;
  REQUIRE_OK(cuMemcpyDtoH(&value, address, sizeof value));
  return value;
}

CUstream new_stream(unsigned flags) {
  CUstream stream = nullptr;
  REQUIRE_OK(cuStreamCreate(&stream, flags));
  return stream;
}

CUevent new_event(unsigned flags) {
  CUevent event = nullptr;
  REQUIRE_OK(cuEventCreate(&event, flags));
  return event;
}

CUcontext current_context() {
  CUcontext context = nullptr;
  REQUIRE_OK(cuCtxGetCurrent(&context));
  return context;
}

int device_attribute(CUdevice_attribute attribute) {
  int value = 0;
  REQUIRE_OK(cuDeviceGetAttribute(&value, attribute, 0));
  return value;
}

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  if (argc == 2 && std::string_view(argv[1]) == "--list-parts") {
    for (const char* group : kSelftestGroups) std::puts(group);
    return 0;
  }
  const bool is_part = argc == 3 && std::string_view(argv[1]) == "--part";
  const std::string_view group = argc == 2 || is_part ? argv[argc - 1] : "";
  int count = 0;
  CHECK_STATUS(cuDeviceGetCount(&count), CUDA_ERROR_NOT_INITIALIZED);
  REQUIRE_OK(cuInit(0));
  int ran = 0;
  for (const Test& test : tests()) {
    if (test.group != group) continue;
    std::printf("- %s\n", test.behaviour);
    CUcontext context = nullptr;
    REQUIRE_OK(cuCtxCreate(&context, nullptr, 0, 0));
    loaded_kernels = nullptr;
    test.body();
    CHECK_OK(cuCtxDestroy(context));
    ++ran;
  }
  CHECK(ran > 0);
  return check::summary();
}
