#include "libcuda-impl/core/error_log.h"

#include <numeric>

#include "libcuda-impl/api/arguments.h"
#include "support/error.h"
#include "support/files.h"

namespace cuvee::api {
namespace {

constexpr std::string_view kLostSome = "(earlier messages were left out)\n";

error_log::Excerpt excerpt_from(const CUlogIterator* iterator, unsigned flags) {
  require(flags == 0);
  return error_log::since(iterator != nullptr ? *iterator : 0);
}

std::string text_of(const error_log::Excerpt& excerpt) {
  return std::accumulate(excerpt.lines.begin(), excerpt.lines.end(), std::string(excerpt.lost_some ? kLostSome : ""));
}

}  // namespace

void cuLogsRegisterCallback(CUlogsCallback callback, void* data, CUlogsCallbackHandle* handle) {
  require(callback != nullptr);
  store_if_wanted(handle, error_log::listen(callback, data));
}

void cuLogsUnregisterCallback(CUlogsCallbackHandle handle) { error_log::stop_listening(handle); }

void cuLogsCurrent(CUlogIterator* iterator, unsigned flags) { out(iterator) = excerpt_from(nullptr, flags).end; }

void cuLogsDumpToFile(CUlogIterator* iterator, const char* path, unsigned flags) {
  const error_log::Excerpt excerpt = excerpt_from(iterator, flags);
  try {
    write_file(text(path), text_of(excerpt));
  } catch (const Error& error) {
    throw Error(ErrorKind::invalid_argument, error.what());
  }
  store_if_wanted(iterator, excerpt.end);
}

void cuLogsDumpToMemory(CUlogIterator* iterator, char* buffer, size_t* size, unsigned flags) {
  const std::size_t capacity = std::exchange(deref(size), 0);
  require(buffer != nullptr && capacity != 0);
  *buffer = '\0';
  error_log::Excerpt excerpt = excerpt_from(iterator, flags);
  while (text_of(excerpt).size() >= capacity) {
    require(excerpt.lines.size() > 1);
    excerpt.lines.erase(excerpt.lines.begin());
    excerpt.lost_some = true;
  }
  *size = text_of(excerpt).copy(buffer, capacity);
  buffer[*size] = '\0';
  store_if_wanted(iterator, excerpt.end);
}

}  // namespace cuvee::api
