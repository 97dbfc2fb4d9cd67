// Pointer attributes, advice, pools and virtual memory.

#include "harness.h"

namespace {

template <class T>
T attribute_of(CUdeviceptr address, CUpointer_attribute attribute) {
  T value{};
  CHECK_OK(cuPointerGetAttribute(&value, attribute, address));
  return value;
}

cuuint64_t attribute_of(CUmemoryPool pool, CUmemPool_attribute attribute) {
  cuuint64_t value = 1;
  CHECK_OK(cuMemPoolGetAttribute(pool, attribute, &value));
  return value;
}

CUmemLocation device_0{CU_MEM_LOCATION_TYPE_DEVICE, 0};
const CUmemAccessDesc kReadWrite{device_0, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

CUmemoryPool new_pool(size_t max_size = 0) {
  const CUmemPoolProps properties{
      .allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = device_0, .maxSize = max_size};
  CUmemoryPool pool = nullptr;
  REQUIRE_OK(cuMemPoolCreate(&pool, &properties));
  return pool;
}

CUdeviceptr allocate_from(CUmemoryPool pool, size_t size, CUstream stream) {
  CUdeviceptr address = 0;
  REQUIRE_OK(cuMemAllocFromPoolAsync(&address, size, pool, stream));
  return address;
}

}  // namespace

TEST("allocators", "a pointer tells what it points to") {
  const CUdeviceptr device = allocate(100), pinned = address_of(pinned_int());
  CHECK(attribute_of<unsigned>(device + 9, CU_POINTER_ATTRIBUTE_MEMORY_TYPE) == CU_MEMORYTYPE_DEVICE);
  CHECK(attribute_of<unsigned>(pinned, CU_POINTER_ATTRIBUTE_MEMORY_TYPE) == CU_MEMORYTYPE_HOST);
  CHECK(attribute_of<CUcontext>(device, CU_POINTER_ATTRIBUTE_CONTEXT) == current_context());
  CHECK(attribute_of<CUdeviceptr>(device + 9, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) == device);
  CHECK(attribute_of<size_t>(device + 9, CU_POINTER_ATTRIBUTE_RANGE_SIZE) == 100);
  CHECK(attribute_of<cuuint64_t>(device, CU_POINTER_ATTRIBUTE_BUFFER_ID) !=
        attribute_of<cuuint64_t>(pinned, CU_POINTER_ATTRIBUTE_BUFFER_ID));
  const int yes = 1;
  CHECK_OK(cuPointerSetAttribute(&yes, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, device));
  CHECK(attribute_of<int>(device, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS) == 1);

  Bytes bytes(100);
  void* host = bytes.data();
  unsigned type = 9;
  CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_HOST_POINTER, CU_POINTER_ATTRIBUTE_MEMORY_TYPE};
  void* data[] = {&host, &type};
  CHECK_STATUS(cuPointerGetAttribute(&host, CU_POINTER_ATTRIBUTE_HOST_POINTER, device), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address_of(host)),
               CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuPointerGetAttributes(2, attributes, data, address_of(host)));
  CHECK(host == nullptr && type == 0);
  CHECK_OK(cuMemHostRegister(bytes.data(), bytes.size(), CU_MEMHOSTREGISTER_DEVICEMAP));
  const auto mapped = attribute_of<CUdeviceptr>(address_of(&bytes[5]), CU_POINTER_ATTRIBUTE_DEVICE_POINTER);
  CHECK(attribute_of<void*>(mapped, CU_POINTER_ATTRIBUTE_HOST_POINTER) == &bytes[5]);
  CHECK_OK(cuMemHostUnregister(bytes.data()));
}

