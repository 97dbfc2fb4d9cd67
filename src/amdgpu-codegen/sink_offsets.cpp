// Instruction selection sees one block at a time, and gives an access a scalar base only if it sees the 32-bit offset
// being extended and added. LLVM's passes move both out of loops, and share them between blocks.
//
// Guarantees that they are done beside each access with a uniform base, where they cost nothing.

#include <llvm/Analysis/UniformityAnalysis.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Local.h>

#include "amdgpu-codegen/back_end.h"
#include "amdgpu-codegen/global_address.h"

namespace cuvee::codegen {
namespace {

using llvm::Value;
using namespace llvm::PatternMatch;

class SinkOffsets : public llvm::FunctionPass {
 public:
  SinkOffsets() : FunctionPass(id) {}

  llvm::StringRef getPassName() const override { return "Sink offsets"; }

  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.addRequired<llvm::UniformityInfoWrapperPass>();
    usage.setPreservesCFG();
  }

  bool runOnFunction(llvm::Function& function) override {
    const llvm::UniformityInfo& uniformity = getAnalysis<llvm::UniformityInfoWrapperPass>().getUniformityInfo();
    llvm::SmallVector<llvm::WeakTrackingVH> replaced;
    for (llvm::Instruction& access : llvm::instructions(function)) {
      llvm::Use* address = global_address(access);
      if (address == nullptr) continue;
      llvm::APInt constant(64, 0);
      Value* sum = address->get()->stripAndAccumulateConstantOffsets(function.getDataLayout(), constant, true);
      Value *base = nullptr, *offset = nullptr;
      llvm::Instruction* extension = nullptr;
      if (!match(sum, m_PtrAdd(m_Value(base), m_CombineAnd(m_Instruction(extension), m_ZExt(m_Value(offset))))))
        continue;
      if (sum->getType() != address->get()->getType() || extension->getParent() == access.getParent()) continue;
      if (!uniformity.isUniform(base) || uniformity.isUniform(offset)) continue;
      llvm::IRBuilder<> b(&access);
      replaced.emplace_back(*address);
      *address = b.CreatePtrAdd(b.CreatePtrAdd(base, b.CreateZExt(offset, b.getInt64Ty())), b.getInt(constant));
    }
    const bool changed = !replaced.empty();
    llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(replaced);
    return changed;
  }

 private:
  static inline char id = 0;
};

}  // namespace

llvm::Pass* create_sink_offsets() { return new SinkOffsets; }

}  // namespace cuvee::codegen
