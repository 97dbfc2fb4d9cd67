#include <algorithm>
#include <cstring>

#include "harness.h"

namespace {

enum class Kind { pageable, pinned, registered, managed, device };
constexpr Kind kKinds[] = {Kind::pageable, Kind::pinned, Kind::registered, Kind::managed, Kind::device};

// Memory of any kind, which starts with the given bytes.
class Memory {
 public:
  Memory(Kind kind, const Bytes& bytes) : kind_(kind), own_(bytes), address_(address_of(own_.data())) {
    if (kind == Kind::registered) REQUIRE_OK(cuMemHostRegister(own_.data(), own_.size(), 0));
    if (kind == Kind::pinned) REQUIRE_OK(cuMemAllocHost(reinterpret_cast<void**>(&address_), bytes.size()));
    if (kind == Kind::managed) REQUIRE_OK(cuMemAllocManaged(&address_, bytes.size(), CU_MEM_ATTACH_GLOBAL));
    if (kind == Kind::pinned || kind == Kind::managed) std::ranges::copy(bytes, host());
    if (kind == Kind::device) address_ = device_bytes(bytes);
  }
  Memory(const Memory&) = delete;
  ~Memory() {
    if (kind_ == Kind::registered) CHECK_OK(cuMemHostUnregister(host()));
    if (kind_ == Kind::pinned) CHECK_OK(cuMemFreeHost(host()));
    if (kind_ == Kind::managed || kind_ == Kind::device) CHECK_OK(cuMemFree(address_));
  }

  CUdeviceptr address() const { return address_; }
  unsigned char* host() const { return reinterpret_cast<unsigned char*>(address_); }
  Bytes read() const {
    REQUIRE_OK(cuCtxSynchronize());
    return kind_ == Kind::device ? read_bytes(address_, own_.size()) : Bytes(host(), host() + own_.size());
  }

 private:
  Kind kind_;
  Bytes own_;
  CUdeviceptr address_;
};

struct Layout {
  size_t x, y, z, pitch, rows;
  size_t offset(size_t row, size_t slice) const { return x + (y + row + (z + slice) * rows) * pitch; }
};

struct Box {
  size_t width, height, depth;
  Layout to, from;

  size_t size(const Layout& layout) const { return layout.offset(height, depth - 1) + 7; }

  Bytes expected(Bytes target, const Bytes& source) const {
    for (size_t slice = 0; slice < depth; ++slice) {
      for (size_t row = 0; row < height; ++row) {
        std::copy_n(&source[from.offset(row, slice)], width, &target[to.offset(row, slice)]);
      }
    }
    return target;
  }

