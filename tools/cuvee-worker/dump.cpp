// A dump has a translation of its own, so that asking for one cannot change the code that runs. Each file is written as
// early as it can be, so that it is there if a later step crashes.
#include "cuvee-worker/dump.h"

#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <algorithm>

#include "jit/dump_file.h"
#include "ptx-to-llvm/translate.h"

namespace cuvee::worker {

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

void dump_from_ptx(const ptx::Module& module, const jit::Request& request) {
  const std::string& stem = request.dump_stem;
  if (stem.empty()) return;
  if (request.replacement.empty()) jit::write_dump_file(stem + ".ptx", ptx_of_kernel(module, request.kernel), {});

  codegen::CodeGenerator& generator = generator_for(request.target);
  llvm::LLVMContext context;
  std::vector<std::string> listing;
  const auto unit = translate_unit(context, generator, module, request, &listing);
  const std::vector<std::uint32_t> atomic_pointers = translate::atomic_pointers(*unit);
  jit::write_dump_file(stem + ".ll", codegen::print_ir(*unit, listing), atomic_pointers);
  generator.optimize(*unit);
  jit::write_dump_file(stem + ".ll", codegen::print_ir(*unit, listing), atomic_pointers);
  jit::write_dump_file(stem + ".s", generator.emit_assembly(*unit, listing), atomic_pointers);
}

void dump_from_ir(const llvm::Module& unit, const std::vector<std::uint32_t>& atomic_pointers,
                  const jit::Request& request) {
  if (request.dump_stem.empty()) return;
  const std::string assembly = generator_for(request.target).emit_assembly(*llvm::CloneModule(unit));
  jit::write_dump_file(request.dump_stem + ".s", assembly, atomic_pointers);
}

}  // namespace cuvee::worker
