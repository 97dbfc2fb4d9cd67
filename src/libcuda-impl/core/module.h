#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "hsa/executable.h"
#include "libcuda-impl/core/image_reference.h"
#include "libcuda-impl/core/library.h"

namespace cuvee::driver {

// A library in one context: its variables, which all its kernels share, and the functions asked for so far.
class Module : public Handled<Module, CUmodule> {
 public:
  // cuModuleLoad: the module gets a library of its own, and the image is checked now.
  static std::shared_ptr<Module> load(Context& context, jit::Image image);
  Module(std::shared_ptr<Library> library, std::shared_ptr<Context> context);

  // cuModuleUnload, which refuses a module that came from cuLibraryGetModule.
  void unload();
  // The context's work must have ended.
  void release();

  Library& library() const { return *library_; }
  Context& context() const { return *context_; }

  std::shared_ptr<Function> function(Kernel& kernel);
  std::shared_ptr<Function> function(std::string_view name) { return function(*library_->kernel(name)); }
  void load_all_functions();

  // Those that the program has looked up and not launched, and then the rest of a small module.
  std::vector<const jit::KernelDescription*> likely_kernels();

  struct Variable {
    std::uint64_t address;
    std::size_t size;
  };
  Variable variable(std::string_view name);
  CUtexref image_reference(std::string_view name, image_objects::Kind kind);

  // Loads a kernel's machine code, with the module's variables bound into it.
  std::shared_ptr<const hsa::Executable> load_code(const jit::CompiledKernel& compiled);

 private:
  // These need `load_mutex_`.
  void load_variables();
  void allocate_variables();
  void load_code_object();
  void add_variable(std::size_t index, const std::shared_ptr<hsa::Buffer>& buffer);
  void relocate(const jit::VariableDescription& variable, std::byte* bytes) const;

  const std::shared_ptr<Library> library_;
  const std::shared_ptr<Context> context_;
  std::atomic<bool> owns_library_{false};

  std::mutex functions_mutex_;
  std::map<std::size_t, std::shared_ptr<Function>> functions_;

  std::mutex load_mutex_;
  bool variables_loaded_ = false;
  std::vector<std::uint64_t> addresses_;  // in the order of the description's variables
  std::vector<AllocationPtr> allocations_;
  std::map<std::uint64_t, std::shared_ptr<ImageReference>> references_;  // by address
  std::shared_ptr<const hsa::Executable> code_object_;
};

}  // namespace cuvee::driver
