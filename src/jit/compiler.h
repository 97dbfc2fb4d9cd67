#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

#include "jit/description.h"
#include "jit/image.h"
#include "support/gpu_target.h"
#include "support/lane_policy.h"

namespace cuvee::jit {

// Answers from the cache, or else from a pool of worker processes. Any number of threads may call it at once. It keeps
// no answer in memory, and starts no thread as long as the cache has every answer.
class Compiler {
 public:
  struct Options {
    std::filesystem::path worker;     // the cuvee-worker program
    std::filesystem::path cache_dir;  // empty for no cache
    std::uint64_t cache_size = 0;
    std::filesystem::path dump_dir;  // empty for no dumps
    unsigned max_workers = 1;
    LanePolicy lanes = LanePolicy::checked;
    unsigned max_ahead = 0;  // more workers, for kernels that nobody waits for yet
    bool ahead_waits_for_idle_core = true;
    std::filesystem::path replace_dir;  // empty for no replacements
    bool is_measured = false;           // by `cuvee bench`, whose figures must be of the code that the user has in mind

    // From the environment variables, with the worker that belongs to this program or library.
    static Options from_settings();
  };

  explicit Compiler(Options options);
  ~Compiler();

  // Throws no_ptx, invalid_image or invalid_ptx.
  ModuleDescription describe(const Image& image);

  // The image's PTX, unpacked and linked into one module. Throws as describe() does.
  std::string linked_ptx(const Image& image);

  // Throws as describe() does, and: not_found for an unknown kernel, unsupported for PTX that cuvee cannot translate,
  // no_ptx for another GPU's code object, and internal if the worker crashed. A failure concerns that kernel alone.
  // If the kernel is not in the cache, `likely` is asked which others to compile ahead.
  CompiledKernel compile(const Image& image, std::string_view kernel, const GpuTarget& target,
                         const LaunchFacts& facts = {}, const std::function<LikelyKernels()>& likely = {});

  // For a kernel in PTX. Throws as describe() does.
  KernelSurvey survey(const Image& image, std::string_view kernel);

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

// The one that libcuda uses, with Options::from_settings(). Valid during process exit.
Compiler& compiler();

}  // namespace cuvee::jit
