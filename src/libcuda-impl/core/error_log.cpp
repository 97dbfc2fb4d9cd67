#include "libcuda-impl/core/error_log.h"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>

#include "libcuda-impl/core/handle.h"

namespace cuvee::driver::error_log {
namespace {

// The manual promises that everything fits in 25,600 bytes. One line's room is left for a note that some were lost.
constexpr std::size_t kLines = 99, kLineSize = 256;

struct Listener {
  CUlogsCallback callback;
  void* data;
};

struct Log {
  std::recursive_mutex mutex;
  std::deque<std::string> lines;
  CUlogIterator end = 0;
  std::map<CUlogsCallbackHandle, Listener> listeners;
  bool in_listener = false;
};

Log& state() {
  static auto* const instance = new Log;
  return *instance;
}

}  // namespace

void record(std::string_view message) {
  Log& log = state();
  std::string line(message.substr(0, kLineSize - 1));
  std::ranges::replace(line, '\n', ' ');
  const std::lock_guard lock(log.mutex);
  if (log.lines.size() == kLines) log.lines.pop_front();
  log.lines.push_back(line + '\n');
  ++log.end;
  if (log.in_listener) return;
  log.in_listener = true;
  // A listener may remove itself, or another.
  for (const auto& [handle, listener] : std::map(log.listeners)) {
    std::string copy = line;
    if (log.listeners.contains(handle)) listener.callback(listener.data, CU_LOG_LEVEL_ERROR, copy.data(), copy.size());
  }
  log.in_listener = false;
}

CUlogsCallbackHandle listen(CUlogsCallback callback, void* data) {
  auto* handle = reinterpret_cast<CUlogsCallbackHandle>(new_id());
  const std::lock_guard lock(state().mutex);
  state().listeners[handle] = {callback, data};
  return handle;
}

void stop_listening(CUlogsCallbackHandle handle) {
  const std::lock_guard lock(state().mutex);
  require(state().listeners.erase(handle) != 0);
}

Excerpt since(CUlogIterator first) {
  Log& log = state();
  const std::lock_guard lock(log.mutex);
  const std::size_t wanted = log.end - first;
  const auto kept = static_cast<std::ptrdiff_t>(std::min(wanted, log.lines.size()));
  return {{log.lines.end() - kept, log.lines.end()}, wanted > log.lines.size(), log.end};
}

}  // namespace cuvee::driver::error_log
