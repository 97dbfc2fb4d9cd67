// The GPU does not bound a lane's scratch. A stack that outgrew it would overwrite another wave's, in silence.
//
// Guarantees that a kernel whose stack has no fixed size fails before that can happen. Others pay nothing.

#include "ptx-to-llvm/check_stack.h"

#include <llvm/ADT/SCCIterator.h>
#include <llvm/Analysis/CallGraph.h>

#include "ptx-to-llvm/device_library.h"
#include "ptx-to-llvm/special_registers.h"

namespace cuvee::translate {

void check_room_below(Builder& b, llvm::Value* end) {
  require_message_ring(*b.GetInsertBlock()->getModule());
  call_device_library(b, "check_stack", b.getVoidTy(), {b.CreateZExt(end, b.getInt64Ty())});
}

void check_stack(llvm::Module& module, bool uses_alloca) {
  std::vector<llvm::Function*> recursive;
  {
    llvm::CallGraph graph(module);
    for (auto group = llvm::scc_begin(&graph); !group.isAtEnd(); ++group) {
      if (!group.hasCycle()) continue;
      for (const llvm::CallGraphNode* node : *group) {
        llvm::Function* function = node->getFunction();
        if (function != nullptr && function->hasLocalLinkage()) recursive.push_back(function);
      }
    }
  }
  for (llvm::Function* function : recursive) {
    Builder b(module.getContext());
    b.SetInsertPointPastAllocas(function);
    check_room_below(b, uses_alloca ? std::prev(function->arg_end()) : scratch_size(b));
  }
}

}  // namespace cuvee::translate
