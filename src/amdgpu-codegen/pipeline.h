#pragma once

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace cuvee::codegen {

void run_pipeline(llvm::TargetMachine& machine, llvm::Module& module);

}  // namespace cuvee::codegen
