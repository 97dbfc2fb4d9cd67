#include "libcuda-impl/core/deferred_memory.h"

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/stream.h"
#include "support/error.h"

namespace cuvee::driver {
namespace {

// The address space then has room for some fifteen thousand arrays.
constexpr std::uint64_t kMaxOffset = std::uint64_t{8} << 30;

}  // namespace

AllocationPtr DeferredMemory::allocate(const std::shared_ptr<Context>& context, std::size_t size) {
  virtual_memory();
  require(size < kAddressSpaceSize, CUDA_ERROR_OUT_OF_MEMORY);
  auto allocation = std::make_shared<Allocation>();
  allocation->size = size;
  allocation->device = &context->device();
  allocation->context = context;
  allocation->access = CU_MEM_ACCESS_FLAGS_PROT_NONE;
  const auto memory = std::make_shared<DeferredMemory>(*allocation);
  allocation->address = memory->range_.address() + kMaxOffset;
  allocation->backing = memory;
  address_space().add(allocation);
  return allocation;
}

DeferredMemory& DeferredMemory::of(const Allocation& allocation) {
  require(allocation.origin == Origin::allocation && allocation.backing);
  return *static_cast<DeferredMemory*>(allocation.backing.get());
}

DeferredMemory::DeferredMemory(Allocation& allocation)
    : allocation_(allocation), range_(kMaxOffset + size(), VirtualMemory::kGranularity, 0) {}

void DeferredMemory::check(const PhysicalAllocation& pool, std::uint64_t offset) const {
  require((pool.properties().allocFlags.usage & CU_MEM_CREATE_USAGE_TILE_POOL) != 0);
  require(&pool.device() == allocation_.device && offset % kAlignment == 0);
  require(offset <= pool.memory().size() && size() <= pool.memory().size() - offset);
  if (offset > kMaxOffset) fail(ErrorKind::unsupported, "cuvee maps an array only to a tile pool's first 8 GiB.");
}

void DeferredMemory::map(Stream& stream, std::shared_ptr<PhysicalAllocation> pool, std::uint64_t offset) {
  const std::lock_guard lock(mutex_);
  if (mapping_) stream.synchronize();
  allocation_.access = CU_MEM_ACCESS_FLAGS_PROT_NONE;
  mapping_.reset();
  addresses_.reset();
  pool_ = std::move(pool);
  if (!pool_) return;
  addresses_.emplace(range_, allocation_.address - offset, offset + size());
  mapping_.emplace(allocation_.address - offset, offset + size(), pool_->memory())
      .set_access(allocation_.device->gpu(), HSA_ACCESS_PERMISSION_RW);
  allocation_.access = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
}

}  // namespace cuvee::driver
