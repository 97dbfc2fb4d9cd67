#pragma once

#include <string_view>

#include "support/format.h"

// Lines on standard error, each starting with "cuvee: ". CUVEE_LOG sets the level. The default shows warnings and
// errors, so those two are only for what the user must act on. Logging works during process exit.
namespace cuvee::log {

enum class Level { trace, debug, info, warn, error };

bool enabled(Level level);
void write(Level level, std::string_view message);

template <Level level>
struct Writer {
  template <class... Args>
  void operator()(std::format_string<const Args&...> pattern, const Args&... args) const {
    if (enabled(level)) write(level, cuvee::format(pattern, args...));
  }
};

inline constexpr Writer<Level::trace> trace;
inline constexpr Writer<Level::debug> debug;
inline constexpr Writer<Level::info> info;
inline constexpr Writer<Level::warn> warn;
inline constexpr Writer<Level::error> error;

}  // namespace cuvee::log
