#pragma once

#include <string>
#include <string_view>

namespace cuvee::ptx {

struct Verdict {
  bool is_valid = false;
  std::string messages;
};

// Runs the program that PTXAS names, or else the one on the path.
Verdict ask_ptxas(const std::string& text, std::string_view architecture);

}  // namespace cuvee::ptx
