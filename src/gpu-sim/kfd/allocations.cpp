#include "gpu-sim/kfd/allocations.h"

#include "gpu-sim/kfd/refusal.h"

namespace cuvee::sim {
namespace {

Atomics atomics_across_bus(const Gpu& gpu) {
  const GpuTarget& target = gpu.target();
  if (!gpu.bus().atomics && !target.integrated) return Atomics::none;
  // LLVM's agent-scope-fine-grained-remote-memory-atomics: these do the others themselves, for their own waves.
  const bool has_its_own = target.family == GpuFamily::rdna4 || (target.major == 9 && target.minor >= 4);
  return has_its_own ? Atomics::all : Atomics::of_pcie;
}

}  // namespace

void Allocations::allocate(Gpu& gpu, kfd_ioctl_alloc_memory_of_gpu_args& args) {
  const auto has = [&](std::uint32_t flag) { return (args.flags & flag) != 0; };
  const std::uint64_t size = (args.size + kPageSize - 1) & ~(kPageSize - 1);
  if (size == 0 || args.va_addr % kPageSize != 0) refuse(EINVAL);

  const std::lock_guard lock(mutex_);
  Allocation allocation{.coherent = has(KFD_IOC_ALLOC_MEM_FLAGS_COHERENT)};
  Storage::SharedPages backing;
  if (has(KFD_IOC_ALLOC_MEM_FLAGS_VRAM)) {
    const bool for_host = has(KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC);
    if (for_host && !gpu.bus().host_maps(gpu.target())) refuse(EINVAL);
    if (size > gpu.card().memory_bytes - used_bytes_[&gpu]) refuse(ENOMEM);
    // A handle for the virtual memory calls has no address.
    if (for_host && args.va_addr != 0) {
      backing = {storage_.allocate_in_place(args.va_addr, size), Storage::kInPlaceOffset};
    } else {
      backing = {storage_.allocate_private(size), Storage::kUnreachableOffset};
    }
    used_bytes_[&gpu] += size;
    allocation.home = &gpu;
  } else if (has(KFD_IOC_ALLOC_MEM_FLAGS_USERPTR)) {
    const std::uint64_t host_address = args.mmap_offset;
    if (!can_pin(host_address, size)) refuse(EFAULT);
    backing = {Pages(Pages(), reinterpret_cast<std::byte*>(host_address)), Storage::kUnreachableOffset};
  } else if (has(KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL)) {
    if (size != kDoorbellBytes) refuse(EINVAL);
    backing = doorbells_locked(gpu);
  } else if (has(KFD_IOC_ALLOC_MEM_FLAGS_GTT | KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP)) {
    backing = storage_.allocate_shared(size);
  } else {
    refuse(EINVAL);
  }

  allocation.mapping = {.address = args.va_addr,
                        .size = size,
                        .host = backing.pages.get(),
                        .writable = has(KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE),
                        .executable = has(KFD_IOC_ALLOC_MEM_FLAGS_EXECUTABLE),
                        .owner = backing.pages};
  args.mmap_offset = backing.file_offset;
  args.handle = next_handle_++;
  allocations_.emplace(args.handle, std::move(allocation));
}

void Allocations::free(std::uint64_t handle) {
  std::unique_lock lock(mutex_);
  const Allocation allocation = std::move(find(handle));
  allocations_.erase(handle);
  for (Gpu* gpu : allocation.mapped_to) remove_mapping(allocation.mapping, *gpu);
  if (allocation.home != nullptr && !allocation.imported) used_bytes_[allocation.home] -= allocation.mapping.size;
  lock.unlock();
  // The bytes are about to go, and work that still uses them must fault on the GPU, not crash the process.
  scheduler_.wait_for_current_slices();
}

void Allocations::map(std::uint64_t handle, Gpu& gpu) {
  const std::lock_guard lock(mutex_);
  Allocation& allocation = find(handle);
  if (allocation.mapped_to.contains(&gpu)) return;
  if (allocation.home != nullptr && !gpu.reaches(*allocation.home)) refuse(EINVAL);
  // What an APU does to coherent memory is not documented, so it is taken for PCIe.
  const bool is_apus_own = allocation.home == nullptr && gpu.target().integrated && !allocation.coherent;
  map_buffer(allocation.mapping, gpu, allocation.home != &gpu && !is_apus_own);
  allocation.mapped_to.insert(&gpu);
}

void Allocations::unmap(std::uint64_t handle, Gpu& gpu) {
  const std::lock_guard lock(mutex_);
  Allocation& allocation = find(handle);
  if (allocation.mapped_to.erase(&gpu) != 0) remove_mapping(allocation.mapping, gpu);
}

std::uint64_t Allocations::available(const Gpu& gpu) {
  const std::lock_guard lock(mutex_);
  return gpu.card().memory_bytes - used_bytes_[&gpu];
}

int Allocations::export_buffer(std::uint64_t handle) {
  const std::lock_guard lock(mutex_);
  Allocation& allocation = find(handle);
  if (allocation.home == nullptr) refuse(EINVAL);
  if (!allocation.file) {
    scheduler_.while_paused([&] {
      allocation.file.emplace(allocation.home->id(), allocation.mapping.host, allocation.mapping.size);
      if (auto* release = std::get_deleter<Storage::Release>(allocation.mapping.owner)) release->replaced = true;
    });
  }
  return allocation.file->new_descriptor();
}

void Allocations::import_buffer(const Gpu& gpu, kfd_ioctl_import_dmabuf_args& args) {
  BufferFile file(static_cast<int>(args.dmabuf_fd));
  if (file.gpu_id() != gpu.id() || args.va_addr % kPageSize != 0) refuse(EINVAL);
  const Pages pages = file.map();
  const Mapping mapping{args.va_addr, file.size(), pages.get(), true, true, pages};
  const std::lock_guard lock(mutex_);
  args.handle = next_handle_++;
  allocations_.emplace(args.handle,
                       Allocation{.mapping = mapping, .home = &gpu, .file = std::move(file), .imported = true});
}

void Allocations::map_buffer(Mapping mapping, Gpu& gpu, bool across_bus) {
  if (across_bus) mapping.atomics = atomics_across_bus(gpu);
  if (mapping.address == 0 || !gpu.memory().map(mapping)) refuse(EINVAL);
}

void Allocations::unmap_buffer(const Mapping& mapping, Gpu& gpu) {
  remove_mapping(mapping, gpu);
  scheduler_.wait_for_current_slices();
}

Storage::SharedPages Allocations::doorbells(const Gpu& gpu) {
  const std::lock_guard lock(mutex_);
  return doorbells_locked(gpu);
}

const Storage::SharedPages& Allocations::doorbells_locked(const Gpu& gpu) {
  Storage::SharedPages& doorbells = doorbells_[&gpu];
  // Linux names the pages in the high half of their offset, and ROCr 5.2 drops the low half.
  if (!doorbells.pages) doorbells = storage_.allocate_shared(kDoorbellBytes, std::uint64_t{1} << 32);
  return doorbells;
}

Allocations::Allocation& Allocations::find(std::uint64_t handle) {
  const auto found = allocations_.find(handle);
  if (found == allocations_.end()) refuse(EINVAL);
  return found->second;
}

void Allocations::remove_mapping(const Mapping& mapping, Gpu& gpu) {
  gpu.memory().unmap(mapping.address);
  gpu.interpreter().invalidate_code(mapping.address, mapping.size);
}

}  // namespace cuvee::sim
