#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "amdgpu-codegen/link.h"
#include "cuvee-worker/tasks.h"
#include "cuvee-worker/unit.h"
#include "ptx-to-llvm/translate.h"
#include "support/error.h"
#include "support/files.h"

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

// Each file is written as early as it can be, so that it is there if a later step crashes.
std::unique_ptr<llvm::Module> optimize_and_dump(llvm::LLVMContext& context, codegen::CodeGenerator& generator,
                                                const ptx::Module& module, const jit::Request& request) {
  const std::string& stem = request.dump_stem;
  std::error_code seen_when_writing;
  std::filesystem::create_directories(std::filesystem::path(stem).parent_path(), seen_when_writing);
  write_file(stem + ".ptx", ptx_of_kernel(module, request.kernel));

  auto unit = translate_unit(context, generator, module, request);
  write_file(stem + ".ll", codegen::print_ir(*unit));
  generator.optimize(*unit);
  write_file(stem + ".ll", codegen::print_ir(*unit));
  write_file(stem + ".s", generator.emit_assembly(*llvm::CloneModule(*unit)));
  return unit;
}

}  // namespace

std::string ptx_of_kernel(const ptx::Module& module, std::string_view kernel) {
  std::vector<std::string_view> others;
  for (const ptx::Function& function : module.functions()) {
    if (function.is_kernel && function.has_body && function.name != kernel) others.push_back(function.text);
  }
  std::ranges::sort(others, {}, &std::string_view::data);
  std::string text;
  std::string_view rest = module.text();
  for (const std::string_view other : others) {
    const std::size_t before = other.data() - rest.data();
    text += rest.substr(0, before);
    rest.remove_prefix(before + other.size());
  }
  return text.append(rest);
}

codegen::CodeGenerator& generator_for(std::string_view target) {
  static std::map<std::string_view, codegen::CodeGenerator> generators;
  const GpuTarget& gpu = gpu_target(target);
  return generators.try_emplace(gpu.name, gpu).first->second;
}

std::unique_ptr<llvm::Module> translate_unit(llvm::LLVMContext& context, codegen::CodeGenerator& generator,
                                             const ptx::Module& module, const jit::Request& request) {
  return translate::translate_kernel(context, generator.machine(), module, request.kernel,
                                     {.target = generator.target(), .lanes = request.lanes, .facts = request.facts});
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
  codegen::CodeGenerator& generator = generator_for(request.target);
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> unit;
  if (request.dump_stem.empty()) {
    context.setDiscardValueNames(true);
    unit = translate_unit(context, generator, *module.ptx, request);
    generator.optimize(*unit);
  } else {
    unit = optimize_and_dump(context, generator, *module.ptx, request);
  }
  jit::CompiledKernel kernel = finish_unit(generator.emit_relocatable(*unit), *module.ptx, request.kernel);
  kernel.atomic_pointers = translate::atomic_pointers(*unit);
  return kernel;
}

}  // namespace cuvee::worker
