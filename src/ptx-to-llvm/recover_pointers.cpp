// PTX computes addresses as integers, and LLVM understands only pointers: without them it cannot keep a local array in
// registers, find the address space of a generic access, fold offsets or merge neighbouring accesses.
//
// Assumes SSA form, and that each address was made by ptrtoint, or came from memory. Rebuilds the integer arithmetic in
// front of each inttoptr as pointer arithmetic. Guarantees that a pointer is based on a variable only if it is that
// variable's address plus an offset in which no other variable's address has a part. Anything else stays an inttoptr,
// which LLVM lets point anywhere.

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Local.h>

#include "ptx-to-llvm/passes.h"
#include "ptx-to-llvm/types.h"

namespace cuvee::translate {
namespace {

using llvm::Instruction;
using llvm::Value;
using namespace llvm::PatternMatch;

// How likely an integer is to be the pointer in a sum.
enum class Rank { index, parameter, unknown, address };

class Recovery {
 public:
  explicit Recovery(llvm::Function& function) : function_(function), layout_(function.getDataLayout()) {}

  void run() {
    std::vector<llvm::IntToPtrInst*> casts;
    for (Instruction& instruction : llvm::instructions(function_)) {
      if (llvm::isa<llvm::PtrToIntInst>(instruction)) follow_address(instruction);
      if (auto* cast = llvm::dyn_cast<llvm::IntToPtrInst>(&instruction)) casts.push_back(cast);
    }
    std::vector<Value*> pointers;
    pointers.reserve(casts.size());
    for (llvm::IntToPtrInst* cast : casts) pointers.push_back(pointer_for(cast->getOperand(0), cast->getType()));
    complete_phis();

    // A pointer may itself be one of the casts, so the handles follow the replacements.
    const std::vector<llvm::WeakTrackingVH> replacements(pointers.begin(), pointers.end());
    for (const auto& [cast, pointer] : llvm::zip(casts, replacements)) {
      if (cast != pointer) cast->replaceAllUsesWith(pointer);
    }
    retire_integers();
    for (llvm::IntToPtrInst* cast : casts) dead_.emplace_back(cast);
    llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(dead_);
  }

 private:
  // Notes what is computed from an address, and which of that is still an address.
  void follow_address(Instruction& root) {
    spread(root, derived_, [](const llvm::Use& use) { return !llvm::isa<llvm::ICmpInst>(use.getUser()); });
    spread(root, addresses_, [](const llvm::Use& use) {
      const auto* user = llvm::cast<Instruction>(use.getUser());
      if (user->getOpcode() == Instruction::Sub) return use.getOperandNo() == 0;
      return llvm::is_contained({Instruction::Add, Instruction::Or, Instruction::And}, user->getOpcode()) ||
             llvm::isa<llvm::PHINode, llvm::SelectInst, llvm::ZExtInst, llvm::TruncInst>(user);
    });
  }

  static void spread(Instruction& root, llvm::DenseSet<Value*>& reached, bool (*passes)(const llvm::Use&)) {
    for (std::vector<Value*> pending{&root}; !pending.empty();) {
      Value* value = pending.back();
      pending.pop_back();
      if (!reached.insert(value).second) continue;
      for (const llvm::Use& use : value->uses()) {
        if (!use.getUser()->getType()->isPtrOrPtrVectorTy() && passes(use)) pending.push_back(use.getUser());
      }
    }
  }

