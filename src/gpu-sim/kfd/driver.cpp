#include "gpu-sim/kfd/driver.h"

#include <hsakmt/hsakmttypes.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <ctime>

#include "gpu-sim/kfd/aql_queue.h"
#include "gpu-sim/kfd/refusal.h"
#include "gpu-sim/kfd/sdma_queue.h"
#include "support/log.h"

namespace cuvee::sim {
namespace {

// The interface of Linux 6.8, which has event ages and exception reports.
constexpr kfd_ioctl_get_version_args kVersion = {.major_version = 1, .minor_version = 15};

constexpr std::uint32_t kSmallestRing = 1024;
constexpr std::uint64_t kNanosecondsPerSecond = 1'000'000'000;

template <class Args>
Args& as(void* args) {
  return *static_cast<Args*>(args);
}

std::uint64_t nanoseconds(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * kNanosecondsPerSecond + time.tv_nsec;
}

void read_clocks(kfd_ioctl_get_clock_counters_args& args) {
  args.gpu_clock_counter = Gpu::clock();
  args.cpu_clock_counter = nanoseconds(CLOCK_MONOTONIC_RAW);
  args.system_clock_counter = nanoseconds(CLOCK_BOOTTIME);
  args.system_clock_freq = kNanosecondsPerSecond;
}

void describe_buffer(kfd_ioctl_get_dmabuf_info_args& args) {
  const BufferFile file(static_cast<int>(args.dmabuf_fd));
  args.size = file.size();
  args.metadata_size = 0;
  args.gpu_id = file.gpu_id();
  args.flags = KFD_IOC_ALLOC_MEM_FLAGS_VRAM;
}

// Mapping and unmapping both take a list of GPUs, and say how far they got.
void for_each_gpu_id(auto& args, const auto& action) {
  const auto* ids = reinterpret_cast<const std::uint32_t*>(args.device_ids_array_ptr);
  for (; args.n_success < args.n_devices; ++args.n_success) action(args.handle, ids[args.n_success]);
}

}  // namespace

Driver::Driver(std::span<const GpuTarget* const> targets, Bus bus, const std::string& stats_path)
    : process_(getpid()), topology_(topology_files(targets, bus)), stats_(stats_path), allocations_(scheduler_) {
  for (const GpuTarget* target : targets) gpus_.emplace_back(gpus_.size(), *target, bus, events_);
}

const std::string* Driver::topology_file(std::string_view path) const {
  const auto found = topology_.find(path);
  return found == topology_.end() ? nullptr : &found->second;
}

int Driver::ioctl(unsigned long request, void* args) noexcept {
  // A child of fork has none of the simulator's threads. Linux turns it away too.
  if (getpid() != process_) return EBADF;
  try {
    handle(request, args);
    return 0;
  } catch (const std::system_error& error) {
    log::debug("the simulated driver refuses ioctl {:#x}: {}", _IOC_NR(request), error.what());
    return error.code().value();
  } catch (const PageFault&) {
    return EFAULT;
  } catch (const std::bad_alloc&) {
    return ENOMEM;
  }
}

// Requests are matched by number alone, because their sizes grow from one version of the interface to the next.
void Driver::handle(unsigned long request, void* args) {
  switch (_IOC_NR(request)) {
    case _IOC_NR(AMDKFD_IOC_GET_VERSION): as<kfd_ioctl_get_version_args>(args) = kVersion; break;
    case _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS): read_clocks(as<kfd_ioctl_get_clock_counters_args>(args)); break;
    case _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW):
      list_apertures(as<kfd_ioctl_get_process_apertures_new_args>(args));
      break;
    case _IOC_NR(AMDKFD_IOC_SET_XNACK_MODE): {
      auto& enabled = as<kfd_ioctl_set_xnack_mode_args>(args).xnack_enabled;
      if (enabled > 0) refuse(EPERM);
      enabled = 0;
      break;
    }
    case _IOC_NR(AMDKFD_IOC_RUNTIME_ENABLE):
      // Otherwise ROCr tries to write a core file itself, through the debugger's interface.
      as<kfd_ioctl_runtime_enable_args>(args).capabilities_mask = HSA_RUNTIME_ENABLE_CAPS_SUPPORTS_CORE_DUMP_MASK;
      break;

