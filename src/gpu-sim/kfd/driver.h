#pragma once

#include <linux/kfd_ioctl.h>
#include <sys/types.h>

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "gpu-sim/kfd/allocations.h"
#include "gpu-sim/kfd/events.h"
#include "gpu-sim/kfd/gpu.h"
#include "gpu-sim/kfd/scheduler.h"
#include "gpu-sim/kfd/stats_file.h"

namespace cuvee::sim {

// Linux's compute driver for AMD GPUs, as one process sees it. Thread-safe, and never destroyed once ROCr uses it.
class Driver {
 public:
  Driver(std::span<const GpuTarget* const> targets, Bus bus, const std::string& stats_path);

  std::size_t gpu_count() const { return gpus_.size(); }
  Gpu& gpu_at(std::size_t index) { return gpus_[index]; }
  Gpu& gpu(std::uint32_t id);
  Allocations& allocations() { return allocations_; }

  // The text of a file, by its path under kTopologyFolder. Null if there is none.
  const std::string* topology_file(std::string_view path) const;

  // Returns 0 or an errno.
  int ioctl(unsigned long request, void* args) noexcept;

 private:
  void handle(unsigned long request, void* args);
  void list_apertures(kfd_ioctl_get_process_apertures_new_args& args) const;
  void create_queue(kfd_ioctl_create_queue_args& args);
  void destroy_queue(std::uint32_t id);
  std::shared_ptr<Queue> queue(std::uint32_t id);

  pid_t process_;
  std::map<std::string, std::string, std::less<>> topology_;
  StatsFile stats_;
  Events events_;
  Scheduler scheduler_;
  Allocations allocations_;
  std::deque<Gpu> gpus_;

  std::mutex queues_mutex_;
  std::map<std::uint32_t, std::shared_ptr<Queue>> queues_;  // by id, which is also the number of its doorbell
};

}  // namespace cuvee::sim
