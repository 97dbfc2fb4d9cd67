#include "ptx-to-llvm/passes/ir_harness.h"

#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/SourceMgr.h>

#include <stdexcept>

#include "amdgpu-codegen/codegen.h"
#include "ptx-to-llvm/passes.h"
#include "ptx-to-llvm/translate.h"
#include "support/error.h"

namespace cuvee::test {
namespace {

std::string verified_text(const llvm::Module& module) {
  std::string findings;
  llvm::raw_string_ostream stream(findings);
  if (llvm::verifyModule(module, &stream)) throw std::runtime_error(findings + codegen::print_ir(module));
  return codegen::print_ir(module);
}

template <class Finish>
std::string translate_then(std::string_view ptx, std::string_view gpu, Finish finish) {
  const ptx::Module source(".version 8.8\n.target sm_90a\n.address_size 64\n" + std::string(ptx), "test.ptx");
  codegen::CodeGenerator generator(gpu_target(gpu));
  llvm::LLVMContext context;
  return finish(generator,
                *translate::translate_kernel(context, generator.machine(), source, "k", {generator.target()}));
}

}  // namespace

std::string after_pass(Pass pass, std::string_view ir) {
  llvm::LLVMContext context;
  llvm::SMDiagnostic error;
  const auto module =
      llvm::parseAssemblyString("target datalayout = \"p3:32:32-p5:32:32-A5\"\n" + std::string(ir), error, context);
  if (!module) throw std::runtime_error(error.getMessage().str());
  switch (pass) {
    case Pass::inline_calls: translate::inline_calls(*module); break;
    case Pass::recover_pointers: translate::recover_pointers(*module->getFunction("k")); break;
    case Pass::assume_global: translate::assume_global(*module); break;
    case Pass::interleave_lanes: translate::interleave_lanes(*module->getFunction("k"), LanePolicy::checked); break;
  }
  return verified_text(*module);
}

std::string translated(std::string_view ptx, std::string_view gpu) {
  return translate_then(ptx, gpu, [](codegen::CodeGenerator&, llvm::Module& module) { return verified_text(module); });
}

std::string assembly(std::string_view ptx, std::string_view gpu) {
  return translate_then(ptx, gpu, [](codegen::CodeGenerator& generator, llvm::Module& module) {
    generator.optimize(module);
    return generator.emit_assembly(module);
  });
}

std::string refusal(const std::string& module, std::string_view kernel) {
  static codegen::CodeGenerator generator(gpu_target("gfx1100"));
  const ptx::Module source(module);
  llvm::LLVMContext context;
  try {
    const auto ir = translate::translate_kernel(context, generator.machine(), source, kernel, {generator.target()});
    if (llvm::verifyModule(*ir)) verified_text(*ir);
    return "";
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported) throw;
    return error.what();
  }
}

}  // namespace cuvee::test
