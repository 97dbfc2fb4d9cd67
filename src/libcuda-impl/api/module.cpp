#include "libcuda-impl/core/module.h"

#include "libcuda-impl/api/images.h"
#include "libcuda-impl/api/jit_options.h"
#include "libcuda-impl/core/function.h"

namespace cuvee::api {
namespace {

void load_module(CUmodule* module, const JitOptions& options, const std::function<jit::Image()>& image) {
  CUmodule& result = out(module);
  const auto context = current_context();
  options.run([&] {
    const auto loaded = Module::load(*context, image());
    result = loaded->handle();
    return options.summary(loaded->library().image(), loaded->library().description());
  });
}

void load_library(CUlibrary* library, const JitOptions& options, const std::function<jit::Image()>& image) {
  CUlibrary& result = out(library);
  options.run([&] {
    const auto loaded = std::make_shared<Library>(image());
    // Text may be hand-written, and its errors belong in this call's log.
    const bool describes =
        loaded->image().is_text() || (options.wants_info() && loaded->image().kind() != jit::ImageKind::nvidia_only);
    std::string info = describes ? options.summary(loaded->image(), loaded->description()) : "";
    result = loaded->publish();
    return info;
  });
}

bool is_preserved(std::span<const CUlibraryOption> options) {
  for (const CUlibraryOption option : options) require(option >= 0 && option < CU_LIBRARY_NUM_OPTIONS);
  return std::ranges::find(options, CU_LIBRARY_BINARY_IS_PRESERVED) != options.end();
}

std::span<const jit::KernelDescription> first_kernels(Library& library, std::size_t count) {
  const std::span kernels = library.description().kernels;
  return kernels.first(std::min(count, kernels.size()));
}

}  // namespace

void cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) {
  out(mode) = settings().eager_loading ? CU_MODULE_EAGER_LOADING : CU_MODULE_LAZY_LOADING;
}

void cuModuleLoad(CUmodule* module, const char* path) {
  load_module(module, {0, nullptr, nullptr}, [&] { return image_in_file(path); });
}

void cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options, void** values) {
  load_module(module, {count, options, values}, [&] { return image_at(image); });
}

void cuModuleLoadData(CUmodule* module, const void* image) {
  api::cuModuleLoadDataEx(module, image, 0, nullptr, nullptr);
}

void cuModuleLoadFatBinary(CUmodule* module, const void* image) { api::cuModuleLoadData(module, image); }

void cuModuleUnload(CUmodule module) { Module::get(module)->unload(); }

void cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  out(function) = Module::get(module)->function(text(name))->handle();
}

void cuModuleGetFunctionCount(unsigned* count, CUmodule module) {
  out(count) = Module::get(module)->library().description().kernels.size();
}

void cuModuleEnumerateFunctions(CUfunction* functions, unsigned count, CUmodule handle) {
  const auto module = Module::get(handle);
  for (const auto& kernel : first_kernels(module->library(), count)) {
    out(functions++) = module->function(kernel.name)->handle();
  }
}

void cuModuleGetGlobal_v2(CUdeviceptr* address, size_t* size, CUmodule module, const char* name) {
  require(address != nullptr || size != nullptr);
  const Module::Variable variable = Module::get(module)->variable(text(name));
  store_if_wanted(address, variable.address);
  store_if_wanted(size, variable.size);
}

void cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option* jit_options, void** jit_values,
                       unsigned jit_count, CUlibraryOption* options, void**, unsigned count) {
  const bool preserved = is_preserved(array(options, count));
  load_library(library, {jit_count, jit_options, jit_values}, [&] { return image_at(image, preserved); });
}

void cuLibraryLoadFromFile(CUlibrary* library, const char* path, CUjit_option* jit_options, void** jit_values,
                           unsigned jit_count, CUlibraryOption* options, void**, unsigned count) {
  require(!is_preserved(array(options, count)));
  load_library(library, {jit_count, jit_options, jit_values}, [&] { return image_in_file(path); });
}

void cuLibraryUnload(CUlibrary library) { Library::get(library)->unload(); }

void cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  out(kernel) = Library::get(library)->kernel(text(name))->handle();
}

void cuLibraryGetKernelCount(unsigned* count, CUlibrary library) {
  out(count) = Library::get(library)->description().kernels.size();
}

void cuLibraryEnumerateKernels(CUkernel* kernels, unsigned count, CUlibrary handle) {
  const auto library = Library::get(handle);
  for (const auto& kernel : first_kernels(*library, count)) out(kernels++) = library->kernel(kernel.name)->handle();
}

void cuLibraryGetModule(CUmodule* module, CUlibrary library) {
  out(module) = Library::get(library)->module_in(*current_context())->handle();
}

void cuLibraryGetGlobal(CUdeviceptr* address, size_t* size, CUlibrary library, const char* name) {
  api::cuModuleGetGlobal_v2(address, size, Library::get(library)->module_in(*current_context())->handle(), name);
}

// The manual's answer where no device has CU_DEVICE_ATTRIBUTE_UNIFIED_FUNCTION_POINTERS.
CUresult cuLibraryGetUnifiedFunction(void** function, CUlibrary library, const char* name) {
  Library::get(library);
  require(function != nullptr && name != nullptr);
  return CUDA_ERROR_NOT_FOUND;
}

void cuLibraryGetManaged(CUdeviceptr* address, size_t* size, CUlibrary handle, const char* name) {
  require(address != nullptr || size != nullptr);
  const auto library = Library::get(handle);
  const jit::VariableDescription* variable = library->description().find_variable(text(name));
  require(variable != nullptr && variable->managed, CUDA_ERROR_NOT_FOUND);
  // The host may read it at once, so the addresses in its initialiser cannot wait for a launch.
  if (!variable->relocations.empty() && current_handle() != nullptr)
    library->module_in(*current_context())->variable(name);
  store_if_wanted(address, library->managed_variable(*variable)->address);
  store_if_wanted(size, variable->size);
}

}  // namespace cuvee::api
