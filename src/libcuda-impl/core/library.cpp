#include "libcuda-impl/core/library.h"

#include <cstring>
#include <utility>

#include "jit/compiler.h"
#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/driver.h"
#include "libcuda-impl/core/module.h"
#include "support/settings.h"

namespace cuvee::driver {

Kernel::Kernel(std::shared_ptr<Library> library, std::size_t index, const jit::KernelDescription& description)
    : library_(std::move(library)), index_(index), description_(description), settings_(devices().size()) {}

FunctionSettings& Kernel::settings(const Device& device) { return settings_[device.ordinal()]; }

std::shared_ptr<Function> Kernel::function_in(Context& context) {
  return library_->module_in(context)->function(*this);
}

void Library::unload() {
  retire();
  std::unique_lock lock(mutex_);
  const auto modules = std::exchange(modules_, {});
  const auto kernels = std::exchange(kernels_, {});
  const auto managed = std::exchange(managed_, {});
  lock.unlock();
  for (const auto& [index, kernel] : kernels) kernel->retire();
  for (const auto& module : modules) {
    module->context().finish();
    module->release();
  }
  for (const auto& [variable, allocation] : managed) address_space().remove(allocation);
}

const jit::ModuleDescription& Library::description() {
  const std::lock_guard lock(description_mutex_);
  if (!description_) description_ = jit::compiler().describe(image_);
  return *description_;
}

std::shared_ptr<Kernel> Library::kernel(std::string_view name) {
  image_.require_code(name);
  const jit::KernelDescription* found = description().find_kernel(name);
  require(found != nullptr, CUDA_ERROR_NOT_FOUND);
  const std::size_t index = found - description().kernels.data();
  const std::lock_guard lock(mutex_);
  if (const auto known = kernels_.find(index); known != kernels_.end()) return known->second;
  auto kernel = std::make_shared<Kernel>(shared_from_this(), index, *found);
  kernel->publish();
  return kernels_[index] = kernel;
}

std::shared_ptr<Module> Library::module_in(Context& context) {
  std::unique_lock lock(mutex_);
  for (const auto& module : modules_) {
    if (&module->context() == &context) return module;
  }
  auto module = std::make_shared<Module>(shared_from_this(), context.shared_from_this());
  module->publish();
  modules_.push_back(module);
  context.add_module(module);
  lock.unlock();
  if (settings().eager_loading && !is_drivers_own_) module->load_all_functions();
  return module;
}

void Library::forget_module(const Module& module) {
  const std::lock_guard lock(mutex_);
  std::erase_if(modules_, [&](const auto& known) { return known.get() == &module; });
}

AllocationPtr Library::managed_variable(const jit::VariableDescription& variable) {
  const std::lock_guard lock(mutex_);
  if (const auto known = managed_.find(&variable); known != managed_.end()) return known->second;
  auto allocation = std::make_shared<Allocation>();
  allocation->kind = MemoryKind::managed;
  allocation->origin = Origin::variable;
  allocation->size = std::max<std::size_t>(variable.size, 1);
  allocation->buffer = std::make_shared<hsa::Buffer>(hsa::Buffer::on_host(allocation->size + variable.alignment - 1));
  allocation->address = align_up(allocation->buffer->address(), variable.alignment);
  allocation->host = reinterpret_cast<std::byte*>(allocation->address);
  allocation->device = &device_at(0);
  std::memset(allocation->host, 0, allocation->size);
  std::memcpy(allocation->host, variable.initial_bytes.data(), variable.initial_bytes.size());
  address_space().add(allocation);
  return managed_[&variable] = allocation;
}

}  // namespace cuvee::driver
