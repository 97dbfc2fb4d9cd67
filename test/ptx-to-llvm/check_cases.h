// Runs cases on both GPUs, and reports to Catch2 the first wrong result of each.
#pragma once

#include <span>
#include <vector>

#include "ptx-to-llvm/reference.h"

namespace cuvee::test {

// The chapters of the table of forms that have a reference.
struct Family {
  std::string_view name;
  Reference reference;
};

inline constexpr Family kInteger{"Integer arithmetic", expect_integer}, kLogic{"Logic and shifts", expect_logic},
    kFloat{"Floating point", expect_float}, kHalf{"Half precision", expect_float},
    kCompare{"Comparison and selection", expect_comparison}, kConvert{"Conversion", expect_conversion},
    kVideo{"Video", expect_video};
inline constexpr Family kFamilies[] = {kInteger, kLogic, kFloat, kHalf, kCompare, kConvert, kVideo};

// Cases that run in order, and may use each other's results.
using Sequence = std::vector<Case>;

// Each sequence runs in a kernel that keeps f32 denormals and, if the translator allows it, in one that flushes them.
void check(std::span<const Sequence> sequences, Threads threads = Threads::divergent);

// Each case by itself.
void check_each(const std::vector<Case>& cases, Threads threads = Threads::divergent);

}  // namespace cuvee::test
