#include "jit/description.h"

#include <algorithm>

namespace cuvee::jit {
namespace {

template <class Named>
const Named* find_sorted(const std::vector<Named>& items, std::string_view name) {
  const auto found = std::ranges::lower_bound(items, name, std::less<>(), &Named::name);
  return found != items.end() && found->name == name ? &*found : nullptr;
}

constexpr std::uint32_t kMaxThreads = 1024;
constexpr std::uint32_t kUsualThreads = 256;
constexpr std::uint32_t kWarpSize = 32;

}  // namespace

std::uint32_t KernelDescription::most_threads() const {
  if (required_block[0] != 0) return std::min(threads_in(required_block), kMaxThreads);
  return max_threads != 0 ? std::min(max_threads, kMaxThreads) : kMaxThreads;
}

// A kernel with a bound is nearly always launched at it, and one with rows mostly gives each to a warp.
LaunchFacts likely_facts(const KernelDescription& kernel, const KernelSurvey& survey, std::uint32_t threads) {
  if (threads == 0) threads = kernel.max_threads != 0 ? kernel.most_threads() : kUsualThreads;
  BlockSize block{threads, 1, 1};
  if (survey.has_rows && threads % kWarpSize == 0) block = {kWarpSize, threads / kWarpSize, 1};
  return {.block = kernel.required_block[0] != 0 ? kernel.required_block : block,
          .grid_is_short = true,
          .atomics_stay_on_gpu = true};
}

const KernelDescription* ModuleDescription::find_kernel(std::string_view name) const {
  return find_sorted(kernels, name);
}

const VariableDescription* ModuleDescription::find_variable(std::string_view name) const {
  return find_sorted(variables, name);
}

}  // namespace cuvee::jit
