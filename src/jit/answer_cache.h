#pragma once

#include <filesystem>
#include <mutex>
#include <optional>

#include "cache/store.h"
#include "jit/protocol.h"
#include "jit/worker_pool.h"

namespace cuvee::jit {

// What workers have answered, on disk. Thread-safe.
class AnswerCache {
 public:
  // `pool` runs the program `worker`.
  AnswerCache(std::filesystem::path folder, std::uint64_t size_limit, std::filesystem::path worker, WorkerPool& pool);

  // The whole request is in it, so an option that is added to requests cannot be forgotten.
  Hash key(const Request& request, const Image& image);

  std::optional<std::string> get(const Hash& key) const { return store_.get(key); }
  void put(const Hash& key, const Reply& reply);
  // For what no worker made.
  void put_note(const Hash& key, std::string_view note) const { store_.put(key, note); }
  [[nodiscard]] cache::FileLock claim(const Hash& key) const { return store_.claim(key); }

 private:
  const Build& build();

  const cache::Store store_;
  const std::filesystem::path worker_;
  WorkerPool& pool_;
  std::mutex build_mutex_;
  std::optional<Build> build_;
};

}  // namespace cuvee::jit
