// LLVM hoists whatever it can out of a loop, with no regard to registers. Out of a loop that has other loops in it,
// that saves little, and the values then take up registers, or scratch, while the inner loops run.
//
// Assumes that LLVM has hoisted for the last time. Guarantees that if such a loop needs many values from outside, plain
// arithmetic that only it needs is done in it, though not in an inner loop.

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/Pass.h>

#include "amdgpu-codegen/back_end.h"

namespace cuvee::codegen {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;

constexpr unsigned kMostRegistersFromOutside = 128;

using Instructions = llvm::SmallSetVector<Instruction*, 32>;

void add_operands_from_outside(const llvm::Loop& loop, Instruction& user, Instructions& outside) {
  for (llvm::Value* operand : user.operand_values()) {
    auto* source = llvm::dyn_cast<Instruction>(operand);
    if (source != nullptr && !loop.contains(source)) outside.insert(source);
  }
}

unsigned count_registers(const Instructions& values) {
  unsigned count = 0;
  for (const Instruction* value : values) {
    llvm::Type* type = value->getType();
    if (type->isSized()) count += llvm::divideCeil(value->getDataLayout().getTypeSizeInBits(type).getFixedValue(), 32);
  }
  return count;
}

bool is_cheap(const Instruction& instruction) {
  if (const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction)) {
    const llvm::Intrinsic::ID id = call->getIntrinsicID();
    return llvm::isa<llvm::MinMaxIntrinsic>(call) || id == llvm::Intrinsic::amdgcn_mul_u24 ||
           id == llvm::Intrinsic::amdgcn_mul_i24;
  }
  return llvm::isa<llvm::BinaryOperator, llvm::CastInst, llvm::GetElementPtrInst, llvm::ICmpInst>(instruction) &&
         !instruction.isIntDivRem() && !instruction.getType()->isFPOrFPVectorTy();
}

class SinkInvariants : public llvm::FunctionPass {
 public:
  SinkInvariants() : FunctionPass(id) {}

  llvm::StringRef getPassName() const override { return "Sink invariants into outer loops"; }

  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.addRequired<llvm::DominatorTreeWrapperPass>();
    usage.addRequired<llvm::LoopInfoWrapperPass>();
    usage.setPreservesCFG();
  }

  bool runOnFunction(llvm::Function& /*function*/) override {
    dominators_ = &getAnalysis<llvm::DominatorTreeWrapperPass>().getDomTree();
    loops_ = &getAnalysis<llvm::LoopInfoWrapperPass>().getLoopInfo();
    bool has_changed = false;
    for (const llvm::Loop* loop : loops_->getLoopsInPreorder()) has_changed |= !loop->isInnermost() && sink_into(*loop);
    return has_changed;
  }

 private:
  // Null if it has a use outside the loop.
  Instruction* latest_place(const llvm::Loop& loop, Instruction& value) const {
    Instruction* place = nullptr;
    for (const llvm::Use& use : value.uses()) {
      auto* user = llvm::cast<Instruction>(use.getUser());
      if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(user)) user = phi->getIncomingBlock(use)->getTerminator();
      if (!loop.contains(user)) return nullptr;
      place = place == nullptr ? user : dominators_->findNearestCommonDominator(place, user);
    }
    while (place != nullptr && loops_->getLoopFor(place->getParent()) != &loop) {
      place = dominators_->getNode(place->getParent())->getIDom()->getBlock()->getTerminator();
    }
    return place;
  }

  bool sink_into(const llvm::Loop& loop) const {
    Instructions pending;
    for (BasicBlock* block : loop.blocks()) {
      for (Instruction& instruction : *block) add_operands_from_outside(loop, instruction, pending);
    }
    if (count_registers(pending) <= kMostRegistersFromOutside) return false;
    while (!pending.empty()) {
      Instruction* value = pending.pop_back_val();
      Instruction* place = is_cheap(*value) && !loop.contains(value) ? latest_place(loop, *value) : nullptr;
      if (place == nullptr) continue;
      value->moveBefore(place->getIterator());
      add_operands_from_outside(loop, *value, pending);
    }
    return true;
  }

  static inline char id = 0;
  const llvm::DominatorTree* dominators_ = nullptr;
  const llvm::LoopInfo* loops_ = nullptr;
};

}  // namespace

llvm::Pass* create_sink_invariants() { return new SinkInvariants; }

}  // namespace cuvee::codegen