    case _IOC_NR(AMDKFD_IOC_AVAILABLE_MEMORY): {
      auto& query = as<kfd_ioctl_get_available_memory_args>(args);
      query.available = allocations_.available(gpu(query.gpu_id));
      break;
    }
    case _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU): {
      auto& allocation = as<kfd_ioctl_alloc_memory_of_gpu_args>(args);
      allocations_.allocate(gpu(allocation.gpu_id), allocation);
      break;
    }
    case _IOC_NR(AMDKFD_IOC_FREE_MEMORY_OF_GPU):
      allocations_.free(as<kfd_ioctl_free_memory_of_gpu_args>(args).handle);
      break;
    case _IOC_NR(AMDKFD_IOC_MAP_MEMORY_TO_GPU):
      for_each_gpu_id(as<kfd_ioctl_map_memory_to_gpu_args>(args),
                      [&](std::uint64_t handle, std::uint32_t id) { allocations_.map(handle, gpu(id)); });
      break;
    case _IOC_NR(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU):
      for_each_gpu_id(as<kfd_ioctl_unmap_memory_from_gpu_args>(args),
                      [&](std::uint64_t handle, std::uint32_t id) { allocations_.unmap(handle, gpu(id)); });
      break;
    case _IOC_NR(AMDKFD_IOC_EXPORT_DMABUF): {
      auto& buffer = as<kfd_ioctl_export_dmabuf_args>(args);
      buffer.dmabuf_fd = allocations_.export_buffer(buffer.handle);
      break;
    }
    case _IOC_NR(AMDKFD_IOC_GET_DMABUF_INFO): describe_buffer(as<kfd_ioctl_get_dmabuf_info_args>(args)); break;
    case _IOC_NR(AMDKFD_IOC_IMPORT_DMABUF): {
      auto& buffer = as<kfd_ioctl_import_dmabuf_args>(args);
      allocations_.import_buffer(gpu(buffer.gpu_id), buffer);
      break;
    }

    case _IOC_NR(AMDKFD_IOC_CREATE_QUEUE): create_queue(as<kfd_ioctl_create_queue_args>(args)); break;
    case _IOC_NR(AMDKFD_IOC_DESTROY_QUEUE): destroy_queue(as<kfd_ioctl_destroy_queue_args>(args).queue_id); break;
    case _IOC_NR(AMDKFD_IOC_UPDATE_QUEUE): {
      const auto& update = as<kfd_ioctl_update_queue_args>(args);
      queue(update.queue_id)->set_suspended((update.queue_percentage & 0xff) == 0);
      break;
    }

    case _IOC_NR(AMDKFD_IOC_CREATE_EVENT): events_.create(as<kfd_ioctl_create_event_args>(args)); break;
    case _IOC_NR(AMDKFD_IOC_DESTROY_EVENT): events_.destroy(as<kfd_ioctl_destroy_event_args>(args).event_id); break;
    case _IOC_NR(AMDKFD_IOC_RESET_EVENT): events_.reset(as<kfd_ioctl_reset_event_args>(args).event_id); break;
    case _IOC_NR(AMDKFD_IOC_SET_EVENT):
      if (!events_.set(as<kfd_ioctl_set_event_args>(args).event_id)) refuse(EINVAL);
      scheduler_.nudge();
      break;
    case _IOC_NR(AMDKFD_IOC_WAIT_EVENTS):
      scheduler_.nudge();
      events_.wait(as<kfd_ioctl_wait_events_args>(args));
      break;

    // These set up hardware that has no counterpart here: caches, the trap handler, the choice of compute units.
    case _IOC_NR(AMDKFD_IOC_ACQUIRE_VM):
    case _IOC_NR(AMDKFD_IOC_SET_MEMORY_POLICY):
    case _IOC_NR(AMDKFD_IOC_SET_SCRATCH_BACKING_VA):
    case _IOC_NR(AMDKFD_IOC_SET_TRAP_HANDLER):
    case _IOC_NR(AMDKFD_IOC_SET_CU_MASK):
    case _IOC_NR(AMDKFD_IOC_ALLOC_QUEUE_GWS):
    case _IOC_NR(AMDKFD_IOC_GET_TILE_CONFIG): break;

    default: refuse(ENOTTY);
  }
}

Gpu& Driver::gpu(std::uint32_t id) {
  const auto found = std::ranges::find(gpus_, id, &Gpu::id);
  if (found == gpus_.end()) refuse(EINVAL);
  return *found;
}

void Driver::list_apertures(kfd_ioctl_get_process_apertures_new_args& args) const {
  constexpr std::uint64_t kApertureSize = std::uint64_t{1} << 32;
  const std::size_t room = args.num_of_nodes;
  args.num_of_nodes = room == 0 ? gpus_.size() : std::min(room, gpus_.size());
  auto* apertures = reinterpret_cast<kfd_process_device_apertures*>(args.kfd_process_device_apertures_ptr);
  for (std::size_t index = 0; index < std::min(room, gpus_.size()); ++index) {
    apertures[index] = {.lds_base = kLdsAperture,
                        .lds_limit = kLdsAperture + kApertureSize - 1,
                        .scratch_base = kScratchAperture,
                        .scratch_limit = kScratchAperture + kApertureSize - 1,
                        .gpuvm_base = 0x10000,
                        .gpuvm_limit = (std::uint64_t{1} << 47) - 1,
                        .gpu_id = gpus_[index].id()};
  }
}

void Driver::create_queue(kfd_ioctl_create_queue_args& args) {
  Gpu& owner = gpu(args.gpu_id);
  if (!std::has_single_bit(args.ring_size) || args.ring_size < kSmallestRing) refuse(EINVAL);
  const Storage::SharedPages doorbells = allocations_.doorbells(owner);

  const std::lock_guard lock(queues_mutex_);
  std::uint32_t id = 0;
  while (queues_.contains(id)) ++id;
  const std::uint64_t doorbell_offset = id * sizeof(std::uint64_t);
  if (doorbell_offset >= Allocations::kDoorbellBytes) refuse(ENOMEM);
  auto& doorbell = *reinterpret_cast<std::uint64_t*>(doorbells.pages.get() + doorbell_offset);

  std::shared_ptr<Queue> queue;
  if (args.queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE_AQL) {
    queue = std::make_shared<AqlQueue>(owner, args, doorbell, scheduler_.thread_limit(), stats_);
  } else if (args.queue_type == KFD_IOC_QUEUE_TYPE_SDMA) {
    queue = std::make_shared<SdmaQueue>(owner, args, doorbell);
  } else {
    refuse(ENOTSUP);
  }
  scheduler_.add(queue);
  queues_.emplace(id, std::move(queue));
  args.queue_id = id;
  args.doorbell_offset = doorbells.file_offset + doorbell_offset;
}

void Driver::destroy_queue(std::uint32_t id) {
  scheduler_.remove(queue(id));
  const std::lock_guard lock(queues_mutex_);
  queues_.erase(id);
}

std::shared_ptr<Queue> Driver::queue(std::uint32_t id) {
  const std::lock_guard lock(queues_mutex_);
  const auto found = queues_.find(id);
  if (found == queues_.end()) refuse(EINVAL);
  return found->second;
}

}  // namespace cuvee::sim
