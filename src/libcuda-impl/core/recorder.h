// Times each kernel for `cuvee bench`.
//
// Each dispatch gets a completion signal of its own, on which the GPU stamps its start and end. Nothing waits for that
// signal, so the streams run as they would otherwise. The stamps are read whenever the program launches more, waits, or
// learns that some work has finished. So every kernel that it knew to be done has its time, however the program ends.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "hsa/queue.h"
#include "support/launch_log.h"

namespace cuvee::driver {

class KernelCode;
class Module;
class Stream;
struct LaunchShape;

class Recorder {
 public:
  // Null unless `cuvee bench` has started the process.
  static Recorder* active() { return active_; }
  // For cuInit. `gpus` are in CUDA's order, visible or not.
  static void start_if_asked(const std::vector<const hsa::Gpu*>& gpus);

  // For before a step that may compile. The wait for code that this thread then adds counts from here.
  static void expect_code() {
    if (active_ != nullptr) begin_wait();
  }
  void add_code(const KernelCode& code, Module& module);

  // Gives the packet a completion signal.
  void add_launch(const Stream& stream, const KernelCode& code, const LaunchShape& shape, hsa::Dispatch& packet);

  static void collect() {
    if (active_ != nullptr) active_->collect_all();
  }

 private:
  struct Running {
    const hsa::Gpu* gpu;
    std::unique_ptr<hsa::Signal> signal;
    launch_log::Launch* record;
  };

  Recorder(const std::filesystem::path& folder, std::vector<const hsa::Gpu*> gpus);

  static void begin_wait();
  void collect_all();
  void collect(std::deque<Running>& launches);

  static inline Recorder* active_ = nullptr;

  const std::vector<const hsa::Gpu*> gpus_;
  std::mutex mutex_;  // no other is taken while it is held
  launch_log::Writer log_;
  std::unordered_map<const KernelCode*, std::uint32_t> code_numbers_;
  std::map<unsigned long long, std::deque<Running>> running_;  // by stream, in which they finish in order
  std::vector<std::unique_ptr<hsa::Signal>> spare_signals_;
};

}  // namespace cuvee::driver
