#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cuvee/bench/result.h"

namespace cuvee::bench {

// Programs are compared by each kernel's total, whatever its blocks and GPUs, and single kernels by their medians.
class Comparison {
 public:
  // Throws if the two are of different kinds or units.
  Comparison(const Result& before, const Result& after);

  std::string text() const;
  // Why the new result is not within `limit` percent of the old one, or nothing if it is.
  std::string complaint(double limit) const;

 private:
  struct Side {
    double cost = 0;
    std::uint64_t calls = 0;
    std::uint32_t vgprs = 0, lds = 0, scratch = 0;
    double occupancy = 1;
  };
  struct Row {
    std::string name;
    std::optional<Side> before, after;

    // In percent.
    std::optional<double> change() const;
  };

  static void add(std::optional<Side>& side, const KernelResult& kernel, Result::Kind kind);
  std::vector<std::string> cells(const Row& row) const;
  std::string verdict() const;

  Result before_, after_;
  std::vector<Row> rows_;  // the last is the total, if they are programs
};

}  // namespace cuvee::bench
