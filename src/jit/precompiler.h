#pragma once

#include <atomic>
#include <vector>

#include "jit/compiler.h"
#include "jit/stand_ins.h"

namespace cuvee::jit {

// Puts in the cache all that a Compiler with the same options could be asked about a kernel. Thread-safe.
// Trouble with the cache throws ErrorKind::system, since the work would be lost. Other errors concern one kernel or
// module.
class Precompiler {
 public:
  explicit Precompiler(const Compiler::Options& options);

  ModuleDescription describe(const Image& image);

  struct Job {
    Request request;
    Hash key;

    bool fits_a_launch() const { return request.facts != LaunchFacts(); }
  };

  // What the cache lacks: the kernel's survey, its stand-ins, and the variants that launches have wanted.
  std::vector<Job> missing(const Image& image, const std::string& kernel, std::span<const GpuTarget* const> targets);
  std::string run(const Job& job, const Image& image);

 private:
  std::optional<std::string> find(const Hash& key);

  const Compiler::Options options_;
  WorkerPool pool_;
  AnswerCache cache_;
  StandIns stand_ins_;
  std::atomic<std::uint64_t> bytes_ = 0;  // of the entries that were found or made
};

}  // namespace cuvee::jit
