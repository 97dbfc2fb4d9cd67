#pragma once

#include <string_view>
#include <vector>

// Linker inputs in memory.
namespace cuvee::fatbin {

// Whether it is an x86-64 object file, or an archive.
bool is_host_object(std::string_view bytes);

// The fatbinaries of relocatable device code in it, or in all of its members. Throws ErrorKind::invalid_image.
std::vector<std::string_view> linkable_fatbinaries(std::string_view bytes);

}  // namespace cuvee::fatbin
