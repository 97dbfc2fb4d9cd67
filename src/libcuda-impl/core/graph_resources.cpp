#include "libcuda-impl/core/graph_resources.h"

#include <algorithm>
#include <thread>

#include "libcuda-impl/core/device.h"
#include "libcuda-impl/core/driver.h"
#include "libcuda-impl/core/stream.h"
#include "libcuda-impl/core/thread_state.h"
#include "support/blocked_signals.h"

namespace cuvee::driver {
namespace {

template <class Change>
GraphMemory::Usage update_usage(const Device& device, Change change) {
  static auto* const mutex = new std::mutex;
  static auto* const usages = new std::map<const Device*, GraphMemory::Usage>;
  const std::lock_guard lock(*mutex);
  GraphMemory::Usage& usage = (*usages)[&device];
  change(usage);
  usage.highest = std::max(usage.highest, usage.now);
  return usage;
}

GraphMemory::Usage add_usage(const Device& device, std::uint64_t bytes) {
  return update_usage(device, [&](GraphMemory::Usage& usage) { usage.now += bytes; });
}

}  // namespace

void release_after(FencePtr fence, std::shared_ptr<void> resource) {
  if (!fence || fence->done()) return;
  const BlockedSignals blocked;
  std::thread([fence = std::move(fence), resource = std::move(resource)]() mutable {
    fence->wait_until_over();
    // ROCr is being taken down.
    if (process_status() != CUDA_SUCCESS) [[maybe_unused]]
      const auto* kept = new std::shared_ptr(std::move(resource));
  }).detach();
}

std::shared_ptr<GraphMemory> GraphMemory::create(const Device& device, std::size_t size) {
  require(size != 0);
  require(size < kAddressSpaceSize, CUDA_ERROR_OUT_OF_MEMORY);
  auto allocation = std::make_shared<Allocation>();
  allocation->buffer = std::make_shared<hsa::Buffer>(hsa::Buffer::on_device(device.gpu(), size));
  allocation->origin = Origin::lent;
  allocation->address = allocation->buffer->address();
  allocation->size = size;
  allocation->device = &device;
  auto memory = std::make_shared<GraphMemory>();
  allocation->lender = memory;
  memory->allocation_ = allocation;
  add_usage(device, size);
  address_space().add(allocation);
  return memory;
}

std::shared_ptr<GraphMemory> GraphMemory::at(std::uint64_t address) {
  const AllocationPtr allocation = address_space().find(address);
  require(allocation && allocation->address == address);
  auto memory = std::dynamic_pointer_cast<GraphMemory>(allocation->lender.lock());
  require(memory != nullptr);
  return memory;
}

GraphMemory::~GraphMemory() {
  address_space().remove(allocation_);
  add_usage(*allocation_->device, -allocation_->size);
}

bool GraphMemory::live() {
  const std::lock_guard lock(mutex_);
  return self_while_live_ != nullptr;
}

void GraphMemory::set_live(bool live) {
  const std::lock_guard lock(mutex_);
  self_while_live_ = live ? shared_from_this() : nullptr;
}

void GraphMemory::take_back(const AllocationPtr&, Stream* stream) {
  require(live());
  if (stream != nullptr) release_after(stream->ordered_fence(), shared_from_this());
  set_live(false);
}

GraphMemory::Usage GraphMemory::usage(const Device& device) { return add_usage(device, 0); }

void GraphMemory::reset_highest_usage(const Device& device) {
  update_usage(device, [](Usage& usage) { usage.highest = 0; });
}

void UserObject::release(std::uint64_t count) {
  std::uint64_t before = references_;
  do {
    require(count <= before);
  } while (!references_.compare_exchange_weak(before, before - count));
  if (before != count) return;
  retire();
  const HostFunctionScope scope;
  destructor_(data_);
}

}  // namespace cuvee::driver
