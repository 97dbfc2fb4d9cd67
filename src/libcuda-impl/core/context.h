#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "libcuda-impl/core/device.h"
#include "libcuda-impl/core/handle.h"
#include "libcuda-impl/core/kernel_services.h"
#include "libcuda-impl/core/scheduler.h"

namespace cuvee::driver {

class Module;
class Stream;

// What NVIDIA's runtime keeps with each context.
class ContextStorage {
 public:
  using Destructor = void (*)(CUcontext, void* key, void* value);

  void put(void* key, void* value, Destructor destructor);
  void remove(void* key);
  bool fetch(void* key, void** value);
  void destroy_all(CUcontext context);

 private:
  struct Entry {
    void* key;
    void* value;
    Destructor destructor;
  };
  std::mutex mutex_;
  std::vector<Entry> entries_;
};

// A context costs next to nothing until it is used. It and its streams and modules refer to each other until destroy().
class Context : public Handled<Context, CUcontext, CUDA_ERROR_INVALID_CONTEXT> {
 public:
  static std::shared_ptr<Context> create(Device& device, unsigned flags);
  Context(Device& device, unsigned flags);

  // Waits for its work, then frees all that it owns.
  void destroy();

  Device& device() const { return device_; }
  unsigned long long id() const { return id_; }
  bool is_primary() const { return handle() == device_.primary_handle(); }
  bool active() const { return active_.load(std::memory_order_relaxed); }
  void set_active() { active_.store(true, std::memory_order_relaxed); }

  std::size_t limit(CUlimit limit) const;
  void set_limit(CUlimit limit, std::size_t value);

  Scheduler& scheduler() { return scheduler_; }
  KernelServices& services() { return services_; }
  ContextStorage& storage() { return storage_; }
  std::shared_ptr<Stream> legacy_stream() const;
  // For the driver's own copies. It waits for no stream of the program's.
  std::shared_ptr<Stream> service_stream() const;

  // Each of these throws the sticky error. The waits also deliver what kernels have printed.
  void check() const { scheduler_.health().check(); }
  void wait(const FencePtr& fence);
  void synchronize();
  // Like synchronize(), but a failure counts as the end of the work.
  void finish();

  // Runs a host function of the program's, which may not call CUDA.
  void run_host_function(const std::function<void()>& function);

  // A failure takes two steps, so that the message is out before any thread sees the error.
  // The first stops the queues, and returns the kernels that were running: on `queue` alone if that is given.
  std::vector<std::string> abandon(const hsa::Queue* queue = nullptr);
  void set_failed(CUresult error);

  void add_module(std::shared_ptr<Module> module);
  void remove_module(const std::shared_ptr<Module>& module);
  void name_kernel(std::uint64_t kernel_object, const std::string& name);
  void forget_kernel(std::uint64_t kernel_object);

  std::atomic<unsigned> flags;
  std::atomic<std::int64_t> attachments{0};  // by cuCtxAttach
  std::atomic<CUfunc_cache> cache_config{CU_FUNC_CACHE_PREFER_NONE};

 private:
  void on_queue_error(const hsa::Queue& queue, hsa_status_t status);

  Device& device_;
  const unsigned long long id_ = new_id();
  std::atomic<bool> active_{false};
  std::array<std::atomic<std::size_t>, CU_LIMIT_MAX_L2_FETCH_GRANULARITY + 1> limits_;
  Scheduler scheduler_;
  KernelServices services_;
  ContextStorage storage_;
  std::weak_ptr<Stream> legacy_stream_;  // the scheduler owns both
  std::weak_ptr<Stream> service_stream_;
  std::mutex host_function_mutex_;

  std::mutex mutex_;
  std::unordered_set<std::shared_ptr<Module>> modules_;
  std::unordered_map<std::uint64_t, std::string> kernel_names_;
};

}  // namespace cuvee::driver
