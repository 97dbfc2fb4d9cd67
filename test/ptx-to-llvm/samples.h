// The values that the instruction tests feed to operands. They are the same on every run.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ptx-parser/names.h"

namespace cuvee::test {

constexpr unsigned kSampleCount = 3072;

// A value for each of an instruction's sources. They are related, so that sums cancel and comparisons tie.
using Sample = std::array<std::uint64_t, 5>;

// Zeros, denormals, limits, infinities and NaNs, or an integer's limits and the shift amounts around each width.
const std::vector<std::uint64_t>& edge_values(ptx::Type type);

// Every pair of edge values, and then random ones of several kinds.
const std::vector<Sample>& samples_of(ptx::Type type);

}  // namespace cuvee::test
