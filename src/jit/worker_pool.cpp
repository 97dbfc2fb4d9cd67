#include "jit/worker_pool.h"

#include <algorithm>

#include "jit/worker_process.h"
#include "support/error.h"
#include "support/settings.h"

namespace cuvee::jit {

// The right to keep one worker busy. A worker that is still here at the end goes back to the pool.
class WorkerPool::Lease {
 public:
  Lease(WorkerPool& pool, const Hash& image) : pool_(pool) {
    std::unique_lock lock(pool.mutex_);
    pool.lease_ended_.wait(lock, [&] { return pool.leases_ < pool.max_workers_; });
    ++pool.leases_;
    if (pool.idle_.empty()) return;
    auto chosen = std::ranges::find(pool.idle_, image, &WorkerProcess::last_image);
    if (chosen == pool.idle_.end()) --chosen;
    worker = std::move(*chosen);
    pool.idle_.erase(chosen);
  }

  ~Lease() {
    const std::lock_guard lock(pool_.mutex_);
    if (worker) pool_.idle_.push_back(std::move(worker));
    --pool_.leases_;
    pool_.lease_ended_.notify_one();
  }

  std::unique_ptr<WorkerProcess> worker;

 private:
  WorkerPool& pool_;
};

std::chrono::seconds WorkerPool::usual_time_limit() { return std::chrono::seconds(settings().worker_seconds); }

WorkerPool::WorkerPool(std::filesystem::path program, unsigned max_workers, std::chrono::milliseconds time_limit,
                       Priority priority)
    : program_(std::move(program)),
      max_workers_(std::max(max_workers, 1U)),
      time_limit_(time_limit),
      priority_(priority) {
  idle_.reserve(max_workers_);
}

WorkerPool::~WorkerPool() = default;

Reply WorkerPool::run(Request request, const Image* image) {
  if (image != nullptr) {
    request.image = image->hash();
    request.origin = image->origin();
  }
  Lease lease(*this, request.image);
  std::unique_ptr<WorkerProcess> worker = std::move(lease.worker);
  std::optional<Reply> reply = worker ? worker->ask(request, image) : std::nullopt;
  if (!reply) {
    // An old worker may have left after a long rest, or been harmed by an earlier task. Only a fresh one's end counts.
    worker = std::make_unique<WorkerProcess>(program_, time_limit_, priority_);
    reply = worker->ask(request, image);
  }
  if (!reply) fail(ErrorKind::internal, "the compile worker ended: {}", worker->last_words());
  if (!reply->is_last) lease.worker = std::move(worker);
  if (reply->status != Reply::Status::done) throw Error(reply->error, reply->body);
  return std::move(*reply);
}

}  // namespace cuvee::jit
