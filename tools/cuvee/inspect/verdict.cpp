// The verdict is the worst of the findings. Each brings its own next step.

#include <algorithm>
#include <climits>

#include "cuvee/inspect/inspection.h"
#include "cuvee/words.h"

namespace cuvee::commands::inspection {
namespace {

class Judge {
 public:
  explicit Judge(const Inspection& inspection)
      : in_(inspection),
        path_(shell_word(inspection.file().path())),
        itself_(find_nvidia_library(inspection.file().linkage().soname)),
        kernels_(inspection.count_kernels()),
        usable_(kernels_ - inspection.count(State::no_ptx) - inspection.count(State::fails)),
        unread_(std::ranges::count(inspection.modules, true, &Module::is_unread)) {}

  Verdict decide() {
    judge_unfound_libraries();
    judge_nvidias_libraries();
    judge_modules();
    judge_kernels();
    judge_calls();
    note_what_was_not_checked();
    verdict_.runs = worst_;
    constexpr const char* kOpenings[] = {"It should run", "It cannot be told whether it runs",
                                         "It runs only as long as it does not need what is missing", "It will not run"};
    verdict_.summary =
        cuvee::format("{}: {}.", kOpenings[static_cast<int>(worst_)], causes_.empty() ? good_news() : causes_);
    if (worst_ != Runs::no) verdict_.next_steps.push_back(how_to_run());
    return verdict_;
  }

 private:
  void find(Runs runs, const std::string& cause, const std::string& step) {
    worst_ = std::max(worst_, runs);
    causes_ += (causes_.empty() ? "" : "; ") + cause;
    if (!step.empty()) verdict_.next_steps.push_back(step);
  }

  // A file with no kernel that works may still be of use through NVIDIA's libraries.
  Runs cost_of_losing_kernels() const { return usable_ == 0 && !uses_kernel_library() ? Runs::no : Runs::partly; }

  bool uses_kernel_library() const {
    return std::ranges::any_of(in_.libraries,
                               [](const Library& library) { return library.is_linked && library.known->has_kernels; });
  }

  void judge_unfound_libraries() {
    std::vector<std::string> names;
    for (const NeededLibrary& library : in_.loaded.libraries()) {
      const NvidiaLibrary* known = find_nvidia_library(library.name);
      if (library.file == nullptr && (known == nullptr || known->support != Support::replaced))
        names.push_back(library.name);
    }
    if (names.empty()) return;
    // The program that loads a library may bring the others.
    if (in_.file().kind() != FileKind::program)
      return verdict_.not_checked.push_back("libraries that were not found: " + listed(names));
    find(Runs::no, "the dynamic linker will not find " + listed(names),
         "Install the missing libraries, or set LD_LIBRARY_PATH as for the program, and inspect it again.");
  }

  void judge_nvidias_libraries() {
    const auto judge = [&](std::string_view name, const NvidiaLibrary& known, const CudaFile* file) {
      const std::string cause = cuvee::format("{} {}", name, known.note);
      if (known.support == Support::missing)
        find(file == &in_.file() ? Runs::no : Runs::partly, cause, cuvee::format("Do without what needs {}.", name));
      if (known.support != Support::untested) return;
      const bool can_look = file != nullptr && file != &in_.file();
      find(Runs::unknown, cause,
           can_look ? "See whether its kernels have PTX: cuvee inspect " + shell_word(file->path()) : "");
    };
    if (itself_ != nullptr) judge(in_.file().linkage().soname, *itself_, &in_.file());
    for (const Library& library : in_.libraries) {
      if (library.is_linked) judge(library.name, *library.known, library.file);
    }
  }

  void judge_modules() {
    std::size_t guesses = 0;
    for (const Module& module : in_.modules) {
      if (module.error.empty()) continue;
      ++(module.found.is_guess ? guesses : broken_);
    }
    if (guesses != 0)
      verdict_.not_checked.push_back(counted(guesses, "string") + " like PTX that the program may complete as it runs");
    if (broken_ != 0)
      find(cost_of_losing_kernels(), counted(broken_, "module") + " cannot be loaded",
           "Mend what the module's error names.");
  }

