#pragma once

#include <string>
#include <string_view>

namespace cuvee {

// For a terminal. Line breaks, tabs and UTF-8 stay. Control codes and stray bytes are written like \x1b.
std::string without_control_codes(std::string_view text);

}  // namespace cuvee
