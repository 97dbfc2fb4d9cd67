#pragma once

#include <string>

#include "cuvee-worker/loaded_module.h"
#include "jit/protocol.h"

// A function for each jit::Task.
namespace cuvee::worker {

jit::ModuleDescription describe(const LoadedModule& module);
jit::KernelSurvey survey(const LoadedModule& module, const jit::Request& request);
jit::CompiledKernel compile(const LoadedModule& module, const jit::Request& request);
jit::CompiledKernel compile_replacement(const ptx::Module& original, const jit::Request& request);
std::string compile_piece(const LoadedModule& module, const jit::Request& request);
std::string join(const LoadedModule& module, const jit::Request& request);
std::string assemble(const jit::Request& request);
std::string linked_text(const LoadedModule& module);

jit::KernelDescription describe_kernel(const ptx::Module& module, const ptx::Function& function);

// Whether it is memory that the module brings with it, and not a texture, shared memory or another module's.
bool is_defined_in_memory(const ptx::Variable& variable);

}  // namespace cuvee::worker
