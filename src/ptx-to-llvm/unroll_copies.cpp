// NVIDIA's compiler copies or fills a large struct with a loop of one word or byte a round, and leaves it to ptxas to
// unroll. Left as it is, each round waits for its own load.
//
// Assumes SSA form. Guarantees that a loop of one block that only moves values, for a small constant number of rounds,
// is unrolled, so that its accesses can merge and its local arrays may become registers.

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "ptx-to-llvm/passes.h"

namespace cuvee::translate {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::Value;

constexpr std::size_t kMostInstructions = 24;
constexpr unsigned kMostRounds = 128;

bool only_moves_values(const BasicBlock& loop) {
  if (loop.size() > kMostInstructions) return false;
  unsigned stores = 0;
  for (const Instruction& instruction : loop) {
    if (llvm::isa<llvm::CallInst>(instruction) || instruction.isVolatile() || instruction.isAtomic()) return false;
    const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
    if (store == nullptr) continue;
    const auto* value = llvm::dyn_cast<Instruction>(store->getValueOperand());
    while (value != nullptr && llvm::isa<llvm::CastInst>(value))
      value = llvm::dyn_cast<Instruction>(value->getOperand(0));
    if (value != nullptr && value->getParent() == &loop && !llvm::isa<llvm::LoadInst>(value)) return false;
    ++stores;
  }
  return stores == 1;
}

// Goes through the loop's rounds, with what each of its instructions stands for in the current one.
class Rounds {
 public:
  Rounds(BasicBlock& loop, BasicBlock& before) : loop_(loop) { enter(before); }

  Value* operator[](Value* value) const { return values_.lookup_or(value, value); }

  // `evaluate` gives the value of an instruction that is not constant in this round.
  void run(llvm::function_ref<Value*(Instruction&)> evaluate) {
    for (Instruction& instruction : llvm::make_range(loop_.getFirstNonPHIIt(), loop_.getTerminator()->getIterator())) {
      Value* value = fold(instruction);
      if (value == nullptr) value = evaluate(instruction);
      values_[&instruction] = value;
    }
  }

  void enter(BasicBlock& from) {
    llvm::SmallVector<Value*> incoming;
    for (const llvm::PHINode& phi : loop_.phis()) incoming.push_back((*this)[phi.getIncomingValueForBlock(&from)]);
    for (const auto& [phi, value] : llvm::zip(loop_.phis(), incoming)) values_[&phi] = value;
  }

 private:
  Value* fold(Instruction& instruction) const {
    llvm::SmallVector<llvm::Constant*> operands;
    for (Value* operand : instruction.operands())
      operands.push_back(llvm::dyn_cast<llvm::ConstantInt>((*this)[operand]));
    if (instruction.mayReadOrWriteMemory() || llvm::is_contained(operands, nullptr)) return nullptr;
    return llvm::ConstantFoldInstOperands(&instruction, operands, loop_.getDataLayout());
  }

  BasicBlock& loop_;
  llvm::DenseMap<Value*, Value*> values_;
};

// Zero if it is not a small constant.
unsigned count_rounds(llvm::BranchInst& branch, BasicBlock& before) {
  BasicBlock& loop = *branch.getParent();
  Rounds rounds(loop, before);
  for (unsigned count = 1; count <= kMostRounds; ++count, rounds.enter(loop)) {
    rounds.run([](Instruction& instruction) { return &instruction; });
    const auto* condition = llvm::dyn_cast<llvm::ConstantInt>(rounds[branch.getCondition()]);
    if (condition == nullptr) return 0;
    if (branch.getSuccessor(condition->isZero()) != &loop) return count;
  }
  return 0;
}

// The copies of all rounds but the last go in front of the loop's own instructions.
void unroll(llvm::BranchInst& branch, BasicBlock& before, unsigned count) {
  BasicBlock& loop = *branch.getParent();
  Rounds rounds(loop, before);
  llvm::SmallVector<Instruction*> copies;
  for (unsigned round = 1; round < count; ++round, rounds.enter(loop)) {
    rounds.run([&](Instruction& instruction) {
      Instruction* copy = copies.emplace_back(instruction.clone());
      for (llvm::Use& operand : copy->operands()) operand = rounds[operand];
      return copy;
    });
  }
  const BasicBlock::iterator first = loop.getFirstNonPHIIt();
  for (Instruction* copy : copies) copy->insertBefore(first);
  for (llvm::PHINode& phi : llvm::make_early_inc_range(loop.phis())) {
    phi.replaceAllUsesWith(rounds[&phi]);
    phi.eraseFromParent();
  }
  llvm::ReplaceInstWithInst(&branch, llvm::BranchInst::Create(branch.getSuccessor(branch.getSuccessor(0) == &loop)));
}

}  // namespace

void unroll_copies(llvm::Function& function) {
  for (BasicBlock& loop : function) {
    auto* branch = llvm::dyn_cast<llvm::BranchInst>(loop.getTerminator());
    if (branch == nullptr || !branch->isConditional() || llvm::count(llvm::successors(&loop), &loop) != 1) continue;
    if (!loop.hasNPredecessors(2) || !only_moves_values(loop)) continue;
    BasicBlock& before = **llvm::find_if(llvm::predecessors(&loop), [&](BasicBlock* from) { return from != &loop; });
    // Only one that cannot be reached starts from its own results.
    const auto starts_from_itself = [&](const llvm::PHINode& phi) {
      const auto* first = llvm::dyn_cast<Instruction>(phi.getIncomingValueForBlock(&before));
      return first != nullptr && first->getParent() == &loop;
    };
    if (llvm::any_of(loop.phis(), starts_from_itself)) continue;
    if (const unsigned count = count_rounds(*branch, before)) unroll(*branch, before, count);
  }
}

}  // namespace cuvee::translate
