#include <dlfcn.h>

#include <cstring>
#include <set>
#include <thread>

#include "harness.h"

TEST("contexts", "an entry point is the newest variant that is not newer than asked") {
  const auto exported = [](const char* symbol) { return dlsym(RTLD_DEFAULT, symbol); };
  constexpr auto kPerThread = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
  CHECK(look_up("cuMemAlloc", 3010) == exported("cuMemAlloc"));
  CHECK(look_up("cuMemAlloc", 13000) == exported("cuMemAlloc_v2"));
  CHECK(look_up("cuMemAlloc", 13000, kPerThread) == exported("cuMemAlloc_v2"));
  CHECK(look_up("cuCtxCreate", 12000) == exported("cuCtxCreate_v3"));
  CHECK(look_up("cuMemcpyHtoD", 7000) == exported("cuMemcpyHtoD_v2"));
  CHECK(look_up("cuMemcpyHtoD", 7000, kPerThread) == exported("cuMemcpyHtoD_v2_ptds"));
  CHECK(look_up("cuStreamGetCaptureInfo", 11030, kPerThread) == exported("cuStreamGetCaptureInfo_v2_ptsz"));

  CUdriverProcAddressQueryResult status{};
  CHECK(look_up("cuNothing", 13000, 0, &status) == nullptr && status == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
  CHECK(look_up("cuLibraryUnload", 11080, 0, &status) == nullptr &&
        status == CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
  void* function = nullptr;
  CHECK_STATUS(cuGetProcAddress("cuInit", &function, 99000, 0, nullptr), CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(OLD(cuGetProcAddress, 11030)("cuInit", &function, 2000, 0));
  CHECK(function == exported("cuInit"));
}

TEST("contexts", "errors have names, and an unknown code has none") {
  const char* text = nullptr;
  CHECK_OK(cuGetErrorName(CUDA_ERROR_NOT_READY, &text));
  CHECK(std::string(text) == "CUDA_ERROR_NOT_READY");
  CHECK_OK(cuGetErrorString(CUDA_ERROR_OUT_OF_MEMORY, &text));
  CHECK(std::string(text) == "out of memory");
  CHECK_STATUS(cuGetErrorName(static_cast<CUresult>(998), &text), CUDA_ERROR_INVALID_VALUE);
  CHECK(text == nullptr);
  int version = 0;
  CHECK_OK(cuDriverGetVersion(&version));
  CHECK(version >= CUDA_VERSION);
  CHECK_STATUS(cuInit(1), CUDA_ERROR_INVALID_VALUE);
  const void* table = nullptr;
  const CUuuid unknown{};
  CHECK(cuGetExportTable(&table, &unknown) != CUDA_SUCCESS);
}

TEST("contexts", "a device answers for every attribute, and its answers agree") {
  int value = 0;
  for (int attribute = 1; attribute < CU_DEVICE_ATTRIBUTE_MAX; ++attribute) {
    CHECK_OK(cuDeviceGetAttribute(&value, static_cast<CUdevice_attribute>(attribute), 0));
  }
  CHECK_STATUS(cuDeviceGetAttribute(&value, static_cast<CUdevice_attribute>(0), 0), CUDA_ERROR_INVALID_VALUE);
  CHECK(device_attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE) == 32);
  CHECK(device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) > 0);
  CHECK(device_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) >= 1024);
  int major = 0, minor = 0;
  CHECK_OK(cuDeviceComputeCapability(&major, &minor, 0));
  CHECK(major == device_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
  CUdevprop properties{};
  CHECK_OK(cuDeviceGetProperties(&properties, 0));
  CHECK(properties.sharedMemPerBlock == device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK));
  CHECK_OK(cuDeviceGetExecAffinitySupport(&value, CU_EXEC_AFFINITY_TYPE_SM_COUNT, 0));

  char text[32];
  std::memset(text, 'x', sizeof text);
  CHECK_OK(cuDeviceGetName(text, 4, 0));
  CHECK(std::strlen(text) == 3 && text[4] == 'x');
  CUdevice device = -1;
  CHECK_OK(cuDeviceGetPCIBusId(text, sizeof text, 0));
  CHECK_OK(cuDeviceGetByPCIBusId(&device, text));
  CHECK(device == 0);
  CHECK_OK(cuDeviceGetCount(&value));
  CHECK_STATUS(cuDeviceGet(&device, value), CUDA_ERROR_INVALID_DEVICE);
}

TEST("contexts", "the compute capability is one that a program's table of real GPUs has") {
  const std::set shipped = {75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121};
  CHECK(shipped.contains(10 * device_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                         device_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)));
}

