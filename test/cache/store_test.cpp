#include "cache/store.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <functional>
#include <thread>

#include "support/helpers.h"

// The build sends the store's calls here. A byte or a folder takes one unit of room.
static std::atomic<std::size_t> room_on_disk = SIZE_MAX;

static std::size_t take_room(std::size_t wanted) {
  const std::size_t given = std::min(wanted, room_on_disk.load());
  room_on_disk -= given;
  if (given == 0) errno = ENOSPC;
  return given;
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
ssize_t __real_write(int file, const void* bytes, std::size_t size);
ssize_t __real_pwrite64(int file, const void* bytes, std::size_t size, off_t offset);
int __real_mkdir(const char* path, mode_t mode);

ssize_t __wrap_write(int file, const void* bytes, std::size_t size) {
  const std::size_t given = take_room(size);
  return given == 0 && size != 0 ? -1 : __real_write(file, bytes, given);
}
ssize_t __wrap_pwrite64(int file, const void* bytes, std::size_t size, off_t offset) {
  const std::size_t given = take_room(size);
  return given == 0 ? -1 : __real_pwrite64(file, bytes, given, offset);
}
int __wrap_mkdir(const char* path, mode_t mode) {
  return access(path, F_OK) != 0 && take_room(1) == 0 ? -1 : __real_mkdir(path, mode);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace cuvee::cache {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kPlenty = 1 << 30;

Hash key(int number) { return hash_bytes(std::to_string(number)); }

std::string value(int number, std::size_t size = 1000) {
  std::string text = std::to_string(number);
  text.resize(size, static_cast<char>(number));
  return text;
}

fs::path entry_file(const fs::path& folder, int number) {
  return folder / key(number).hex().substr(0, 2) / key(number).hex().substr(2);
}

pid_t start_process(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) _exit(work() ? 0 : 1);
  return child;
}

bool succeeds(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

struct Fixture {
  test::ScratchFolder scratch;
  fs::path folder = scratch / "not/yet/made";
  Store store{folder, kPlenty};
};

}  // namespace

TEST_CASE_METHOD(Fixture, "what one store puts, another gets") {
  CHECK(store.get(key(1)) == std::nullopt);
  store.put(key(1), value(1));
  store.put(key(2), "");
  const Store other(folder, kPlenty);
  CHECK(other.get(key(1)) == value(1));
  CHECK(other.get(key(2)) == "");
  CHECK(other.get(key(3)) == std::nullopt);
  CHECK(other.usage().entries == 2);
}

TEST_CASE_METHOD(Fixture, "an entry with any bit flipped or any length cut off is a miss, and can be put again") {
  store.put(key(1), value(1, 20));
  const std::string intact = read_file(entry_file(folder, 1));
  for (std::size_t position = 0; position < intact.size(); ++position) {
    std::string flipped = intact;
    flipped[position] ^= 1 << position % 8;
    for (const std::string& damaged : {flipped, intact.substr(0, position), intact + '\0'}) {
      write_file(entry_file(folder, 1), damaged);
      REQUIRE(store.get(key(1)) == std::nullopt);
    }
  }
  store.put(key(1), value(1, 20));
  CHECK(store.get(key(1)) == value(1, 20));
}

TEST_CASE_METHOD(Fixture, "an entry under another key's name is a miss") {
  store.put(key(1), value(1));
  store.put(key(2), value(2));
  fs::rename(entry_file(folder, 1), entry_file(folder, 2));
  CHECK(store.get(key(2)) == std::nullopt);
}

TEST_CASE_METHOD(Fixture, "the cache is private to its user") {
  store.put(key(1), value(1));
  for (const auto& entry : fs::recursive_directory_iterator(scratch.path())) {
    CHECK((entry.status().permissions() & (fs::perms::group_all | fs::perms::others_all)) == fs::perms::none);
  }
}

TEST_CASE_METHOD(Fixture, "what others could have written is a miss") {
  store.put(key(1), value(1));
  SECTION("an entry") { fs::permissions(entry_file(folder, 1), fs::perms::group_write, fs::perm_options::add); }
  SECTION("the folder") { fs::permissions(folder, fs::perms::others_write, fs::perm_options::add); }
  CHECK(Store(folder, kPlenty).get(key(1)) == std::nullopt);
}

TEST_CASE_METHOD(Fixture, "a full cache drops the entries that were used longest ago") {
  constexpr std::uint64_t kLimit = 10'500;
  const Store small(folder, kLimit);
  small.put(key(0), value(0));
  for (int number = 1; number <= 40; ++number) {
    small.put(key(number), value(number));
    REQUIRE(small.get(key(0)) == value(0));
    REQUIRE(small.usage().bytes <= kLimit);
  }
  for (int number = 1; number <= 30; ++number) CHECK(small.get(key(number)) == std::nullopt);
  for (int number = 33; number <= 40; ++number) CHECK(small.get(key(number)) == value(number));
}

TEST_CASE_METHOD(Fixture, "the limit holds when the ledger is damaged") {
  for (int number = 0; number < 10; ++number) store.put(key(number), value(number));
  write_file(folder / "ledger", GENERATE(std::string(), std::string(16, '\0')));
  const Store small(folder, 5000);
  small.put(key(10), value(10));
  CHECK(small.usage().bytes <= 5000);
  CHECK(small.get(key(10)) == value(10));
}

TEST_CASE_METHOD(Fixture, "a value larger than the limit does not empty the cache") {
  const Store small(folder, 5000);
  small.put(key(1), value(1));
  small.put(key(2), value(2, 6000));
  CHECK(small.get(key(1)) == value(1));
  CHECK(small.get(key(2)) == std::nullopt);
}

TEST_CASE_METHOD(Fixture, "a cache with no usable folder is always a miss") {
  write_file(scratch / "file", "");
  const fs::path name = GENERATE("", "file", "file/cache");
  const Store broken(name.empty() ? name : scratch / name, kPlenty);
  const FileLock claim = broken.claim(key(1));
  broken.put(key(1), value(1));
  CHECK(broken.get(key(1)) == std::nullopt);
  CHECK(broken.clear().entries == 0);
}

TEST_CASE_METHOD(Fixture, "a limit on the size of files costs the entry, not the process") {
  CHECK(succeeds(start_process([&] {
    const rlimit limit{500, 500};
    setrlimit(RLIMIT_FSIZE, &limit);
    store.put(key(1), value(1));
    return !store.get(key(1));
  })));
}

TEST_CASE_METHOD(Fixture, "a disk that fills up at any byte costs that entry, and nothing else") {
  constexpr std::size_t kSize = 40;
  store.put(key(0), value(0));
  std::size_t room = 0;
  for (; !store.get(key(1)); ++room) {
    REQUIRE(room < 10 * kSize);
    room_on_disk = room;
    store.put(key(1), value(1, kSize));
    room_on_disk = SIZE_MAX;
    REQUIRE(store.get(key(0)) == value(0));
    // No unfinished file stays behind.
    const auto files = std::ranges::count_if(fs::recursive_directory_iterator(folder),
                                             [](const fs::directory_entry& file) { return file.is_regular_file(); });
    REQUIRE(files == (store.get(key(1)) ? 3 : 2));
  }
  CHECK(room > kSize);
  CHECK(store.get(key(1)) == value(1, kSize));
}

TEST_CASE_METHOD(Fixture, "sixteen processes on one small cache only ever get the right value") {
  constexpr std::uint64_t kLimit = 20'000;
  std::vector<pid_t> children(16);
  for (std::size_t index = 0; index < children.size(); ++index) {
    children[index] = start_process([&] {
      const Store shared(folder, kLimit);
      for (std::size_t round = 0; round < 50; ++round) {
        const int number = static_cast<int>((index * 7 + round) % 40);
        if (shared.get(key(number)).value_or(value(number)) != value(number)) return false;
        shared.put(key(number), value(number));
      }
      return true;
    });
  }
  for (const pid_t child : children) CHECK(succeeds(child));
  CHECK(store.usage().entries > 0);
  CHECK(store.usage().bytes <= kLimit);
}

TEST_CASE_METHOD(Fixture, "a writer that is killed leaves the old value or the new one, and no lock") {
  constexpr std::size_t kSize = 200'000;
  store.put(key(0), value(1, kSize));
  for (int round = 0; round < 20; ++round) {
    const pid_t writer = start_process([&]() -> bool {
      const FileLock claim = store.claim(key(0));
      for (int turn = 0;; turn ^= 1) store.put(key(0), value(1 + turn, kSize));
    });
    std::this_thread::sleep_for(std::chrono::microseconds(300 * round));
    kill(writer, SIGKILL);
    REQUIRE(!succeeds(writer));
    const std::optional<std::string> found = store.get(key(0));
    REQUIRE((found == value(1, kSize) || found == value(2, kSize)));
  }
  CHECK(!store.claim(key(0)).timed_out());
}

TEST_CASE_METHOD(Fixture, "of those who want the same value, one makes it") {
  std::atomic<int> made = 0;
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      const FileLock claim = store.claim(key(1));
      if (store.get(key(1))) return;
      ++made;
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      store.put(key(1), value(1));
    });
  }
  threads.clear();
  CHECK(made == 1);
}

TEST_CASE_METHOD(Fixture, "a lock that is held too long is waited for no longer") {
  const FileLock held = store.claim(key(1));
  const auto position = static_cast<std::int64_t>(key(1).low >> 2) + 1;
  const auto ledger = [&] { return Descriptor(open((folder / "ledger").c_str(), O_RDWR)); };
  CHECK(FileLock(ledger(), position, std::chrono::milliseconds(5)).timed_out());
  CHECK(!FileLock(ledger(), position + 1, std::chrono::milliseconds(5)).timed_out());
}

TEST_CASE_METHOD(Fixture, "clearing removes the entries and leaves the user's other files") {
  store.put(key(1), value(1));
  store.put(key(2), value(2));
  const fs::path notes = entry_file(folder, 1).parent_path() / "notes.txt";
  write_file(notes, "mine");
  CHECK(store.clear().entries == 2);
  CHECK(store.get(key(1)) == std::nullopt);
  CHECK(store.usage().bytes == 0);
  CHECK(read_file(notes) == "mine");
}

}  // namespace cuvee::cache
