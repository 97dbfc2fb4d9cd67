#pragma once

#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <memory>
#include <mutex>
#include <vector>

#include "jit/image.h"
#include "jit/protocol.h"

namespace cuvee::jit {

class WorkerProcess;

// Workers that are started when all others are busy, and kept for the modules that they have parsed.
class WorkerPool {
 public:
  // For one task: CUVEE_WORKER_SECONDS.
  static std::chrono::seconds usual_time_limit();

  WorkerPool(std::filesystem::path program, unsigned max_workers,
             std::chrono::milliseconds time_limit = usual_time_limit(), Priority priority = Priority::normal);
  ~WorkerPool();

  // Has a worker do the task, on `image` if it needs one, and throws what went wrong there. Thread-safe.
  Reply run(Request request, const Image* image = nullptr);

 private:
  class Lease;

  const std::filesystem::path program_;
  const unsigned max_workers_;
  const std::chrono::milliseconds time_limit_;
  const Priority priority_;

  std::mutex mutex_;
  std::condition_variable lease_ended_;
  std::vector<std::unique_ptr<WorkerProcess>> idle_;  // the one used last is at the back
  unsigned leases_ = 0;
};

}  // namespace cuvee::jit