TEST("contexts", "a device's atomics and a context's share of it agree with the attributes") {
  const CUatomicOperation operations[] = {CU_ATOMIC_OPERATION_CAS, CU_ATOMIC_OPERATION_FLOAT_MAX,
                                          CU_ATOMIC_OPERATION_MAX};
  unsigned capabilities[3] = {~0U, ~0U};
  CHECK_OK(cuDeviceGetHostAtomicCapabilities(capabilities, operations, 2, 0));
  const bool all = device_attribute(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED) != 0;
  const bool some = device_attribute(CU_DEVICE_ATTRIBUTE_ONLY_PARTIAL_HOST_NATIVE_ATOMIC_SUPPORTED) != 0;
  CHECK((capabilities[0] != 0) == (all || some) && (capabilities[1] != 0) == all);
  CHECK_STATUS(cuDeviceGetHostAtomicCapabilities(capabilities, operations, 3, 0), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(cuDeviceGetHostAtomicCapabilities(capabilities, operations, 0, 0), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(cuDeviceGetP2PAtomicCapabilities(capabilities, operations, 1, 0, 0), CUDA_ERROR_INVALID_DEVICE);

  CUexecAffinityParam affinity{};
  const CUresult result = cuCtxGetExecAffinity(&affinity, CU_EXEC_AFFINITY_TYPE_SM_COUNT);
  const unsigned multiprocessors = device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  CHECK(result == CUDA_SUCCESS ? affinity.param.smCount.val == multiprocessors
                               : result == CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
}

TEST("amd", "a device has no LUID, and a context has all of it") {
  char luid[9] = "12345678";
  unsigned mask = 1;
  CHECK_OK(cuDeviceGetLuid(luid, &mask, 0));
  CHECK(std::string(luid, 8) == std::string(8, '\0') && mask == 0);
  CHECK_STATUS(cuDeviceGetLuid(luid, &mask, 99), CUDA_ERROR_INVALID_DEVICE);
  CUexecAffinityParam affinity{};
  CHECK_OK(cuCtxGetExecAffinity(&affinity, CU_EXEC_AFFINITY_TYPE_SM_COUNT));
}

TEST("contexts", "contexts form a stack for each thread") {
  CUcontext first = current_context(), second = nullptr, popped = nullptr;
  REQUIRE_OK(cuCtxCreate(&second, nullptr, CU_CTX_SCHED_BLOCKING_SYNC, 0));
  CHECK(current_context() == second);
  unsigned long long first_id = 0, second_id = 0;
  CHECK_OK(cuCtxGetId(first, &first_id));
  CHECK_OK(cuCtxGetId(nullptr, &second_id));
  CHECK(first_id != second_id);
  unsigned flags = 0, version = 0;
  CHECK_OK(cuCtxGetFlags(&flags));
  CHECK((flags & CU_CTX_SCHED_MASK) == CU_CTX_SCHED_BLOCKING_SYNC);
  CHECK_OK(cuCtxSetFlags(CU_CTX_SCHED_YIELD));
  CHECK_OK(cuCtxGetApiVersion(second, &version));
  CHECK(version >= 3020);

  std::thread([] {
    CUdevice device = 0;
    CHECK(current_context() == nullptr);
    CHECK_STATUS(cuCtxGetDevice(&device), CUDA_ERROR_INVALID_CONTEXT);
    CHECK_STATUS(cuCtxPopCurrent(nullptr), CUDA_ERROR_INVALID_CONTEXT);
  }).join();

  CHECK_OK(cuCtxPopCurrent(&popped));
  CHECK(popped == second && current_context() == first);
  CHECK_OK(cuCtxPushCurrent(second));
  CHECK_OK(cuCtxDestroy(second));
  CHECK(current_context() == first);
}

TEST("contexts", "older versions of cuCtxCreate work") {
  CUcontext context = nullptr;
  REQUIRE_OK(OLD(cuCtxCreate, 3020)(&context, 0, 0));
  CHECK_OK(cuCtxDestroy(context));
  REQUIRE_OK(OLD(cuCtxCreate, 11040)(&context, nullptr, 0, 0, 0));
  CHECK_OK(cuCtxSynchronize_v2(context));
  CHECK_OK(cuCtxDestroy(context));
}

TEST("contexts", "a destroyed context is an error in the thread that still has it, and takes its memory along") {
  CUcontext first = current_context(), doomed = nullptr;
  REQUIRE_OK(cuCtxCreate(&doomed, nullptr, 0, 0));
  const CUdeviceptr memory = allocate(64);
  std::thread([&] { CHECK_OK(cuCtxDestroy(doomed)); }).join();
  CHECK_STATUS(cuCtxSynchronize(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  CHECK_OK(cuCtxSetCurrent(nullptr));
  CHECK(current_context() == first);
  CHECK_STATUS(cuMemFree(memory), CUDA_ERROR_INVALID_VALUE);
}

TEST("contexts", "the primary context is counted, and a reset empties it") {
  CUcontext primary = nullptr, again = nullptr;
  unsigned flags = 0;
  int active = 1;
  CHECK_OK(cuDevicePrimaryCtxSetFlags(0, CU_CTX_SCHED_YIELD));
  CHECK_OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
  CHECK(active == 0 && (flags & CU_CTX_SCHED_MASK) == CU_CTX_SCHED_YIELD);
  CHECK_OK(cuDevicePrimaryCtxRetain(&primary, 0));
  CHECK_OK(cuDevicePrimaryCtxRetain(&again, 0));
  CHECK(primary == again);
  CHECK_STATUS(cuCtxDestroy(primary), CUDA_ERROR_INVALID_CONTEXT);
  CHECK_OK(cuCtxPushCurrent(primary));
  const CUdeviceptr memory = device_int(3);
  CHECK_OK(cuDevicePrimaryCtxRelease(0));
  CHECK(read_int(memory) == 3);
  CHECK_OK(cuCtxPopCurrent(nullptr));
  CHECK_OK(cuDevicePrimaryCtxReset(0));
  CHECK_STATUS(cuMemFree(memory), CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuDevicePrimaryCtxRelease(0));
  CHECK_OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
  CHECK(active == 0);
  CHECK_STATUS(cuDevicePrimaryCtxRelease(0), CUDA_ERROR_INVALID_CONTEXT);
}

TEST("contexts", "limits and preferences are kept") {
  size_t size = 0;
  CHECK_OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4096));
  CHECK_OK(cuCtxGetLimit(&size, CU_LIMIT_STACK_SIZE));
  CHECK(size == 4096);
  CHECK_OK(cuCtxGetLimit(&size, CU_LIMIT_CIG_ENABLED));
  CHECK(size == 0);
  CUfunc_cache cache{};
  CHECK_OK(cuCtxSetCacheConfig(CU_FUNC_CACHE_PREFER_L1));
  CHECK_OK(cuCtxGetCacheConfig(&cache));
  CHECK(cache == CU_FUNC_CACHE_PREFER_L1);
  CUsharedconfig banks{};
  CHECK_OK(cuCtxSetSharedMemConfig(CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE));
  CHECK_OK(cuCtxGetSharedMemConfig(&banks));
  CHECK(banks == CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE);
  CHECK_OK(cuCtxResetPersistingL2Cache());
  CHECK_OK(reinterpret_cast<CUresult (*)()>(look_up("cuProfilerStart", 4000))());
  CHECK_OK(reinterpret_cast<CUresult (*)()>(look_up("cuProfilerStop", 4000))());
}

// The manual promises an error for these, though NVIDIA's driver crashes on some.
TEST("bad-handles", "null, destroyed, foreign and made-up handles are refused") {
  CUstream stream = new_stream();
  CUevent event = new_event();
  CHECK_STATUS(cuStreamSynchronize(reinterpret_cast<CUstream>(event)), CUDA_ERROR_INVALID_HANDLE);
  CHECK_STATUS(cuStreamQuery(reinterpret_cast<CUstream>(0x1234)), CUDA_ERROR_INVALID_HANDLE);
  CHECK_STATUS(cuStreamQuery(reinterpret_cast<CUstream>(address_of(stream) + 8)), CUDA_ERROR_INVALID_HANDLE);
  CHECK_STATUS(cuCtxSetCurrent(reinterpret_cast<CUcontext>(stream)), CUDA_ERROR_INVALID_CONTEXT);
  CHECK_STATUS(cuEventQuery(nullptr), CUDA_ERROR_INVALID_HANDLE);
  CHECK_STATUS(cuStreamDestroy(CU_STREAM_LEGACY), CUDA_ERROR_INVALID_HANDLE);
  CHECK_OK(cuStreamDestroy(stream));
  new_stream();
  CHECK_STATUS(cuStreamDestroy(stream), CUDA_ERROR_INVALID_HANDLE);

  CUfunction function = kernel("nothing");
  CUcontext other = nullptr;
  REQUIRE_OK(cuCtxCreate(&other, nullptr, 0, 0));
  CHECK_STATUS(launch(function, {}, nullptr), CUDA_ERROR_INVALID_HANDLE);
  CHECK_STATUS(cuEventRecord(event, nullptr), CUDA_ERROR_INVALID_HANDLE);
  stream = new_stream();
  CHECK_OK(cuCtxDestroy(other));
  CHECK_STATUS(cuStreamQuery(stream), CUDA_ERROR_INVALID_HANDLE);
  CHECK_OK(cuModuleUnload(kernels()));
  CHECK_STATUS(launch(function, {}, nullptr), CUDA_ERROR_INVALID_HANDLE);
}

TEST("two-gpus", "a peer copy waits for the other context's work, and freeing its source waits for the copy") {
  const auto open_soon = [](auto& gate) {
    return std::jthread([&gate] {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      gate.open();
    });
  };
  CUcontext first = current_context(), second = nullptr;
  const CUdeviceptr source = device_int(1);
  KernelGate before_store(nullptr);
  CHECK_OK(launch("store", nullptr, source, 2));

  REQUIRE_OK(cuCtxCreate(&second, nullptr, 0, 1));
  const CUdeviceptr copy = device_int();
  {
    const std::jthread opener = open_soon(before_store);
    CHECK_OK(cuMemcpyPeer(copy, second, source, first, 4));
    CHECK(read_int(copy) == 2);
  }
  CHECK_OK(cuMemsetD32(copy, 0, 1));
  HostGate before_copy(nullptr);
  CHECK_OK(cuMemcpyPeerAsync(copy, second, source, first, 4, nullptr));
  {
    const std::jthread opener = open_soon(before_copy);
    CHECK_OK(cuMemFree(source));
    CHECK(read_int(copy) == 2);
  }
  CHECK_OK(cuCtxDestroy(second));
}

TEST("two-gpus", "memory and events cross between two GPUs") {
  CUuuid uuids[2];
  CHECK_OK(cuDeviceGetUuid(&uuids[0], 0));
  REQUIRE_OK(cuDeviceGetUuid(&uuids[1], 1));
  CHECK(std::memcmp(&uuids[0], &uuids[1], sizeof(CUuuid)) != 0);
  const Bytes bytes = random_bytes((4 << 20) + 100);
  CUcontext first = current_context(), second = nullptr;
  const CUdeviceptr source = device_bytes(bytes);
  CUstream stream = new_stream();
  CUevent written = new_event();
  KernelGate gate(stream);
  CHECK_OK(cuMemsetD8Async(source, 9, 1, stream));
  CHECK_OK(cuEventRecord(written, stream));

  REQUIRE_OK(cuCtxCreate(&second, nullptr, 0, 1));
  CUdevice device = 0;
  CHECK(cuCtxGetDevice_v2(&device, second) == CUDA_SUCCESS && device == 1);
  const CUdeviceptr copy = allocate(bytes.size());
  CHECK_OK(cuStreamWaitEvent(nullptr, written, 0));
  CHECK_OK(cuMemcpyPeerAsync(copy, second, source, first, bytes.size(), nullptr));
  gate.open();
  Bytes expected = bytes;
  expected[0] = 9;
  CHECK(read_bytes(copy, bytes.size()) == expected);
  CHECK_OK(cuMemcpyPeer(source, first, copy + 1, second, 16));
  CHECK(read_bytes(source, 16) == Bytes(bytes.begin() + 1, bytes.begin() + 17));

  int can_access = 0, supported = 0;
  CHECK_OK(cuDeviceCanAccessPeer(&can_access, 1, 0));
  CHECK_OK(cuDeviceGetP2PAttribute(&supported, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, 1, 0));
  CHECK(supported == can_access);
  CHECK_STATUS(cuCtxEnablePeerAccess(second, 0), CUDA_ERROR_INVALID_CONTEXT);
  const CUatomicOperation add = CU_ATOMIC_OPERATION_INTEGER_ADD;
  unsigned capabilities = ~0U;
  CHECK_OK(cuDeviceGetP2PAtomicCapabilities(&capabilities, &add, 1, 1, 0));
  CHECK_OK(cuDeviceGetP2PAttribute(&supported, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, 1, 0));
  CHECK((capabilities != 0) == (supported != 0));
  CHECK_STATUS(cuCtxEnablePeerAccess(first, 0), can_access ? CUDA_SUCCESS : CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  CHECK_STATUS(cuCtxDisablePeerAccess(first), can_access ? CUDA_SUCCESS : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
  CHECK_OK(cuCtxDestroy(second));
}
