#include <algorithm>
#include <bit>
#include <cstdio>

#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/api/claimed_capability.h"
#include "libcuda-impl/core/texel_format.h"
#include "support/format.h"

namespace cuvee::api {
namespace {

void copy_text(std::string_view text, char* buffer, int size) {
  require(buffer != nullptr && size > 0);
  buffer[text.copy(buffer, size - 1)] = '\0';
}

bool can_access(CUdevice user, CUdevice owner) {
  return device_at(user).gpu().can_access(device_at(owner).gpu()) && user != owner;
}

// `bus_atomics` are those of PCI Express: add, exchange and compare-and-swap, of 32 and 64 bits.
void describe_atomics(unsigned* capabilities, const CUatomicOperation* operations, unsigned count, bool bus_atomics) {
  require(count != 0);
  for (const CUatomicOperation operation : array(operations, count)) {
    require(operation >= 0 && operation < CU_ATOMIC_OPERATION_MAX);
    const bool adds = operation == CU_ATOMIC_OPERATION_INTEGER_ADD;
    const bool swaps = operation == CU_ATOMIC_OPERATION_EXCHANGE || operation == CU_ATOMIC_OPERATION_CAS;
    constexpr unsigned kIntegers = CU_ATOMIC_CAPABILITY_SIGNED | CU_ATOMIC_CAPABILITY_UNSIGNED |
                                   CU_ATOMIC_CAPABILITY_SCALAR_32 | CU_ATOMIC_CAPABILITY_SCALAR_64;
    out(capabilities++) = bus_atomics && (adds || swaps) ? kIntegers | (adds ? CU_ATOMIC_CAPABILITY_REDUCTION : 0) : 0;
  }
}

}  // namespace

void cuDeviceGetCount(int* count) { out(count) = static_cast<int>(devices().size()); }

void cuDeviceGet(CUdevice* device, int ordinal) { out(device) = device_at(ordinal).ordinal(); }

void cuDeviceGetName(char* name, int size, CUdevice device) { copy_text(device_at(device).gpu().name, name, size); }

void cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  out(uuid) = std::bit_cast<CUuuid>(device_at(device).gpu().uuid);
}

// Only Windows gives devices such an identifier. Zeros match no device of a graphics API.
void cuDeviceGetLuid(char* luid, unsigned* node_mask, CUdevice device) {
  device_at(device);
  std::ranges::fill(array(luid, 8), 0);
  out(node_mask) = 0;
}

void cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) { out(bytes) = device_at(device).gpu().memory_size; }

void cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  out(value) = device_at(device).attribute(attribute);
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) *value = claimed_capability() / 10;
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) *value = claimed_capability() % 10;
}

void cuDeviceComputeCapability(int* major, int* minor, CUdevice device) {
  api::cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  api::cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}

void cuDeviceGetProperties(CUdevprop* properties, CUdevice ordinal) {
  const Device& device = device_at(ordinal);
  out(properties) = {
      .maxThreadsPerBlock = kMaxBlockThreads,
      .maxThreadsDim = {kMaxBlock[0], kMaxBlock[1], kMaxBlock[2]},
      .maxGridSize = {kMaxGrid[0], kMaxGrid[1], kMaxGrid[2]},
      .sharedMemPerBlock = kDefaultSharedMemory,
      .totalConstantMemory = device.attribute(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY),
      .SIMDWidth = kWarpSize,
      .memPitch = device.attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH),
      .regsPerBlock = device.attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
      .clockRate = device.attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
      .textureAlign = device.attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT),
  };
}

void cuDeviceGetExecAffinitySupport(int* supported, CUexecAffinityType, CUdevice device) {
  device_at(device);
  out(supported) = 0;
}

void cuDeviceGetTexture1DLinearMaxWidth(size_t* width, CUarray_format format, unsigned channels, CUdevice device) {
  require(!TexelFormat(format, channels).compressed());
  out(width) = device_at(device).attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH);
}

void cuDeviceGetHostAtomicCapabilities(unsigned* capabilities, const CUatomicOperation* operations, unsigned count,
                                       CUdevice device) {
  describe_atomics(capabilities, operations, count, device_at(device).gpu().has_host_atomics());
}

// Device memory is coherent with another GPU only between kernels.
void cuDeviceGetP2PAtomicCapabilities(unsigned* capabilities, const CUatomicOperation* operations, unsigned count,
                                      CUdevice from, CUdevice to) {
  require(&device_at(from) != &device_at(to), CUDA_ERROR_INVALID_DEVICE);
  describe_atomics(capabilities, operations, count, false);
}

void cuDeviceGetPCIBusId(char* id, int size, CUdevice device) {
  const hsa::Gpu& gpu = device_at(device).gpu();
  copy_text(cuvee::format("{:04X}:{:02X}:{:02X}.{:X}", gpu.pci_domain, gpu.pci_bus, gpu.pci_device, gpu.pci_function),
            id, size);
}

void cuDeviceGetByPCIBusId(CUdevice* device, const char* id) {
  const bool has_domain = std::ranges::count(text(id), ':') == 2;
  unsigned domain = 0;
  unsigned bus = 0;
  unsigned slot = 0;
  unsigned function = 0;
  // NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion): a number that overflows names no device.
  require(has_domain ? std::sscanf(id, "%x:%x:%x.%x", &domain, &bus, &slot, &function) >= 3
                     : std::sscanf(id, "%x:%x.%x", &bus, &slot, &function) == 3);
  // NOLINTEND(bugprone-unchecked-string-to-number-conversion)
  const auto found = std::ranges::find_if(devices(), [&](const auto& candidate) {
    const hsa::Gpu& gpu = candidate->gpu();
    return gpu.pci_domain == domain && gpu.pci_bus == bus && gpu.pci_device == slot && gpu.pci_function == function;
  });
  require(found != devices().end(), CUDA_ERROR_INVALID_DEVICE);
  out(device) = (*found)->ordinal();
}

void cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) { out(can) = can_access(device, peer) ? 1 : 0; }

void cuDeviceGetP2PAttribute(int* value, CUdevice_P2PAttribute attribute, CUdevice from, CUdevice to) {
  const bool accessible = can_access(from, to);
  require(from != to, CUDA_ERROR_INVALID_DEVICE);
  require(attribute >= CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK &&
          attribute <= CU_DEVICE_P2P_ATTRIBUTE_ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED);
  out(value) = attribute == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED && accessible ? 1 : 0;
}

}  // namespace cuvee::api
