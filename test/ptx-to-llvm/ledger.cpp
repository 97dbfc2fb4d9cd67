#include "ptx-to-llvm/ledger.h"

#include <algorithm>
#include <map>
#include <set>

#include "ptx-parser/example.h"
#include "ptx-parser/form_table.h"
#include "ptx-to-llvm/harness.h"
#include "support/format.h"

namespace cuvee::test {
namespace {

// No test samples a row that has at most so many forms.
constexpr std::size_t kSmallRow = 40;

// For each row and spelling, the GPUs that have run it.
std::map<const ptx::FormRow*, std::map<std::string, std::set<std::string, std::less<>>>> ledger;

std::set<std::string> run_everywhere(const ptx::FormRow& row) {
  std::set<std::string> spellings;
  for (const auto& [spelling, gpus] : ledger[&row]) {
    if (std::ranges::all_of(kGpus, [&](std::string_view gpu) { return gpus.contains(gpu); }))
      spellings.insert(spelling);
  }
  return spellings;
}

std::vector<ptx::Form> missing_from(const ptx::FormRow& row, bool every_form) {
  const std::set<std::string> spellings = run_everywhere(row);
  std::set<std::string_view> words;
  for (const std::string& spelling : spellings) {
    for (const std::string_view word : ptx::split(spelling, '.')) words.insert(word);
  }
  std::vector<ptx::Form> forms = ptx::enumerate_forms(row, every_form ? SIZE_MAX : kSmallRow + 1);
  const bool is_sampled = !every_form && forms.size() > kSmallRow;
  std::erase_if(forms, [&](const ptx::Form& form) {
    if (!is_sampled) return spellings.contains(form.spelling);
    return std::ranges::all_of(ptx::split(form.spelling, '.'), [&](auto word) { return words.contains(word); });
  });
  return forms;
}

}  // namespace

void note_run(std::string_view gpu, const ptx::Module& module, std::string_view kernel) {
  for (const ptx::Function& function : module.functions()) {
    if (!function.has_body || (function.is_kernel && function.name != kernel)) continue;
    for (const ptx::Instruction& instruction : module.body(function).instructions) {
      ledger[instruction.form->row][instruction.form->spelling].emplace(gpu);
    }
  }
}

std::vector<std::string> forms_never_run(bool every_form) {
  std::vector<std::string> suspects;
  std::string kernels;
  for (const ptx::FormRow& row : ptx::form_table()) {
    if (row.unchecked) continue;
    for (const ptx::Form& form : missing_from(row, every_form)) {
      kernels += ptx::example_kernel(cuvee::format("form_{}", suspects.size()), ptx::example_instruction(form, false));
      suspects.push_back(form.spelling);
    }
  }
  const std::string messages = compile(kGpus[0], module_text(std::string(ptx::kExampleCallee) + kernels), "ll").text;
  std::vector<std::string> translated;
  for (const std::string& spelling : suspects) {
    if (messages.find(cuvee::format("cannot translate {}:", spelling)) == std::string::npos) {
      translated.push_back(spelling);
    }
  }
  return translated;
}

}  // namespace cuvee::test
