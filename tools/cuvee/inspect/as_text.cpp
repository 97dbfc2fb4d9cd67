#include <algorithm>

#include "cuvee/inspect/inspection.h"
#include "cuvee/words.h"
#include "support/demangle.h"

namespace cuvee::commands::inspection {
namespace {

constexpr std::size_t kMostListed = 30;
constexpr std::size_t kLongestName = 160;

class Writer {
 public:
  Writer(const Inspection& inspection, bool lists_all) : in_(inspection), lists_all_(lists_all) {}

  std::string write() {
    text_ = cuvee::format("{}: {}, checked for {}\n", in_.file().path().string(), name_of(in_.file().kind()),
                          in_.target->name);
    for (const CudaFile& file : in_.loaded.files()) write_kernels(file);
    write_errors();
    write_forms();
    write_calls();
    write_libraries();
    write_list("Not checked", in_.verdict.not_checked);
    text_ += cuvee::format("\nVerdict: {}\n", in_.verdict.summary);
    for (const std::string& step : in_.verdict.next_steps) text_ += cuvee::format("Next: {}\n", step);
    return std::move(text_);
  }

 private:
  std::size_t shown_of(std::size_t count) const { return lists_all_ ? count : std::min(count, kMostListed); }

  // `count` is of all, where `lines` has only those that are shown.
  void write_list(std::string_view heading, std::span<const std::string> lines, std::size_t count = 0) {
    if (lines.empty()) return;
    text_ += cuvee::format("\n{}:\n", heading);
    count = std::max(count, lines.size());
    for (const std::string& line : lines.first(shown_of(count))) text_ += cuvee::format("  {}\n", line);
    if (shown_of(count) < count) text_ += cuvee::format("  and {} more (--all)\n", count - shown_of(count));
  }

  // What is wrong comes first.
  void write_kernels(const CudaFile& file) {
    std::vector<const Kernel*> kernels;
    std::size_t modules = 0, unread = 0;
    for (const Module& module : in_.modules) {
      unread += module.file == &file && module.is_unread ? 1 : 0;
      if (module.file != &file || module.kernels.empty()) continue;
      ++modules;
      for (const Kernel& kernel : module.kernels) kernels.push_back(&kernel);
    }
    const bool is_nvidias = find_nvidia_library(file.linkage().soname) != nullptr;
    std::ranges::stable_sort(kernels, {}, [&](const Kernel* kernel) {
      // NVIDIA's libraries do without those that have no PTX.
      if (kernel->state == State::no_ptx) return is_nvidias ? 3 : 1;
      return kernel->state == State::fails ? 0 : 2;
    });
    std::vector<std::string> lines;
    for (const Kernel* kernel : std::span(kernels).first(shown_of(kernels.size()))) {
      std::string name = demangle(kernel->name);
      if (!lists_all_ && name.size() > kLongestName) name.replace(kLongestName, std::string::npos, "...");
      lines.push_back(cuvee::format("{:<6}  {}", label_of(kernel->state), name));
    }
    const std::size_t without = std::ranges::count(kernels, State::no_ptx, &Kernel::state);
    std::string with =
        file.kind() == FileKind::code_object ? "" : cuvee::format(", {} with PTX", kernels.size() - without);
    if (unread != 0) with += cuvee::format(", and {} without", counted(unread, "large module"));
    write_list(cuvee::format("{} in {} of {}{}", counted(kernels.size(), "kernel"), counted(modules, "module"),
                             file.path().string(), with),
               lines, kernels.size());
  }

  static std::string_view label_of(State state) {
    if (state == State::no_ptx) return "no PTX";
    return state == State::fails ? "fails" : state == State::native ? "AMDGPU" : "PTX";
  }

  void write_errors() {
    std::vector<std::string> lines;
    for (const Module& module : in_.modules) {
      if (!module.error.empty() && !module.found.is_guess) lines.push_back(module.error);
    }
    write_list("Modules that cannot be loaded", lines);
  }

  void write_forms() {
    std::vector<std::string> lines;
    lines.reserve(in_.missing_forms.size());
    for (const auto& [lack, kernels] : in_.missing_forms) {
      lines.push_back(cuvee::format("{}{}{} ({}{}{})", lack.form, lack.form.empty() ? "" : ": ", lack.reason,
                                    counted(kernels, "kernel"), lack.place.empty() ? "" : ", at ", lack.place));
    }
    write_list("What cuvee cannot compile", lines);
  }

  void write_calls() {
    std::vector<std::string> lines;
    lines.reserve(in_.missing_calls.size());
    for (const MissingCall& call : in_.missing_calls) {
      lines.push_back(cuvee::format("{}: {} (in {})", call.name, call.feature, call.file->path().filename().string()));
    }
    write_list("Calls that cuvee lacks", lines);
  }

  void write_libraries() {
    std::vector<std::string> linked, named;
    for (const Library& library : in_.libraries) {
      const bool is_lost = library.is_linked && library.file == nullptr && library.known->support != Support::replaced;
      (library.is_linked ? linked : named)
          .push_back(cuvee::format("{} {}{}", library.name, library.known->note, is_lost ? " (not found)" : ""));
    }
    write_list("NVIDIA's libraries that it links", linked);
    write_list("NVIDIA's libraries that it names, and may open", named);
  }

  const Inspection& in_;
  const bool lists_all_;
  std::string text_;
};

}  // namespace

std::string as_text(const Inspection& inspection, bool lists_all) { return Writer(inspection, lists_all).write(); }

}  // namespace cuvee::commands::inspection
