#include <algorithm>

#include "cuvee-worker/tasks.h"
#include "ptx-to-llvm/translate.h"
#include "support/error.h"

namespace cuvee::worker {
namespace {

jit::VariableSpace space_of(const ptx::Variable& variable) {
  if (variable.type == ptx::Type::texref) return jit::VariableSpace::texture;
  if (variable.type == ptx::Type::surfref) return jit::VariableSpace::surface;
  return variable.space == ptx::Space::constant ? jit::VariableSpace::constant : jit::VariableSpace::global;
}

jit::VariableDescription describe_variable(const ptx::Module& module, const ptx::Variable& variable) {
  jit::VariableDescription description{
      .name = std::string(variable.name),
      .space = space_of(variable),
      .size = translate::size_in_memory(variable),
      .alignment = variable.alignment,
      .managed = variable.is_managed,
      .initial_bytes = variable.initializer,
  };
  for (const ptx::Relocation& relocation : variable.relocations) {
    if (!is_defined_in_memory(*relocation.target)) {
      const std::string message = cuvee::format("nothing defines {}, whose address is here", relocation.target->name);
      throw Error(ErrorKind::invalid_ptx, module.describe(variable.place, message));
    }
    description.relocations.push_back({relocation.offset, std::string(relocation.target->name), relocation.addend,
                                       relocation.size, static_cast<std::uint8_t>(8 * relocation.first_byte)});
  }
  return description;
}

jit::ModuleDescription describe_ptx(const ptx::Module& module) {
  jit::ModuleDescription description{
      .ptx_version = module.version().major * 10 + module.version().minor,
      .ptx_target = module.target().sm,
  };
  for (const ptx::Function& function : module.functions()) {
    if (function.is_kernel && function.has_body) description.kernels.push_back(describe_kernel(module, function));
  }
  for (const ptx::Variable& variable : module.variables()) {
    if (is_defined_in_memory(variable)) description.variables.push_back(describe_variable(module, variable));
  }
  return description;
}

jit::ModuleDescription describe_code_object(const codegen::CodeObjectInfo& info) {
  jit::ModuleDescription description;
  for (const KernelLayout& layout : info.kernels) {
    jit::KernelDescription kernel{
        .name = layout.name, .max_threads = layout.max_block_size, .required_block = layout.required_block};
    for (const KernelArgument& argument : layout.arguments) {
      if (argument.kind == ArgumentKind::parameter) kernel.parameters.push_back({argument.offset, argument.size});
    }
    description.kernels.push_back(std::move(kernel));
  }
  for (const auto& variable : info.variables) {
    description.variables.push_back({
        .name = variable.name,
        .space = variable.read_only ? jit::VariableSpace::constant : jit::VariableSpace::global,
        .size = variable.size,
        .alignment = variable.alignment,
    });
  }
  return description;
}

}  // namespace

jit::KernelDescription describe_kernel(const ptx::Module& module, const ptx::Function& function) {
  const ptx::Tuning& tuning = function.tuning;
  jit::KernelDescription kernel{
      .name = std::string(function.name),
      .required_block = tuning.reqntid.value_or(ptx::Dimensions{}),
      .min_blocks = tuning.minnctapersm.value_or(0),
      .max_registers = tuning.maxnreg.value_or(0),
  };
  if (tuning.maxntid) {
    std::uint64_t threads = 1;
    for (const std::uint32_t extent : *tuning.maxntid) threads = std::min<std::uint64_t>(threads * extent, UINT32_MAX);
    kernel.max_threads = threads;
    kernel.ptx_size = module.reached_size(function);
  }
  for (const ptx::Variable& parameter : function.params) {
    kernel.parameters.push_back({parameter.offset, static_cast<std::uint32_t>(parameter.size)});
  }
  return kernel;
}

bool is_defined_in_memory(const ptx::Variable& variable) {
  return (variable.space == ptx::Space::global || variable.space == ptx::Space::constant) && !variable.is_extern() &&
         variable.type != ptx::Type::samplerref;
}

std::string linked_text(const LoadedModule& module) {
  if (module.is_text) module.ptx.value().check();
  return std::string(module.ptx.value().text());
}

jit::ModuleDescription describe(const LoadedModule& module) {
  if (module.ptx && module.is_text) module.ptx->check();
  jit::ModuleDescription description =
      module.ptx ? describe_ptx(*module.ptx) : describe_code_object(*module.code_object);
  std::ranges::sort(description.kernels, {}, &jit::KernelDescription::name);
  std::ranges::sort(description.variables, {}, &jit::VariableDescription::name);
  return description;
}

}  // namespace cuvee::worker
