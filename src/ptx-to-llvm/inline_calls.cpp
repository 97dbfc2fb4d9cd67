// Assumes that every call is direct. Guarantees that, outside of recursion, no function is left that is tiny, has lanes
// wait for each other, or has one caller with room for it: the passes that follow work on one function at a time, and
// must see pointers and waits from end to end. LLVM's inliner decides about the rest later.

#include <llvm/ADT/SCCIterator.h>
#include <llvm/Analysis/CallGraph.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "ptx-to-llvm/meeting.h"
#include "ptx-to-llvm/passes.h"

namespace cuvee::translate {
namespace {

constexpr unsigned kTiny = 40;  // instructions, with those that move parameters

bool may_wait(const llvm::Instruction& instruction) {
  return instruction.isAtomic() || instruction.isVolatile() || meeting_of(instruction);
}

// The back end's time grows far faster than a function does. Blender's shading takes it many minutes in one piece.
bool fits_in_only_caller(const llvm::Function& function) {
  constexpr std::size_t kMostBlocks = 1100;  // where LLVM's inliner stops too
  constexpr std::size_t kWrapperBlocks = 16;
  if (!function.hasOneUse()) return false;
  const std::size_t caller_blocks = llvm::cast<llvm::CallBase>(function.user_back())->getFunction()->size();
  return caller_blocks <= kWrapperBlocks || caller_blocks + function.size() <= kMostBlocks;
}

bool worth_inlining(llvm::Function& function) {
  return fits_in_only_caller(function) || function.getInstructionCount() <= kTiny ||
         llvm::any_of(llvm::instructions(function), may_wait);
}

}  // namespace

void inline_calls(llvm::Module& module) {
  std::vector<llvm::Function*> callees_first;
  {
    llvm::CallGraph graph(module);
    for (auto group = llvm::scc_begin(&graph); !group.isAtEnd(); ++group) {
      llvm::Function* function = group->front()->getFunction();
      if (function != nullptr && function->hasLocalLinkage() && !group.hasCycle()) callees_first.push_back(function);
    }
  }
  for (llvm::Function* function : callees_first) {
    // LLVM cannot tell this of a function that traps, and would ask for a stack of unknown size.
    function->setDoesNotRecurse();
    if (!worth_inlining(*function)) continue;
    for (llvm::User* call : llvm::to_vector(function->users())) {
      llvm::InlineFunctionInfo info;
      llvm::InlineFunction(*llvm::cast<llvm::CallBase>(call), info, false, nullptr, /*InsertLifetime=*/true);
    }
    if (function->use_empty()) function->eraseFromParent();
  }
  // A function that never returns leaves them behind its call, and later passes expect none.
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) llvm::EliminateUnreachableBlocks(function);
  }
}

}  // namespace cuvee::translate