  template <class Copy>
  Copy describe(CUdeviceptr target, CUdeviceptr source) const {
    Copy copy{.srcMemoryType = CU_MEMORYTYPE_UNIFIED, .dstMemoryType = CU_MEMORYTYPE_UNIFIED};
    copy.dstDevice = target, copy.dstXInBytes = to.x, copy.dstY = to.y, copy.dstPitch = to.pitch;
    copy.srcDevice = source, copy.srcXInBytes = from.x, copy.srcY = from.y, copy.srcPitch = from.pitch;
    copy.WidthInBytes = width, copy.Height = height;
    if constexpr (requires { copy.Depth; }) {
      copy.dstZ = to.z, copy.dstHeight = to.rows, copy.srcZ = from.z, copy.srcHeight = from.rows, copy.Depth = depth;
    }
    if constexpr (requires { copy.srcContext; }) copy.srcContext = copy.dstContext = current_context();
    return copy;
  }
};

template <class Copy, class Call>
void check_copy(Kind to, Kind from, const Box& box, Call call) {
  const Bytes before = random_bytes(box.size(box.to)), bytes = random_bytes(box.size(box.from));
  const Memory target(to, before), source(from, bytes);
  const Copy copy = box.describe<Copy>(target.address(), source.address());
  CHECK_OK(call(&copy));
  if (!CHECK(target.read() == box.expected(before, bytes))) {
    std::printf("kind %d to %d, %zu x %zu x %zu\n", int(from), int(to), box.width, box.height, box.depth);
  }
}

// The call must fill `height` rows of `width` elements, 16 KiB apart, and touch nothing else.
template <class Element, class Call>
void check_fill(size_t first, size_t width, size_t height, Call call) {
  constexpr size_t kPitch = 16 << 10;
  const auto value = static_cast<Element>(0xa1b2c3d4);
  Bytes expected = random_bytes(kPitch * height);
  const Memory memory(Kind::device, expected);
  CHECK_OK(call(memory.address() + first * sizeof value, kPitch, value, width, height));
  for (size_t row = 0; row < height; ++row) {
    for (size_t i = first; i < first + width; ++i)
      std::memcpy(&expected[row * kPitch + i * sizeof value], &value, sizeof value);
  }
  CHECK(memory.read() == expected);
}

template <class Element>
void check_fills(auto linear, auto linear_async, auto pitched, auto pitched_async) {
  CUstream stream = new_stream();
  for (const auto& [first, width] : {std::pair{0, 1}, {1, 7}, {16, 64}, {3, 8200 / sizeof(Element)}}) {
    check_fill<Element>(first, width, 1, [&](auto to, auto, auto value, auto n, auto) { return linear(to, value, n); });
    check_fill<Element>(first, width, 1,
                        [&](auto to, auto, auto value, auto n, auto) { return linear_async(to, value, n, stream); });
    check_fill<Element>(first, width, 3, pitched);
    check_fill<Element>(first, width, 2, [&](auto... arguments) { return pitched_async(arguments..., stream); });
  }
}

}  // namespace

TEST("memory", "an allocation is aligned, knows its range and is freed once") {
  const CUdeviceptr address = allocate(1000);
  CHECK(address % 256 == 0);
  CUdeviceptr base = 0;
  size_t size = 0;
  CHECK_OK(cuMemGetAddressRange(&base, &size, address + 999));
  CHECK(base == address && size == 1000);
  CHECK_STATUS(cuMemFree(address + 8), CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuMemFree(address));
  CHECK_STATUS(cuMemFree(address), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(cuMemAlloc(&base, 0), CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuMemAllocPitch(&base, &size, 1000, 3, 4));
  CHECK(size >= 1000 && size % device_attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT) == 0);
  CHECK_OK(cuMemsetD8(base, 0, size * 3));
}

TEST("memory", "running out of memory leaves the context usable") {
  size_t total = 0, before = 0, after = 0, size = 0;
  CHECK_OK(cuDeviceTotalMem(&size, 0));
  CHECK_OK(cuMemGetInfo(&before, &total));
  CHECK(total == size && before <= total);
  CUdeviceptr address = 0;
  CHECK_STATUS(cuMemAlloc(&address, total + (1 << 30)), CUDA_ERROR_OUT_OF_MEMORY);
  CHECK_STATUS(cuMemAlloc(&address, ~size_t{0}), CUDA_ERROR_OUT_OF_MEMORY);
  CHECK_OK(cuMemAlloc(&address, 8 << 20));
  CHECK_OK(cuMemGetInfo(&after, &total));
  CHECK(after + (8 << 20) <= before);
}

TEST("memory", "kernels reach pinned, registered and managed memory") {
  for (const Kind kind : {Kind::pinned, Kind::registered, Kind::managed}) {
    const Memory memory(kind, Bytes(64));
    CUdeviceptr mapped = memory.address() + 8;
    if (kind != Kind::managed) CHECK_OK(cuMemHostGetDevicePointer(&mapped, memory.host() + 8, 0));
    CHECK_OK(launch("store", nullptr, mapped, 77));
    CHECK(memory.read()[8] == 77);
  }
  void* pointer = nullptr;
  unsigned flags = 0;
  CHECK_OK(cuMemHostAlloc(&pointer, 64, CU_MEMHOSTALLOC_PORTABLE));
  CHECK_OK(cuMemHostGetFlags(&flags, pointer));
  CHECK((flags & CU_MEMHOSTALLOC_PORTABLE) != 0);
  CHECK_STATUS(cuMemHostGetFlags(&flags, &flags), CUDA_ERROR_INVALID_VALUE);
}

