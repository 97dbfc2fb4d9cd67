#pragma once

namespace llvm {
class Function;
class Module;
class TargetMachine;
}  // namespace llvm

namespace cuvee::codegen {

void run_pipeline(llvm::TargetMachine& machine, llvm::Module& module);

// Its last step.
void index_local_arrays(llvm::Function& function);

}  // namespace cuvee::codegen
