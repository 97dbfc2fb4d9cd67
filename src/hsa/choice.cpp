#include "hsa/choice.h"

#include <algorithm>
#include <fstream>

#include "support/format.h"
#include "support/gpu_target.h"

namespace cuvee::hsa {

std::vector<std::string> processors_in(const std::filesystem::path& nodes) {
  std::vector<std::string> processors;
  std::error_code no_driver;
  for (const auto& node : std::filesystem::directory_iterator(nodes, no_driver)) {
    // Reading fails for a GPU that a container hides.
    std::ifstream properties(node.path() / "properties");
    std::string name;
    for (std::uint64_t value = 0; properties >> name >> value;) {
      if (name != "gfx_target_version" || value == 0) continue;
      processors.push_back(cuvee::format("gfx{}{:x}{:x}", value / 10000, value / 100 % 100, value % 100));
    }
  }
  return processors;
}

bool has_recent_gpu(std::span<const std::string> processors) {
  return std::ranges::any_of(processors, [](const std::string& processor) {
    const GpuTarget* target = find_gpu_target(processor);
    return target != nullptr &&
           (target->major >= 11 || (target->major == 9 && target->minor >= 4) || target->processor == "gfx1036");
  });
}

}  // namespace cuvee::hsa
