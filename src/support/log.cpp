#include "support/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <cstdlib>

#include "support/text.h"

namespace cuvee::log {
namespace {

spdlog::logger* make_logger() {
  // The multi-threaded sink locks a static mutex, which is destroyed at exit, so write() holds its own.
  auto* logger = new spdlog::logger("cuvee", std::make_shared<spdlog::sinks::stderr_sink_st>());
  logger->set_pattern("cuvee: %v");
  logger->set_level(spdlog::level::warn);
  const char* setting = std::getenv("CUVEE_LOG");
  if (setting == nullptr || *setting == '\0') return logger;
  const std::string name = setting;
  const auto level = spdlog::level::from_str(name);
  // spdlog takes any other word for "off".
  if (level != spdlog::level::off || name == "off") logger->set_level(level);
  return logger;
}

// Never destroyed, because programs call CUDA from their static destructors.
spdlog::logger& logger() {
  static spdlog::logger* const instance = make_logger();
  return *instance;
}

spdlog::level::level_enum to_spdlog(Level level) {
  static_assert(static_cast<int>(Level::error) == spdlog::level::err);
  return static_cast<spdlog::level::level_enum>(level);
}

}  // namespace

bool enabled(Level level) { return logger().should_log(to_spdlog(level)); }

void write(Level level, std::string_view message) {
  static auto* const mutex = new std::mutex;
  const std::lock_guard lock(*mutex);
  logger().log(to_spdlog(level), without_control_codes(message));
}

}  // namespace cuvee::log
