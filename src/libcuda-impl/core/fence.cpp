#include "libcuda-impl/core/fence.h"

#include <mutex>
#include <vector>

#include "libcuda-impl/core/driver.h"
#include "libcuda-impl/core/recorder.h"

namespace cuvee::driver {
namespace {

// Making a signal takes a system call.
struct SpareSignals {
  std::mutex mutex;
  std::vector<std::unique_ptr<hsa::Signal>> signals;
};

SpareSignals& spares() {
  static auto* const instance = new SpareSignals;
  return *instance;
}

std::unique_ptr<hsa::Signal> take_signal() {
  const std::lock_guard lock(spares().mutex);
  if (spares().signals.empty()) return std::make_unique<hsa::Signal>();
  std::unique_ptr<hsa::Signal> signal = std::move(spares().signals.back());
  spares().signals.pop_back();
  return signal;
}

}  // namespace

void Health::check() const {
  if (const CUresult result = error.load(); result != CUDA_SUCCESS) refuse(result);
  if (const CUresult result = process_status(); result != CUDA_SUCCESS) refuse(result);
}

Fence::Fence(std::shared_ptr<const Health> health) : health_(std::move(health)), signal_(take_signal()) {
  signal_->arm();
}

Fence::~Fence() {
  // After a failure there is no telling when the copy engine stops looking at the signal.
  if (health_->abandoned) {
    [[maybe_unused]] const hsa::Signal* kept_forever = signal_.release();
    return;
  }
  const std::lock_guard lock(spares().mutex);
  spares().signals.push_back(std::move(signal_));
}

bool Fence::note(bool done) const {
  if (done) {
    Recorder::collect();
    ++completions_seen;
    seen_done_ = true;
  }
  return done;
}

bool Fence::done() const { return seen_done_ || note(signal_->done()); }

bool Fence::wait_briefly() const {
  if (done() || note(signal_->wait(std::chrono::milliseconds(20)))) return true;
  Recorder::collect();
  return false;
}

void Fence::wait() const {
  wait_until_over();
  health_->check();
}

void Fence::wait_until_over() const {
  while (health_->error == CUDA_SUCCESS && process_status() == CUDA_SUCCESS && !wait_briefly()) {
  }
}

void Fence::set_submitted(SharedQueue* queue, std::uint64_t position) {
  queue_ = queue;
  position_ = position;
  submitted_.store(true, std::memory_order_release);
}

}  // namespace cuvee::driver
