#include "libcuda-impl/core/memory_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/driver.h"
#include "libcuda-impl/core/graph_resources.h"
#include "libcuda-impl/core/stream.h"
#include "support/error.h"

namespace cuvee::driver {
namespace {

constexpr auto kThreshold = CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
constexpr auto kReserved = CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT;
constexpr auto kReservedHigh = CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH;
constexpr auto kUsed = CU_MEMPOOL_ATTR_USED_MEM_CURRENT;
constexpr auto kUsedHigh = CU_MEMPOOL_ATTR_USED_MEM_HIGH;

// Looking further through busy blocks would cost more than a new one.
constexpr int kBlocksToTry = 16;

struct PoolFile {
  std::uint64_t tag = 0x3170'6565'7675'63;  // "cuveep1"
  std::uint64_t id = 0;
  ipc::GpuId gpu{};
};

struct Pools {
  std::mutex mutex;
  std::vector<std::shared_ptr<MemoryPool>> all;  // destroyed ones too, while they have memory
  std::map<const Device*, std::shared_ptr<MemoryPool>> defaults, current;
  std::atomic<bool> have_free_blocks{false};
};

Pools& pools() {
  static auto* const instance = new Pools;
  return *instance;
}

std::vector<std::shared_ptr<MemoryPool>> all_pools() {
  const std::lock_guard lock(pools().mutex);
  return pools().all;
}

// Eight sizes to each power of two, so that a block fits later requests of about the same size.
std::size_t block_size(std::size_t size) {
  return align_up(size, std::max<std::size_t>(std::bit_floor(size) / 8, 4096));
}

}  // namespace

std::shared_ptr<MemoryPool> MemoryPool::create(const Device& device, std::size_t max_size, bool shareable) {
  auto pool = std::make_shared<MemoryPool>(device, max_size);
  if (shareable) {
    ipc::require_support();
    pool->shared_id_ = ipc::random_id();
  }
  pool->publish();
  const std::lock_guard lock(pools().mutex);
  pools().all.push_back(pool);
  return pool;
}

std::shared_ptr<MemoryPool> MemoryPool::import_file(int file) {
  PoolFile contents;
  require(pread(file, &contents, sizeof contents, 0) == sizeof contents && contents.tag == PoolFile().tag);
  const auto device = std::ranges::find(devices(), contents.gpu, [](const auto& each) { return each->gpu().uuid; });
  if (device == devices().end())
    fail(ErrorKind::unsupported, "the program imported a pool of a GPU that it cannot see.");
  auto pool = std::make_shared<MemoryPool>(**device, 0);
  pool->shared_id_ = contents.id;
  pool->imported_ = true;
  pool->publish();
  const std::lock_guard lock(pools().mutex);
  pools().all.push_back(pool);
  return pool;
}

std::shared_ptr<MemoryPool> MemoryPool::default_of(const Device& device) {
  const std::lock_guard lock(pools().mutex);
  std::shared_ptr<MemoryPool>& pool = pools().defaults[&device];
  if (!pool) {
    pool = pools().all.emplace_back(std::make_shared<MemoryPool>(device, 0));
    pool->publish();
  }
  return pool;
}

std::shared_ptr<MemoryPool> MemoryPool::current_of(const Device& device) {
  if (const std::lock_guard lock(pools().mutex); pools().current[&device]) return pools().current[&device];
  return default_of(device);
}

void MemoryPool::make_current() {
  require(!imported_);
  const std::lock_guard lock(pools().mutex);
  pools().current[&device_] = shared_from_this();
}

void MemoryPool::destroy() {
  require(this != default_of(device_).get());
  retire();
  {
    const std::scoped_lock lock(pools().mutex, mutex_);
    if (pools().current[&device_].get() == this) pools().current[&device_] = nullptr;
    destroyed_ = true;
    attributes_[kThreshold] = 0;
  }
  trim(0);
}

std::uint64_t MemoryPool::allocate(Stream& stream, std::size_t size) {
  require(!imported_);
  require(size < kAddressSpaceSize, CUDA_ERROR_OUT_OF_MEMORY);
  auto allocation = std::make_shared<Allocation>();
  allocation->buffer = reuse(stream, block_size(size));
  if (!allocation->buffer) allocation->buffer = grow(size);
  allocation->address = allocation->buffer->address();
  allocation->size = size;
  allocation->device = &device_;
  return lend(allocation);
}

std::uint64_t MemoryPool::lend(const AllocationPtr& allocation) {
  allocation->origin = Origin::lent;
  allocation->lender = shared_from_this();
  if (shared_id_ != 0) allocation->handle_types = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  address_space().add(allocation);
  const std::lock_guard lock(mutex_);
  attributes_[kUsed] += allocation->size;
  attributes_[kUsedHigh] = std::max(attributes_[kUsedHigh], attributes_[kUsed]);
  return allocation->address;
}

std::shared_ptr<hsa::Buffer> MemoryPool::reuse(const Stream& stream, std::size_t size) {
  const std::lock_guard lock(mutex_);
  auto block = free_blocks_.lower_bound(size);
  for (int i = 0; i < kBlocksToTry && block != free_blocks_.end() && block->first < 2 * size; ++i, ++block) {
    const FencePtr& idle = block->second.idle;
    if (block->second.stream == stream.id() || !idle || idle->done())
      return free_blocks_.extract(block).mapped().buffer;
  }
  return nullptr;
}

std::shared_ptr<hsa::Buffer> MemoryPool::grow(std::size_t size) {
  const auto attempt = [&](std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    if (max_size_ != 0 && attributes_[kReserved] + bytes > max_size_)
      fail(ErrorKind::out_of_memory, "the pool is full");
    auto buffer = std::make_shared<hsa::Buffer>(hsa::Buffer::on_device(device_.gpu(), bytes));
    attributes_[kReserved] += bytes;
    attributes_[kReservedHigh] = std::max(attributes_[kReservedHigh], attributes_[kReserved]);
    return buffer;
  };
  try {
    return attempt(block_size(size));
  } catch (const Error&) {
    drain_all();
    return attempt(size);
  }
}

void MemoryPool::take_back(const AllocationPtr& allocation, Stream* stream) {
  Block block{allocation->buffer};
  if (stream != nullptr) block = {allocation->buffer, stream->ordered_fence(), stream->id()};
  require(address_space().remove(allocation));
  if (imported_) release_after(block.idle, allocation);
  const std::lock_guard lock(mutex_);
  attributes_[kUsed] -= allocation->size;
  if (!imported_) free_blocks_.emplace(allocation->buffer->size(), std::move(block));
  pools().have_free_blocks = true;
}

int MemoryPool::export_file() const {
  require(shared_id_ != 0 && !imported_);
  const PoolFile contents{.id = shared_id_, .gpu = device_.gpu().uuid};
  const int file = memfd_create("cuvee-pool", MFD_CLOEXEC);
  if (file >= 0 && write(file, &contents, sizeof contents) == sizeof contents) return file;
  if (file >= 0) close(file);
  refuse(CUDA_ERROR_OUT_OF_MEMORY);
}

ipc::MemoryHandle MemoryPool::export_pointer(Allocation& allocation) const {
  require(shared_id_ != 0 && !imported_);
  return ipc::export_memory(allocation, shared_id_);
}

std::uint64_t MemoryPool::import_pointer(const ipc::MemoryHandle& handle) {
  require(imported_ && handle.tag == ipc::MemoryHandle::kTag && handle.pool == shared_id_);
  const AllocationPtr allocation = ipc::import_memory(device_, handle);
  require(allocation != nullptr);
  return lend(allocation);
}

void MemoryPool::trim(std::size_t keep) {
  std::unique_lock lock(mutex_);
  for (auto block = free_blocks_.end(); block != free_blocks_.begin() && attributes_[kReserved] > keep;) {
    --block;
    if (block->second.idle && !block->second.idle->done()) continue;
    attributes_[kReserved] -= block->first;
    block = free_blocks_.erase(block);
  }
  if (!free_blocks_.empty()) pools().have_free_blocks = true;
  if (!destroyed_ || attributes_[kReserved] != 0 || attributes_[kUsed] != 0) return;
  lock.unlock();
  const std::lock_guard all_lock(pools().mutex);
  std::erase(pools().all, shared_from_this());
}

void MemoryPool::trim_all_to_threshold() {
  if (!pools().have_free_blocks || !pools().have_free_blocks.exchange(false)) return;
  for (const auto& pool : all_pools()) pool->trim(pool->attribute(kThreshold));
}

void MemoryPool::drain_all() {
  for (const auto& pool : all_pools()) {
    std::vector<FencePtr> fences;
    {
      const std::lock_guard lock(pool->mutex_);
      for (const auto& [size, block] : pool->free_blocks_) {
        // One that depends on the host may depend on this very thread.
        if (block.idle && block.idle->submitted()) fences.push_back(block.idle);
      }
    }
    for (const FencePtr& fence : fences) fence->wait_until_over();
    pool->trim(0);
  }
}

std::uint64_t MemoryPool::attribute(CUmemPool_attribute attribute) {
  require(attribute >= CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES && attribute <= kUsedHigh);
  const std::lock_guard lock(mutex_);
  return attributes_[attribute];
}

// The policies allow kinds of reuse. None of them can change a result, so they are only kept.
void MemoryPool::set_attribute(CUmemPool_attribute attribute, std::uint64_t value) {
  const bool is_high_mark = attribute == kReservedHigh || attribute == kUsedHigh;
  require(is_high_mark ? value == 0
                       : attribute >= CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES && attribute <= kThreshold);
  const std::lock_guard lock(mutex_);
  attributes_[attribute] = is_high_mark ? attributes_[attribute == kUsedHigh ? kUsed : kReserved] : value;
}

}  // namespace cuvee::driver