TEST("allocators", "advice and prefetches are reported for a range whose pages all have them") {
  constexpr size_t kHalf = 64 << 10;
  CUdeviceptr memory = 0;
  REQUIRE_OK(cuMemAllocManaged(&memory, 2 * kHalf, CU_MEM_ATTACH_HOST));
  CHECK(attribute_of<int>(memory, CU_POINTER_ATTRIBUTE_IS_MANAGED) == 1);
  const auto range = [&](CUmem_range_attribute attribute, size_t size) {
    int value = 9;
    CHECK_OK(cuMemRangeGetAttribute(&value, sizeof value, attribute, memory, size));
    return value;
  };
  CUstream stream = new_stream();
  CHECK_OK(cuStreamAttachMemAsync(stream, memory, 0, CU_MEM_ATTACH_SINGLE));
  CHECK_OK(cuMemAdvise(memory, kHalf, CU_MEM_ADVISE_SET_READ_MOSTLY, {}));
  CHECK_OK(cuMemAdvise(memory, kHalf, CU_MEM_ADVISE_SET_ACCESSED_BY, device_0));
  CHECK_OK(OLD(cuMemAdvise, 8000)(memory, kHalf, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, CU_DEVICE_CPU));
  CHECK_OK(cuMemPrefetchAsync(memory, 2 * kHalf, device_0, 0, stream));
  CHECK_OK(OLD(cuMemPrefetchAsync, 8000)(memory + kHalf, kHalf, CU_DEVICE_CPU, stream));
  CHECK(range(CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, kHalf) == 1 &&
        range(CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, 2 * kHalf) == 0);
  CHECK(range(CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION, kHalf) == CU_DEVICE_CPU);
  CHECK(range(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, kHalf) == 0);
  CHECK(range(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, 2 * kHalf) == CU_DEVICE_INVALID);
  CUdeviceptr halves[] = {memory, memory + kHalf};
  size_t sizes[] = {kHalf, kHalf}, start = 0;
  CHECK_OK(cuMemDiscardBatchAsync(halves, sizes, 2, 0, stream));
  CHECK_OK(cuMemDiscardAndPrefetchBatchAsync(halves, sizes, 1, &device_0, &start, 1, 0, stream));
  CHECK_OK(cuMemPrefetchBatchAsync(halves, sizes, 2, &device_0, &start, 1, 0, stream));
  CHECK(range(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, 2 * kHalf) == 0);
  int users[2] = {9, 9};
  void* data = users;
  size_t size = sizeof users;
  CUmem_range_attribute attribute = CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY;
  CHECK_OK(cuMemRangeGetAttributes(&data, &size, &attribute, 1, memory, kHalf));
  CHECK(users[0] == 0 && users[1] == CU_DEVICE_INVALID);
  CHECK_STATUS(cuMemAdvise(allocate(64), 64, CU_MEM_ADVISE_SET_READ_MOSTLY, {}), CUDA_ERROR_INVALID_VALUE);
}

TEST("allocators", "memory that is freed in one stream goes to another only when the first is done with it") {
  CUmemoryPool pool = new_pool();
  CUstream first = new_stream(), second = new_stream();
  int* result = pinned_int();
  KernelGate gate(first);
  const CUdeviceptr busy = allocate_from(pool, 1000, first);
  CHECK_OK(launch("store", first, busy, 5));
  CHECK_OK(cuMemcpyDtoHAsync(result, busy, 4, first));
  CHECK_OK(cuMemFreeAsync(busy, first));
  const CUdeviceptr other = allocate_from(pool, 1000, second);
  CHECK(other != busy);
  CHECK(allocate_from(pool, 1000, first) == busy);
  CHECK_OK(cuMemsetD8Async(busy, 0, 1000, first));
  CHECK_OK(cuMemPoolDestroy(pool));
  gate.open();
  CHECK_OK(cuCtxSynchronize());
  CHECK(*result == 5 && read_int(busy) == 0);
  CHECK_OK(cuMemFree(busy));
  CHECK_OK(cuMemFreeAsync(other, second));
  CHECK_OK(cuMemFreeAsync(allocate(8), second));
}

