#include "ptx-to-llvm/call_graph.h"

#include <llvm/ADT/DenseMap.h>

#include <algorithm>

namespace cuvee::translate {
namespace {

bool fits(const ptx::Signature& a, const ptx::Signature& b) {
  return std::ranges::equal(a.params, b.params, {}, passed_size, passed_size) &&
         std::ranges::equal(a.returns, b.returns, {}, passed_size, passed_size);
}

}  // namespace

CallGraph::CallGraph(const ptx::Module& module, const ptx::Function& kernel) : module_(module) {
  llvm::DenseMap<const ptx::Function*, std::vector<const ptx::Function*>> callers;
  std::vector<const ptx::Function*> exits;
  functions_.insert(&kernel);
  for (std::size_t next = 0; next < functions_.size(); ++next) {
    const ptx::Function* function = functions_[next];
    const ptx::Body& body = module.body(*function);
    for (const ptx::Instruction& instruction : body.instructions) {
      if (instruction.opcode == ptx::Opcode::exit) exits.push_back(function);
      if (instruction.opcode != ptx::Opcode::call) continue;
      for (const ptx::Function* callee : callees(body, instruction)) {
        if (callee->has_body) functions_.insert(callee);
        callers[callee].push_back(function);
      }
    }
  }
  while (!exits.empty()) {
    const ptx::Function* function = exits.back();
    exits.pop_back();
    if (exiting_.insert(function).second) llvm::append_range(exits, callers[function]);
  }
}

std::vector<const ptx::Function*> CallGraph::callees(const ptx::Body& body, const ptx::Instruction& call) const {
  if (call[kCallee].is(ptx::OperandKind::function)) return {call[kCallee].function};
  const ptx::Operand& hint = call[kCalleeHint];
  llvm::SetVector<const ptx::Function*> found;
  if (hint.is(ptx::OperandKind::call_targets)) {
    found.insert_range(body.call_targets[hint.index]);
  } else {
    for (const ptx::Function* function : module_.address_taken()) {
      if (fits(*function, body.prototypes[hint.index])) found.insert(function);
    }
  }
  return {found.begin(), found.end()};
}

}  // namespace cuvee::translate
