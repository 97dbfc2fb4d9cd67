// LLVM's load and store vectoriser asks of each access in a block whether it aliases each other one. It does not look
// across a call that might not return.
//
// The first pass puts such a call after every few hundred accesses of a block that has many, and the second takes them
// out again. They assume that only the vectoriser runs between them.

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/Pass.h>

#include "amdgpu-codegen/back_end.h"

namespace cuvee::codegen {
namespace {

constexpr std::size_t kStretch = 256;  // accesses

llvm::InlineAsm* mark_in(const llvm::Function& function) {
  auto* type = llvm::FunctionType::get(llvm::Type::getVoidTy(function.getContext()), false);
  return llvm::InlineAsm::get(type, "; the vectoriser stops here", "", /*hasSideEffects=*/true);
}

class AddMarks : public llvm::FunctionPass {
 public:
  AddMarks() : FunctionPass(id) {}

  llvm::StringRef getPassName() const override { return "Bound the vectoriser"; }

  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override { usage.setPreservesAll(); }

  bool runOnFunction(llvm::Function& function) override {
    bool has_changed = false;
    for (llvm::BasicBlock& block : function) {
      if (count_accesses(block) <= 2 * kStretch) continue;
      std::size_t count = 0;
      for (llvm::Instruction& next : block) {
        if (llvm::isa<llvm::LoadInst, llvm::StoreInst>(next) && count++ % kStretch == 0) {
          llvm::IRBuilder<>(&next).CreateCall(mark_in(function));
        }
      }
      has_changed = true;
    }
    return has_changed;
  }

 private:
  static inline char id = 0;
};

class RemoveMarks : public llvm::FunctionPass {
 public:
  RemoveMarks() : FunctionPass(id) {}

  llvm::StringRef getPassName() const override { return "Remove the vectoriser's bounds"; }

  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override { usage.setPreservesAll(); }

  bool runOnFunction(llvm::Function& function) override {
    const auto calls = llvm::to_vector(mark_in(function)->users());
    bool has_changed = false;
    for (llvm::User* user : calls) {
      auto* call = llvm::cast<llvm::Instruction>(user);
      if (call->getFunction() != &function) continue;
      call->eraseFromParent();
      has_changed = true;
    }
    return has_changed;
  }

 private:
  static inline char id = 0;
};

}  // namespace

std::size_t count_accesses(const llvm::BasicBlock& block) {
  return llvm::count_if(block, llvm::IsaPred<llvm::LoadInst, llvm::StoreInst>);
}

llvm::Pass* create_bound_vectorizer() { return new AddMarks; }
llvm::Pass* create_unbound_vectorizer() { return new RemoveMarks; }

}  // namespace cuvee::codegen
