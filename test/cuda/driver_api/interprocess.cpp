// Each test starts this program again, to run the PEER of that name in a process of its own.

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <memory>

#include "harness.h"

#define PEER(name) TEST(name, "in the other process")

namespace {

constexpr int kPeersSocket = 0, kPeersFile = 100;
constexpr auto kPosixFile = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
constexpr CUmemLocation kDevice0{CU_MEM_LOCATION_TYPE_DEVICE, 0};

struct Channel {
  int socket;

  template <class T>
  void send(const T& value) const {
    REQUIRE_OK(write(socket, &value, sizeof value) != sizeof value);
  }
  template <class T>
  T receive() const {
    T value{};
    REQUIRE_OK(read(socket, &value, sizeof value) != sizeof value);
    return value;
  }
  // Returns when the other side has called it too.
  void meet() const {
    send('.');
    receive<char>();
  }
};

constexpr Channel kParent{kPeersSocket};

class Peer : public Channel {
 public:
  // It gets `file`, if there is one, as kPeersFile.
  explicit Peer(std::string name, int file = -1) : Channel{} {
    int ends[2];
    REQUIRE_OK(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
    socket = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], kPeersSocket);
    if (file >= 0) posix_spawn_file_actions_adddup2(&actions, file, kPeersFile);
    char* arguments[] = {name.data(), name.data(), nullptr};
    REQUIRE_OK(posix_spawn(&process_, "/proc/self/exe", &actions, nullptr, arguments, environ));
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (file >= 0) close(file);
  }

  bool passes() const {
    int status = -1;
    close(socket);
    return waitpid(process_, &status, 0) == process_ && status == 0;
  }

 private:
  pid_t process_ = 0;
};

void* as_handle(int file) { return reinterpret_cast<void*>(static_cast<std::intptr_t>(file)); }

CUipcMemHandle handle_of(CUdeviceptr address) {
  CUipcMemHandle handle{};
  REQUIRE_OK(cuIpcGetMemHandle(&handle, address));
  return handle;
}

bool operator==(const CUipcMemHandle& a, const CUipcMemHandle& b) {
  return std::memcmp(a.reserved, b.reserved, sizeof a.reserved) == 0;
}