TEST("allocators", "a pool keeps memory up to its release threshold, until it is trimmed") {
  CUmemoryPool pool = new_pool(64 << 20);
  CHECK_OK(cuMemFreeAsync(allocate_from(pool, 1 << 20, nullptr), nullptr));
  CHECK_OK(cuStreamSynchronize(nullptr));
  CHECK(attribute_of(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) == 0);

  cuuint64_t value = ~cuuint64_t{0};
  CHECK_OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &value));
  const CUdeviceptr memory = allocate_from(pool, 30 << 20, nullptr);
  CHECK(attribute_of<CUmemoryPool>(memory, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE) == pool);
  CHECK(attribute_of(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT) == 30 << 20);
  CUdeviceptr more = 0;
  CHECK_STATUS(cuMemAllocFromPoolAsync(&more, 50 << 20, pool, nullptr), CUDA_ERROR_OUT_OF_MEMORY);
  CHECK_OK(cuMemFreeAsync(memory, nullptr));
  CHECK_OK(cuMemFreeAsync(allocate_from(pool, 50 << 20, nullptr), nullptr));
  CHECK_OK(cuStreamSynchronize(nullptr));
  CHECK(attribute_of(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) >= 50 << 20);
  CHECK_OK(cuMemPoolTrimTo(pool, 0));
  CHECK(attribute_of(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) == 0);
  CHECK(attribute_of(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH) == 50 << 20);
  value = 0;
  CHECK_OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &value));
  CHECK(attribute_of(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH) == 0);
}

