// Works around a fault in LLVM 22. A scalar load drops the low two bits of its base and of each offset before it adds
// them, and LLVM splits an aligned address into such parts without asking whether they are aligned too. nvcc makes
// `(p + i) + 7 * i` of `p + 8 * i`.
//
// Assumes that instruction selection follows. Guarantees that the address of an aligned, uniform load is not visibly a
// sum with a part that may be unaligned and that fits in an offset.

#include <llvm/Analysis/UniformityAnalysis.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Operator.h>
#include <llvm/Support/AMDGPUAddrSpace.h>
#include <llvm/Support/KnownBits.h>

#include "amdgpu-codegen/back_end.h"

namespace cuvee::codegen {
namespace {

constexpr unsigned kWord = 4;

bool has_unaligned_offset(const llvm::Value* address, const llvm::DataLayout& layout) {
  for (; const auto* step = llvm::dyn_cast<llvm::GEPOperator>(address); address = step->getPointerOperand()) {
    llvm::SmallMapVector<llvm::Value*, llvm::APInt, 4> variables;
    llvm::APInt constant(64, 0);
    if (!step->collectOffset(layout, 64, variables, constant) || constant.countr_zero() < 2) return true;
    for (const auto& [variable, scale] : variables) {
      const llvm::KnownBits known = llvm::computeKnownBits(variable, layout);
      if (known.countMinTrailingZeros() + scale.countr_zero() < 2 && known.countMaxActiveBits() <= 32) return true;
    }
  }
  return false;
}

class AlignScalarAddresses : public llvm::FunctionPass {
 public:
  AlignScalarAddresses() : FunctionPass(id) {}

  llvm::StringRef getPassName() const override { return "Align the addresses of scalar loads"; }

  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.addRequired<llvm::UniformityInfoWrapperPass>();
    usage.setPreservesCFG();
  }

  bool runOnFunction(llvm::Function& function) override {
    const auto& uniformity = getAnalysis<llvm::UniformityInfoWrapperPass>().getUniformityInfo();
    bool changed = false;
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
      if (load == nullptr || load->getAlign() < kWord) continue;
      const unsigned space = load->getPointerAddressSpace();
      if (space != llvm::AMDGPUAS::GLOBAL_ADDRESS && space != llvm::AMDGPUAS::CONSTANT_ADDRESS) continue;
      llvm::Value* address = load->getPointerOperand();
      if (!uniformity.isUniform(address) || !has_unaligned_offset(address, function.getDataLayout())) continue;
      // The mask changes nothing, since the sum is aligned.
      llvm::IRBuilder<> builder(load);
      load->setOperand(0, builder.CreateIntrinsic(address->getType(), llvm::Intrinsic::ptrmask,
                                                  {address, builder.getInt64(~std::uint64_t{kWord - 1})}));
      changed = true;
    }
    return changed;
  }

 private:
  static inline char id = 0;
};

}  // namespace

llvm::Pass* create_align_scalar_addresses() { return new AlignScalarAddresses; }

}  // namespace cuvee::codegen
