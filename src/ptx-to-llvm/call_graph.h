#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/SetVector.h>

#include <vector>

#include "ptx-parser/module.h"

namespace cuvee::translate {

// The operands of a call.
enum CallOperand { kResults, kCallee, kArguments, kCalleeHint };

// The functions with a body that a kernel can reach.
class CallGraph {
 public:
  CallGraph(const ptx::Module& module, const ptx::Function& kernel);

  // The kernel comes first.
  llvm::ArrayRef<const ptx::Function*> functions() const { return functions_.getArrayRef(); }

  // The one function that a call names. For a call through a pointer: those in its list of targets, or else every
  // function whose address is taken and whose signature fits.
  std::vector<const ptx::Function*> callees(const ptx::Body& body, const ptx::Instruction& call) const;

  // Whether it, or a function that it calls, has an `exit`.
  bool may_exit(const ptx::Function& function) const { return exiting_.contains(&function); }

 private:
  const ptx::Module& module_;
  llvm::SetVector<const ptx::Function*> functions_;
  llvm::DenseSet<const ptx::Function*> exiting_;
};

// The bytes that a parameter or result takes in a call: whole 32-bit registers.
inline std::uint64_t passed_size(const ptx::Variable& variable) { return (variable.size + 3) / 4 * 4; }

}  // namespace cuvee::translate
