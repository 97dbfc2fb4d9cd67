#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Function.h>

#include <vector>

namespace cuvee::translate {

// A connected part of a function that a warp enters and leaves as a whole. Its borders are the function's start and
// end, and aligned meetings. What the lanes do apart inside it cannot matter outside.
struct Stretch {
  llvm::SetVector<llvm::BasicBlock*> blocks;
  std::vector<llvm::BasicBlock*> entries;    // outside it, each with one successor, which is inside and has no phis
  llvm::SetVector<llvm::BasicBlock*> exits;  // outside it, with no phis
};

// The stretches that hold these instructions, each once. It gives every border a block of its own.
std::vector<Stretch> cut_into_stretches(llvm::Function& function, llvm::ArrayRef<llvm::Instruction*> instructions);

}  // namespace cuvee::translate
