#include "jit/compiler.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "jit/answer_cache.h"
#include "jit/compile_ahead.h"
#include "jit/cores.h"
#include "jit/dump_file.h"
#include "jit/progress.h"
#include "jit/protocol.h"
#include "jit/stand_ins.h"
#include "jit/worker_pool.h"
#include "support/error.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/launch_log.h"
#include "support/log.h"
#include "support/settings.h"
#include "support/variant_name.h"

namespace cuvee::jit {
namespace {

// Each holds about a hundred megabytes.
constexpr unsigned kUsualMaxAhead = 6;

std::string suffix_for(const LaunchFacts& facts) {
  const std::string name = variant_name(facts);
  return name.empty() ? name : "-" + name;
}

}  // namespace

class Compiler::Implementation {
 public:
  explicit Implementation(Options options)
      : options_(std::move(options)),
        pool_(options_.worker, options_.max_workers),
        cache_(options_.cache_dir, options_.cache_size, options_.worker, pool_),
        ahead_(cache_, options_.worker, options_.max_ahead, options_.ahead_waits_for_idle_core) {}

  const Options& options() const { return options_; }

  std::string answer(const Request& request, const Image& image, const std::function<LikelyKernels()>& likely = {}) {
    std::optional<Hash> key;
    if (!options_.cache_dir.empty() && request.dump_stem.empty() && request.replacement.empty()) {
      key = cache_.key(request, image);
      if (std::optional<std::string> found = cache_.get(*key)) return std::move(*found);
      if (!options_.is_measured) {
        if (std::optional<std::string> found = stand_ins_.take(request, image)) return std::move(*found);
      }
    }
    std::optional<Progress::Wait> wait;
    if (request.task == Task::compile) wait.emplace(progress_);
    if (!key) return run(request, image).body;

    if (request.task == Task::compile && options_.max_ahead > 0) {
      ahead_.give_way(request, image, *key);
      if (likely) ahead_.guess(request, image, likely());
    }
    const cache::FileLock claim = cache_.claim(*key);
    if (std::optional<std::string> found = cache_.get(*key)) return std::move(*found);
    Reply reply = run(request, image);
    cache_.put(*key, reply);
    return std::move(reply.body);
  }

  // What it throws names no kernel, so that the user is told once. It is thrown for each, and none runs unedited.
  void check_folders() {
    if (options_.dump_dir.empty() && options_.replace_dir.empty()) return;
    const std::lock_guard lock(folders_mutex_);
    if (folders_are_checked_) return;
    if (!options_.dump_dir.empty()) make_dump_folder(options_.dump_dir);
    if (!options_.replace_dir.empty()) review_replacements(options_.replace_dir, options_.dump_dir);
    folders_are_checked_ = true;
  }

  // A sentence on how to make a request that failed fail again, or nothing if even that cannot be done.
  std::string reproducer(const Request& request, const Image& image) {
    if (image.kind() != ImageKind::ptx) return "";
    try {
      const std::string text = pool_.run({.task = Task::excerpt, .kernel = request.kernel}, &image).body;
      std::string file = request.dump_stem + ".ptx";
      if (request.dump_stem.empty()) {
        file = std::filesystem::temp_directory_path() / "cuvee-XXXXXX.ptx";
        if (!Descriptor(mkostemps(file.data(), std::strlen(".ptx"), O_CLOEXEC))) return "";
        write_file(file, text);
      } else {
        write_dump_file(file, text, {});
      }
      const std::string variant = variant_name(request.facts);
      return cuvee::format(" To reproduce it: cuvee compile {} --arch {}{}{} --emit asm -o -", file, request.target,
                           variant.empty() ? "" : " --variant ", variant);
    } catch (const std::exception&) {
      return "";
    }
  }

 private:
  Reply run(const Request& request, const Image& image) {
    Reply reply = pool_.run(request, &image);
    if (request.task == Task::compile) {
      log::debug("compiled {} for {}{} in {} ms", request.kernel, request.target, suffix_for(request.facts),
                 reply.cpu_microseconds / 1000);
    } else if (request.task == Task::describe) {
      log::debug("read a module in {} ms", reply.cpu_microseconds / 1000);
    }
    return reply;
  }