  Rank rank(Value* value, unsigned depth = 0) const {
    constexpr unsigned kMaxDepth = 4;
    if (addresses_.contains(value)) return Rank::address;
    if (derived_.contains(value) || depth > kMaxDepth) return Rank::unknown;
    if (llvm::isa<llvm::Constant, llvm::SExtInst, llvm::ZExtInst>(value)) return Rank::index;
    if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(value)) {
      return load->getPointerAddressSpace() == kConstant ? Rank::parameter : Rank::unknown;
    }
    Value* left = nullptr;
    Value* right = nullptr;
    if (match(value, m_Add(m_Value(left), m_Value(right))))
      return std::max(rank(left, depth + 1), rank(right, depth + 1));
    // A product is an index, unless it rounds an address or puts one together from halves.
    const auto small_shift = m_SpecificInt_ICMP(llvm::ICmpInst::ICMP_ULT, {value->getType()->getIntegerBitWidth(), 16});
    if (match(value, m_Mul(m_Value(left), m_Value(right))) || match(value, m_Shl(m_Value(left), small_shift))) {
      const auto quotient = m_CombineOr(m_Shr(m_Value(), m_Value()), m_IDiv(m_Value(), m_Value()));
      if (!match(left, quotient) && (right == nullptr || !match(right, quotient))) return Rank::index;
    }
    return Rank::unknown;
  }

  Value* pointer_for(Value* integer, llvm::Type* type) {
    if (auto* constant = llvm::dyn_cast<llvm::Constant>(integer))
      return llvm::ConstantExpr::getIntToPtr(constant, type);
    if (Value* known = pointers_.lookup({integer, type})) return known;
    auto* instruction = llvm::dyn_cast<Instruction>(integer);
    Builder b(function_.getContext());
    b.SetInsertPoint(instruction != nullptr ? *instruction->getInsertionPointAfterDef()
                                            : function_.getEntryBlock().getFirstInsertionPt());
    Value* pointer = instruction != nullptr ? rebuild(b, *instruction, type) : nullptr;
    if (pointer == nullptr) {
      pointer = b.CreateIntToPtr(integer, type);
    } else if (llvm::isa<llvm::BinaryOperator, llvm::PHINode, llvm::SelectInst>(integer)) {
      rebuilt_.emplace_back(instruction, pointer);
    }
    return pointers_[{integer, type}] = pointer;
  }

  // Null if the integer is not plain pointer arithmetic.
  Value* rebuild(Builder& b, Instruction& integer, llvm::Type* type) {
    const unsigned bits = pointer_bits(type->getPointerAddressSpace());
    switch (integer.getOpcode()) {
      case Instruction::PtrToInt: {
        Value* pointer = integer.getOperand(0);
        const bool same_bits = bits == 64 && pointer_bits(pointer->getType()->getPointerAddressSpace()) == 64;
        return pointer->getType() == type || same_bits ? b.CreateAddrSpaceCast(pointer, type) : nullptr;
      }
      case Instruction::ZExt:
      case Instruction::SExt:
      case Instruction::Trunc: {
        Value* source = integer.getOperand(0);
        return bits == 32 && source->getType()->getIntegerBitWidth() >= bits ? pointer_for(source, type) : nullptr;
      }
      case Instruction::PHI: {
        auto* phi = llvm::cast<llvm::PHINode>(&integer);
        auto* pointer = llvm::PHINode::Create(type, phi->getNumIncomingValues(), "", phi->getIterator());
        open_phis_.emplace_back(phi, pointer);
        return pointer;
      }
      case Instruction::Select: {
        Value* chosen = pointer_for(integer.getOperand(1), type);
        return b.CreateSelect(integer.getOperand(0), chosen, pointer_for(integer.getOperand(2), type));
      }
      case Instruction::Add:
      case Instruction::Sub:
      case Instruction::Or:
      case Instruction::And: return rebuild_arithmetic(b, integer, type);
      default: return nullptr;
    }
  }

