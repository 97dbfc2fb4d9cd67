#pragma once

#include <format>
#include <string>
#include <string_view>

namespace cuvee {

std::string vformat(std::string_view pattern, std::format_args args);

// std::format, with its machinery compiled once: each file that calls std::format takes seconds longer to build.
template <class... Args>
std::string format(std::format_string<const Args&...> pattern, const Args&... args) {
  return cuvee::vformat(pattern.get(), std::make_format_args(args...));
}

}  // namespace cuvee
