// Kernels that give each warp a row find its number by dividing that of the thread in the grid by 32. LLVM sees that
// all lanes agree on threadIdx.x / 32, but not once the block's first thread has been added.
//
// Guarantees that such a quotient is read from one lane, so that what follows from it is scalar: its arithmetic, its
// branches and its loads.

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/KnownBits.h>

#include "amdgpu-codegen/late_passes.h"
#include "amdgpu-codegen/uniformity.h"

namespace cuvee::codegen {
namespace {

using llvm::Value;
using namespace llvm::PatternMatch;

// Whether a wave's threads have consecutive x, from a multiple of its size.
bool rows_are_whole_waves(const llvm::Function& function, unsigned wave_size) {
  const llvm::MDNode* block = function.getMetadata("reqd_work_group_size");
  return block != nullptr &&
         llvm::mdconst::extract<llvm::ConstantInt>(block->getOperand(0))->getZExtValue() % wave_size == 0;
}

}  // namespace

bool share_warp_numbers(llvm::Function& function, const Uniformity& uniformity, unsigned wave_size) {
  if (!rows_are_whole_waves(function, wave_size)) return false;
  const unsigned lane_bits = llvm::Log2_32(wave_size);
  const llvm::DataLayout& layout = function.getDataLayout();
  bool changed = false;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    Value* first = nullptr;
    const auto x = m_Intrinsic<llvm::Intrinsic::amdgcn_workitem_id_x>();
    const auto thread = m_CombineOr(m_c_Add(x, m_Value(first)), m_c_Or(x, m_Value(first)));
    std::uint64_t shift = 0, mask = UINT64_MAX;
    const auto quotient = m_Shr(thread, m_ConstantInt(shift));
    if (!match(&instruction, quotient) && !match(&instruction, m_And(quotient, m_ConstantInt(mask)))) continue;
    if (shift + llvm::countr_zero(mask) < lane_bits || !uniformity.is_uniform(first)) continue;
    // Lanes that left a loop in different rounds differ on what was uniform inside it.
    if (uniformity.loop_depth(first) != 0) continue;
    if (llvm::computeKnownBits(first, layout).countMinTrailingZeros() < lane_bits) continue;
    llvm::IRBuilder<> b(&instruction);
    Value* own = instruction.getOperand(0);
    llvm::CallInst* shared = b.CreateIntrinsic(own->getType(), llvm::Intrinsic::amdgcn_readfirstlane, {own});
    const auto range = llvm::ConstantRange::fromKnownBits(llvm::computeKnownBits(own, layout), false);
    if (!range.isFullSet()) shared->addRangeRetAttr(range);
    instruction.setOperand(0, shared);
    changed = true;
  }
  return changed;
}

}  // namespace cuvee::codegen
