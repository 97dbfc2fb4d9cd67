// Instruction selection asks of each integer that crosses blocks whether it ends up as a lane mask, and searches all
// that is computed from it. The phis of a lane scheduler connect nearly every value with every other, so that takes
// time as the square of the function's size. The search stops at a value of another type.
//
// Assumes that control flow is not annotated yet, so that no phi holds such a mask. Guarantees that in a function with
// many phis, each integer one is used through a cast to a float and back, which costs no instruction.

#include <llvm/IR/IRBuilder.h>
#include <llvm/Pass.h>

#include "amdgpu-codegen/back_end.h"

namespace cuvee::codegen {
namespace {

constexpr std::size_t kManyPhis = 2000;

// Fewer than those mostly form a chain, through loops that follow each other, and a few cuts in a row break it. Cutting
// it everywhere would cost the register coalescer more than it saves.
constexpr std::size_t kSomePhis = 300;
constexpr std::size_t kStretch = 100;
constexpr std::size_t kCutInStretch = 8;

class CutMaskSearches : public llvm::FunctionPass {
 public:
  CutMaskSearches() : FunctionPass(id) {}

  llvm::StringRef getPassName() const override { return "Cut the searches for lane masks"; }
  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override { usage.setPreservesCFG(); }

  bool runOnFunction(llvm::Function& function) override {
    std::vector<llvm::PHINode*> phis;
    for (llvm::BasicBlock& block : function) {
      for (llvm::PHINode& phi : block.phis()) {
        if (phi.getType()->isIntegerTy(32) || phi.getType()->isIntegerTy(64)) phis.push_back(&phi);
      }
    }
    if (phis.size() < kSomePhis) return false;
    for (const auto [index, phi] : llvm::enumerate(phis)) {
      if (phis.size() < kManyPhis && index % kStretch >= kCutInStretch) continue;
      llvm::IRBuilder<> b(phi->getParent(), phi->getParent()->getFirstInsertionPt());
      llvm::Value* other = b.CreateBitCast(phi, phi->getType()->isIntegerTy(32) ? b.getFloatTy() : b.getDoubleTy());
      phi->replaceUsesWithIf(b.CreateBitCast(other, phi->getType()),
                             [&](const llvm::Use& use) { return use.getUser() != other; });
    }
    return true;
  }

 private:
  static inline char id = 0;
};

}  // namespace

llvm::Pass* create_cut_mask_searches() { return new CutMaskSearches; }

}  // namespace cuvee::codegen
