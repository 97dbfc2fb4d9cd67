#pragma once

#include <string>
#include <vector>

#include "cuvee/doctor/child.h"
#include "cuvee/doctor/doctor.h"
#include "cuvee/doctor/report.h"

namespace cuvee::doctor {

struct Part {
  std::string program, name;

  std::string title() const { return program + ": " + name; }
};

// Those that --only chooses. Throws an Error if there are none. It uses no GPU.
std::vector<Part> list_parts(Runner& runner, const Options& options);

// On the first GPU, which is a `target`. Returns whether all ran and none failed.
bool run_parts(const std::vector<Part>& parts, const std::string& target, Runner& runner, const Options& options,
               Report& report);

}  // namespace cuvee::doctor
