#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cuvee/bench/recording.h"

namespace cuvee::bench {

// Of the launches that finished, in nanoseconds, or in instructions on the simulator.
struct Statistics {
  std::uint64_t count = 0;
  double total = 0, min = 0, lower_quartile = 0, median = 0, upper_quartile = 0, max = 0;

  static Statistics of(std::vector<double> values);
  // The range of the middle half, over the median.
  double spread() const { return median > 0 ? (upper_quartile - lower_quartile) / median : 0; }
};

// The launches of one kernel, from one module, on one GPU, with one block size and the same resources.
struct KernelResult {
  std::string name;
  std::uint32_t device = 0;
  std::string gpu;
  BlockSize block{};
  std::uint64_t calls = 0;
  Statistics cost;
  double compile_ns = 0;
  std::uint32_t vgprs = 0, sgprs = 0;
  std::uint32_t lds = 0, scratch = 0;           // the most that a launch had
  double occupancy = 1;                         // the least
  std::map<std::string, std::uint64_t> counts;  // the simulator's, over all launches
};

struct Result {
  enum class Kind { program, kernel };

  Kind kind = Kind::program;
  std::vector<std::string> command;
  bool simulated = false;
  int exit_status = 0;
  bool complete = true;               // it succeeded, and every launch has its figure
  std::vector<std::string> notes;     // on why it is not
  double compile_ns = 0;              // also for kernels that were never launched
  std::vector<KernelResult> kernels;  // the costliest first
};

Result summarise(const Recording& recording, Result::Kind kind, std::vector<std::string> command);

}  // namespace cuvee::bench
