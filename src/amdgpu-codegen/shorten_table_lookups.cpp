// Ciphers and checksums index tables in shared memory by a field of a word, often with the thread's number in the low
// bits. The address then takes a shift and a v_and_or_b32, and needs no third instruction to scale it and add the base.
//
// Assumes that InstCombine has run for the last time. Guarantees that such a scale is part of the shift.

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Local.h>

#include "amdgpu-codegen/late_passes.h"

namespace cuvee::codegen {
namespace {

using llvm::Value;
using namespace llvm::PatternMatch;

// (shifted word & mask | rest) << scale, with the scale inside. Null for any other value.
Value* with_scale_inside(llvm::Instruction& offset) {
  llvm::Instruction* shift = nullptr;
  Value *word = nullptr, *rest = nullptr;
  std::uint64_t distance = 0, mask = 0, scale = 0;
  const auto shifted = m_CombineAnd(m_Instruction(shift), m_LogicalShift(m_Value(word), m_ConstantInt(distance)));
  const auto index = m_c_Or(m_OneUse(m_And(m_OneUse(shifted), m_ConstantInt(mask))), m_Value(rest));
  if (!offset.getType()->isIntegerTy(32) || !match(&offset, m_Shl(m_OneUse(index), m_ConstantInt(scale))))
    return nullptr;
  // `rest` must be scaled too, which pays only if many look-ups share it.
  if (rest->hasOneUse() || distance >= 32 || scale >= 32) return nullptr;
  const bool is_left = shift->getOpcode() == llvm::Instruction::Shl;
  const int up = static_cast<int>(is_left ? scale + distance : scale - distance);
  if (up >= 32) return nullptr;
  const std::uint32_t kept = mask & (is_left ? ~0U << distance : ~0U >> distance);
  llvm::IRBuilder<> b(&offset);
  Value* placed = up >= 0 ? b.CreateShl(word, up) : b.CreateLShr(word, -up);
  return b.CreateOr(b.CreateAnd(placed, kept << scale), b.CreateShl(rest, scale));
}

}  // namespace

void shorten_table_lookups(llvm::Function& function) {
  llvm::SmallVector<llvm::WeakTrackingVH> replaced;
  for (llvm::Instruction& offset : llvm::instructions(function)) {
    if (Value* shorter = with_scale_inside(offset)) {
      offset.replaceAllUsesWith(shorter);
      replaced.emplace_back(&offset);
    }
  }
  llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(replaced);
}

}  // namespace cuvee::codegen
