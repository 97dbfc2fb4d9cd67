// It keeps no record of its own. What the cache has is done, so a second call goes on where the first was stopped.

#include "cuvee/precompile.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <list>
#include <map>
#include <set>

#include "cuvee/commands.h"
#include "cuvee/libraries.h"
#include "cuvee/machine_gpus.h"
#include "cuvee/nvidia_libraries.h"
#include "cuvee/progress_bar.h"
#include "cuvee/words.h"
#include "cuvee/workers.h"
#include "jit/precompiler.h"
#include "libcuda-impl/core/transfer_ptx.h"
#include "support/installation.h"
#include "support/log.h"

namespace cuvee::commands {
namespace {

namespace fs = std::filesystem;
using jit::Precompiler;

std::vector<const GpuTarget*> choose_targets(const std::vector<std::string>& names) {
  std::vector<const GpuTarget*> targets = names.empty() ? machine_gpus() : std::vector<const GpuTarget*>();
  for (const std::string& name : names) {
    const GpuTarget* chip = &gpu_target(gpu_target(name).processor);
    if (std::ranges::count(targets, chip) == 0) targets.push_back(chip);
  }
  if (targets.empty()) {
    fail(ErrorKind::invalid_argument, "this machine has no GPU that cuvee knows. Name one, as in --arch gfx1100.");
  }
  return targets;
}

// The different modules with PTX that some paths lead to.
class Collection {
 public:
  explicit Collection(bool with_libraries) : with_libraries_(with_libraries) {}

  const std::vector<FoundModule>& modules() const { return modules_; }
  std::size_t unreadable() const { return unreadable_; }

  void add(const fs::path& path) {
    require_existing(path);
    const std::size_t before = useful_files_;
    is_directory(path) ? add_folder(path) : add_file(path);
    if (useful_files_ != before) return;
    if (machine_code_) machine_code_->require_code();
    fail(ErrorKind::invalid_image, "found no PTX in {}{}.", path.string(), with_libraries_ ? " or its libraries" : "");
  }

  // Every program may need the driver's kernels, and one with cuBLAS those of the layer over it.
  void add_own() {
    modules_.push_back({driver::transfer_image()});
    for (const char* layer : std::exchange(layers_, {}))
      add_modules(loaded_.emplace_back(installed_file(layer), false).files()[0]);
  }

 private:
  void add_folder(const fs::path& folder) {
    std::vector<fs::path> paths;
    for (const auto& entry : fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied)) {
      const std::optional<FileKind> kind = CudaFile::recognise(entry.path());
      // No program loads an object file as it is.
      if (kind && kind != FileKind::object && kind != FileKind::code_object) paths.push_back(entry.path());
    }
    std::ranges::sort(paths);
    for (const fs::path& path : paths) {
      try {
        add_file(path);
      } catch (const Error& error) {
        log::error("{}", error.what());
        ++unreadable_;
      }
    }
    machine_code_.reset();
  }

  void add_file(const fs::path& path) {
    machine_code_.reset();
    const std::size_t before = modules_.size();
    const LoadedFiles& loaded = loaded_.emplace_back(path, with_libraries_);
    for (const CudaFile& file : loaded.files()) {
      if (with_libraries_ || &file == &loaded.files().front()) add_modules(file);
    }
    if (with_libraries_) warn_of_unfound_libraries(loaded);
    // A folder may have more files than a process can map.
    if (modules_.size() == before) loaded_.pop_back();
  }

  // The program that loads a library may bring the others, so there only those that surely have kernels count.
  void warn_of_unfound_libraries(const LoadedFiles& loaded) {
    for (const NeededLibrary& library : loaded.libraries()) {
      const NvidiaLibrary* known = find_nvidia_library(library.name);
      const bool matters = known != nullptr ? known->has_kernels : loaded.files().front().kind() == FileKind::program;
      if (library.file != nullptr || !matters || !missing_.insert(library.name).second) continue;
      log::warn("cannot find {}, so any kernels in it are left out. Set LD_LIBRARY_PATH as for the program.",
                library.name);
    }
  }

  void add_modules(const CudaFile& file) {
    const auto [has_ptx, is_new] = seen_files_.try_emplace(canonical(file.path()), false);
    for (FoundModule& module : is_new ? file.modules() : std::vector<FoundModule>()) {
      if (module.image.kind() == jit::ImageKind::nvidia_only) {
        machine_code_ = module.image;
        continue;
      }
      has_ptx->second = true;
      if (seen_modules_.insert(module.image.hash()).second) modules_.push_back(std::move(module));
    }
    useful_files_ += has_ptx->second ? 1 : 0;
    const NvidiaLibrary* known = find_nvidia_library(file.linkage().soname);
    if (known != nullptr && known->layer != nullptr) layers_.insert(known->layer);
  }

