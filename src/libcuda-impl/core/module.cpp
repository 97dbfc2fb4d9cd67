#include "libcuda-impl/core/module.h"

#include <algorithm>
#include <cstring>
#include <future>
#include <utility>

#include "jit/compiler.h"
#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/function.h"
#include "libcuda-impl/core/transfer.h"
#include "support/error.h"
#include "support/log.h"

namespace cuvee::driver {
namespace {

// In kernels. A larger one is mostly a template for many types and sizes, of which a run needs few.
constexpr std::size_t kSmallModule = 16;

// Uploading so many zeros would take longer than having the GPU write them.
bool is_large_and_blank(const jit::VariableDescription& variable) {
  return variable.size > (1 << 20) && variable.initial_bytes.empty() && variable.relocations.empty();
}

std::size_t index_of(const jit::ModuleDescription& description, std::string_view name) {
  const jit::VariableDescription* found = description.find_variable(name);
  if (found == nullptr) fail(ErrorKind::invalid_ptx, "the module uses the variable {}, but does not define it", name);
  return found - description.variables.data();
}

}  // namespace

std::shared_ptr<Module> Module::load(Context& context, jit::Image image) {
  image.require_code();
  const bool is_code_object = image.kind() == jit::ImageKind::code_object;
  const auto library = std::make_shared<Library>(std::move(image));
  library->description();
  try {
    std::shared_ptr<Module> module = library->module_in(context);
    module->owns_library_ = true;
    const std::lock_guard lock(module->load_mutex_);
    if (is_code_object) module->load_variables();
    return module;
  } catch (...) {
    library->unload();
    throw;
  }
}

Module::Module(std::shared_ptr<Library> library, std::shared_ptr<Context> context)
    : library_(std::move(library)), context_(std::move(context)) {}

void Module::unload() {
  require(owns_library_, CUDA_ERROR_NOT_PERMITTED);
  context_->finish();
  release();
}

void Module::release() {
  retire();
  library_->forget_module(*this);
  context_->remove_module(shared_from_this());
  std::unique_lock functions_lock(functions_mutex_);
  const auto functions = std::exchange(functions_, {});
  functions_lock.unlock();
  for (const auto& [index, function] : functions) function->retire();
  {
    const std::lock_guard lock(load_mutex_);
    for (const AllocationPtr& allocation : allocations_) address_space().remove(allocation);
    for (const auto& [address, reference] : references_) reference->retire();
  }
  if (owns_library_) library_->unload();
}

std::shared_ptr<Function> Module::function(Kernel& kernel) {
  const std::lock_guard lock(functions_mutex_);
  if (const auto known = functions_.find(kernel.index()); known != functions_.end()) return known->second;
  auto function = std::make_shared<Function>(shared_from_this(), kernel.shared_from_this());
  function->publish();
  return functions_[kernel.index()] = function;
}

void Module::load_all_functions() {
  if (library_->image().kind() == jit::ImageKind::nvidia_only) return;
  const std::span kernels = library_->description().kernels;
  std::atomic<std::size_t> next = 0;
  const auto load_some = [&] {
    for (std::size_t index = next++; index < kernels.size(); index = next++) {
      try {
        function(kernels[index].name)->load();
      } catch (const Error& error) {
        // The kernel fails again, alone, if it is ever launched.
        log::debug("{}", error.what());
      }
    }
  };
  // Each thread keeps one of the compiler's workers busy.
  std::vector<std::future<void>> threads(
      std::min<std::size_t>(kernels.size(), jit::Compiler::Options::from_settings().max_workers));
  for (std::future<void>& thread : threads) thread = std::async(std::launch::async, load_some);
  for (std::future<void>& thread : threads) thread.get();
}

std::vector<const jit::KernelDescription*> Module::likely_kernels() {
  const std::span kernels = library_->description().kernels;
  std::vector<const jit::KernelDescription*> likely;
  const std::lock_guard lock(functions_mutex_);
  for (const auto& [index, function] : functions_) {
    if (!function->loaded()) likely.push_back(&kernels[index]);
  }
  if (kernels.size() > kSmallModule) return likely;
  for (std::size_t index = 0; index < kernels.size(); ++index) {
    if (!functions_.contains(index)) likely.push_back(&kernels[index]);
  }
  return likely;
}

Module::Variable Module::variable(std::string_view name) {
  library_->image().require_code();
  const jit::ModuleDescription& description = library_->description();
  const jit::VariableDescription* found = description.find_variable(name);
  require(found != nullptr, CUDA_ERROR_NOT_FOUND);
  const std::lock_guard lock(load_mutex_);
  load_variables();
  return {addresses_[found - description.variables.data()], found->size};
}

CUtexref Module::image_reference(std::string_view name, image_objects::Kind kind) {
  const std::uint64_t address = variable(name).address;
  const auto space = kind == image_objects::Kind::texture ? jit::VariableSpace::texture : jit::VariableSpace::surface;
  require(library_->description().find_variable(name)->space == space, CUDA_ERROR_NOT_FOUND);
  const std::lock_guard lock(load_mutex_);
  std::shared_ptr<ImageReference>& reference = references_[address];
  if (!reference) {
    reference = std::make_shared<ImageReference>(kind, context_, address);
    reference->publish();
  }
  return reference->handle();
}

std::shared_ptr<const hsa::Executable> Module::load_code(const jit::CompiledKernel& compiled) {
  std::vector<hsa::Executable::Variable> variables;
  if (compiled.code_object.empty() || !compiled.variables.empty()) {
    const std::lock_guard lock(load_mutex_);
    load_variables();
    if (code_object_) return code_object_;
    for (const std::string& name : compiled.variables) {
      variables.push_back({name, addresses_[index_of(library_->description(), name)]});
    }
  }
  return std::make_shared<hsa::Executable>(context_->device().gpu(), compiled.code_object, variables);
}

void Module::load_variables() {
  if (variables_loaded_) return;
  addresses_.assign(library_->description().variables.size(), 0);
  if (library_->image().kind() == jit::ImageKind::code_object) {
    load_code_object();
  } else {
    allocate_variables();
  }
  variables_loaded_ = true;
}

void Module::load_code_object() {
  const hsa::Gpu& gpu = context_->device().gpu();
  const jit::ModuleDescription& description = library_->description();
  // The compiler tells better than the loader that the code is for another GPU.
  if (!description.kernels.empty())
    jit::compiler().compile(library_->image(), description.kernels[0].name, *gpu.target);
  code_object_ = std::make_shared<hsa::Executable>(gpu, std::string(library_->image().parts()[0].bytes),
                                                   std::span<const hsa::Executable::Variable>());
  for (std::size_t i = 0; i < addresses_.size(); ++i) {
    addresses_[i] = code_object_->variable_address(description.variables[i].name);
    add_variable(i, nullptr);
  }
}

// The variables share one buffer. Those that are uploaded come first.
void Module::allocate_variables() {
  const std::vector<jit::VariableDescription>& variables = library_->description().variables;
  std::size_t size = 0;
  std::size_t alignment = 1;
  const auto lay_out = [&](bool blank) {
    for (std::size_t i = 0; i < variables.size(); ++i) {
      if (variables[i].managed || is_large_and_blank(variables[i]) != blank) continue;
      // Programs use wide loads on variables that are declared with less alignment, and get away with it.
      const std::size_t own_alignment = std::max<std::size_t>(variables[i].alignment, 16);
      alignment = std::max(alignment, own_alignment);
      addresses_[i] = align_up(size, own_alignment);
      size = addresses_[i] + std::max<std::size_t>(variables[i].size, 1);
    }
    size = align_up(size, 4);
  };
  lay_out(false);
  std::vector<std::byte> image(size);
  lay_out(true);

  auto buffer = std::make_shared<hsa::Buffer>();
  if (size != 0) *buffer = hsa::Buffer::on_device(context_->device().gpu(), size + alignment);
  const std::uint64_t base = align_up(buffer->address(), alignment);
  for (std::size_t i = 0; i < variables.size(); ++i) {
    addresses_[i] = variables[i].managed ? library_->managed_variable(variables[i])->address : base + addresses_[i];
  }

  const bool relocates_managed = library_->claim_managed_relocations();
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const jit::VariableDescription& variable = variables[i];
    if (variable.managed) {
      context_->device().warn_unless_host_atomics();
      if (relocates_managed) relocate(variable, reinterpret_cast<std::byte*>(addresses_[i]));
    } else if (!is_large_and_blank(variable)) {
      std::byte* bytes = image.data() + (addresses_[i] - base);
      std::memcpy(bytes, variable.initial_bytes.data(), variable.initial_bytes.size());
      relocate(variable, bytes);
    }
  }
  upload(*context_, base, image);
  if (size > image.size()) buffer->zero_from(base - buffer->address() + image.size());
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (!variables[i].managed) add_variable(i, buffer);
  }
}

void Module::relocate(const jit::VariableDescription& variable, std::byte* bytes) const {
  for (const jit::Relocation& relocation : variable.relocations) {
    const std::uint64_t target = addresses_[index_of(library_->description(), relocation.variable)];
    const std::uint64_t value = (target + relocation.addend) >> relocation.shift;
    std::memcpy(bytes + relocation.offset, &value, relocation.size);
  }
}

void Module::add_variable(std::size_t index, const std::shared_ptr<hsa::Buffer>& buffer) {
  auto allocation = std::make_shared<Allocation>();
  allocation->origin = Origin::variable;
  allocation->address = addresses_[index];
  allocation->size = library_->description().variables[index].size;
  allocation->device = &context_->device();
  allocation->context = context_;
  allocation->buffer = buffer;
  address_space().add(allocation);
  allocations_.push_back(std::move(allocation));
}

}  // namespace cuvee::driver
