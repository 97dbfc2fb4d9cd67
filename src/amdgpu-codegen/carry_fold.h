#pragma once

namespace llvm {
class Function;
class TargetMachine;
}  // namespace llvm

namespace cuvee::codegen {

// Turns off a fold of LLVM 22's that gives wrong carries, for the GPU that `function` is for.
void disable_carry_fold(const llvm::TargetMachine& machine, const llvm::Function& function);

}  // namespace cuvee::codegen
