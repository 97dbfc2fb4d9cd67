#pragma once

namespace llvm {
class Function;
class Module;
class TargetMachine;
}  // namespace llvm

namespace cuvee::codegen {

void run_pipeline(llvm::TargetMachine& machine, llvm::Module& module);

// Its last steps. The top of each one's file says what it assumes and what it guarantees.
void index_local_arrays(llvm::Function& function);
void pad_traps(llvm::Function& function);

}  // namespace cuvee::codegen
