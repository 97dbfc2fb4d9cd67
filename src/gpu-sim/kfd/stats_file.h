#pragma once

#include <string>
#include <string_view>

#include "gpu-sim/isa/interpreter.h"

namespace cuvee::sim {

// CUVEE_SIM_STATS: a line of JSON for each dispatch that finishes. Several processes may share the file.
class StatsFile {
 public:
  // With an empty path it records nothing. Throws an Error if the file cannot be opened.
  explicit StatsFile(const std::string& path);
  StatsFile(const StatsFile&) = delete;
  ~StatsFile();

  // `signal` is the one that the dispatch completes, or zero.
  void record(std::string_view kernel, std::string_view gpu, const Statistics& statistics, std::uint64_t signal) const;

 private:
  int file_ = -1;
};

}  // namespace cuvee::sim
