#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <shared_mutex>
#include <vector>

#include "hsa/memory.h"
#include "libcuda-impl/core/advice.h"
#include "libcuda-impl/core/handle.h"

namespace cuvee::driver {

class Context;
class Device;
class Stream;
struct Allocation;
namespace ipc {
class Offer;
}
using AllocationPtr = std::shared_ptr<Allocation>;

// No allocation is as large. ROCr rounds sizes up without checking for overflow, so it must not be asked.
inline constexpr std::size_t kAddressSpaceSize = std::size_t{1} << 47;

constexpr std::uint64_t align_up(std::uint64_t value, std::uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

// Managed memory is pinned host memory: without retryable faults, which RDNA lacks, a GPU cannot migrate pages.
enum class MemoryKind { device, pinned, registered, managed };

// Which call may free it.
enum class Origin { allocation, variable, lent, mapping, imported };

// A pool or a graph, which gets its memory back when the program frees it.
class Lender {
 public:
  virtual ~Lender() = default;
  // The memory is idle from this point in `stream` on, or from now if that is null.
  virtual void take_back(const AllocationPtr& allocation, Stream* stream) = 0;

  // The other devices that may use what it lends, as a bit for each ordinal.
  std::atomic<std::uint64_t> peers{0};
};

struct Allocation {
  MemoryKind kind = MemoryKind::device;
  Origin origin = Origin::allocation;
  std::uint64_t address = 0;  // for the GPU
  std::byte* host = nullptr;  // null for device memory
  std::size_t size = 0;
  const Device* device = nullptr;
  std::weak_ptr<Context> context;       // which frees it when it ends, if there is one
  std::shared_ptr<hsa::Buffer> buffer;  // of which it is a part, unless it is registered or the loader's
  std::unique_ptr<hsa::LockedMemory> locked;
  std::shared_ptr<void> backing;      // in place of a buffer, if it is another process's or a deferred array's
  std::shared_ptr<ipc::Offer> offer;  // to other processes; it refers to the buffer, so it must end first
  std::weak_ptr<Lender> lender;
  std::atomic<CUmemAccess_flags> access{CU_MEM_ACCESS_FLAGS_PROT_READWRITE};  // that its own device has
  std::vector<PageAdvice> advice;
  unsigned host_flags = 0;
  CUmemAllocationHandleType handle_types = CU_MEM_HANDLE_TYPE_NONE;  // of its pool or physical allocation
  unsigned long long id = new_id();
  std::atomic<bool> sync_memops{false};
  std::atomic<bool> copied_from_afar{false};  // by a context whose kernels cannot reach it

  // Of an address of the GPU's or the host's that lies in the allocation.
  std::size_t offset_of(std::uint64_t inside) const {
    return inside - address < size ? inside - address : inside - reinterpret_cast<std::uint64_t>(host);
  }
};

// Managed memory counts as the device's.
inline CUmemorytype memory_type(const Allocation& allocation) {
  const bool on_host = allocation.kind == MemoryKind::pinned || allocation.kind == MemoryKind::registered;
  return on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

// All the memory that the program may name to CUDA, by host and by GPU address.
class AddressSpace {
 public:
  AllocationPtr allocate(const std::shared_ptr<Context>& context, MemoryKind kind, std::size_t size,
                         unsigned flags = 0);
  void register_host(const std::shared_ptr<Context>& context, void* host, std::size_t size, unsigned flags);

  // Waits for the work that may be using the memory, as CUDA does unless it is lent, and removes it.
  void free(const AllocationPtr& allocation);

  void add(const AllocationPtr& allocation);
  bool remove(const AllocationPtr& allocation);
  void remove_context(const Context& context);

  // The allocation that holds `address`, or null.
  AllocationPtr find(std::uint64_t address) const;
  // Whether all of the object at `address` is sure to lie in that GPU's own memory.
  bool is_in_memory_of(const Device& device, std::uint64_t address) const;
  // Whether `size` bytes from `offset` in `allocation` are there to be read, or written too. They may run on into the
  // mappings that follow.
  bool holds(AllocationPtr allocation, std::size_t offset, std::size_t size, bool writes) const;

  std::uint64_t device_bytes_in_use(const Device& device) const;

  // Lets the kernels of one context use the device memory of another.
  void enable_peer(const Context& user, const Context& owner);
  void disable_peer(const Context& user, const Context& owner);
  void set_peer_access(Lender& lender, const Device& user, bool allowed);
  bool has_peer_access(const Lender& lender, const Device& user) const;
  bool can_reach(const Device& user, const Allocation& allocation) const;

 private:
  struct Peering {
    const Context* user;
    const Context* owner;
    auto operator<=>(const Peering&) const = default;
  };

  const AllocationPtr* entry_holding(std::uint64_t address) const;
  void insert(const AllocationPtr& allocation);
  void map_to_peers(const Allocation& allocation) const;

  mutable std::shared_mutex mutex_;
  std::map<std::uint64_t, AllocationPtr> by_start_;
  std::set<Peering> peerings_;
};

AddressSpace& address_space();

}  // namespace cuvee::driver
