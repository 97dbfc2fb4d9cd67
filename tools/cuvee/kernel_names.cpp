#include "cuvee/kernel_names.h"

#include <algorithm>
#include <map>
#include <vector>

#include "cuvee/words.h"
#include "support/demangle.h"
#include "support/error.h"
#include "support/log.h"
#include "support/nearest.h"

namespace cuvee::commands {
namespace {

std::string without_spaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

std::string without_template_arguments(const std::string& name) { return name.substr(0, name.find('<')); }

class Kernels {
 public:
  explicit Kernels(std::span<const std::string> names) {
    for (const std::string& name : names) {
      const auto [entry, is_new] = short_names_.try_emplace(name, short_name(name));
      if (is_new) ++uses_[entry->second];
    }
  }

  // The fuller spelling wins, so that each kernel has one that selects it alone.
  std::vector<std::string> called(const std::string& name) const {
    if (short_names_.contains(name)) return {name};
    const std::string typed = without_spaces(name);
    std::vector<std::string> whole, partial;
    for (const auto& [kernel, spelling] : short_names_) {
      const std::string brief = without_spaces(spelling), qualified = "::" + brief;
      if (brief == typed || without_spaces(demangle(kernel)) == typed) whole.push_back(kernel);
      if (qualified.ends_with("::" + typed) || without_template_arguments(qualified).ends_with("::" + typed)) {
        partial.push_back(kernel);
      }
    }
    return whole.empty() ? partial : whole;
  }

  std::string list(std::vector<std::string> kernels) const {
    for (std::string& kernel : kernels) {
      const std::string& brief = short_names_.at(kernel);
      if (uses_.at(brief) == 1) kernel = brief;
    }
    return listed(kernels);
  }

  std::string advice(const std::string& name) const {
    std::vector<std::string> all, similar, spellings;
    for (const auto& [kernel, brief] : short_names_) {
      all.push_back(kernel);
      if (kernel.find(name) != std::string::npos || brief.find(name) != std::string::npos) similar.push_back(kernel);
      const std::string bare = without_template_arguments(brief);
      spellings.insert(spellings.end(), {kernel, brief, bare.substr(bare.rfind(':') + 1)});
    }
    if (!similar.empty()) return cuvee::format("It has {}.", list(similar));
    const std::optional<std::string> meant = nearest(name, spellings);
    if (meant && !called(*meant).empty()) return cuvee::format("Did you mean {}?", list(called(*meant)));
    return cuvee::format("It has {}.", all.empty() ? "none" : list(all));
  }

 private:
  std::map<std::string, std::string> short_names_;
  std::map<std::string, std::size_t> uses_;  // of each short name, which overloads share
};

}  // namespace

std::size_t choose_kernel(const std::string& name, std::span<const std::string> kernels,
                          const std::filesystem::path& file) {
  const Kernels known(kernels);
  const std::vector<std::string> matches = known.called(name);
  if (matches.empty()) fail(ErrorKind::not_found, "{} has no kernel {}. {}", file.string(), name, known.advice(name));
  if (matches.size() > 1) {
    fail(ErrorKind::invalid_argument, "{} has several kernels {}. Give one of {}.", file.string(), name,
         known.list(matches));
  }
  if (const auto modules = std::ranges::count(kernels, matches.front()); modules > 1) {
    log::warn("{} modules of {} have a kernel {}. Taking the first.", modules, file.string(), name);
  }
  return std::ranges::find(kernels, matches.front()) - kernels.begin();
}

}  // namespace cuvee::commands
