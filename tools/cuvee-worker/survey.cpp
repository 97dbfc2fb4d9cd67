#include <set>

#include "cuvee-worker/tasks.h"
#include "ptx-to-llvm/call_graph.h"
#include "ptx-to-llvm/translate.h"
#include "support/error.h"

namespace cuvee::worker {
namespace {

void note_operand(const ptx::Operand& operand, std::set<const ptx::Variable*>& shared, jit::KernelSurvey& survey) {
  if (operand.is(ptx::OperandKind::special) && operand.special == ptx::Special::tid && operand.index != 0) {
    survey.has_rows = true;
  }
  if (operand.variable != nullptr && operand.variable->space == ptx::Space::shared) shared.insert(operand.variable);
  for (const ptx::Operand& element : operand.elements) note_operand(element, shared, survey);
}

}  // namespace

jit::KernelSurvey survey(const LoadedModule& module, const jit::Request& request) {
  const ptx::Module& source = module.ptx.value();
  const ptx::Function* kernel = source.find_function(request.kernel);
  if (kernel == nullptr || !kernel->has_body) fail(ErrorKind::not_found, "the module has no such kernel.");
  jit::KernelSurvey survey;
  std::set<const ptx::Variable*> shared;
  const translate::CallGraph calls(source, *kernel);
  for (const ptx::Function* function : calls.functions()) {
    survey.instructions += source.body(*function).instructions.size();
    for (const ptx::Instruction& instruction : source.body(*function).instructions) {
      for (const ptx::Operand& operand : instruction.operands) note_operand(operand, shared, survey);
    }
  }
  for (const ptx::Variable* variable : shared) survey.most_static_shared += variable->size + variable->alignment;
  survey.most_static_shared += translate::kMostOwnShared;
  return survey;
}

}  // namespace cuvee::worker
