#pragma once

#include <llvm/CodeGen/MachineFunctionPass.h>

namespace cuvee::codegen {

// A pass over machine code that keeps all of LLVM's analyses valid. LLVM wants an `id` for each `Derived`.
template <class Derived>
class MachinePass : public llvm::MachineFunctionPass {
 public:
  llvm::StringRef getPassName() const override { return name_; }

  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }

 private:
  friend Derived;
  explicit MachinePass(llvm::StringRef name) : MachineFunctionPass(id), name_(name) {}

  static inline char id = 0;
  llvm::StringRef name_;
};

}  // namespace cuvee::codegen
