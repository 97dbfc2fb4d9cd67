// LLVM's back end keeps a small local array in registers even if its index is not constant, but only if each address
// is the array's plus a number of elements. PTX computes addresses in bytes, and loops advance them. The argument
// reduction of sinf and cosf does both, and would give every kernel that calls them scratch memory.
//
// Assumes that InstCombine, which would undo this, has run for the last time. Guarantees that each load and store of a
// local array has such an address, unless a pointer might be to either that array or something else.

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/Utils/Local.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Transforms/Utils/Local.h>

#include "amdgpu-codegen/late_passes.h"

namespace cuvee::codegen {
namespace {

using llvm::Instruction;
using llvm::Value;
using Pointers = llvm::SmallPtrSet<Value*, 16>;

// The array's address and all that are computed from it. Empty if one of them may also come from elsewhere.
Pointers pointers_into(llvm::AllocaInst& array) {
  Pointers pointers{&array};
  for (llvm::SmallVector<Value*> pending{&array}; !pending.empty();) {
    for (llvm::User* user : pending.pop_back_val()->users()) {
      if (llvm::isa<llvm::GetElementPtrInst, llvm::PHINode, llvm::SelectInst>(user) && pointers.insert(user).second) {
        pending.push_back(user);
      }
    }
  }
  for (Value* pointer : pointers) {
    if (!pointer->getType()->isPointerTy()) return {};
    for (Value* source : llvm::cast<Instruction>(pointer)->operands()) {
      if (source->getType()->isPointerTy() && !pointers.contains(source)) return {};
    }
  }
  return pointers;
}

class Indexer {
 public:
  Indexer(llvm::AllocaInst& array, Pointers pointers) : array_(array), pointers_(std::move(pointers)) {}

  // `blocks` has each block after those that dominate it.
  void run(llvm::ArrayRef<llvm::BasicBlock*> blocks) {
    for (llvm::BasicBlock* block : blocks) {
      for (Instruction& instruction : llvm::make_early_inc_range(*block)) {
        if (pointers_.contains(&instruction)) {
          Value* offset = offset_of(instruction);
          offsets_[&instruction] = offset;
        } else if (pointers_.contains(llvm::getLoadStorePointerOperand(&instruction))) {
          index(instruction);
        } else if (llvm::isa<llvm::ICmpInst>(instruction)) {
          compare_offsets(llvm::cast<llvm::ICmpInst>(instruction));
        }
      }
    }
    for (const auto& [pointer, offset] : phis_) {
      for (const auto& [source, block] : llvm::zip(pointer->incoming_values(), pointer->blocks())) {
        offset->addIncoming(offsets_.at(source), block);
      }
    }
    drop_unused_pointers();
  }

 private:
  Value* offset_of(Instruction& pointer) {
    llvm::IRBuilder<> b(&pointer);
    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(&pointer)) {
      return phis_.emplace_back(phi, b.CreatePHI(b.getInt32Ty(), phi->getNumIncomingValues())).second;
    }
    const auto before = [&](unsigned operand) { return offsets_.at(pointer.getOperand(operand)); };
    if (llvm::isa<llvm::SelectInst>(pointer)) return b.CreateSelect(pointer.getOperand(0), before(1), before(2));
    if (&pointer == &array_) return b.getInt32(0);
    Value* step = llvm::emitGEPOffset(&b, pointer.getDataLayout(), &pointer, /*NoAssumptions=*/true);
    return pointer.getOperand(0) == &array_ ? step : b.CreateAdd(before(0), step);
  }

  void index(Instruction& access) {
    llvm::Use& address = access.getOperandUse(llvm::isa<llvm::StoreInst>(access) ? 1 : 0);
    llvm::Type* element = array_.getAllocatedType()->getArrayElementType();
    const std::uint64_t size = access.getDataLayout().getTypeAllocSize(element);
    const llvm::Align alignment = std::min(llvm::getLoadStoreAlignment(&access), array_.getAlign());
    Value* offset = offsets_.at(address);
    llvm::IRBuilder<> b(&access);
    address = alignment.value() % size == 0
                  ? b.CreateGEP(element, &array_, b.CreateAShr(offset, llvm::Log2_64(size), "", /*isExact=*/true))
                  : b.CreatePtrAdd(&array_, offset);
  }

  void compare_offsets(llvm::ICmpInst& comparison) {
    Value* left = offsets_.lookup(comparison.getOperand(0));
    Value* right = offsets_.lookup(comparison.getOperand(1));
    if (left == nullptr || right == nullptr) return;
    comparison.replaceAllUsesWith(
        llvm::IRBuilder<>(&comparison).CreateICmp(comparison.getSignedPredicate(), left, right));
    comparison.eraseFromParent();
  }

  // Also those that use each other in a loop.
  void drop_unused_pointers() {
    pointers_.erase(&array_);
    llvm::SmallVector<Value*> used;
    for (Value* pointer : pointers_) {
      if (llvm::any_of(pointer->users(), [&](Value* user) { return !pointers_.contains(user); }))
        used.push_back(pointer);
    }
    while (!used.empty()) {
      Value* pointer = used.pop_back_val();
      if (pointers_.erase(pointer)) llvm::append_range(used, llvm::cast<Instruction>(pointer)->operands());
    }
    for (Value* pointer : pointers_) llvm::cast<Instruction>(pointer)->dropAllReferences();
    for (Value* pointer : pointers_) llvm::cast<Instruction>(pointer)->eraseFromParent();
  }

  llvm::AllocaInst& array_;
  Pointers pointers_;
  llvm::DenseMap<Value*, Value*> offsets_;
  llvm::SmallVector<std::pair<llvm::PHINode*, llvm::PHINode*>> phis_;
};

// A larger one stays in scratch anyway, where an access adds a constant to its pointer for nothing.
bool may_fit_in_registers(const llvm::AllocaInst& slot) {
  constexpr std::uint64_t kMostBytes = 128;
  return slot.getAllocatedType()->isArrayTy() &&
         slot.getDataLayout().getTypeAllocSize(slot.getAllocatedType()) <= kMostBytes;
}

// Registers can be indexed in tuples of up to 12, of 16 and of 32. For another length, the back end would store and
// reload the whole array at each access.
void pad_to_tuple(llvm::AllocaInst& array) {
  constexpr std::uint64_t kLongestOfAnyLength = 12;
  const auto* type = llvm::cast<llvm::ArrayType>(array.getAllocatedType());
  if (type->getElementType()->getPrimitiveSizeInBits() != 32 || type->getNumElements() <= kLongestOfAnyLength) return;
  array.setAllocatedType(llvm::ArrayType::get(type->getElementType(), llvm::PowerOf2Ceil(type->getNumElements())));
}

}  // namespace

void index_local_arrays(llvm::Function& function) {
  llvm::SmallVector<llvm::AllocaInst*> arrays;
  for (Instruction& instruction : function.getEntryBlock()) {
    auto* slot = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    if (slot != nullptr && may_fit_in_registers(*slot)) arrays.push_back(slot);
  }
  if (arrays.empty()) return;
  llvm::removeUnreachableBlocks(function);
  const auto blocks = llvm::to_vector(llvm::ReversePostOrderTraversal(&function));
  for (llvm::AllocaInst* array : arrays) {
    Pointers pointers = pointers_into(*array);
    if (pointers.empty()) continue;
    Indexer(*array, std::move(pointers)).run(blocks);
    pad_to_tuple(*array);
  }
}

}  // namespace cuvee::codegen
