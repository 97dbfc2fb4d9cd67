#include "gpu-sim/kfd/stats_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "support/error.h"
#include "support/log.h"

namespace cuvee::sim {
namespace {

std::string quoted_name(std::string_view name) {
  std::string text = "\"";
  for (const unsigned char letter : name) {
    const bool plain = letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
    text += plain ? std::string(1, letter) : cuvee::format("\\u{:04x}", unsigned{letter});
  }
  return text + '"';
}

}  // namespace

StatsFile::StatsFile(const std::string& path) {
  if (path.empty()) return;
  file_ = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file_ < 0) fail(ErrorKind::system, "cannot open {} for CUVEE_SIM_STATS: {}", path, std::strerror(errno));
}

StatsFile::~StatsFile() {
  if (file_ >= 0) close(file_);
}

void StatsFile::record(std::string_view kernel, std::string_view gpu, const Statistics& statistics,
                       std::uint64_t signal) const {
  if (file_ < 0) return;
  std::string line = cuvee::format(R"({{"kernel":{},"gpu":"{}","waves":{},"instructions":{})", quoted_name(kernel), gpu,
                                   statistics.waves, statistics.instructions());
  for (std::size_t index = 0; index < kInstructionClassNames.size(); ++index) {
    line += cuvee::format(R"(,"{}":{})", kInstructionClassNames[index], statistics.by_class[index]);
  }
  if (signal != 0) line += cuvee::format(R"(,"process":{},"signal":{})", getpid(), signal);
  line += "}\n";
  // One write, so that lines from several processes do not mix.
  if (write(file_, line.data(), line.size()) != std::ssize(line)) {
    log::warn("cannot write the line for {} to CUVEE_SIM_STATS", kernel);
  }
}

}  // namespace cuvee::sim
