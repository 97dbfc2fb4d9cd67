#include "ptx-to-llvm/call_graph.h"

#include <llvm/ADT/DenseMap.h>

#include <algorithm>

namespace cuvee::translate {
namespace {

bool fits(const ptx::Signature& a, const ptx::Signature& b) {
  return std::ranges::equal(a.params, b.params, {}, passed_size, passed_size) &&
         std::ranges::equal(a.returns, b.returns, {}, passed_size, passed_size);
}

// A call may name a variable that is a table of functions, in place of a prototype.
bool table_holds(const ptx::Variable& table, const ptx::Function& function) {
  const std::string address(reinterpret_cast<const char*>(&function.address), sizeof function.address);
  const std::size_t size = ptx::byte_size(table.type);
  const std::string entries = table.initializer + std::string(size, '\0');
  for (std::size_t at = 0; at + size <= entries.size(); at += size) {
    if (entries.compare(at, size, address, 0, size) == 0) return true;
  }
  return false;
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
      if (function->is_kernel) continue;
      if (hint.is(ptx::OperandKind::prototype) ? fits(*function, body.prototypes[hint.index])
                                               : table_holds(*hint.variable, *function)) {
        found.insert(function);
      }
    }
  }
  return {found.begin(), found.end()};
}

}  // namespace cuvee::translate