  Value* rebuild_arithmetic(Builder& b, Instruction& integer, llvm::Type* type) {
    Value* base = integer.getOperand(0);
    Value* offset = integer.getOperand(1);
    if (integer.isCommutative() && rank(offset) > rank(base)) std::swap(base, offset);
    if (rank(base) == Rank::index || derived_.contains(offset)) return nullptr;
    // assume_global judges a generic pointer by its base, so there the base must be beyond doubt.
    const bool generic = type->getPointerAddressSpace() == kGeneric;
    if (generic && rank(base) != Rank::address && rank(offset) == Rank::unknown) return nullptr;

    const auto narrow = [&] { return b.CreateTrunc(offset, layout_.getIndexType(type)); };
    const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(offset);
    switch (integer.getOpcode()) {
      case Instruction::Add: {
        Value* pointer = pointer_for(base, type);
        return b.CreatePtrAdd(pointer, narrow());
      }
      case Instruction::Sub: {
        // What is left of an address less another is not an address.
        if (rank(offset) != Rank::index) return nullptr;
        Value* pointer = pointer_for(base, type);
        return b.CreatePtrAdd(pointer, b.CreateNeg(narrow()));
      }
      case Instruction::Or: {
        if (constant == nullptr || rank(base) != Rank::address) return nullptr;
        Value* pointer = pointer_for(base, type);
        return constant->getValue().ult(alignment_of(pointer).value()) ? b.CreatePtrAdd(pointer, narrow()) : nullptr;
      }
      default: {
        constexpr int kLargestAlignment = 4096;
        if (constant == nullptr || !constant->isNegative() || constant->getSExtValue() < -kLargestAlignment)
          return nullptr;
        Value* pointer = pointer_for(base, type);
        return b.CreateIntrinsic(type, llvm::Intrinsic::ptrmask, {pointer, narrow()});
      }
    }
  }

  llvm::Align alignment_of(Value* pointer) const {
    std::uint64_t offset = 0;
    for (;;) {
      Value* inner = nullptr;
      std::uint64_t step = 0;
      if (auto* cast = llvm::dyn_cast<llvm::AddrSpaceCastOperator>(pointer)) {
        inner = cast->getPointerOperand();
      } else if (auto* cast = llvm::dyn_cast<llvm::IntToPtrInst>(pointer)) {
        inner = pointers_.lookup({cast->getOperand(0), cast->getType()});
      } else if (match(pointer, m_PtrAdd(m_Value(inner), m_ConstantInt(step)))) {
        offset += step;
      } else {
        inner = nullptr;
      }
      if (inner == nullptr || inner == pointer)
        return llvm::commonAlignment(pointer->getPointerAlignment(layout_), offset);
      pointer = inner;
    }
  }

  // Done last, so that a loop does not recurse.
  void complete_phis() {
    while (!open_phis_.empty()) {
      const auto [integer, pointer] = open_phis_.pop_back_val();
      for (const auto& [value, block] : llvm::zip(integer->incoming_values(), integer->blocks())) {
        pointer->addIncoming(pointer_for(value, pointer->getType()), block);
      }
    }
  }

  // What else needs such an integer takes it from the pointer, so that a loop does not carry both.
  void retire_integers() {
    llvm::DenseSet<Value*> retired;
    for (const auto& [integer, pointer] : rebuilt_) {
      const unsigned bits = pointer_bits(pointer->getType()->getPointerAddressSpace());
      if (!integer->getType()->isIntegerTy(bits) || !retired.insert(integer).second) continue;
      auto* definition = llvm::dyn_cast<Instruction>(pointer);
      const auto place = (definition != nullptr ? definition : integer)->getInsertionPointAfterDef();
      auto* address = new llvm::PtrToIntInst(pointer, integer->getType(), "", *place);
      integer->replaceAllUsesWith(address);
      dead_.emplace_back(address);
    }
    for (const auto& [integer, pointer] : rebuilt_) dead_.emplace_back(integer);
  }

  llvm::Function& function_;
  const llvm::DataLayout& layout_;
  llvm::DenseSet<Value*> derived_;
  llvm::DenseSet<Value*> addresses_;
  llvm::DenseMap<std::pair<Value*, llvm::Type*>, Value*> pointers_;
  llvm::SmallVector<std::pair<llvm::PHINode*, llvm::PHINode*>> open_phis_;
  std::vector<std::pair<Instruction*, llvm::WeakTrackingVH>> rebuilt_;
  llvm::SmallVector<llvm::WeakTrackingVH> dead_;
};

}  // namespace

void recover_pointers(llvm::Function& function) { Recovery(function).run(); }

}  // namespace cuvee::translate
