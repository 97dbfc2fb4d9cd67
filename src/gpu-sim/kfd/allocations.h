#pragma once

#include <linux/kfd_ioctl.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "gpu-sim/kfd/buffer_file.h"
#include "gpu-sim/kfd/gpu.h"
#include "gpu-sim/kfd/scheduler.h"
#include "gpu-sim/kfd/storage.h"

namespace cuvee::sim {

// The memory that ROCr has allocated, and the GPUs that each piece is mapped to. ROCr chooses the addresses.
// Thread-safe.
class Allocations {
 public:
  explicit Allocations(Scheduler& scheduler) : scheduler_(scheduler) {}

  // A descriptor for /dev/kfd or a render node.
  int open_device() const { return storage_.open_device(); }

  void allocate(Gpu& gpu, kfd_ioctl_alloc_memory_of_gpu_args& args);
  void free(std::uint64_t handle);
  void map(std::uint64_t handle, Gpu& gpu);
  void unmap(std::uint64_t handle, Gpu& gpu);
  std::uint64_t available(const Gpu& gpu);

  // Device memory goes to another process as a file.
  int export_buffer(std::uint64_t handle);
  void import_buffer(const Gpu& gpu, kfd_ioctl_import_dmabuf_args& args);

  // To place an allocation at addresses of its choice, ROCr hands such a file to libdrm, and has that map it.
  void map_buffer(Mapping mapping, Gpu& gpu, bool across_bus);
  void unmap_buffer(const Mapping& mapping, Gpu& gpu);

  static constexpr std::uint64_t kDoorbellBytes = 2 * kPageSize;
  Storage::SharedPages doorbells(const Gpu& gpu);

 private:
  struct Allocation {
    Mapping mapping;
    const Gpu* home = nullptr;  // the GPU whose memory it takes; null for host memory
    std::set<Gpu*> mapped_to;
    std::optional<BufferFile> file;  // once it has been exported, or if it was imported
    bool imported = false;
    bool coherent = false;  // GPUs do not cache it, so that the host can use it meanwhile
  };

  Allocation& find(std::uint64_t handle);
  const Storage::SharedPages& doorbells_locked(const Gpu& gpu);
  static void remove_mapping(const Mapping& mapping, Gpu& gpu);

  Scheduler& scheduler_;
  std::mutex mutex_;
  Storage storage_;
  std::map<std::uint64_t, Allocation> allocations_;  // by handle
  std::uint64_t next_handle_ = 1;
  std::map<const Gpu*, std::uint64_t> used_bytes_;
  std::map<const Gpu*, Storage::SharedPages> doorbells_;
};

}  // namespace cuvee::sim
