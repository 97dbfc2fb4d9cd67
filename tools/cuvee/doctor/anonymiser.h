#pragma once

#include <string>
#include <utility>
#include <vector>

namespace cuvee::doctor {

// Takes out of a text what could tell whose machine it is about.
class Anonymiser {
 public:
  // Knows the user's and the host's names, and the home folder.
  static Anonymiser for_this_machine();

  // Only where it is not part of a longer word.
  void hide(std::string secret, std::string placeholder);

  // Also hides GPUs' identifiers, and of each path outside the system's folders all but the file's name.
  std::string operator()(const std::string& text) const;

 private:
  std::vector<std::pair<std::string, std::string>> secrets_;  // the longest first
};

}  // namespace cuvee::doctor