TEST("allocators", "cuMemAllocAsync uses the device's current pool, which falls back to the default one") {
  CUmemoryPool pool = new_pool(), first = nullptr, found = nullptr;
  CHECK_OK(cuDeviceGetDefaultMemPool(&first, 0));
  CHECK_OK(cuMemGetDefaultMemPool(&found, &device_0, CU_MEM_ALLOCATION_TYPE_PINNED));
  CHECK(found == first);
  CHECK_STATUS(cuMemPoolDestroy(first), CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuMemSetMemPool(&device_0, CU_MEM_ALLOCATION_TYPE_PINNED, first));
  CHECK_OK(cuDeviceSetMemPool(0, pool));
  CHECK_OK(cuMemGetMemPool(&found, &device_0, CU_MEM_ALLOCATION_TYPE_PINNED));
  CHECK(found == pool);
  CUdeviceptr memory = 0;
  CHECK_OK(cuMemAllocAsync(&memory, 10, nullptr));
  CHECK(attribute_of(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT) == 10);
  CHECK_OK(cuMemFreeAsync(memory, nullptr));
  CUmemAccess_flags access{};
  CHECK_OK(cuMemPoolSetAccess(pool, &kReadWrite, 1));
  CHECK_OK(cuMemPoolGetAccess(&access, pool, &device_0));
  CHECK(access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
  CHECK_OK(cuMemPoolDestroy(pool));
  CHECK_OK(cuDeviceGetMemPool(&found, 0));
  CHECK(found == first);
}

TEST("allocators", "a reserved range grows by mappings, and memory keeps its contents when it is mapped elsewhere") {
  CHECK(device_attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) == 1 ||
        device_attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) == 1);
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = device_0};
  size_t granule = 0;
  CUdeviceptr base = 0;
  CHECK_OK(cuMemGetAllocationGranularity(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  REQUIRE_OK(cuMemAddressReserve(&base, 4 * granule, 0, 0, 0));
  CUmemGenericAllocationHandle handle = 0;
  CHECK_STATUS(cuMemCreate(&handle, granule + 1, &properties, 0), CUDA_ERROR_INVALID_VALUE);
  for (size_t i = 0; i < 2; ++i) {
    REQUIRE_OK(cuMemCreate(&handle, granule, &properties, 0));
    REQUIRE_OK(cuMemMap(base + i * granule, granule, 0, handle, 0));
    CHECK_STATUS(cuMemMap(base, granule, 0, handle, 0), CUDA_ERROR_INVALID_VALUE);
    CHECK_OK(cuMemRelease(handle));
  }
  CHECK_STATUS(cuMemsetD8(base, 0, 1), CUDA_ERROR_INVALID_VALUE);
  unsigned long long access = 9;
  CHECK_OK(cuMemSetAccess(base, 2 * granule, &kReadWrite, 1));
  CHECK_OK(cuMemGetAccess(&access, &device_0, base + granule));
  CHECK(access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
  CHECK(attribute_of<size_t>(base + granule, CU_POINTER_ATTRIBUTE_RANGE_SIZE) == 4 * granule);

  const Bytes bytes = random_bytes(64);
  CHECK_OK(cuMemcpyHtoD(base + granule - 32, bytes.data(), 64));
  CHECK(read_bytes(base + granule - 32, 64) == bytes);
  CHECK_STATUS(cuMemsetD8(base + 2 * granule - 1, 0, 2), CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(launch("store", nullptr, base + granule, 81));

  CUmemAllocationProp found{};
  CHECK_OK(cuMemRetainAllocationHandle(&handle, reinterpret_cast<void*>(base + granule)));
  CHECK_OK(cuMemGetAllocationPropertiesFromHandle(&found, handle));
  CHECK(found.location.type == CU_MEM_LOCATION_TYPE_DEVICE);
  CHECK_STATUS(cuMemAddressFree(base, 4 * granule), CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuCtxSynchronize());
  CHECK_OK(cuMemUnmap(base, 2 * granule));
  CHECK_OK(cuMemMap(base + 3 * granule, granule, 0, handle, 0));
  CHECK_OK(cuMemSetAccess(base + 3 * granule, granule, &kReadWrite, 1));
  CHECK(read_int(base + 3 * granule) == 81);
  CHECK_OK(cuMemUnmap(base + 3 * granule, granule));
  CHECK_OK(cuMemRelease(handle));
  CHECK_OK(cuMemAddressFree(base, 4 * granule));
}

TEST("allocators", "a range may be far larger than the machine's memory") {
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = device_0};
  const size_t size = size_t{1} << 40, alignment = size_t{1} << 30;
  size_t granule = 0;
  CUdeviceptr base = 0;
  CUmemGenericAllocationHandle handle = 0;
  CHECK_OK(cuMemGetAllocationGranularity(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  REQUIRE_OK(cuMemAddressReserve(&base, size, alignment, 0, 0));
  CHECK(base % alignment == 0);
  REQUIRE_OK(cuMemCreate(&handle, 2 * granule, &properties, 0));
  for (const CUdeviceptr address : {base, base + granule, base + size - 2 * granule}) {
    REQUIRE_OK(cuMemMap(address, 2 * granule, 0, handle, 0));
    CHECK_OK(cuMemSetAccess(address, 2 * granule, &kReadWrite, 1));
    if (address == base) CHECK_OK(launch("store", nullptr, address + granule, 82));
    CHECK_OK(cuCtxSynchronize());
    CHECK(read_int(address + granule) == 82);
    CHECK_OK(cuMemUnmap(address, 2 * granule));
  }
  CHECK_OK(cuMemRelease(handle));
  CHECK_OK(cuMemAddressFree(base, size));
}

TEST("allocators", "a callback for notifications is unregistered once") {
  const CUasyncCallback callback = [](CUasyncNotificationInfo*, void*, CUasyncCallbackHandle) {};
  CUasyncCallbackHandle first = nullptr, second = nullptr;
  CHECK_STATUS(cuDeviceRegisterAsyncNotification(99, callback, nullptr, &first), CUDA_ERROR_INVALID_DEVICE);
  CHECK_STATUS(cuDeviceRegisterAsyncNotification(0, nullptr, nullptr, &first), CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuDeviceRegisterAsyncNotification(0, callback, nullptr, &first));
  CHECK_OK(cuDeviceRegisterAsyncNotification(0, callback, nullptr, &second));
  CHECK(first != second);
  CHECK_OK(cuDeviceUnregisterAsyncNotification(0, first));
  CHECK_OK(cuDeviceUnregisterAsyncNotification(0, second));
  CHECK_STATUS(cuDeviceUnregisterAsyncNotification(0, first), CUDA_ERROR_INVALID_VALUE);
}

TEST("amd", "a device with no decompression engine refuses the first operation of a batch") {
  CHECK(device_attribute(CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_ALGORITHM_MASK) == 0);
  CUmemDecompressParams operation{.algo = CU_MEM_DECOMPRESS_ALGORITHM_DEFLATE};
  size_t index = 9;
  CHECK_STATUS(cuMemBatchDecompressAsync(&operation, 1, 1, &index, nullptr), CUDA_ERROR_INVALID_VALUE);
  CHECK(index == SIZE_MAX);
  CHECK_STATUS(cuMemBatchDecompressAsync(&operation, 1, 0, &index, nullptr), CUDA_ERROR_INVALID_VALUE);
  CHECK(index == 0);
}

TEST("allocators", "cuMemFree waits for no stream when the memory is a pool's") {
  CUstream busy = new_stream(), stream = new_stream();
  const CUdeviceptr memory = allocate_from(new_pool(), 64, stream);
  CHECK_OK(cuStreamSynchronize(stream));
  KernelGate gate(busy);
  CHECK_OK(cuMemFree(memory));
  CHECK_STATUS(cuStreamQuery(busy), CUDA_ERROR_NOT_READY);
  gate.open();
}

TEST("allocators", "the legacy stream takes no batch, and no memory of its own") {
  CUdeviceptr memory = 0;
  size_t size = 64, start = 0;
  REQUIRE_OK(cuMemAllocManaged(&memory, size, CU_MEM_ATTACH_GLOBAL));
  CHECK(cuStreamAttachMemAsync(nullptr, memory, 0, CU_MEM_ATTACH_SINGLE) != CUDA_SUCCESS);
  CHECK_OK(cuStreamAttachMemAsync(nullptr, memory, 0, CU_MEM_ATTACH_GLOBAL));
  CHECK(cuMemPrefetchBatchAsync(&memory, &size, 1, &device_0, &start, 1, 0, nullptr) != CUDA_SUCCESS);
  CHECK(cuMemDiscardBatchAsync(&memory, &size, 1, 0, nullptr) != CUDA_SUCCESS);
}

TEST("allocators", "memory of a pool or a mapping outlives the context that it was made in") {
  CUcontext brief = nullptr;
  CUdeviceptr pooled = 0, mapped = 0;
  CUmemGenericAllocationHandle handle = 0;
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = device_0};
  size_t granule = 0;
  REQUIRE_OK(cuCtxCreate(&brief, nullptr, 0, 0));
  REQUIRE_OK(cuMemAllocAsync(&pooled, 4, nullptr));
  CHECK_OK(cuMemGetAllocationGranularity(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  REQUIRE_OK(cuMemAddressReserve(&mapped, granule, 0, 0, 0));
  REQUIRE_OK(cuMemCreate(&handle, granule, &properties, 0));
  CHECK_OK(cuMemMap(mapped, granule, 0, handle, 0));
  CHECK_OK(cuMemSetAccess(mapped, granule, &kReadWrite, 1));
  for (const CUdeviceptr memory : {pooled, mapped}) CHECK_OK(cuMemsetD32(memory, 17, 1));
  CHECK_OK(cuCtxDestroy(brief));
  CHECK(read_int(pooled) == 17 && read_int(mapped) == 17);
  CHECK_OK(cuMemFree(pooled));
  CHECK_OK(cuMemUnmap(mapped, granule));
  CHECK_OK(cuMemRelease(handle));
  CHECK_OK(cuMemAddressFree(mapped, granule));
}