CUdeviceptr open_memory(CUipcMemHandle handle) {
  CUdeviceptr address = 0;
  REQUIRE_OK(cuIpcOpenMemHandle(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  return address;
}

CUdeviceptr map(CUmemGenericAllocationHandle handle, size_t size) {
  const CUmemAccessDesc access{kDevice0, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr address = 0;
  REQUIRE_OK(cuMemAddressReserve(&address, size, 0, 0, 0));
  REQUIRE_OK(cuMemMap(address, size, 0, handle, 0));
  REQUIRE_OK(cuMemSetAccess(address, size, &access, 1));
  return address;
}

CUmemoryPool new_pool(CUmemAllocationHandleType type) {
  const CUmemPoolProps properties{CU_MEM_ALLOCATION_TYPE_PINNED, type, kDevice0};
  CUmemoryPool pool = nullptr;
  REQUIRE_OK(cuMemPoolCreate(&pool, &properties));
  return pool;
}

constexpr size_t kLarge = (3 << 20) + 4;

}  // namespace

TEST("interprocess", "two processes see each other's writes to small and large allocations") {
  device_int(9);
  const CUdeviceptr small = device_int(1), large = allocate(kLarge), end = large + kLarge - 4;
  CHECK_OK(cuMemsetD32(end, 2, 1));
  CHECK_OK(cuCtxSynchronize());
  CHECK(handle_of(small) == handle_of(small) && !(handle_of(small) == handle_of(large)));
  const Peer peer("peer-memory");
  peer.send(handle_of(small));
  peer.send(handle_of(large));
  peer.meet();
  CHECK(read_int(small) == 13 && read_int(end) == 24);
  CHECK_OK(launch("append_digit", nullptr, small, 5));
  CHECK_OK(cuCtxSynchronize());
  peer.meet();
  CHECK(peer.passes());
  CHECK(read_int(small) == 135);
  CHECK_OK(cuMemFree(small));
  CHECK_OK(cuMemFree(large));
}

PEER("peer-memory") {
  const auto handle = kParent.receive<CUipcMemHandle>();
  const CUdeviceptr small = open_memory(handle), large = open_memory(kParent.receive<CUipcMemHandle>());
  CHECK(open_memory(handle) == small);
  CHECK_OK(cuIpcCloseMemHandle(small));
  CHECK_OK(launch("append_digit", nullptr, small, 3));
  CHECK_OK(launch("append_digit", nullptr, large + kLarge - 4, 4));
  CHECK_OK(cuCtxSynchronize());
  kParent.meet();
  kParent.meet();
  CHECK(read_int(small) == 135);
  CHECK_OK(cuIpcCloseMemHandle(small));
  CHECK_OK(cuIpcCloseMemHandle(large));
  CHECK_STATUS(cuIpcCloseMemHandle(small), CUDA_ERROR_INVALID_VALUE);
}

TEST("interprocess", "a kernel that is running sees what another process writes to memory that it opened meanwhile") {
  const CUdeviceptr gate = device_int();
  CUstream stream = new_stream();
  CHECK_OK(launch("wait_for", stream, gate));
  const Peer peer("peer-gate");
  peer.send(handle_of(gate));
  CHECK(peer.passes());
  CHECK_OK(cuStreamSynchronize(stream));
}

PEER("peer-gate") {
  CHECK_OK(launch("store", nullptr, open_memory(kParent.receive<CUipcMemHandle>()), 1));
  CHECK_OK(cuCtxSynchronize());
}

TEST("interprocess", "only device memory has a handle, and one for new memory is new") {
  CUipcMemHandle handle{};
  CUdeviceptr address = allocate(64);
  int capable = 0;
  CHECK_OK(cuPointerGetAttribute(&capable, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, address));
  CHECK(capable == 1);
  CHECK_STATUS(cuIpcCloseMemHandle(address), CUDA_ERROR_INVALID_VALUE);
  const CUipcMemHandle first = handle_of(address);
  CHECK_OK(cuMemFree(address));
  CHECK(!(handle_of(allocate(64)) == first));
  CHECK(cuIpcOpenMemHandle(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) != CUDA_SUCCESS);
  CHECK(cuIpcOpenMemHandle(&address, handle_of(allocate(64)), CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) != CUDA_SUCCESS);
  CHECK_STATUS(cuIpcGetMemHandle(&handle, address_of(pinned_int())), CUDA_ERROR_INVALID_VALUE);
  REQUIRE_OK(cuMemAllocManaged(&address, 64, CU_MEM_ATTACH_GLOBAL));
  CHECK_STATUS(cuIpcGetMemHandle(&handle, address), CUDA_ERROR_INVALID_VALUE);
  CUipcEventHandle event{};
  CHECK(cuIpcGetEventHandle(&event, new_event(CU_EVENT_DISABLE_TIMING)) != CUDA_SUCCESS);
}

// The manual leaves this undefined.
TEST("amd", "the handle of memory that has been freed is refused") {
  const CUdeviceptr memory = allocate(64);
  const CUipcMemHandle handle = handle_of(memory);
  CHECK_OK(cuMemFree(memory));
  const Peer peer("peer-stale");
  peer.send(handle);
  CHECK(peer.passes());
}

PEER("peer-stale") {
  CUdeviceptr address = 0;
  CHECK_STATUS(cuIpcOpenMemHandle(&address, kParent.receive<CUipcMemHandle>(), CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS),
               CUDA_ERROR_INVALID_HANDLE);
}

TEST("interprocess", "either process records an event, and a wait is for the record at the time of the call") {
  CHECK(device_attribute(CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED) == 1);
  CUevent event = new_event(CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING);
  CUstream held = new_stream(), other = new_stream();
  const CUdeviceptr number = device_int();
  CHECK_OK(cuEventQuery(event));
  CHECK_OK(cuFuncLoad(kernel("append_digit")));
  KernelGate gate(held);
  CHECK_OK(launch("append_digit", held, number, 1));
  CHECK_OK(cuEventRecord(event, held));
  CUipcEventHandle handle{};
  REQUIRE_OK(cuIpcGetEventHandle(&handle, event));
  const Peer peer("peer-event");
  peer.send(handle);
  peer.send(handle_of(number));
  peer.meet();
  CHECK_OK(cuEventRecord(event, other));
  CHECK_OK(cuStreamSynchronize(other));
  peer.meet();
  peer.meet();
  CHECK_STATUS(cuEventQuery(event), CUDA_ERROR_NOT_READY);
  CHECK_OK(cuCtxWaitEvent(current_context(), event));
  CHECK_OK(launch("append_digit", other, number, 3));
  gate.open();
  CHECK_OK(cuEventSynchronize(event));
  CHECK_OK(cuStreamSynchronize(other));
  CHECK(read_int(number) == 123);
  CHECK(peer.passes());
  CHECK_OK(cuEventDestroy(event));
}

PEER("peer-event") {
  CUevent event = nullptr;
  REQUIRE_OK(cuIpcOpenEventHandle(&event, kParent.receive<CUipcEventHandle>()));
  const CUdeviceptr number = open_memory(kParent.receive<CUipcMemHandle>());
  CUstream stream = new_stream();
  CHECK_STATUS(cuEventQuery(event), CUDA_ERROR_NOT_READY);
  CHECK_OK(cuStreamWaitEvent(stream, event, 0));
  CHECK_OK(launch("append_digit", stream, number, 2));
  kParent.meet();
  kParent.meet();
  CHECK_STATUS(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
  CHECK_OK(cuEventRecord(event, stream));
  kParent.meet();
  CHECK_OK(cuStreamSynchronize(stream));
  CHECK_OK(cuEventDestroy(event));
}

TEST("interprocess", "a physical allocation crosses as a file, which keeps it alive") {
  CHECK(device_attribute(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) == 1 ||
        device_attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) == 1);
  CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, kDevice0};
  size_t granule = 0;
  CUmemGenericAllocationHandle handle = 0;
  int file = -1;
  CHECK_OK(cuMemGetAllocationGranularity(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  REQUIRE_OK(cuMemCreate(&handle, granule, &properties, 0));
  CHECK_STATUS(cuMemExportToShareableHandle(&file, handle, kPosixFile, 0), CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuMemRelease(handle));

  properties.requestedHandleTypes = kPosixFile;
  REQUIRE_OK(cuMemCreate(&handle, 2 * granule, &properties, 0));
  const CUdeviceptr address = map(handle, 2 * granule);
  cuuint64_t types = 0;
  CHECK_OK(cuPointerGetAttribute(&types, CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES, address));
  CHECK(types == kPosixFile);
  CHECK_OK(launch("store", nullptr, address + granule, 6));
  CHECK_OK(cuCtxSynchronize());
  REQUIRE_OK(cuMemExportToShareableHandle(&file, handle, kPosixFile, 0));
  const Peer peer("peer-physical", file);
  peer.send(granule);
  peer.meet();
  CHECK(read_int(address + granule) == 67);
  CHECK_OK(cuMemUnmap(address, 2 * granule));
  CHECK_OK(cuMemRelease(handle));
  peer.meet();
  CHECK(peer.passes());
}

PEER("peer-physical") {
  const auto granule = kParent.receive<size_t>();
  CUmemGenericAllocationHandle handle = 0;
  REQUIRE_OK(cuMemImportFromShareableHandle(&handle, as_handle(kPeersFile), kPosixFile));
  close(kPeersFile);
  CUmemAllocationProp properties{};
  CHECK_OK(cuMemGetAllocationPropertiesFromHandle(&properties, handle));
  CHECK(properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE && properties.location.id == 0);
  const CUdeviceptr address = map(handle, 2 * granule);
  CHECK_OK(cuMemRelease(handle));
  CHECK_OK(launch("append_digit", nullptr, address + granule, 7));
  CHECK_OK(cuCtxSynchronize());
  kParent.meet();
  kParent.meet();
  CHECK(read_int(address + granule) == 67);
  CHECK_OK(cuMemUnmap(address, 2 * granule));
}

TEST("interprocess", "a pool crosses as a file, and then its pointers as bytes") {
  CHECK((device_attribute(CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES) & kPosixFile) != 0);
  CUmemoryPool pool = new_pool(kPosixFile), other = new_pool(kPosixFile), plain = new_pool(CU_MEM_HANDLE_TYPE_NONE);
  int file = -1;
  CHECK_STATUS(cuMemPoolExportToShareableHandle(&file, plain, kPosixFile, 0), CUDA_ERROR_INVALID_VALUE);
  REQUIRE_OK(cuMemPoolExportToShareableHandle(&file, other, kPosixFile, 0));
  close(file);
  REQUIRE_OK(cuMemPoolExportToShareableHandle(&file, pool, kPosixFile, 0));
  const Peer peer("peer-pool", file);
  CUdeviceptr number = 0;
  CUmemPoolPtrExportData data{};
  CHECK_STATUS(cuMemPoolExportPointer(&data, allocate(4)), CUDA_ERROR_INVALID_VALUE);
  for (CUmemoryPool source : {other, pool}) {
    REQUIRE_OK(cuMemAllocFromPoolAsync(&number, 4, source, nullptr));
    CHECK_OK(launch("store", nullptr, number, 8));
    CHECK_OK(cuCtxSynchronize());
    REQUIRE_OK(cuMemPoolExportPointer(&data, number));
    peer.send(data);
  }
  CHECK(peer.passes());
  CHECK(read_int(number) == 89);
  CHECK_OK(cuMemFreeAsync(number, nullptr));
  CHECK_OK(cuMemPoolDestroy(pool));
}

PEER("peer-pool") {
  CUmemoryPool pool = nullptr;
  CHECK(cuMemPoolImportFromShareableHandle(&pool, as_handle(kPeersSocket), kPosixFile, 0) != CUDA_SUCCESS);
  REQUIRE_OK(cuMemPoolImportFromShareableHandle(&pool, as_handle(kPeersFile), kPosixFile, 0));
  close(kPeersFile);
  CUdeviceptr number = 0;
  CHECK(cuMemAllocFromPoolAsync(&number, 4, pool, nullptr) != CUDA_SUCCESS);
  CHECK(cuDeviceSetMemPool(0, pool) != CUDA_SUCCESS);
  auto data = kParent.receive<CUmemPoolPtrExportData>();
  CHECK_STATUS(cuMemPoolImportPointer(&number, pool, &data), CUDA_ERROR_INVALID_VALUE);
  data = kParent.receive<CUmemPoolPtrExportData>();
  REQUIRE_OK(cuMemPoolImportPointer(&number, pool, &data));
  CUstream stream = new_stream();
  KernelGate gate(stream);
  CHECK_OK(launch("append_digit", stream, number, 9));
  CHECK_OK(cuMemFreeAsync(number, stream));
  gate.open();
  CHECK_OK(cuStreamSynchronize(stream));
  CHECK_OK(cuMemPoolDestroy(pool));
}

TEST("two-gpus", "an imported allocation knows its GPU") {
  const CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, kPosixFile, {CU_MEM_LOCATION_TYPE_DEVICE, 1}};
  CUmemAllocationProp found{};
  CUmemGenericAllocationHandle original = 0, imported = 0;
  size_t granule = 0;
  int file = -1;
  CHECK_OK(cuMemGetAllocationGranularity(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  REQUIRE_OK(cuMemCreate(&original, granule, &properties, 0));
  REQUIRE_OK(cuMemExportToShareableHandle(&file, original, kPosixFile, 0));
  REQUIRE_OK(cuMemImportFromShareableHandle(&imported, as_handle(file), kPosixFile));
  close(file);
  CHECK_OK(cuMemGetAllocationPropertiesFromHandle(&found, imported));
  CHECK(found.location.id == 1);
  for (const auto handle : {original, imported}) CHECK_OK(cuMemRelease(handle));
}

TEST("amd", "a dma-buf holds the memory from an allocation's start, and no other range has one") {
  constexpr size_t kSize = 4 << 20;
  constexpr auto kDmaBuf = CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD;
  const CUdeviceptr memory = allocate(kSize);
  CHECK_OK(cuMemsetD32(memory + 8, 31, 1));
  int file = -1;
  CHECK_STATUS(cuMemGetHandleForAddressRange(&file, memory, 100, kDmaBuf, 0), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(cuMemGetHandleForAddressRange(&file, memory, 2 * kSize, kDmaBuf, 0), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(cuMemGetHandleForAddressRange(&file, memory + 4096, 4096, kDmaBuf, 0), CUDA_ERROR_NOT_SUPPORTED);
  CUdeviceptr view = memory;
  for (int i = 0; i < 2; ++i) {
    CUmemGenericAllocationHandle handle = 0;
    REQUIRE_OK(cuMemGetHandleForAddressRange(&file, view, kSize, kDmaBuf, 0));
    REQUIRE_OK(cuMemImportFromShareableHandle(&handle, as_handle(file), kPosixFile));
    close(file);
    view = map(handle, kSize);
    CHECK(read_int(view + 8) == 31);
  }
  CUmemGenericAllocationHandle handle = 0;
  CHECK_STATUS(cuMemImportFromShareableHandle(&handle, as_handle(STDOUT_FILENO), kPosixFile), CUDA_ERROR_INVALID_VALUE);
}
