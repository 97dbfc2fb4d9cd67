// The report of a real GPU, which the simulator never gives. The launches are made up, and the figures worked out here.

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "cuvee/bench/comparison.h"
#include "cuvee/bench/report.h"
#include "cuvee/bench/timeline.h"
#include "support/files.h"
#include "support/helpers.h"

namespace cuvee::bench {
namespace {

using Catch::Matchers::ContainsSubstring;
using Spans = std::vector<std::pair<std::uint64_t, std::uint64_t>>;

Recording recording_of(const Spans& spans, launch_log::StreamKind kind = launch_log::StreamKind::legacy) {
  Process process;
  process.codes.push_back({{.asked_at = 1000, .ready_at = 3000, .gpu = {"gfx1100"}}, "_Z5scalePf"});
  for (const auto& [start, end] : spans) {
    const std::uint64_t stream = kind == launch_log::StreamKind::legacy ? 0 : start;
    process.launches.push_back(
        {{.stream_kind = kind, .stream = stream, .block = {64, 1, 1}, .sent_at = 3000, .start = start, .end = end}});
  }
  return {.processes = {process}};
}

std::string timeline_of(const Recording& recording) {
  const test::ScratchFolder folder;
  write_timeline(recording, folder / "timeline");
  return read_file(folder / "timeline");
}

TEST_CASE("times are the differences of the stamps, and a launch that never ended has none") {
  const Spans spans{{10'000, 14'000}, {20'000, 21'000}, {30'000, 33'000}, {40'000, 2'040'000}, {0, 0}};
  const Result result = summarise(recording_of(spans), Result::Kind::program, {"./program"});
  const Statistics& cost = result.kernels.at(0).cost;
  CHECK(cost.count == 4);
  CHECK(cost.total == 2'008'000);
  CHECK(cost.lower_quartile == 2500);
  CHECK(cost.upper_quartile == 503'000);
  CHECK_THAT(report(result), ContainsSubstring("./program, on gfx1100\nGPU time") &&
                                 ContainsSubstring("2.01 ms  100.0%     5*  3.50 us") &&
                                 !ContainsSubstring("not times"));
}

TEST_CASE("a change within the spread is called noise, and one beyond it is not") {
  const auto kernel = [](std::uint64_t least) {
    return summarise(recording_of({{1, 1 + least}, {1, 1001 + least}, {1, 2001 + least}}), Result::Kind::kernel, {});
  };
  CHECK_THAT(Comparison(kernel(9000), kernel(9500)).text(), ContainsSubstring("+5.0%") && ContainsSubstring("noise"));
  CHECK_THAT(Comparison(kernel(9000), kernel(7000)).text(), ContainsSubstring("-20.0%") && !ContainsSubstring("noise"));
}

TEST_CASE("a kernel whose stamp is before the end of the last in its stream starts there in the timeline") {
  CHECK_THAT(timeline_of(recording_of({{5000, 7010}, {7000, 9000}})),
             ContainsSubstring(R"("dur":1.990,"name":"scale","ts":6.010)") && !ContainsSubstring("simulator"));
}

TEST_CASE("the driver's own streams share a track unless they overlap") {
  const auto tracks = [](const Spans& spans) {
    const std::string text = timeline_of(recording_of(spans, launch_log::StreamKind::drivers_own));
    return text.find("thread_name") == text.rfind("thread_name") ? 1 : 2;
  };
  CHECK(tracks({{5000, 6000}, {7000, 8000}}) == 1);
  CHECK(tracks({{5000, 7500}, {7000, 8000}}) == 2);
}

}  // namespace
}  // namespace cuvee::bench
