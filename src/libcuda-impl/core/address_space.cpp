#include "libcuda-impl/core/address_space.h"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/driver.h"
#include "libcuda-impl/core/memory_pool.h"
#include "support/error.h"

namespace cuvee::driver {
namespace {

std::uint64_t host_address(const Allocation& allocation) { return reinterpret_cast<std::uint64_t>(allocation.host); }

std::uint64_t bit_of(const Device& device) { return device.ordinal() < 64 ? std::uint64_t{1} << device.ordinal() : 0; }

std::uint64_t lenders_peers(const Allocation& allocation) {
  const std::shared_ptr<Lender> lender = allocation.lender.lock();
  return lender ? lender->peers.load() : 0;
}

hsa::Buffer device_buffer(const Device& device, std::size_t size) {
  try {
    return hsa::Buffer::on_device(device.gpu(), size);
  } catch (const Error&) {
    MemoryPool::drain_all();
    return hsa::Buffer::on_device(device.gpu(), size);
  }
}

}  // namespace

AllocationPtr AddressSpace::allocate(const std::shared_ptr<Context>& context, MemoryKind kind, std::size_t size,
                                     unsigned flags) {
  require(size < kAddressSpaceSize, CUDA_ERROR_OUT_OF_MEMORY);
  if (kind != MemoryKind::device) context->device().warn_unless_host_atomics();
  auto allocation = std::make_shared<Allocation>();
  allocation->buffer = std::make_shared<hsa::Buffer>(kind == MemoryKind::device ? device_buffer(context->device(), size)
                                                                                : hsa::Buffer::on_host(size));
  allocation->kind = kind;
  allocation->address = allocation->buffer->address();
  allocation->host = kind == MemoryKind::device ? nullptr : allocation->buffer->data();
  allocation->size = size;
  allocation->device = &context->device();
  allocation->context = context;
  allocation->host_flags = flags;
  add(allocation);
  return allocation;
}

void AddressSpace::register_host(const std::shared_ptr<Context>& context, void* host, std::size_t size,
                                 unsigned flags) {
  const auto start = reinterpret_cast<std::uint64_t>(host);
  require(start + size > start);
  context->device().warn_unless_host_atomics();
  const std::lock_guard lock(mutex_);
  if (const auto after = by_start_.lower_bound(start + size); after != by_start_.begin()) {
    const auto& [other_start, other] = *std::prev(after);
    require(other_start + other->size <= start, other->kind == MemoryKind::registered
                                                    ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED
                                                    : CUDA_ERROR_INVALID_VALUE);
  }
  auto allocation = std::make_shared<Allocation>();
  allocation->locked = std::make_unique<hsa::LockedMemory>(host, size);
  allocation->kind = MemoryKind::registered;
  allocation->address = allocation->locked->gpu_address();
  allocation->host = static_cast<std::byte*>(host);
  allocation->size = size;
  allocation->device = &context->device();
  allocation->context = context;
  allocation->host_flags = flags;
  insert(allocation);
}

void AddressSpace::free(const AllocationPtr& allocation) {
  if (const auto lender = allocation->lender.lock()) {
    lender->take_back(allocation, nullptr);
    return MemoryPool::trim_all_to_threshold();
  }
  for (const auto& context : live_contexts()) {
    if (allocation->copied_from_afar || can_reach(context->device(), *allocation)) context->finish();
  }
  if (const auto owner = allocation->context.lock()) owner->check();
  require(remove(allocation));
}

void AddressSpace::add(const AllocationPtr& allocation) {
  const std::lock_guard lock(mutex_);
  if (!peerings_.empty() || lenders_peers(*allocation) != 0) map_to_peers(*allocation);
  insert(allocation);
}

void AddressSpace::insert(const AllocationPtr& allocation) {
  by_start_[allocation->address] = allocation;
  if (allocation->host != nullptr) by_start_[host_address(*allocation)] = allocation;
}

bool AddressSpace::remove(const AllocationPtr& allocation) {
  const std::lock_guard lock(mutex_);
  const auto found = by_start_.find(allocation->address);
  if (found == by_start_.end() || found->second != allocation) return false;
  by_start_.erase(found);
  by_start_.erase(host_address(*allocation));
  return true;
}

void AddressSpace::remove_context(const Context& context) {
  const std::lock_guard lock(mutex_);
  std::erase_if(by_start_, [&](const auto& entry) { return entry.second->context.lock().get() == &context; });
  std::erase_if(peerings_, [&](const Peering& pair) { return pair.user == &context || pair.owner == &context; });
}

const AllocationPtr* AddressSpace::entry_holding(std::uint64_t address) const {
  const auto after = by_start_.upper_bound(address);
  if (after == by_start_.begin()) return nullptr;
  const auto& [start, allocation] = *std::prev(after);
  return address - start < allocation->size ? &allocation : nullptr;
}

AllocationPtr AddressSpace::find(std::uint64_t address) const {
  const std::shared_lock lock(mutex_);
  const AllocationPtr* found = entry_holding(address);
  return found != nullptr ? *found : nullptr;
}

bool AddressSpace::is_in_memory_of(const Device& device, std::uint64_t address) const {
  const std::shared_lock lock(mutex_);
  const AllocationPtr* found = entry_holding(address);
  if (found == nullptr || (*found)->kind != MemoryKind::device || (*found)->device != &device) return false;
  // Another process's memory may be any GPU's, and an object may run on from one mapping into another GPU's.
  const Origin origin = (*found)->origin;
  return origin != Origin::imported && (origin != Origin::mapping || hsa::system().gpus.size() == 1);
}

bool AddressSpace::holds(AllocationPtr allocation, std::size_t offset, std::size_t size, bool writes) const {
  const Device* device = allocation->device;
  while (allocation->access >= (writes ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_READ)) {
    if (size <= allocation->size - offset) return true;
    if (allocation->origin != Origin::mapping) break;
    size -= allocation->size - std::exchange(offset, 0);
    allocation = find(allocation->address + allocation->size);
    if (!allocation || allocation->origin != Origin::mapping || allocation->device != device) break;
  }
  return false;
}

std::uint64_t AddressSpace::device_bytes_in_use(const Device& device) const {
  const std::shared_lock lock(mutex_);
  std::uint64_t bytes = 0;
  for (const auto& [start, allocation] : by_start_) {
    if (allocation->kind == MemoryKind::device && allocation->device == &device) bytes += allocation->size;
  }
  return bytes;
}

void AddressSpace::enable_peer(const Context& user, const Context& owner) {
  const std::lock_guard lock(mutex_);
  require(peerings_.insert({&user, &owner}).second, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  for (const auto& [start, allocation] : by_start_) {
    if (allocation->device == &owner.device()) map_to_peers(*allocation);
  }
}

// The memory stays mapped: using it now is the program's error, which need not be caught.
void AddressSpace::disable_peer(const Context& user, const Context& owner) {
  const std::lock_guard lock(mutex_);
  require(peerings_.erase({&user, &owner}) != 0, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
}

void AddressSpace::set_peer_access(Lender& lender, const Device& user, bool allowed) {
  require(bit_of(user) != 0, CUDA_ERROR_INVALID_DEVICE);
  const std::lock_guard lock(mutex_);
  lender.peers = allowed ? lender.peers | bit_of(user) : lender.peers & ~bit_of(user);
  for (const auto& [start, allocation] : by_start_) {
    if (allocation->lender.lock().get() == &lender) map_to_peers(*allocation);
  }
}

bool AddressSpace::has_peer_access(const Lender& lender, const Device& user) const {
  return (lender.peers & bit_of(user)) != 0;
}

bool AddressSpace::can_reach(const Device& user, const Allocation& allocation) const {
  if (allocation.kind != MemoryKind::device || allocation.device == &user) return true;
  if (allocation.buffer && (lenders_peers(allocation) & bit_of(user)) != 0) return true;
  const std::shared_lock lock(mutex_);
  return allocation.buffer && std::ranges::any_of(peerings_, [&](const Peering& pair) {
           return &pair.user->device() == &user && &pair.owner->device() == allocation.device;
         });
}

void AddressSpace::map_to_peers(const Allocation& allocation) const {
  if (allocation.kind != MemoryKind::device || !allocation.buffer) return;
  std::set<const Device*> users{allocation.device};
  for (const Peering& pair : peerings_) {
    if (&pair.owner->device() == allocation.device) users.insert(&pair.user->device());
  }
  for (const auto& device : devices()) {
    if ((lenders_peers(allocation) & bit_of(*device)) != 0) users.insert(device.get());
  }
  std::vector<hsa_agent_t> agents;
  agents.reserve(users.size());
  for (const Device* user : users) agents.push_back(user->gpu().agent);
  if (agents.size() > 1) allocation.buffer->share_with(agents);
}

AddressSpace& address_space() {
  static auto* const instance = new AddressSpace;
  return *instance;
}

}  // namespace cuvee::driver
