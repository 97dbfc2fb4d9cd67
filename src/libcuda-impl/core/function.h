#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "hsa/queue.h"
#include "libcuda-impl/core/launch.h"
#include "libcuda-impl/core/module.h"
#include "support/kernel_layout.h"

namespace cuvee::driver {

// A kernel in one context. It is compiled and loaded when something first needs its machine code.
class Function : public Handled<Function, CUfunction> {
 public:
  Function(std::shared_ptr<Module> module, std::shared_ptr<Kernel> kernel);
  ~Function();

  Module& module() const { return *module_; }
  Kernel& kernel() const { return *kernel_; }

  bool loaded() const { return loaded_.load(std::memory_order_acquire); }
  void load();
  const KernelLayout& layout();

  int attribute(CUfunction_attribute attribute);
  // What is set on the function wins over what is set on its kernel.
  void set_attribute(CUfunction_attribute attribute, int value, FunctionSettings& settings);
  FunctionSettings& settings() { return settings_; }
  StagedLaunch& staged() { return staged_; }
  std::uint32_t max_block_threads();
  std::uint32_t max_dynamic_shared();

  // Refuses a launch that the kernel or the GPU cannot do, and makes ready all that it needs.
  void check(const LaunchShape& shape, const Parameters& parameters);

  // These need a launch that passed check(). The second writes the kernel's arguments to the queue's memory.
  std::vector<std::byte> pack(const Parameters& parameters) const;
  hsa::Dispatch prepare_dispatch(hsa::Queue& queue, const LaunchShape& shape, const Parameters& parameters) const;

 private:
  void compile_and_load();
  void connect_services();
  void check_cooperative(const LaunchShape& shape);
  void write_parameters(std::byte* out, const Parameters& parameters) const;
  std::uint64_t hidden_value(ArgumentKind kind, const hsa::Queue& queue, const LaunchShape& shape) const;
  std::uint32_t private_segment_size() const;

  const std::shared_ptr<Module> module_;
  const std::shared_ptr<Kernel> kernel_;
  FunctionSettings settings_;
  StagedLaunch staged_;

  std::mutex mutex_;
  std::atomic<bool> loaded_{false};
  std::exception_ptr compile_error_;
  KernelLayout layout_;
  std::size_t parameter_count_ = 0;
  std::size_t parameters_size_ = 0;
  std::shared_ptr<const hsa::Executable> executable_;
  std::uint64_t kernel_object_ = 0;

  std::atomic<bool> connected_{false};
  std::uint64_t message_ring_ = 0;
  std::uint64_t heap_ = 0;
  std::atomic<std::uint64_t> grid_workspace_{0};
};

}  // namespace cuvee::driver