TEST("memory", "host memory is registered once") {
  Bytes bytes(10000);
  CHECK_STATUS(cuMemHostUnregister(bytes.data()), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  CHECK_OK(cuMemHostRegister(&bytes[100], 5000, 0));
  CHECK_STATUS(cuMemHostRegister(&bytes[0], 101, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  CHECK_STATUS(cuMemHostRegister(&bytes[5099], 8, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  CHECK_OK(cuMemHostUnregister(&bytes[100]));
}

TEST("amd", "memory that is not there cannot be registered") {
  CHECK_STATUS(cuMemHostRegister(reinterpret_cast<void*>(0x7000), 4096, 0), CUDA_ERROR_INVALID_VALUE);
}

TEST("memory", "boxes are copied between all kinds of memory") {
  const Box boxes[] = {
      {1, 1, 1, {3, 0, 0, 8, 1}, {5, 0, 0, 8, 1}},          {5003, 1, 1, {1, 0, 0, 6000, 1}, {17, 0, 0, 6000, 1}},
      {13, 300, 1, {1, 2, 0, 17, 400}, {3, 1, 0, 31, 400}}, {32, 5, 3, {16, 1, 2, 64, 7}, {0, 0, 1, 32, 5}},
      {24, 4, 3, {0, 0, 0, 24, 4}, {0, 0, 0, 24, 6}},
  };
  CUstream stream = new_stream();
  for (const Kind to : kKinds) {
    for (const Kind from : kKinds) {
      for (const Box& box : boxes) {
        check_copy<CUDA_MEMCPY3D>(to, from, box, cuMemcpy3D);
        check_copy<CUDA_MEMCPY3D>(to, from, box, [&](auto* copy) { return cuMemcpy3DAsync(copy, stream); });
      }
    }
  }
  const auto device = Kind::device;
  check_copy<CUDA_MEMCPY2D>(device, Kind::pageable, boxes[2], cuMemcpy2D);
  check_copy<CUDA_MEMCPY2D>(device, device, boxes[2], cuMemcpy2DUnaligned);
  check_copy<CUDA_MEMCPY2D>(Kind::pinned, device, boxes[2], [&](auto* copy) { return cuMemcpy2DAsync(copy, stream); });
  check_copy<CUDA_MEMCPY3D_PEER>(device, device, boxes[3], cuMemcpy3DPeer);
  check_copy<CUDA_MEMCPY3D_PEER>(device, device, boxes[3],
                                 [&](auto* copy) { return cuMemcpy3DPeerAsync(copy, stream); });
}

TEST("memory", "large pageable copies arrive whole") {
  const Bytes bytes = random_bytes((9 << 20) + 3);
  CHECK(read_bytes(device_bytes(bytes), bytes.size()) == bytes);
  const Box rows{1 << 20, 5, 1, {0, 0, 0, (1 << 20) + 32, 5}, {0, 0, 0, (1 << 20) + 16, 5}};
  check_copy<CUDA_MEMCPY2D>(Kind::device, Kind::pageable, rows, cuMemcpy2D);
  check_copy<CUDA_MEMCPY2D>(Kind::pageable, Kind::device, rows, cuMemcpy2D);
}

TEST("memory", "linear copies follow each other in a stream") {
  CUstream stream = new_stream();
  Bytes bytes = random_bytes(100), result(100);
  const Bytes original = bytes;
  const CUdeviceptr a = allocate(100), b = allocate(100), c = allocate(100);
  CHECK_OK(cuMemcpyHtoDAsync(a, bytes.data(), 100, stream));
  bytes.assign(100, 0);  // Pageable memory has been read by now.
  CHECK_OK(cuMemcpyDtoDAsync(b, a, 100, stream));
  CHECK_OK(cuMemcpyAsync(c, b, 100, stream));
  CHECK_OK(cuMemcpyDtoHAsync(result.data(), c, 100, stream));
  CHECK_OK(cuStreamSynchronize(stream));
  CHECK(result == original);
  CHECK_OK(cuMemcpyDtoD(a, c + 50, 50));
  CHECK_OK(cuMemcpy(address_of(result.data()), a, 50));
  CHECK(std::equal(&result[0], &result[50], &original[50]));
}

TEST("memory", "a batch reads each source when its attributes say") {
  CUstream stream = new_stream();
  int early = 1, late = 0;
  const CUdeviceptr device = allocate(8);
  CUdeviceptr to[] = {device, device + 4}, from[] = {address_of(&early), address_of(&late)};
  size_t sizes[] = {4, 4}, starts[] = {0, 1}, failed = 0;
  CUmemcpyAttributes attributes[] = {{CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL}, {CU_MEMCPY_SRC_ACCESS_ORDER_STREAM}};
  KernelGate gate(stream);
  CHECK_OK(cuMemcpyBatchAsync(to, from, sizes, 2, attributes, starts, 2, stream));
  early = 0, late = 2;
  gate.open();
  CHECK_OK(cuStreamSynchronize(stream));
  CHECK(read_int(device) == 1 && read_int(device + 4) == 2);
  sizes[1] = 5;
  CHECK_STATUS(OLD(cuMemcpyBatchAsync, 12080)(to, from, sizes, 2, attributes, starts, 2, &failed, stream),
               CUDA_ERROR_INVALID_VALUE);
  CHECK(failed == 1);

  const Box box{6, 3, 2, {0, 0, 0, 6, 3}, {0, 0, 0, 10, 4}};
  const auto operation = [](const CUDA_MEMCPY3D& c) {
    return CUDA_MEMCPY3D_BATCH_OP{{CU_MEMCPY_OPERAND_TYPE_POINTER, {{c.srcDevice, c.srcPitch, c.srcHeight}}},
                                  {CU_MEMCPY_OPERAND_TYPE_POINTER, {{c.dstDevice}}},
                                  {c.WidthInBytes, c.Height, c.Depth},
                                  CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
  };
  check_copy<CUDA_MEMCPY3D>(Kind::device, Kind::pageable, box, [&](auto* copy) {
    auto one = operation(*copy);
    return cuMemcpy3DBatchAsync(1, &one, 0, stream);
  });
  check_copy<CUDA_MEMCPY3D>(Kind::pageable, Kind::device, box, [&](auto* copy) {
    auto one = operation(*copy);
    return OLD(cuMemcpy3DBatchAsync, 12080)(1, &one, &failed, 0, stream);
  });
}

TEST("memory", "fills of each width touch their elements alone") {
  check_fills<unsigned char>(cuMemsetD8, cuMemsetD8Async, cuMemsetD2D8, cuMemsetD2D8Async);
  check_fills<unsigned short>(cuMemsetD16, cuMemsetD16Async, cuMemsetD2D16, cuMemsetD2D16Async);
  check_fills<unsigned>(cuMemsetD32, cuMemsetD32Async, cuMemsetD2D32, cuMemsetD2D32Async);
}

TEST("memory", "a transfer that leaves its allocation is refused") {
  const CUdeviceptr address = allocate(100);
  Bytes bytes(200);
  CHECK_STATUS(cuMemcpyHtoD(address + 1, bytes.data(), 100), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(cuMemcpyDtoH(bytes.data(), address, ~size_t{0}), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(cuMemcpyDtoH(nullptr, address, 4), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(cuMemcpyHtoD(address_of(bytes.data()), bytes.data(), 4), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(cuMemsetD32(address, 0, 26), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(cuMemsetD32(address + 2, 0, 1), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(cuMemsetD2D8(address, 4, 0, 5, 2), CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuMemcpyHtoD(address, nullptr, 0));
  CHECK_OK(cuCtxSynchronize());
}