  void judge_kernels() {
    const auto share = [&](std::size_t count) { return cuvee::format("{} of {}", count, counted(kernels_, "kernel")); };
    const bool is_steered = itself_ != nullptr && itself_->support <= Support::works;
    if (const std::size_t count = in_.count(State::no_ptx); count + unread_ != 0 && !is_steered) {
      const std::string more = unread_ != 0 ? " and " + counted(unread_, "more module") : "";
      find(cost_of_losing_kernels(), "there is no PTX for " + share(count) + more, how_to_rebuild());
    }
    if (const std::size_t count = in_.count(State::fails); count != 0) {
      find(cost_of_losing_kernels(), share(count) + " cannot be compiled", how_to_mend());
    }
    if (in_.count(State::unchecked) != 0 && !is_steered) {
      find(Runs::unknown, "its kernels were not checked",
           cuvee::format("Check them: cuvee inspect {} --check forms", path_));
    }
    if (kernels_ == 0 && broken_ == 0 && !uses_kernel_library() && itself_ == nullptr && worst_ != Runs::no) {
      find(Runs::unknown, "it holds no kernels, so it may load or make them as it runs",
           "Inspect any .ptx, .fatbin or .cubin files and plug-ins that come with it.");
    }
  }

  void judge_calls() {
    if (in_.missing_calls.empty()) return;
    std::vector<std::string> features;
    for (const MissingCall& call : in_.missing_calls) {
      if (std::ranges::count(features, call.feature) == 0) features.push_back(call.feature);
    }
    find(Runs::partly, cuvee::format("it imports {} that cuvee lacks", counted(in_.missing_calls.size(), "call")),
         cuvee::format("Do without what needs those calls ({}).", listed(features)));
  }

  std::string how_to_mend() const {
    if (in_.file().kind() == FileKind::code_object) return "Build it for this GPU, or name its own with --arch.";
    if (in_.file().kind() == FileKind::object) return "Inspect the linked program, which may have what it lacks.";
    return "Build those kernels without what cuvee cannot compile. PTX for compute_86 or older seldom has any.";
  }

  std::string how_to_rebuild() const {
    if (in_.file().kind() == FileKind::cubin) return "Rebuild it with -ptx or -fatbin in place of -cubin.";
    constexpr int kReported = 86;
    int oldest = INT_MAX;
    for (const Module& module : in_.modules) {
      if (std::ranges::count(module.kernels, State::no_ptx, &Kernel::state) == 0 && !module.is_unread) continue;
      for (const fatbin::Entry& entry : module.found.fatbinaries.front()) oldest = std::min(oldest, entry.architecture);
    }
    return cuvee::format("Rebuild it with -gencode arch=compute_{0},code=compute_{0}.",
                         oldest == INT_MAX ? kReported : oldest);
  }

  std::string how_to_run() const {
    if (in_.file().kind() != FileKind::program) return "Run the program that uses it: cuvee run PROGRAM";
    const bool is_bare = !in_.file().path().has_parent_path();
    return "Run it: cuvee run " + shell_word(is_bare ? "." / in_.file().path() : in_.file().path());
  }

  std::string good_news() const {
    if (itself_ != nullptr) return cuvee::format("{} {}", in_.file().linkage().soname, itself_->note);
    if (kernels_ == 0) return "it has no kernels of its own, and NVIDIA's libraries that it links run on cuvee";
    if (in_.count(State::native) != 0) return cuvee::format("it is machine code for {}", in_.target->processor);
    return "every kernel has PTX, and nothing was found that cuvee lacks";
  }

  void note_what_was_not_checked() {
    std::vector<std::string>& notes = verdict_.not_checked;
    if (unread_ != 0)
      notes.push_back(cuvee::format("the kernels' names in {} without PTX (--all)", counted(unread_, "large module")));
    if (const std::size_t count = in_.count(State::unchecked))
      notes.push_back(cuvee::format("the instructions of {} (--check forms)", counted(count, "kernel")));
    if (const std::size_t count = in_.count(State::forms_known)) {
      notes.push_back(cuvee::format("the operands in {}, whose forms all work in others (--check translate)",
                                    counted(count, "kernel")));
    }
    if (in_.count(State::forms_known) + in_.count(State::translated) != 0) {
      notes.push_back(
          cuvee::format("whether the kernels keep within the limits of a {} (--check compile)", in_.target->processor));
    }
    if (in_.file().kind() <= FileKind::object) {
      notes.emplace_back("calls that are not imported by name, as with a static CUDA runtime");
      notes.emplace_back("kernels and libraries that it loads or makes as it runs");
    }
    notes.emplace_back("its results: nothing was run");
  }

  const Inspection& in_;
  const std::string path_;
  const NvidiaLibrary* const itself_;
  const std::size_t kernels_;
  const std::size_t usable_;
  const std::size_t unread_;
  std::size_t broken_ = 0;
  Runs worst_ = Runs::yes;
  std::string causes_;
  Verdict verdict_;
};

}  // namespace

Verdict judge(const Inspection& inspection) { return Judge(inspection).decide(); }

}  // namespace cuvee::commands::inspection