  const Options options_;
  WorkerPool pool_;
  AnswerCache cache_;
  StandIns stand_ins_{cache_};
  CompileAhead ahead_;
  Progress progress_{STDERR_FILENO};
  std::mutex folders_mutex_;
  bool folders_are_checked_ = false;
};

Compiler::Options Compiler::Options::from_settings() {
  const unsigned cores = available_cores();
  return {
      .worker = installed_file("cuvee-worker"),
      .cache_dir = settings().cache_dir,
      .cache_size = settings().cache_size,
      .dump_dir = settings().dump_dir,
      .max_workers = cores,
      .lanes = settings().lanes,
      .max_ahead = settings().compile_ahead.value_or(std::min(cores - 1, kUsualMaxAhead)),
      .ahead_waits_for_idle_core = !settings().compile_ahead,
      .replace_dir = settings().replace_dir,
      .is_measured = std::getenv(launch_log::kFolderVariable) != nullptr,
  };
}

Compiler::Compiler(Options options) : implementation_(std::make_unique<Implementation>(std::move(options))) {}
Compiler::~Compiler() = default;

ModuleDescription Compiler::describe(const Image& image) {
  image.require_code();
  try {
    return decode<ModuleDescription>(implementation_->answer({.task = Task::describe}, image));
  } catch (const Error& error) {
    // The parser's message starts with the module's name.
    if (error.kind() == ErrorKind::invalid_ptx) throw;
    fail(error.kind(), "cannot load {}: {}", image.origin(), error.what());
  }
}

std::string Compiler::linked_ptx(const Image& image) {
  image.require_code();
  if (image.kind() != ImageKind::ptx) fail(ErrorKind::invalid_image, "{} is not PTX.", image.origin());
  return implementation_->answer({.task = Task::link}, image);
}

CompiledKernel Compiler::compile(const Image& image, std::string_view kernel, const GpuTarget& target,
                                 const LaunchFacts& facts, const std::function<LikelyKernels()>& likely) {
  image.require_code(kernel);
  Request request{.task = Task::compile, .kernel = std::string(kernel), .target = std::string(target.name)};
  request.lanes = implementation_->options().lanes;
  request.facts = facts;
  const Options& options = implementation_->options();
  implementation_->check_folders();
  if (!options.dump_dir.empty()) request.dump_stem = options.dump_dir / dump_name(image, kernel, target, facts);
  try {
    if (!options.replace_dir.empty() && image.kind() == ImageKind::ptx) {
      request.replacement = find_replacement(options.replace_dir, dump_name(image, kernel, target, facts));
      const log::Level level = options.is_measured ? log::Level::warn : log::Level::info;
      if (!request.replacement.empty() && log::enabled(level)) {
        log::write(level, cuvee::format("replacing {} with {}", kernel, request.replacement));
      }
    }
    return decode<CompiledKernel>(implementation_->answer(request, image, likely));
  } catch (const Error& error) {
    const bool is_ours = error.kind() == ErrorKind::internal;
    if (is_ours && !request.replacement.empty()) {
      fail(ErrorKind::invalid_image, "cannot run kernel {} from {}: {}", kernel, request.replacement, error.what());
    }
    const std::string advice =
        is_ours ? "\n       This is a fault in cuvee." + implementation_->reproducer(request, image) : "";
    fail(error.kind(), "cannot run kernel {} from {}: {}{}", kernel, image.origin(), error.what(), advice);
  }
}

KernelSurvey Compiler::survey(const Image& image, std::string_view kernel) {
  return decode<KernelSurvey>(implementation_->answer({.task = Task::survey, .kernel = std::string(kernel)}, image));
}

Compiler& compiler() {
  static auto* const instance = new Compiler(Compiler::Options::from_settings());
  return *instance;
}

}  // namespace cuvee::jit
