#include "gpu-sim/kfd/kernel_run.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "support/format.h"

namespace cuvee::sim {
namespace {

// A loop that polls memory without s_sleep looks like honest work, and only its length gives it away.
constexpr std::uint64_t kSlicesBeforeSuspicion = 32;

}  // namespace

class KernelRun::Slot final : public Task {
 public:
  explicit Slot(std::shared_ptr<KernelRun> run) : run_(std::move(run)) {}

  State run_slice(Tasks& spawned) noexcept override {
    State state = State::done;
    try {
      state = run_workgroups(spawned);
    } catch (const std::exception& error) {
      run_->fail({.message = cuvee::format("cannot simulate kernel {}: {}", run_->name_, error.what())});
    }
    if (state == State::done) {
      const std::lock_guard lock(run_->mutex_);
      if (workgroup_) run_->statistics_ += workgroup_->statistics();
      --run_->slots_;
    }
    return state;
  }

 private:
  State run_workgroups(Tasks& spawned) {
    const std::uint64_t executed_before = executed();
    while (!run_->stopped_ && !run_->gpu_.halted()) {
      if (!occupied_ && !start_next_workgroup()) break;
      const Progress progress = workgroup_->run(kTimeSlice);
      if (progress == Progress::failed) {
        run_->fail(workgroup_->fault());
        break;
      }
      if (progress != Progress::finished) {
        run_->note_unfinished_slice(progress == Progress::waiting, spawned);
        // Waves may do real work before they sleep. Polling alone takes the same instructions every time.
        const std::uint64_t length = executed() - executed_before;
        const bool repeated = std::exchange(last_slice_length_, length) == length;
        return progress == Progress::waiting && repeated ? State::waiting : State::busy;
      }
      occupied_ = false;
      run_->slices_since_finish_.store(0, std::memory_order_relaxed);
      if (executed() - executed_before >= kTimeSlice) return State::busy;
    }
    return State::done;
  }

  bool start_next_workgroup() {
    const std::uint64_t index = run_->next_workgroup_++;
    if (index >= run_->dispatch_.workgroup_count()) return false;
    if (!workgroup_) workgroup_.emplace(run_->dispatch_);
    workgroup_->start(index);
    return occupied_ = true;
  }

  std::uint64_t executed() const { return workgroup_ ? workgroup_->statistics().instructions() : 0; }

  std::shared_ptr<KernelRun> run_;
  std::optional<Workgroup> workgroup_;
  bool occupied_ = false;
  std::uint64_t last_slice_length_ = 0;
};

KernelRun::KernelRun(Gpu& gpu, const DispatchInfo& info, std::uint64_t resident_limit)
    : gpu_(gpu), name_(info.kernel_name), dispatch_(gpu.interpreter(), info), resident_limit_(resident_limit) {}

void KernelRun::start(std::size_t threads, Tasks& tasks) {
  const std::uint64_t count = std::min({std::uint64_t{threads}, dispatch_.workgroup_count(), resident_limit_});
  for (std::uint64_t slot = 0; slot < count; ++slot) add_slot(tasks);
}

void KernelRun::add_slot(Tasks& tasks) {
  tasks.push_back(std::make_unique<Slot>(shared_from_this()));
  ++slots_;
}

void KernelRun::note_unfinished_slice(bool waiting, Tasks& tasks) {
  if (++slices_since_finish_ < kSlicesBeforeSuspicion && !waiting) return;
  const std::lock_guard lock(mutex_);
  if (slots_ < resident_limit_ && next_workgroup_ < dispatch_.workgroup_count()) add_slot(tasks);
}

void KernelRun::fail(Fault fault) {
  const std::lock_guard lock(mutex_);
  if (!fault_) fault_ = std::move(fault);
  stopped_ = true;
}

}  // namespace cuvee::sim
