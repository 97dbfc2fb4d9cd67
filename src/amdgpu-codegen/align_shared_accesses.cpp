// The back end merges neighbouring LDS accesses into one of 16 bytes only if it knows that they are aligned. PTX says
// no more than each access's own size, and LLVM loses track of a pointer that a loop advances.
//
// Guarantees that each LDS array of 16 bytes or more is aligned to 16, as the back end would place it anyway, and that
// each LDS access claims the alignment that follows from the low bits of its address.

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>
#include <llvm/Support/AMDGPUAddrSpace.h>
#include <llvm/Support/KnownBits.h>

#include "amdgpu-codegen/late_passes.h"

namespace cuvee::codegen {
namespace {

using llvm::Instruction;
using llvm::KnownBits;
using llvm::Value;

constexpr unsigned kBits = 4;
constexpr llvm::Align kWidest = llvm::Align::Constant<1 << kBits>();

bool is_followed(const Value& value) {
  if (!value.getType()->isIntOrPtrTy() || value.getType()->isIntegerTy(1)) return false;
  if (llvm::isa<llvm::PHINode, llvm::SelectInst, llvm::GetElementPtrInst>(value)) return true;
  const auto* operation = llvm::dyn_cast<llvm::BinaryOperator>(&value);
  return operation != nullptr &&
         llvm::is_contained({Instruction::Add, Instruction::Sub, Instruction::Or, Instruction::Mul},
                            operation->getOpcode());
}

// The low bits of addresses and of what they are computed from. A loop's values start from those of its first round,
// and lose bits until nothing changes.
class LowBits {
 public:
  LowBits(llvm::Function& function, llvm::SmallVector<Value*> pending) : layout_(function.getDataLayout()) {
    llvm::DenseSet<Value*> followed;
    while (!pending.empty()) {
      Value* value = pending.pop_back_val();
      if (is_followed(*value) && followed.insert(value).second) {
        llvm::append_range(pending, llvm::cast<Instruction>(value)->operands());
      }
    }
    std::vector<Instruction*> order;
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&function)) {
      for (Instruction& instruction : *block) {
        if (followed.contains(&instruction)) order.push_back(&instruction);
      }
    }
    for (bool changed = true; changed;) {
      changed = false;
      for (Instruction* instruction : order) {
        const KnownBits now = compute(*instruction);
        const auto [entry, is_new] = known_.try_emplace(instruction, now);
        const KnownBits both = now.intersectWith(entry->second);
        changed = changed || is_new || both != entry->second;
        entry->second = both;
      }
    }
  }

  KnownBits of(Value* value) {
    if (const auto found = known_.find(value); found != known_.end()) return found->second;
    return known_[value] = llvm::computeKnownBits(value, layout_).anyextOrTrunc(kBits);
  }

 private:
  KnownBits compute(Instruction& instruction) {
    const auto operand = [&](unsigned index) { return of(instruction.getOperand(index)); };
    switch (instruction.getOpcode()) {
      case Instruction::Add: return KnownBits::add(operand(0), operand(1));
      case Instruction::Sub: return KnownBits::sub(operand(0), operand(1));
      case Instruction::Mul: return KnownBits::mul(operand(0), operand(1));
      case Instruction::Or: return operand(0) | operand(1);
      case Instruction::Select: return operand(1).intersectWith(operand(2));
      case Instruction::GetElementPtr: return after_step(llvm::cast<llvm::GEPOperator>(instruction));
      default: break;
    }
    std::optional<KnownBits> common;
    for (Value* incoming : instruction.operands()) {
      if (is_followed(*incoming) && !known_.contains(incoming)) continue;
      common = common ? common->intersectWith(of(incoming)) : of(incoming);
    }
    return common.value_or(KnownBits(kBits));
  }

  KnownBits after_step(llvm::GEPOperator& step) {
    const unsigned width = layout_.getIndexTypeSizeInBits(step.getType());
    llvm::SmallMapVector<Value*, llvm::APInt, 4> indices;
    llvm::APInt constant(width, 0);
    if (!step.collectOffset(layout_, width, indices, constant)) return KnownBits(kBits);
    const auto low = [](const llvm::APInt& number) { return KnownBits::makeConstant(number.trunc(kBits)); };
    KnownBits bits = KnownBits::add(of(step.getPointerOperand()), low(constant));
    for (const auto& [index, factor] : indices) bits = KnownBits::add(bits, KnownBits::mul(of(index), low(factor)));
    return bits;
  }

  const llvm::DataLayout& layout_;
  llvm::DenseMap<Value*, KnownBits> known_;
};

}  // namespace

void align_shared_accesses(llvm::Function& function) {
  for (llvm::GlobalVariable& variable : function.getParent()->globals()) {
    if (variable.getAddressSpace() == llvm::AMDGPUAS::LOCAL_ADDRESS && !variable.isDeclaration() &&
        function.getDataLayout().getTypeAllocSize(variable.getValueType()) >= kWidest.value()) {
      variable.setAlignment(std::max(variable.getAlign().valueOrOne(), kWidest));
    }
  }
  llvm::SmallVector<Instruction*> accesses;
  llvm::SmallVector<Value*> addresses;
  for (Instruction& instruction : llvm::instructions(function)) {
    Value* address = llvm::getLoadStorePointerOperand(&instruction);
    if (address == nullptr || address->getType()->getPointerAddressSpace() != llvm::AMDGPUAS::LOCAL_ADDRESS) continue;
    accesses.push_back(&instruction);
    addresses.push_back(address);
  }
  if (accesses.empty()) return;
  LowBits low_bits(function, addresses);
  for (const auto& [access, address] : llvm::zip(accesses, addresses)) {
    const llvm::Align found(1U << low_bits.of(address).countMinTrailingZeros());
    llvm::setLoadStoreAlignment(access, std::max(llvm::getLoadStoreAlignment(access), found));
  }
}

}  // namespace cuvee::codegen
