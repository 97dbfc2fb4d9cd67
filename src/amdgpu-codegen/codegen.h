#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "amdgpu-codegen/line_comments.h"
#include "support/gpu_target.h"

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
}  // namespace llvm

// LLVM IR to AMDGPU code objects, version 5. LLVM's and lld's diagnostics become Errors. LLVM keeps global state, so
// only one thread of a process may use these at a time, and after an ErrorKind::internal the process should end.
namespace cuvee::codegen {

class CodeGenerator {
 public:
  explicit CodeGenerator(const GpuTarget& target);
  ~CodeGenerator();

  const GpuTarget& target() const { return target_; }
  llvm::TargetMachine& machine() { return *machine_; }

  // Gives the module this GPU's triple, data layout and code object version. optimize() does so too.
  void adopt(llvm::Module& module);

  // Verifies the module, then runs LLVM's optimisations, and the passes of late_passes.h.
  void optimize(llvm::Module& module);

  // Each of these uses the module up: generating code rewrites the IR.
  std::string emit_code_object(llvm::Module& module);
  std::string emit_relocatable(llvm::Module& module);  // for link()
  std::string emit_assembly(llvm::Module& module, Listing listing = {});

  // A verified module for this GPU from text. `file_name` is for messages.
  std::unique_ptr<llvm::Module> read_ir(llvm::LLVMContext& context, const std::string& text,
                                        std::string_view file_name);

  // A code object from assembly text. `file_name` is for messages.
  std::string assemble(std::string_view assembly, std::string_view file_name);

  // Each function in a code object as "name:", then its instructions, one to a line after a tab.
  std::string disassemble(std::string_view code_object);

 private:
  const GpuTarget& target_;
  std::unique_ptr<llvm::TargetMachine> machine_;
};

}  // namespace cuvee::codegen
