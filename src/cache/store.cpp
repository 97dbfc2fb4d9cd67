// An entry is the file FOLDER/XX/YYYY..., named by its key in hexadecimal. It holds a checksum of key and value, then
// the value, and its modification time is its last use. It is written under another name and renamed. It is never
// synced: what a power cut tears fails the checksum.
//
// The file FOLDER/ledger holds an upper bound of the entries' size, so that most writes need not list the folder.
// Writers take turns by a lock on its first byte, and locks further out are the claims on keys.

#include "cache/store.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <vector>

#include "support/error.h"
#include "support/log.h"

namespace cuvee::cache {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::size_t kShardDigits = 2;
constexpr std::size_t kNameDigits = 2 * sizeof(Hash) - kShardDigits;
constexpr std::string_view kUnfinished = "unfinished-";
constexpr auto kWriterPatience = 10s;
constexpr auto kClaimPatience = 60s;

struct EntryFile {
  fs::path path;
  std::uint64_t size;
  std::pair<time_t, long> last_use;
};

fs::path entry_path(const fs::path& folder, const Hash& key) {
  const std::string name = key.hex();
  return folder / name.substr(0, kShardDigits) / name.substr(kShardDigits);
}

Hash checksum(const Hash& key, std::string_view value) { return hash_fields({"cuvee cache 1", key.bytes(), value}); }

bool is_private_file(const struct stat& status) {
  return S_ISREG(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

bool make_private_folder(const fs::path& folder) {
  const auto make = [&] { return mkdir(folder.c_str(), S_IRWXU) == 0 || errno == EEXIST; };
  if (make()) return true;
  return errno == ENOENT && folder.has_relative_path() && make_private_folder(folder.parent_path()) && make();
}

// Writing past this limit would kill the program with SIGXFSZ.
bool within_file_size_limit(std::uint64_t size) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

// The kernel's own "now" moves in ticks of milliseconds, too coarse to order uses by.
void mark_used(const Descriptor& file) {
  timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {}};
  clock_gettime(CLOCK_REALTIME, &times[1]);
  futimens(file.get(), times);
}

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator next(folder, error); !error && next != fs::directory_iterator(); next.increment(error)) {
    paths.push_back(next->path());
  }
  return paths;
}

bool has_hex_name(const fs::path& path, std::size_t digits) {
  const std::string name = path.filename();
  return name.size() == digits && name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// What killed writers left behind is listed too, as used longest ago.
std::vector<EntryFile> list_entries(const fs::path& folder) {
  std::vector<EntryFile> entries;
  for (const fs::path& shard : list_folder(folder)) {
    if (!has_hex_name(shard, kShardDigits)) continue;
    for (fs::path& path : list_folder(shard)) {
      const bool unfinished = path.filename().native().starts_with(kUnfinished);
      struct stat status{};
      if (!(unfinished || has_hex_name(path, kNameDigits)) || lstat(path.c_str(), &status) != 0) continue;
      const timespec used = unfinished ? timespec{} : status.st_mtim;
      entries.push_back({std::move(path), static_cast<std::uint64_t>(status.st_size), {used.tv_sec, used.tv_nsec}});
    }
  }
  return entries;
}

std::uint64_t total_size(const std::vector<EntryFile>& entries) {
  std::uint64_t total = 0;
  for (const EntryFile& entry : entries) total += entry.size;
  return total;
}

// Leaves at most `room` bytes, and returns how many it left.
std::uint64_t evict(const fs::path& folder, std::uint64_t room) {
  std::vector<EntryFile> entries = list_entries(folder);
  std::uint64_t total = total_size(entries);
  if (total <= room) return total;
  // A full cache would otherwise be listed at every write.
  const std::uint64_t goal = room - room / 16;
  std::ranges::sort(entries, {}, &EntryFile::last_use);
  for (const EntryFile& entry : entries) {
    if (total <= goal) break;
    if (unlink(entry.path.c_str()) == 0) total -= entry.size;
  }
  return total;
}

// The number is followed by its complement, which shows damage.
std::optional<std::uint64_t> read_total(const Descriptor& ledger) {
  std::uint64_t words[2];
  if (pread(ledger.get(), words, sizeof words, 0) != sizeof words || words[0] != ~words[1]) return {};
  return words[0];
}

bool write_total(const Descriptor& ledger, std::uint64_t total) {
  const std::uint64_t words[2] = {total, ~total};
  return pwrite(ledger.get(), words, sizeof words, 0) == sizeof words;
}

bool write_entry(const fs::path& path, const Hash& sum, std::string_view value) {
  if (!make_private_folder(path.parent_path())) return false;
  std::string unfinished = path.parent_path() / (std::string(kUnfinished) + "XXXXXX");
  const Descriptor file(mkostemp(unfinished.data(), O_CLOEXEC));
  if (!file) return false;
  if (file.write_all(sum.bytes()) && file.write_all(value)) {
    mark_used(file);
    if (rename(unfinished.c_str(), path.c_str()) == 0) return true;
  }
  unlink(unfinished.c_str());
  return false;
}

}  // namespace

