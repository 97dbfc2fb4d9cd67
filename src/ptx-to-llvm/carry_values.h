#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/IR/Instructions.h>

#include <vector>

namespace cuvee::translate {

// A lane that leaves `from` goes round a scheduler's loop, and then comes to `to`, which it reaches in no other way.
struct Detour {
  llvm::BasicBlock* from;
  llvm::BasicBlock* to;
};

// Restores SSA form in a function whose edges have become detours. It returns variables that are yet to be promoted.
std::vector<llvm::AllocaInst*> carry_values(llvm::Function& function, llvm::ArrayRef<Detour> detours);

}  // namespace cuvee::translate
