#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Target/TargetMachine.h>

#include "amdgpu-codegen/codegen.h"
#include "support/error.h"

namespace cuvee::codegen {

std::unique_ptr<llvm::Module> CodeGenerator::read_ir(llvm::LLVMContext& context, const std::string& text,
                                                     std::string_view file_name) {
  std::string findings;
  llvm::raw_string_ostream stream(findings);
  llvm::SMDiagnostic diagnostic;
  std::unique_ptr<llvm::Module> module =
      llvm::parseAssembly(llvm::MemoryBufferRef(text, file_name), diagnostic, context);
  if (!module) {
    diagnostic.print(nullptr, stream, /*ShowColors=*/false);
    fail(ErrorKind::invalid_image, "{}", llvm::StringRef(findings).rtrim().str());
  }
  if (!module->getTargetTriple().empty() && !module->getTargetTriple().isAMDGCN()) {
    fail(ErrorKind::invalid_image, "{} is for {}, and not for an AMD GPU.", file_name, module->getTargetTriple().str());
  }
  for (const llvm::Function& function : *module) {
    const llvm::StringRef processor = function.getFnAttribute("target-cpu").getValueAsString();
    if (!processor.empty() && processor != llvm::StringRef(target_.processor)) {
      fail(ErrorKind::invalid_image, "{} is for {}, and the GPU is a {}.", file_name, processor.str(), target_.name);
    }
  }
  adopt(*module);
  if (llvm::verifyModule(*module, &stream)) {
    fail(ErrorKind::invalid_image, "{} is not valid LLVM IR: {}", file_name,
         llvm::StringRef(findings).take_front(2000).rtrim().str());
  }
  return module;
}

}  // namespace cuvee::codegen
