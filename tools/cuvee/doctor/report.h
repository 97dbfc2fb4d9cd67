#pragma once

#include <filesystem>
#include <string>

#include "cuvee/doctor/anonymiser.h"
#include "support/descriptor.h"

namespace cuvee::doctor {

// The selftest's file. Each piece is on the disk before the next test starts, in case that freezes the machine.
class Report {
 public:
  // With no path, it takes a name in the current folder that no earlier report has.
  explicit Report(std::filesystem::path path);

  // The versions of cuvee and the system, and the variables that are set.
  void describe_machine();
  void add(const std::string& text);

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  Descriptor file_;
  Anonymiser anonymise_ = Anonymiser::for_this_machine();
};

}  // namespace cuvee::doctor
