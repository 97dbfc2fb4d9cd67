#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "jit/description.h"
#include "jit/image.h"
#include "libcuda-impl/core/address_space.h"
#include "libcuda-impl/core/handle.h"

namespace cuvee::driver {

class Context;
class Function;
class Library;
class Module;

// The function attributes that a program can set. Negative until it does.
struct FunctionSettings {
  std::atomic<int> max_dynamic_shared{-1};
  std::atomic<int> shared_carveout{-1};
};

// A library's kernel, whatever the context.
class Kernel : public Handled<Kernel, CUkernel> {
 public:
  Kernel(std::shared_ptr<Library> library, std::size_t index, const jit::KernelDescription& description);

  Library& library() const { return *library_; }
  std::size_t index() const { return index_; }
  const jit::KernelDescription& description() const { return description_; }
  FunctionSettings& settings(const Device& device);

  std::shared_ptr<Function> function_in(Context& context);

 private:
  const std::shared_ptr<Library> library_;
  const std::size_t index_;
  const jit::KernelDescription& description_;
  std::vector<FunctionSettings> settings_;
};

// Code that is loaded into each context that comes to use it. Creating one reads nothing of the image.
// It and its kernels and modules refer to each other until unload().
class Library : public Handled<Library, CUlibrary> {
 public:
  // The driver's own kernels are compiled on first use even when loading is eager.
  explicit Library(jit::Image image, bool is_drivers_own = false)
      : image_(std::move(image)), is_drivers_own_(is_drivers_own) {}

  void unload();

  const jit::Image& image() const { return image_; }
  bool is_drivers_own() const { return is_drivers_own_; }
  const jit::ModuleDescription& description();
  std::shared_ptr<Kernel> kernel(std::string_view name);
  std::shared_ptr<Module> module_in(Context& context);
  void forget_module(const Module& module);

  // All contexts share a managed variable. The one whose claim succeeds applies the relocations.
  AllocationPtr managed_variable(const jit::VariableDescription& variable);
  bool claim_managed_relocations() { return !managed_relocated_.exchange(true); }

 private:
  const jit::Image image_;
  const bool is_drivers_own_;
  std::mutex description_mutex_;
  std::optional<jit::ModuleDescription> description_;
  std::atomic<bool> managed_relocated_{false};

  std::mutex mutex_;
  std::map<std::size_t, std::shared_ptr<Kernel>> kernels_;
  std::vector<std::shared_ptr<Module>> modules_;
  std::map<const jit::VariableDescription*, AllocationPtr> managed_;
};

}  // namespace cuvee::driver
