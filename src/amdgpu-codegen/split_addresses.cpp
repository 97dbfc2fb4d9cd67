// A global access can add a scalar base, an unsigned 32-bit offset for each lane and a constant, at no cost. NVIDIA's
// compiler instead sums the indices first, in 64 bits, which here takes two vector instructions and registers a step.
//
// Assumes that InstCombine has run for the last time, and that LICM is still to come. Guarantees the same addresses,
// with the lanes' part in 32 bits wherever it is known to fit, and elsewhere with what changes least added first.

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/KnownBits.h>
#include <llvm/Transforms/Utils/Local.h>

#include "amdgpu-codegen/global_address.h"
#include "amdgpu-codegen/late_passes.h"
#include "amdgpu-codegen/uniformity.h"

namespace cuvee::codegen {
namespace {

using llvm::Value;
using namespace llvm::PatternMatch;

constexpr unsigned kMaxDepth = 6;

struct Term {
  Value* value;  // an i64
  std::uint64_t factor;
};
using Terms = llvm::SmallVector<Term, 4>;

struct Address {
  Value* base = nullptr;
  Terms shared, own;
  std::uint64_t constant = 0;
};

class Splitter {
 public:
  Splitter(const llvm::DataLayout& layout, const Uniformity& uniformity) : layout_(layout), uniformity_(uniformity) {}

  // Null if the address is best left as it is.
  Value* split(Value* pointer, llvm::Instruction& access) {
    const std::optional<Address> address = take_apart(pointer);
    if (!address) return nullptr;
    // A pointer that a loop finds ready is cheapest left outside it.
    const bool is_ready = uniformity_.loop_depth(pointer) < uniformity_.loop_depth(&access);
    llvm::IRBuilder<> b(&access);
    Value* result = address->base;
    const auto add = [&](const Terms& terms) {
      if (!terms.empty()) result = b.CreatePtrAdd(result, sum(b, terms, false));
    };
    if (fits_in_32_bits(address->own)) {
      add(address->shared);
      result = b.CreatePtrAdd(result, b.CreateZExt(sum(b, address->own, true), b.getInt64Ty()));
    } else if (!is_ready && address->shared.size() + address->own.size() > 1) {
      const unsigned deepest = std::max(loop_depth(address->shared), loop_depth(address->own));
      for (unsigned depth = 0; depth <= deepest; ++depth) {
        add(at_depth(address->shared, depth));
        add(at_depth(address->own, depth));
      }
    } else {
      return nullptr;
    }
    return address->constant == 0 ? result : b.CreatePtrAdd(result, b.getInt64(address->constant));
  }

 private:
  std::optional<Address> take_apart(Value* pointer) const {
    Address address;
    for (unsigned depth = 0; !uniformity_.is_uniform(pointer); ++depth) {
      auto* step = llvm::dyn_cast<llvm::GEPOperator>(pointer);
      llvm::SmallMapVector<Value*, llvm::APInt, 4> indices;
      llvm::APInt constant(64, 0);
      if (step == nullptr || depth > kMaxDepth || !step->collectOffset(layout_, 64, indices, constant)) return {};
      address.constant += constant.getZExtValue();
      for (const auto& [index, factor] : indices) {
        if (!index->getType()->isIntegerTy(64)) return {};
        add(address, {index, factor.getZExtValue()}, 0);
      }
      pointer = step->getPointerOperand();
    }
    address.base = pointer;
    return address.own.empty() ? std::nullopt : std::optional(address);
  }

