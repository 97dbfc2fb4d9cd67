#pragma once

#include <string>
#include <string_view>
#include <vector>

// What no table lists.
namespace cuvee::fatbin {

// The sound fatbinaries among a program's data, and the strings that look like PTX with a kernel.
struct Embedded {
  std::vector<std::string_view> fatbinaries;
  std::vector<std::string_view> ptx;
};
Embedded search_data(std::string_view bytes);

// Their names. Throws ErrorKind::invalid_image.
std::vector<std::string> kernels_in_cubin(std::string_view cubin);

}  // namespace cuvee::fatbin