Store::Store(fs::path folder, std::uint64_t size_limit) : folder_(std::move(folder)), size_limit_(size_limit) {
  struct stat status{};
  if (folder_.empty() || stat(folder_.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return;
  const bool foreign = status.st_uid != geteuid() && status.st_uid != 0;
  if (foreign || (status.st_mode & S_IWOTH) != 0) {
    log::warn("not using the cache in {}: other users can write to it. Set CUVEE_CACHE_DIR to a folder of your own.",
              folder_.string());
    folder_.clear();
  }
}

std::optional<std::string> Store::get(const Hash& key) const {
  if (folder_.empty()) return {};
  const fs::path path = entry_path(folder_, key);
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return {};

  constexpr off_t kMaxEntrySize = off_t{1} << 30;
  if (is_private_file(status) && status.st_size >= off_t{sizeof(Hash)} && status.st_size <= kMaxEntrySize) {
    Hash sum;
    std::string value(status.st_size - sizeof sum, '\0');
    if (file.read_all(reinterpret_cast<char*>(&sum), sizeof sum) && file.read_all(value.data(), value.size()) &&
        sum == checksum(key, value)) {
      mark_used(file);
      return value;
    }
  }
  log::info("ignoring the cache entry {}: it is damaged, or others could have written it", path.string());
  return {};
}

void Store::put(const Hash& key, std::string_view value) const {
  const std::uint64_t size = sizeof(Hash) + value.size();
  if (folder_.empty() || size > size_limit_ || !within_file_size_limit(size)) return;
  const FileLock turn(open_ledger(), 0, kWriterPatience);
  if (turn.file() && !turn.timed_out()) {
    const std::uint64_t room = size_limit_ - size;
    std::optional<std::uint64_t> total = read_total(turn.file());
    if (!total || *total > room) total = evict(folder_, room);
    // In this order, a writer that is killed leaves the total too high, never too low.
    if (write_total(turn.file(), *total + size) && write_entry(entry_path(folder_, key), checksum(key, value), value)) {
      return;
    }
  }
  log::info("cannot write to the cache in {}", folder_.string());
}

FileLock Store::claim(const Hash& key) const {
  return {open_ledger(), static_cast<std::int64_t>(key.low >> 2) + 1, kClaimPatience};
}

Usage Store::usage() const {
  const std::vector<EntryFile> entries = list_entries(folder_);
  return {entries.size(), total_size(entries)};
}

Usage Store::clear() const {
  std::error_code error;
  if (!fs::is_directory(folder_, error)) return {};
  const FileLock turn(open_ledger(), 0, kWriterPatience);
  const std::vector<EntryFile> entries = list_entries(folder_);
  for (const EntryFile& entry : entries) {
    fs::remove_all(entry.path, error);
    if (error) fail(ErrorKind::system, "cannot remove {}: {}", entry.path.string(), error.message());
    rmdir(entry.path.parent_path().c_str());
  }
  write_total(turn.file(), 0);
  return {entries.size(), total_size(entries)};
}

Descriptor Store::open_ledger() const {
  if (folder_.empty() || !make_private_folder(folder_)) return {};
  const fs::path path = folder_ / "ledger";
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, S_IRUSR | S_IWUSR));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid()) return {};
  return file;
}

}  // namespace cuvee::cache
