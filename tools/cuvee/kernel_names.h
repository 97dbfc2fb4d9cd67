#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

namespace cuvee::commands {

// The index of the kernel that --kernel asks for, among all those of `file`. `name` is as in the PTX, or as in the C++
// source, where it may leave out parameters, namespaces and template arguments. If that gives none or several, it
// throws one line with names that would do.
std::size_t choose_kernel(const std::string& name, std::span<const std::string> kernels,
                          const std::filesystem::path& file);

}  // namespace cuvee::commands
