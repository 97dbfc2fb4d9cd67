// LLVM rotates 64 bits with two slow shifts and an `or` or two, where two v_alignbit_b32 do. It also misses the
// three-input logic instructions in 64 bits. SHA-512, BLAKE2 and Keccak are made of little else.
//
// Assumes that InstCombine has run for the last time. Guarantees that a 64-bit funnel shift by a constant, and the
// logic on its result, work on halves wherever lanes differ. The scalar unit has no v_alignbit_b32.

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Local.h>

#include "amdgpu-codegen/late_passes.h"
#include "amdgpu-codegen/uniformity.h"

namespace cuvee::codegen {
namespace {

using llvm::Value;
using namespace llvm::PatternMatch;

struct Halves {
  Value* low;
  Value* high;
};

class Splitter {
 public:
  // Null if the instruction stays as it is.
  Value* split(llvm::Instruction& instruction) {
    llvm::IRBuilder<> b(&instruction);
    Value *first = nullptr, *second = nullptr;
    std::uint64_t bits = 0;
    const bool left = match(&instruction, m_FShl(m_Value(first), m_Value(second), m_ConstantInt(bits)));
    if (left || match(&instruction, m_FShr(m_Value(first), m_Value(second), m_ConstantInt(bits)))) {
      return bits % 64 == 0 ? nullptr : shift_right(b, first, second, (left ? -bits : bits) % 64);
    }
    if (!instruction.isBitwiseLogicOp()) return nullptr;
    if (llvm::none_of(instruction.operands(), [&](Value* operand) { return joined_.contains(operand); }))
      return nullptr;
    const auto opcode = llvm::cast<llvm::BinaryOperator>(instruction).getOpcode();
    const Halves x = halves(b, instruction.getOperand(0)), y = halves(b, instruction.getOperand(1));
    return join(b, {b.CreateBinOp(opcode, x.low, y.low), b.CreateBinOp(opcode, x.high, y.high)});
  }

 private:
  static llvm::Type* pair_type(llvm::IRBuilder<>& b) { return llvm::FixedVectorType::get(b.getInt32Ty(), 2); }

  Halves halves(llvm::IRBuilder<>& b, Value* value) const {
    if (const auto known = joined_.find(value); known != joined_.end()) return known->second;
    Value* pair = b.CreateBitCast(value, pair_type(b));
    return {b.CreateExtractElement(pair, std::uint64_t{0}), b.CreateExtractElement(pair, 1)};
  }

  Value* join(llvm::IRBuilder<>& b, const Halves& parts) {
    Value* pair = b.CreateInsertElement(pair_type(b), parts.low, std::uint64_t{0});
    Value* whole = b.CreateBitCast(b.CreateInsertElement(pair, parts.high, 1), b.getInt64Ty());
    joined_[whole] = parts;
    return whole;
  }

  Value* shift_right(llvm::IRBuilder<>& b, Value* upper, Value* lower, unsigned bits) {
    const Halves top = halves(b, upper), bottom = upper == lower ? top : halves(b, lower);
    Value* const words[] = {bottom.low, bottom.high, top.low, top.high};
    const auto word = [&](unsigned index) -> Value* {
      if (bits % 32 == 0) return words[index];
      return b.CreateIntrinsic(b.getInt32Ty(), llvm::Intrinsic::fshr,
                               {words[index + 1], words[index], b.getInt32(bits % 32)});
    };
    return join(b, {word(bits / 32), word(bits / 32 + 1)});
  }

  llvm::DenseMap<Value*, Halves> joined_;
};

}  // namespace

void split_wide_rotates(llvm::Function& function, const Uniformity& uniformity) {
  Splitter splitter;
  llvm::SmallVector<llvm::WeakTrackingVH> replaced;
  for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&function)) {
    for (llvm::Instruction& instruction : *block) {
      if (!instruction.getType()->isIntegerTy(64) || uniformity.is_uniform(&instruction)) continue;
      Value* whole = splitter.split(instruction);
      if (whole == nullptr) continue;
      instruction.replaceAllUsesWith(whole);
      replaced.append({&instruction, whole});
    }
  }
  llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(replaced);
}

}  // namespace cuvee::codegen
