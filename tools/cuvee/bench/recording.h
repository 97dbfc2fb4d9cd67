#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "support/launch_log.h"

namespace cuvee::bench {

struct Launch : launch_log::Launch {
  std::vector<std::uint64_t> counts;  // the simulator's, as Recording::count_names has them; or none
};

struct Process : launch_log::Process {
  bool still_runs = false;
  std::vector<launch_log::Log::NamedCode> codes;
  std::vector<Launch> launches;
};

struct Ending {
  int code = 0, signal = 0;

  // As a shell has it.
  int status() const { return signal != 0 ? 128 + signal : code; }
};

// What a process and its descendants have launched.
struct Recording {
  Ending ending;
  std::vector<Process> processes;        // in the order of their first kernels
  std::vector<std::string> count_names;  // "instructions" is the first

  bool simulated() const;
  // Whether some figures are missing through no fault of the program's.
  bool lost_launches() const;
};

// Runs `body` in a child process, and waits for it. Signals that would end this process go to the child instead.
Recording record(const std::function<int()>& body);

}  // namespace cuvee::bench
