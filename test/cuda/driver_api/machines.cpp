// What depends on the machine: GPUs that reach each other or do not, and GPUs with no memory of their own.

#include <algorithm>

#include "harness.h"

namespace {

// A context on device 1, current while this lives.
class SecondGpu {
 public:
  SecondGpu() {
    REQUIRE_OK(cuDeviceCanAccessPeer(&reaches_first, 1, 0));
    REQUIRE_OK(cuCtxCreate(&context, nullptr, 0, 1));
    REQUIRE_OK(cuModuleLoad(&module_, built_file("kernels.fatbin").c_str()));
  }
  SecondGpu(const SecondGpu&) = delete;
  ~SecondGpu() { CHECK_OK(cuCtxDestroy(context)); }

  CUfunction function(const char* name) const {
    CUfunction found = nullptr;
    REQUIRE_OK(cuModuleGetFunction(&found, module_, name));
    return found;
  }

  // Stores 5, and raises it to 31 with atomics that PCIe lacks.
  void check_kernels_reach(CUdeviceptr address) const {
    CHECK_OK(launch(function("store"), {}, nullptr, address, 5));
    CHECK_OK(launch(function("raise_to_thread"), {1, 32}, nullptr, address));
    CHECK(read_int(address) == 31);
  }

  CUcontext const first = current_context();
  CUcontext context = nullptr;
  int reaches_first = 0;

 private:
  CUmodule module_ = nullptr;
};

}  // namespace

TEST("two-gpus", "a peer's kernels and copies reach memory from before and after access was enabled") {
  const CUdeviceptr before = device_int();
  const SecondGpu second;
  std::printf("peer access: %d\n", second.reaches_first);
  if (second.reaches_first == 0) return;
  REQUIRE_OK(cuCtxEnablePeerAccess(second.first, 0));
  CHECK_STATUS(cuCtxEnablePeerAccess(second.first, 0), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  const Bytes bytes = random_bytes(100'001);
  CHECK_OK(cuCtxPushCurrent(second.first));
  const CUdeviceptr after = device_bytes(bytes);
  CHECK_OK(cuCtxPopCurrent(nullptr));

  const CUdeviceptr own = allocate(bytes.size());
  CHECK_OK(cuMemcpyDtoD(own, after, bytes.size()));
  CHECK(read_bytes(own, bytes.size()) == bytes);
  CHECK_OK(cuMemsetD8(after, 3, 10));
  CHECK(read_bytes(after, 10) == Bytes(10, 3));
  for (const CUdeviceptr address : {before, after}) second.check_kernels_reach(address);
}

TEST("two-gpus", "a pool lets a peer use what it has lent and what it lends later") {
  const CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemoryPool pool = nullptr;
  CUdeviceptr before = 0, after = 0;
  REQUIRE_OK(cuMemPoolCreate(&pool, &properties));
  CUstream stream = new_stream();
  REQUIRE_OK(cuMemAllocFromPoolAsync(&before, 4, pool, stream));
  const SecondGpu second;
  CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, 1}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CHECK_STATUS(cuMemPoolSetAccess(pool, &access, 1), second.reaches_first ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE);
  CHECK_OK(cuMemPoolGetAccess(&access.flags, pool, &access.location));
  CHECK((access.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE) == (second.reaches_first != 0));
  REQUIRE_OK(cuMemAllocFromPoolAsync(&after, 4, pool, stream));
  CHECK_OK(cuStreamSynchronize(stream));
  for (const CUdeviceptr address : {before, after}) {
    if (second.reaches_first != 0) second.check_kernels_reach(address);
    CHECK_OK(cuMemFree(address));
  }
  CHECK_OK(cuMemPoolDestroy(pool));
}

TEST("two-gpus", "a peer can be given access to a mapping") {
  const CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  std::size_t size = 0;
  CUmemGenericAllocationHandle handle = 0;
  CUdeviceptr address = 0;
  REQUIRE_OK(cuMemGetAllocationGranularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  REQUIRE_OK(cuMemCreate(&handle, size, &properties, 0));
  REQUIRE_OK(cuMemAddressReserve(&address, size, 0, 0, 0));
  REQUIRE_OK(cuMemMap(address, size, 0, handle, 0));
  CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CHECK_OK(cuMemSetAccess(address, size, &access, 1));
  const SecondGpu second;
  access.location.id = 1;
  CHECK((cuMemSetAccess(address, size, &access, 1) == CUDA_SUCCESS) == (second.reaches_first != 0));
  if (second.reaches_first != 0) second.check_kernels_reach(address);
  CHECK_OK(cuMemUnmap(address, size));
  CHECK_OK(cuMemAddressFree(address, size));
  CHECK_OK(cuMemRelease(handle));
}

TEST("machine", "each device says what it is") {
  int count = 0;
  CHECK_OK(cuDeviceGetCount(&count));
  for (int device = 0; device < count; ++device) {
    char name[100];
    int integrated = 0;
    CUuuid uuid{};
    CHECK_OK(cuDeviceGetName(name, sizeof name, device));
    CHECK_OK(cuDeviceGetAttribute(&integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED, device));
    CHECK_OK(cuDeviceGetUuid(&uuid, device));
    std::printf("device: %s; %s; GPU", name, integrated != 0 ? "integrated" : "discrete");
    for (int i = 0; i < 16; ++i) {
      std::printf("%s%02x", i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "",
                  static_cast<unsigned char>(uuid.bytes[i]));
    }
    std::printf("\n");
  }
}

// driver_api_test.py runs this on an APU that has 512 MiB set aside.
TEST("machine", "kernels and copies agree on memory near both ends of a gigabyte, and on a small allocation") {
  constexpr std::size_t kLarge = std::size_t{1} << 30;
  constexpr int kCount = 20'000;
  const CUdeviceptr large = allocate(kLarge);
  for (const CUdeviceptr address : {large, large + kLarge - kCount * 4, allocate(kCount * 4)}) {
    std::vector<int> values = check::random_values<int>(kCount, 0, 1000), found(kCount);
    CHECK_OK(cuMemcpyHtoD(address, values.data(), kCount * 4));
    CHECK_OK(launch(kernel("add"), {(kCount + 255) / 256, 256}, nullptr, address, 2, kCount));
    CHECK_OK(launch(kernel("raise_to_thread"), {1, 32}, nullptr, address));
    CHECK_OK(cuMemcpyDtoH(found.data(), address, kCount * 4));
    for (int& value : values) value += 2;
    values[0] = std::max(values[0], 31);
    CHECK(check::same(found, values));
  }
}

TEST("machine", "a small upload takes its turn behind a running kernel, and the call does not wait") {
  const CUdeviceptr number = device_int(1);
  CUstream stream = new_stream();
  const int seven = 7;
  CHECK_OK(launch("append_digit", stream, number, 2));
  KernelGate gate(stream);
  CHECK_OK(launch("append_digit", stream, number, 3));
  CHECK_OK(cuMemcpyHtoDAsync(number, &seven, sizeof seven, stream));
  CHECK_OK(launch("append_digit", stream, number, 4));
  gate.open();
  CHECK_OK(cuStreamSynchronize(stream));
  CHECK(read_int(number) == 74);
}
