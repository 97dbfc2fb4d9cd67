#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "hsa/memory.h"
#include "support/device_abi.h"

namespace cuvee::driver {

class Context;

// The memory behind a context's printf, assert, malloc and grid-wide barrier, made when the first kernel that needs it
// is launched.
class KernelServices {
 public:
  explicit KernelServices(Context& context) : context_(context) {}

  std::uint64_t message_ring();
  std::uint64_t heap();
  // The grid-wide barrier of cooperative launches, which use it one at a time.
  std::uint64_t grid_workspace();
  bool has_message_ring() const { return ring_ != nullptr; }
  bool has_heap() const { return has_heap_; }

  // Writes what kernels have printed to the program's standard output, and failed assertions to its standard error.
  void deliver_messages();
  bool assertion_failed() const { return assertion_failed_; }
  abi::Failure failure() const { return failure_; }

  void release();

 private:
  Context& context_;
  std::mutex ring_mutex_;
  hsa::Buffer ring_memory_;
  std::atomic<abi::MessageRing*> ring_{nullptr};
  std::atomic<bool> assertion_failed_{false};
  std::atomic<abi::Failure> failure_{abi::Failure::none};
  std::mutex device_mutex_;
  hsa::Buffer heap_;
  std::atomic<bool> has_heap_{false};
  hsa::Buffer workspace_;
};

}  // namespace cuvee::driver
