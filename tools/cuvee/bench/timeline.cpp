#include "cuvee/bench/timeline.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <limits>
#include <map>
#include <utility>

#include "cuvee/bench/json.h"
#include "cuvee/bench/report.h"
#include "support/demangle.h"
#include "support/error.h"

namespace cuvee::bench {
namespace {

using launch_log::StreamKind;

// Linux gives no thread such a number, so the tracks of streams cannot be mistaken for a thread's.
constexpr std::int64_t kFirstStreamTrack = 1 << 23;

std::string microseconds(std::uint64_t nanoseconds) {
  return cuvee::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

class Timeline {
 public:
  Timeline(std::ostream& out, std::uint64_t origin) : out_(out), origin_(origin) {}

  void add(const Process& process) {
    process_ = process.id;
    tracks_.clear();
    own_tracks_.clear();
    const std::string name = process.name.data();
    label("process_name", process.id, process.simulated ? name + " (the simulator's times, not a GPU's)" : name);
    std::vector<std::string> names;
    for (const launch_log::Log::NamedCode& code : process.codes) {
      const std::string kernel = short_name(code.kernel);
      names.push_back(json_string(kernel));
      event(code.thread,
            cuvee::format(R"("ph":"X","cat":"compile","name":{},"ts":{},"dur":{})", json_string("compile " + kernel),
                          microseconds(code.asked_at - origin_), microseconds(code.ready_at - code.asked_at)));
    }
    for (const Launch& launch : process.launches) add(launch, process.codes[launch.code], names[launch.code]);
  }

 private:
  struct Track {
    std::int64_t number = 0;
    std::uint64_t busy_until = 0;
  };

  void add(const Launch& launch, const launch_log::Code& code, const std::string& name) {
    Track& track = track_for(launch, code);
    // The GPU's stamps can overlap a little from one kernel to the next, and Perfetto would drop such a slice.
    const std::uint64_t start = std::max({launch.end != 0 ? launch.start : launch.sent_at, track.busy_until, origin_});
    track.busy_until = std::max(start, launch.end);
    const std::string phase = launch.end != 0
                                  ? R"("ph":"X","cat":"kernel","dur":)" + microseconds(track.busy_until - start)
                                  : R"("ph":"i","s":"t","cat":"unfinished")";
    const std::string count = launch.counts.empty() ? "" : cuvee::format(R"(,"instructions":{})", launch.counts[0]);
    event(track.number,
          cuvee::format(R"({},"name":{},"ts":{},"args":{{"grid":"{}","block":"{}","vgprs":{},"lds_bytes":{},)"
                        R"("scratch_bytes":{},"occupancy":{},"sent_at_us":{}{}}})",
                        phase, name, microseconds(start - origin_), sizes(launch.grid), sizes(launch.block), code.vgprs,
                        launch.lds, launch.scratch, launch.occupancy, microseconds(launch.sent_at - origin_), count));
  }

  // The driver makes streams of its own by the thousand, for graphs. They share tracks where they do not overlap.
  Track& track_for(const Launch& launch, const launch_log::Code& code) {
    const bool is_drivers = launch.stream_kind == StreamKind::drivers_own;
    if (is_drivers) {
      for (auto& [device, track] : own_tracks_) {
        if (device == code.device && (launch.end == 0 || track.busy_until <= launch.start)) return track;
      }
    }
    Track& track = is_drivers ? own_tracks_.emplace_back(code.device, Track()).second : tracks_[launch.stream];
    if (track.number != 0) return track;
    track.number = next_track_++;
    const std::string stream = is_drivers                                 ? "a stream of cuvee's"
                               : launch.stream_kind == StreamKind::legacy ? "default stream"
                                                                          : "stream " + std::to_string(launch.stream);
    label("thread_name", track.number, cuvee::format("GPU {} ({}), {}", code.device, code.gpu.data(), stream));
    return track;
  }

  void label(std::string_view kind, std::int64_t track, const std::string& name) {
    event(track, cuvee::format(R"("ph":"M","name":"{}","args":{{"name":{}}})", kind, json_string(name)));
  }

  void event(std::int64_t track, const std::string& fields) {
    out_ << std::exchange(separator_, ",\n") << cuvee::format(R"({{"pid":{},"tid":{},{}}})", process_, track, fields);
  }

  std::ostream& out_;
  const std::uint64_t origin_;
  const char* separator_ = "\n";
  std::int32_t process_ = 0;
  std::int64_t next_track_ = kFirstStreamTrack;
  std::map<std::uint64_t, Track> tracks_;
  std::vector<std::pair<std::uint32_t, Track>> own_tracks_;
};

}  // namespace

void write_timeline(const Recording& recording, const std::filesystem::path& path) {
  std::uint64_t origin = std::numeric_limits<std::uint64_t>::max();
  for (const Process& process : recording.processes) {
    for (const launch_log::Code& code : process.codes) origin = std::min(origin, code.asked_at);
  }
  std::ofstream out(path);
  out << R"({"displayTimeUnit":"ns","traceEvents":[)";
  Timeline timeline(out, origin);
  for (const Process& process : recording.processes) timeline.add(process);
  out << "\n]}\n" << std::flush;
  if (!out) fail(ErrorKind::system, "cannot write {}: {}", path.string(), std::strerror(errno));
}

}  // namespace cuvee::bench
