#include "ptx-to-llvm/stretches.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>

#include "ptx-to-llvm/meeting.h"

namespace cuvee::translate {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using Blocks = llvm::DenseSet<BasicBlock*>;

Blocks isolate_borders(llvm::Function& function) {
  std::vector<Instruction*> meetings, returns;
  for (Instruction& instruction : llvm::instructions(function)) {
    if (is_aligned_meeting(instruction)) meetings.push_back(&instruction);
    if (llvm::isa<llvm::ReturnInst>(instruction)) returns.push_back(&instruction);
  }
  BasicBlock& entry = function.getEntryBlock();
  entry.splitBasicBlock(entry.getFirstNonPHIOrDbgOrAlloca());
  Blocks borders{&entry};
  for (Instruction* meeting : meetings) {
    BasicBlock* block = meeting->getParent()->splitBasicBlock(meeting);
    block->splitBasicBlock(meeting->getNextNode());
    borders.insert(block);
  }
  // A shared return block stays whole, or it would join all the stretches that lead to it.
  for (Instruction* end : returns) {
    BasicBlock* block = end->getParent();
    borders.insert(end == &block->front() ? block : block->splitBasicBlock(end));
  }
  return borders;
}

Stretch stretch_around(BasicBlock* start, const Blocks& borders) {
  Stretch stretch;
  stretch.blocks.insert(start);
  for (std::size_t index = 0; index < stretch.blocks.size(); ++index) {
    BasicBlock* block = stretch.blocks[index];
    for (BasicBlock* next : llvm::successors(block))
      (borders.contains(next) ? stretch.exits : stretch.blocks).insert(next);
    for (BasicBlock* previous : llvm::predecessors(block)) {
      if (borders.contains(previous)) {
        stretch.entries.push_back(previous);
      } else {
        stretch.blocks.insert(previous);
      }
    }
  }
  return stretch;
}

}  // namespace

std::vector<Stretch> cut_into_stretches(llvm::Function& function, llvm::ArrayRef<Instruction*> instructions) {
  const Blocks borders = isolate_borders(function);
  std::vector<Stretch> stretches;
  for (Instruction* instruction : instructions) {
    BasicBlock* block = instruction->getParent();
    if (llvm::none_of(stretches, [&](const Stretch& known) { return known.blocks.contains(block); })) {
      stretches.push_back(stretch_around(block, borders));
    }
  }
  return stretches;
}

}  // namespace cuvee::translate
