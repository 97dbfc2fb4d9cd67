#pragma once

#include <atomic>
#include <memory>

#include "libcuda-impl/core/launch.h"
#include "libcuda-impl/core/module.h"
#include "libcuda-impl/core/variants.h"

namespace cuvee::driver {

// A kernel in one context. It is compiled when something first needs its machine code.
class Function : public Handled<Function, CUfunction> {
 public:
  Function(std::shared_ptr<Module> module, std::shared_ptr<Kernel> kernel);

  Module& module() const { return *module_; }
  Kernel& kernel() const { return *kernel_; }

  bool loaded() const { return loaded_.load(std::memory_order_relaxed); }
  void load();

  // What the program is told of the machine code, which never changes. `threads` is a block size that it has in mind.
  const KernelLayout& layout(std::uint32_t threads = 0);

  int attribute(CUfunction_attribute attribute);
  // What is set on the function wins over what is set on its kernel.
  void set_attribute(CUfunction_attribute attribute, int value, FunctionSettings& settings);
  FunctionSettings& settings() { return settings_; }
  StagedLaunch& staged() { return staged_; }
  std::uint32_t max_block_threads() const { return max_block_threads_; }
  std::uint32_t max_dynamic_shared();

  // Refuses a launch that the kernel or the GPU cannot do. Returns the code for it, which lives as long as this does.
  const KernelCode& check(const LaunchShape& shape, const Parameters& parameters);
  // The same for a launch that was checked earlier, since when its pointers may have come to mean other memory.
  const KernelCode& code_for(const LaunchShape& shape, const Parameters& parameters);

 private:
  void check_shape(const LaunchShape& shape) const;
  KernelCode& choose(const Variants::Choice& first, const LaunchShape& shape, const Parameters& parameters);
  KernelCode& all_resident(KernelCode& code, LaunchFacts facts, const LaunchShape& shape);

  const std::shared_ptr<Module> module_;
  const std::shared_ptr<Kernel> kernel_;
  const std::uint32_t max_block_threads_;
  FunctionSettings settings_;
  StagedLaunch staged_;
  Variants variants_;
  std::atomic<bool> loaded_{false};
};

}  // namespace cuvee::driver
