// Has workers translate or compile kernels, which is the only sure way to learn what cuvee lacks.
//
// A library has thousands of kernels and a few hundred forms. So Check::forms translates only enough kernels, the
// smallest, to meet each form once. A kernel that fails vouches for none of its forms, and others are tried for them:
// twice as many in each round, until every kernel with a form that fails has been translated itself.

#include <algorithm>
#include <map>
#include <set>

#include "cuvee/inspect/inspection.h"
#include "cuvee/progress_bar.h"
#include "cuvee/workers.h"
#include "support/settings.h"

namespace cuvee::commands::inspection {
namespace {

struct Candidate {
  const Module* module;
  Kernel* kernel;
};

// The first line reads "PLACE: cannot translate FORM: REASON", and only the last part is always there.
Lack lack_in(std::string_view message, std::string_view origin) {
  message = message.substr(0, message.find('\n'));
  const auto take_part = [&] {
    const std::string part(message.substr(0, message.find(": ", message.starts_with(origin) ? origin.size() : 0)));
    message.remove_prefix(std::min(part.size() + 2, message.size()));
    return part;
  };
  constexpr std::string_view kBeforeForm = "cannot translate ";
  Lack lack;
  if (message.starts_with(origin)) lack.place = take_part();
  if (message.starts_with(kBeforeForm)) lack.form = take_part().substr(kBeforeForm.size());
  lack.reason = message;
  return lack;
}

void check_all(const Inspection& inspection, std::vector<Candidate> candidates, jit::WorkerPool& pool) {
  // So that a worker parses each module once.
  std::ranges::stable_sort(candidates, {}, &Candidate::module);
  std::uint64_t size = 0;
  for (const Candidate& candidate : candidates) size += candidate.kernel->size;
  ProgressBar bar("kernels checked", candidates.size(), size);
  on_all_cores(candidates.size(), [&](std::size_t index) {
    const jit::Image& image = candidates[index].module->found.image;
    Kernel& kernel = *candidates[index].kernel;
    const bool is_native = image.kind() == jit::ImageKind::code_object;
    const bool compiles = is_native || inspection.check == Check::compile;
    try {
      pool.run({.task = compiles ? jit::Task::compile : jit::Task::compile_piece,
                .kernel = kernel.name,
                .target = std::string(inspection.target->name),
                .lanes = settings().lanes,
                .output = compiles ? jit::Output::code_object : jit::Output::unoptimized_ir},
               &image);
      kernel.state = is_native ? State::native : compiles ? State::compiled : State::translated;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::system) throw;
      kernel.state = State::fails;
      kernel.lacks.push_back(lack_in(error.what(), image.origin()));
    }
    bar.advance(kernel.size);
  });
}

void check_each_form(const Inspection& inspection, std::vector<Candidate> left, jit::WorkerPool& pool) {
  std::ranges::stable_sort(left, {}, [](const Candidate& candidate) { return candidate.kernel->size; });
  std::vector<bool> works;
  for (const Candidate& candidate : left) {
    for (const std::uint32_t form : candidate.kernel->forms)
      works.resize(std::max<std::size_t>(works.size(), form + 1));
  }
  for (std::size_t tries = 1; !left.empty(); tries *= 2) {
    std::vector<Candidate> chosen;
    std::vector<std::size_t> chosen_for(works.size());
    for (const Candidate& candidate : left) {
      const std::vector<std::uint32_t>& forms = candidate.kernel->forms;
      const auto wants_a_try = [&](std::uint32_t form) { return !works[form] && chosen_for[form] < tries; };
      if (!forms.empty() && std::ranges::none_of(forms, wants_a_try)) continue;
      chosen.push_back(candidate);
      for (const std::uint32_t form : forms) ++chosen_for[form];
    }
    if (chosen.empty()) break;
    check_all(inspection, chosen, pool);
    for (const Candidate& candidate : chosen) {
      for (const std::uint32_t form : candidate.kernel->forms) works[form] = works[form] || candidate.kernel->can_run();
    }
    std::erase_if(left, [](const Candidate& candidate) { return candidate.kernel->state != State::unchecked; });
  }
  for (const Candidate& candidate : left) candidate.kernel->state = State::forms_known;
}

std::vector<MissingForm> count_lacks(std::span<const Module> modules) {
  std::map<std::pair<std::string, std::string>, MissingForm> counts;
  for (const Module& module : modules) {
    for (const Kernel& kernel : module.kernels) {
      for (const Lack& lack : kernel.lacks) ++counts.try_emplace({lack.form, lack.reason}, lack).first->second.kernels;
    }
  }
  std::vector<MissingForm> forms;
  forms.reserve(counts.size());
  for (const auto& [key, form] : counts) forms.push_back(form);
  std::ranges::stable_sort(forms, std::greater<>(), &MissingForm::kernels);
  return forms;
}

}  // namespace

void check_kernels(Inspection& inspection, jit::WorkerPool& pool) {
  if (inspection.check == Check::none) return;
  std::vector<Candidate> candidates;
  for (Module& module : inspection.modules) {
    for (Kernel& kernel : module.kernels) {
      if (kernel.state == State::unchecked) candidates.push_back({&module, &kernel});
    }
  }
  (inspection.check == Check::forms ? check_each_form : check_all)(inspection, std::move(candidates), pool);
  inspection.missing_forms = count_lacks(inspection.modules);
}

}  // namespace cuvee::commands::inspection