  void add(Address& address, Term term, unsigned depth) const {
    std::uint64_t number = 0;
    if (match(term.value, m_ConstantInt(number))) {
      address.constant += number * term.factor;
      return;
    }
    if (uniformity_.is_uniform(term.value)) return address.shared.push_back(term);

    Address parts;
    Value *left = nullptr, *right = nullptr;
    if (depth < kMaxDepth && match(term.value, m_AddLike(m_Value(left), m_Value(right)))) {
      for (Value* part : {left, right}) add(parts, {part, term.factor}, depth + 1);
    } else if (depth < kMaxDepth && match(term.value, m_Shl(m_Value(left), m_ConstantInt(number))) && number < 64) {
      add(parts, {left, term.factor << number}, depth + 1);
    } else if (depth < kMaxDepth && match(term.value, m_Mul(m_Value(left), m_ConstantInt(number)))) {
      add(parts, {left, term.factor * number}, depth + 1);
    }
    // A value with nothing to take out stays whole, so that its other users still share it.
    const bool ages_alike = at_depth(parts.own, loop_depth(parts.own)).size() == parts.own.size();
    if (parts.shared.empty() && parts.constant == 0 && ages_alike) return address.own.push_back(term);
    address.shared.append(parts.shared);
    address.own.append(parts.own);
    address.constant += parts.constant;
  }

  bool fits_in_32_bits(const Terms& terms) const {
    std::uint64_t most = 0;
    for (const Term& term : terms) {
      most = llvm::SaturatingMultiplyAdd(llvm::computeKnownBits(term.value, layout_).getMaxValue().getZExtValue(),
                                         term.factor, most);
    }
    return most <= UINT32_MAX;
  }

  unsigned loop_depth(const Terms& terms) const {
    unsigned depth = 0;
    for (const Term& term : terms) depth = std::max(depth, uniformity_.loop_depth(term.value));
    return depth;
  }

  Terms at_depth(Terms terms, unsigned depth) const {
    llvm::erase_if(terms, [&](const Term& term) { return uniformity_.loop_depth(term.value) != depth; });
    return terms;
  }

  static Value* low_half(llvm::IRBuilder<>& b, Value* value, unsigned depth = 0) {
    Value* source = nullptr;
    if (match(value, m_ZExtOrSExt(m_Value(source))) && source->getType()->isIntegerTy(32)) return source;
    auto* operation = llvm::dyn_cast<llvm::BinaryOperator>(value);
    const bool needs_only_low_halves =
        operation != nullptr &&
        (llvm::is_contained({llvm::Instruction::Add, llvm::Instruction::Mul}, operation->getOpcode()) ||
         operation->isBitwiseLogicOp() ||
         match(value, m_Shl(m_Value(), m_SpecificInt_ICMP(llvm::CmpInst::ICMP_ULT, {64, 32}))));
    if (!needs_only_low_halves || depth > 2) return b.CreateTrunc(value, b.getInt32Ty());
    Value* left = low_half(b, operation->getOperand(0), depth + 1);
    return b.CreateBinOp(operation->getOpcode(), left, low_half(b, operation->getOperand(1), depth + 1));
  }

  // What changes least comes first, so that it can leave a loop.
  Value* sum(llvm::IRBuilder<>& b, Terms terms, bool narrow) const {
    std::ranges::stable_sort(terms, {}, [&](const Term& term) { return uniformity_.loop_depth(term.value); });
    std::uint64_t common = 0;
    for (const Term& term : terms) common |= term.factor;
    const unsigned shift = std::min(llvm::countr_zero(common), 31);
    Value* total = nullptr;
    for (const Term& term : terms) {
      Value* value = narrow ? low_half(b, term.value) : term.value;
      const llvm::APInt factor = llvm::APInt(64, term.factor >> shift).trunc(value->getType()->getIntegerBitWidth());
      if (!factor.isOne()) value = b.CreateMul(value, b.getInt(factor));
      total = total != nullptr ? b.CreateAdd(total, value) : value;
    }
    return shift == 0 ? total : b.CreateShl(total, shift);
  }

  const llvm::DataLayout& layout_;
  const Uniformity& uniformity_;
};

}  // namespace

void split_addresses(llvm::Function& function, const Uniformity& uniformity) {
  Splitter splitter(function.getDataLayout(), uniformity);
  llvm::SmallVector<llvm::WeakTrackingVH> replaced;
  for (llvm::Instruction& access : llvm::instructions(function)) {
    llvm::Use* address = global_address(access);
    Value* split = address != nullptr ? splitter.split(*address, access) : nullptr;
    if (split == nullptr) continue;
    replaced.emplace_back(*address);
    *address = split;
  }
  llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(replaced);
}

}  // namespace cuvee::codegen
