#include "support/gpu_target.h"

#include <algorithm>

#include "support/error.h"

namespace cuvee {
namespace {

constexpr GpuTarget kTargets[] = {
    {"gfx1030", GpuFamily::rdna2, 10, 3, 0, 32, 1024, 16, 16},
    {"gfx1100", GpuFamily::rdna3, 11, 0, 0, 32, 1536, 24, 16},
};

}  // namespace

std::span<const GpuTarget> gpu_targets() { return kTargets; }

const GpuTarget* find_gpu_target(std::string_view name) {
  const auto* found = std::ranges::find(kTargets, name, &GpuTarget::name);
  return found == std::end(kTargets) ? nullptr : found;
}

const GpuTarget& gpu_target(std::string_view name) {
  if (const GpuTarget* target = find_gpu_target(name)) return *target;
  std::string known;
  for (const GpuTarget& target : kTargets) known.append(known.empty() ? "" : ", ").append(target.name);
  fail(ErrorKind::invalid_argument, "'{}' is not a GPU that cuvee knows. It knows {}.", name, known);
}

}  // namespace cuvee
