#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

// Linux gives a process's GPU address space to the first ROCr that starts, and refuses it to a second. So the choice
// between two is made beforehand, from what the kernel driver lists.
namespace cuvee::hsa {

inline constexpr const char* kKernelsNodes = "/sys/class/kfd/kfd/topology/nodes";

// The processors, such as gfx1100, of the GPUs in that folder which this process may use.
std::vector<std::string> processors_in(const std::filesystem::path& nodes);

// Whether cuvee knows one of these GPUs that came out after ROCr 5.2, the oldest that it works with.
bool has_recent_gpu(std::span<const std::string> processors);

}  // namespace cuvee::hsa
