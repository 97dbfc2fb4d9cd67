#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "hsa/executable.h"
#include "hsa/queue.h"
#include "jit/description.h"
#include "libcuda-impl/core/launch.h"

namespace cuvee::driver {

class Context;
class Module;

// The scratch that each thread gets beyond the kernel's own, for recursion and alloca.
std::uint32_t dynamic_stack(const KernelLayout& kernel, const Context& context);

// A function's machine code for one set of launch facts. It goes to the GPU only when it is about to run.
class KernelCode {
 public:
  KernelCode(Module& module, jit::CompiledKernel compiled);
  ~KernelCode();

  const KernelLayout& layout() const { return compiled_.layout; }

  void load();

  // Refuses parameters that are missing.
  void check(const Parameters& parameters) const;
  // Whether the pointers that its native atomics go through are in this GPU's own memory.
  bool atomics_stay_on_gpu(const Parameters& parameters) const {
    return atomic_pointers_.empty() || all_point_to_gpu(parameters);
  }
  // Refuses a launch that the GPU has no room for, and makes ready all that it needs.
  void prepare(const LaunchShape& shape);

  // These need a launch that was checked and prepared. The second writes the arguments to the queue's memory.
  std::vector<std::byte> pack(const Parameters& parameters) const;
  hsa::Dispatch write_arguments(hsa::Queue& queue, const LaunchShape& shape, const Parameters& parameters) const;

 private:
  struct Pointer {
    std::size_t parameter;
    std::uint32_t offset;  // in that parameter
  };

  bool all_point_to_gpu(const Parameters& parameters) const;
  void connect_services();
  void write_parameters(std::byte* out, const Parameters& parameters) const;
  std::uint64_t hidden_value(ArgumentKind kind, const hsa::Queue& queue, const LaunchShape& shape) const;

  Module& module_;
  jit::CompiledKernel compiled_;
  std::vector<KernelArgument> parameters_;
  std::vector<KernelArgument> hidden_;  // but for those that are always zero
  std::vector<Pointer> atomic_pointers_;
  std::size_t parameters_size_ = 0;

  std::mutex mutex_;
  std::shared_ptr<const hsa::Executable> executable_;
  std::uint64_t kernel_object_ = 0;

  std::atomic<bool> connected_{false};
  std::uint64_t message_ring_ = 0;
  std::uint64_t heap_ = 0;
  std::atomic<std::uint64_t> grid_workspace_{0};
};

}  // namespace cuvee::driver
