#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace cuvee::doctor {

// With a warning programs run, and with a problem they do not.
enum class Verdict { ok, warning, problem };

struct Finding {
  Verdict verdict;
  std::string subject;
  std::string text;
  std::string fix;
};

using Findings = std::vector<Finding>;

inline bool has_problem(const Findings& findings) {
  return std::ranges::count(findings, Verdict::problem, &Finding::verdict) > 0;
}

}  // namespace cuvee::doctor
