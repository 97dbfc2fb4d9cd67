#include "libcuda-impl/core/ipc_memory.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "libcuda-impl/core/context.h"
#include "support/error.h"

namespace cuvee::driver::ipc {
namespace {

using OpenKey = std::pair<Ticket, unsigned long long>;  // with the context's id

struct Opened {
  std::shared_ptr<void> mapping;
  OpenKey key;
  std::size_t count = 0;
};

struct State {
  // Two locks, because an importer waits for another process, and must not keep this one from exporting.
  std::mutex export_mutex;
  std::mutex open_mutex;
  std::map<OpenKey, std::weak_ptr<Allocation>> opened;
};

State& state() {
  static auto* const instance = new State;
  return *instance;
}

Opened& opened(const Allocation& allocation) { return *static_cast<Opened*>(allocation.backing.get()); }

}  // namespace

void require_support() {
  if (!hsa::has_dma_buf()) {
    fail(ErrorKind::unsupported, "sharing memory between processes needs a newer ROCr or kernel driver.");
  }
}

bool is_exportable(const Allocation& allocation) {
  return allocation.kind == MemoryKind::device && allocation.origin == Origin::allocation && allocation.buffer;
}

MemoryHandle export_memory(Allocation& allocation, std::uint64_t pool) {
  require_support();
  const std::lock_guard lock(state().export_mutex);
  if (!allocation.offer) {
    allocation.offer = std::make_shared<Offer>([&buffer = *allocation.buffer] { return hsa::export_buffer(buffer); });
  }
  memory_is_shared = true;
  return {.ticket = allocation.offer->ticket(),
          .size = allocation.size,
          .pool = pool,
          .gpu = allocation.device->gpu().uuid};
}

AllocationPtr import_memory(const Device& user, const MemoryHandle& handle) {
  require_support();
  const std::vector<hsa::Gpu>& gpus = hsa::system().gpus;
  const auto owner = std::ranges::find(gpus, handle.gpu, &hsa::Gpu::uuid);
  require(owner != gpus.end() && (&*owner == &user.gpu() || user.gpu().can_access(*owner)),
          CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  const hsa::FilePart part = redeem(handle.ticket);
  if (!part.file) return nullptr;
  const auto buffer = std::make_shared<hsa::ImportedBuffer>(user.gpu(), part.file.get());
  require(part.offset < buffer->size() && handle.size - 1 < buffer->size() - part.offset);
  auto allocation = std::make_shared<Allocation>();
  allocation->origin = Origin::imported;
  allocation->address = buffer->address() + part.offset;
  allocation->size = handle.size;
  allocation->device = &user;
  allocation->backing = buffer;
  memory_is_shared = true;
  return allocation;
}

std::uint64_t open_memory(const std::shared_ptr<Context>& context, const MemoryHandle& handle) {
  require(handle.tag == MemoryHandle::kTag && handle.pool == 0);
  require(!is_from_this_process(handle.ticket), CUDA_ERROR_INVALID_CONTEXT);
  const OpenKey key{handle.ticket, context->id()};
  const std::lock_guard lock(state().open_mutex);
  const auto known = state().opened.find(key);
  AllocationPtr allocation = known != state().opened.end() ? known->second.lock() : nullptr;
  if (!allocation) {
    allocation = import_memory(context->device(), handle);
    require(allocation != nullptr, CUDA_ERROR_INVALID_HANDLE);
    allocation->context = context;
    allocation->backing = std::make_shared<Opened>(allocation->backing, key);
    address_space().add(allocation);
    state().opened[key] = allocation;
  }
  ++opened(*allocation).count;
  return allocation->address;
}

void close_memory(std::uint64_t address) {
  const AllocationPtr allocation = address_space().find(address);
  require(allocation && allocation->origin == Origin::imported && allocation->address == address);
  {
    const std::lock_guard lock(state().open_mutex);
    require(opened(*allocation).count > 0);
    if (--opened(*allocation).count > 0) return;
    state().opened.erase(opened(*allocation).key);
  }
  address_space().free(allocation);
}

}  // namespace cuvee::driver::ipc
