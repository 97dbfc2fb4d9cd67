// Passes that hand work over to what an AMDGPU instruction does anyway, although LLVM IR does not promise it. They run
// after the optimiser, which would draw wrong conclusions from their output.
#pragma once

namespace llvm {
class Function;
}  // namespace llvm

namespace cuvee::codegen {

void select_saturating_conversions(llvm::Function& function);
void drop_repeated_flushes(llvm::Function& function);

}  // namespace cuvee::codegen