  const bool with_libraries_;
  std::list<LoadedFiles> loaded_;
  std::vector<FoundModule> modules_;
  std::map<fs::path, bool> seen_files_;
  std::set<Hash> seen_modules_;
  std::set<const char*> layers_;
  std::set<std::string> missing_;
  std::optional<jit::Image> machine_code_;  // of the last file, to say why it is of no use
  std::size_t useful_files_ = 0;
  std::size_t unreadable_ = 0;
};

// One kernel's work.
struct Step {
  const jit::Image* image;
  std::vector<Precompiler::Job> jobs;
  std::uint64_t weight;
};

class Precompilation {
 public:
  explicit Precompilation(std::vector<const GpuTarget*> targets) : targets_(std::move(targets)) {}

  // In the modules' order, so that a worker parses each of them once.
  std::vector<Step> plan(std::span<const FoundModule> modules) {
    std::uint64_t size = 0;
    for (const FoundModule& module : modules) size += module.image.unpacked_size();
    ProgressBar bar("modules read", modules.size(), size);
    std::vector<std::vector<Step>> plans(modules.size());
    on_all_cores(modules.size(), [&](std::size_t index) {
      const FoundModule& module = modules[index];
      try {
        plans[index] = plan(module.image);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::system) throw;
        if (!module.is_guess)
          note_failure(bar, cuvee::format("cannot read a module of {}: {}", module.image.origin(), error.what()));
      }
      bar.advance(module.image.unpacked_size());
    });
    std::vector<Step> steps;
    for (std::vector<Step>& more : plans) std::ranges::move(more, std::back_inserter(steps));
    return steps;
  }

  void run(std::span<const Step> steps) {
    std::uint64_t weight = 0;
    for (const Step& step : steps) weight += step.weight;
    ProgressBar bar("kernels compiled", steps.size(), weight);
    on_all_cores(steps.size(), [&](std::size_t index) {
      const Step& step = steps[index];
      try {
        for (const Precompiler::Job& job : step.jobs) precompiler_.run(job, *step.image);
        ++(std::ranges::all_of(step.jobs, &Precompiler::Job::fits_a_launch) ? fitted_ : compiled_);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::system) throw;
        note_failure(bar,
                     cuvee::format("cannot compile kernel {}: {}", step.jobs.front().request.kernel, error.what()));
      }
      bar.advance(step.weight);
    });
  }

  std::size_t failures() const { return failures_; }

  std::string summary() const {
    std::vector<std::string> names;
    names.reserve(targets_.size());
    for (const GpuTarget* target : targets_) names.emplace_back(target->name);
    std::string text = cuvee::format(
        "For {}: {} compiled, {} fitted to earlier launches, {} already in the cache, {} failed.\n",
        listed(names, names.size()), counted(compiled_, "kernel"), fitted_.load(), cached_.load(), failures());
    if (compiled_ != 0) {
      text += "This code suits any launch. For faster code, run the program once and then this command again.\n";
    }
    return text;
  }

 private:
  // The time to compile a kernel goes roughly with the size of its text.
  std::vector<Step> plan(const jit::Image& image) {
    constexpr std::uint64_t kWeightOfAnEmptyKernel = 4096;
    const jit::ModuleDescription description = precompiler_.describe(image);
    std::vector<Step> steps;
    for (const jit::KernelDescription& kernel : description.kernels) {
      std::vector<Precompiler::Job> jobs = precompiler_.missing(image, kernel.name, targets_);
      const std::uint64_t weight =
          (image.unpacked_size() / description.kernels.size() + kWeightOfAnEmptyKernel) * jobs.size();
      if (!jobs.empty()) steps.push_back({&image, std::move(jobs), weight});
    }
    cached_ += description.kernels.size() - steps.size();
    return steps;
  }

  void note_failure(ProgressBar& bar, const std::string& message) {
    bar.report(message);
    ++failures_;
  }

  const std::vector<const GpuTarget*> targets_;
  AdoptWorkers adopt_workers_;
  Precompiler precompiler_{jit::Compiler::Options::from_settings()};
  std::atomic<std::size_t> compiled_ = 0, fitted_ = 0, cached_ = 0, failures_ = 0;
};

// Each entry of the cache is whole or absent, so there is nothing to finish. The workers end with this process.
void stop(int signal) {
  constexpr std::string_view kText = "\ncuvee: stopped. The same command goes on from here.\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kText.data(), kText.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

int precompile(const PrecompileOptions& options) {
  std::ranges::for_each(options.paths, require_existing);
  Precompilation precompilation(choose_targets(options.architectures));
  Collection collection(!options.without_libraries);
  for (const fs::path& path : options.paths) collection.add(path);
  collection.add_own();
  if (std::signal(SIGINT, stop) == SIG_IGN) std::signal(SIGINT, SIG_IGN);
  precompilation.run(precompilation.plan(collection.modules()));
  print(precompilation.summary());
  return precompilation.failures() + collection.unreadable() == 0 ? 0 : kFailure;
}

}  // namespace cuvee::commands
