#pragma once

#include <filesystem>

#include "cuvee/bench/recording.h"

namespace cuvee::bench {

// In Chrome's trace event format, which Perfetto opens. Each process has a track for each stream, and one for each
// thread that waited for a kernel's code.
void write_timeline(const Recording& recording, const std::filesystem::path& path);

}  // namespace cuvee::bench
