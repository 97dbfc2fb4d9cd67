// All that bench reads or writes as JSON goes through here, since the library is slow to compile.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "cuvee/bench/result.h"

namespace cuvee::bench {

// The saved form, which docs/measuring.md describes. Fields may be added to a version; nothing else may change.
std::string to_json(const Result& result);
Result read_result(const std::filesystem::path& path);

// With its quotation marks. Bytes that are not UTF-8 are replaced.
std::string json_string(std::string_view text);

struct SimulatedDispatch {
  std::string kernel;
  std::int32_t process = 0;
  std::uint64_t signal = 0;
  std::vector<std::uint64_t> counts;  // in the order of `names`
};

// A line of CUVEE_SIM_STATS, unless it is cut short or completed no signal. Adds the counts that are new to `names`.
std::optional<SimulatedDispatch> parse_dispatch(std::string_view line, std::vector<std::string>& names);

}  // namespace cuvee::bench
