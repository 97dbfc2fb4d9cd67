#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <map>

#include "amdgpu-codegen/link.h"
#include "cuvee-worker/dump.h"
#include "cuvee-worker/tasks.h"
#include "cuvee-worker/unit.h"
#include "ptx-to-llvm/translate.h"
#include "support/error.h"

namespace cuvee::worker {
namespace {

const KernelLayout& layout_of(const codegen::CodeObjectInfo& info, std::string_view kernel) {
  const auto found = std::ranges::find(info.kernels, kernel, &KernelLayout::name);
  if (found == info.kernels.end()) fail(ErrorKind::not_found, "the code object has no such kernel.");
  return *found;
}

jit::CompiledKernel native_kernel(const codegen::CodeObjectInfo& info, const jit::Request& request) {
  if (!info.processor.empty() && info.processor != gpu_target(request.target).processor) {
    fail(ErrorKind::no_ptx, "it is built for {}, and the GPU is a {}.", info.processor, request.target);
  }
  return {.layout = layout_of(info, request.kernel)};
}

}  // namespace

codegen::CodeGenerator& generator_for(std::string_view target) {
  static std::map<std::string_view, codegen::CodeGenerator> generators;
  const GpuTarget& gpu = gpu_target(target);
  return generators.try_emplace(gpu.name, gpu).first->second;
}

std::unique_ptr<llvm::Module> translate_unit(llvm::LLVMContext& context, codegen::CodeGenerator& generator,
                                             const ptx::Module& module, const jit::Request& request,
                                             std::vector<std::string>* listing) {
  return translate::translate_kernel(
      context, generator.machine(), module, request.kernel,
      {.target = generator.target(), .lanes = request.lanes, .facts = request.facts, .listing = listing});
}

jit::CompiledKernel finish_unit(const std::string& relocatable, const ptx::Module& module, std::string_view kernel) {
  std::string code_object = codegen::link({&relocatable, 1});
  codegen::CodeObjectInfo info = codegen::read_code_object(code_object);
  for (const std::string& symbol : info.undefined_symbols) {
    const ptx::Variable* variable = module.find_variable(symbol);
    if (variable == nullptr) fail(ErrorKind::internal, "its machine code needs the unknown symbol {}.", symbol);
    if (!is_defined_in_memory(*variable)) {
      throw Error(ErrorKind::invalid_ptx,
                  module.describe(variable->place, cuvee::format("nothing defines {}", symbol)));
    }
  }
  return {std::move(code_object), layout_of(info, kernel), std::move(info.undefined_symbols)};
}

jit::CompiledKernel compile(const LoadedModule& module, const jit::Request& request) {
  if (module.code_object) return native_kernel(*module.code_object, request);
  if (!request.replacement.empty()) return compile_replacement(*module.ptx, request);
  dump_from_ptx(*module.ptx, request);
  codegen::CodeGenerator& generator = generator_for(request.target);
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  const auto unit = translate_unit(context, generator, *module.ptx, request);
  generator.optimize(*unit);
  jit::CompiledKernel kernel = finish_unit(generator.emit_relocatable(*unit), *module.ptx, request.kernel);
  kernel.atomic_pointers = translate::atomic_pointers(*unit);
  return kernel;
}

}  // namespace cuvee::worker
