#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cuvee/bench/result.h"

namespace cuvee::bench {

// For a terminal.
std::string report(const Result& result);

// The pieces that a comparison uses too.

std::string one_line(std::string_view text);

// A time, or a count for a simulated result.
std::string amount(double value, bool simulated);
std::string sizes(const BlockSize& block);
// Such as "./saxpy 4096, on a simulated gfx1100".
std::string title(const Result& result);
inline constexpr std::string_view kCountsAreNotTimes =
    "The figures are counts of the instructions that waves executed, not times.\n";

// The columns are set flush right, but for the last, which may be long.
std::string table(const std::vector<std::vector<std::string>>& rows);

}  // namespace cuvee::bench
