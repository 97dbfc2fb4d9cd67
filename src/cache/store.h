#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "cache/file_lock.h"
#include "support/hash.h"

namespace cuvee::cache {

struct Usage {
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;
};

// Bytes on disk, by key, shared by any number of threads and processes. Trouble with the folder or an entry only ever
// makes a miss. Entries hold code that will run, so only what no other user could have written is read.
class Store {
 public:
  // An empty `folder` gives a store that keeps nothing. The folder is made when it is first written.
  Store(std::filesystem::path folder, std::uint64_t size_limit);

  std::optional<std::string> get(const Hash& key) const;

  // Makes room by dropping the entries that were used longest ago.
  void put(const Hash& key, std::string_view value) const;

  // To be held while making a key's value, so that others who want it wait and then find it.
  [[nodiscard]] FileLock claim(const Hash& key) const;

  Usage usage() const;

  // Removes the entries, and no other file. Returns what it removed. Throws an Error if some are left.
  Usage clear() const;

 private:
  Descriptor open_ledger() const;

  std::filesystem::path folder_;
  std::uint64_t size_limit_;
};

}  // namespace cuvee::cache
