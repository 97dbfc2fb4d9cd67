#include "support/files.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "support/error.h"

namespace cuvee {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void fail_on(std::string_view action, const std::filesystem::path& path) {
  const int cause = errno;
  fail(cause == ENOENT ? ErrorKind::not_found : ErrorKind::system, "cannot {} {}: {}", action, path.string(),
       std::strerror(cause));
}

std::filesystem::path find_own_folder() {
  Dl_info info{};
  link_map* map = nullptr;
  dladdr1(reinterpret_cast<void*>(&find_own_folder), &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP);
  const bool is_library = map != nullptr && map->l_name[0] != '\0';
  std::error_code error;
  return std::filesystem::canonical(is_library ? map->l_name : "/proc/self/exe", error).parent_path();
}

// The loader may know the library by a relative path, which means something else once the program changes its folder.
[[gnu::constructor]] void remember_own_folder() { own_folder(); }

}  // namespace

std::string read_file(const std::filesystem::path& path) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail_on("read", path);
  std::string bytes;
  std::error_code not_a_regular_file;
  if (const auto size = std::filesystem::file_size(path, not_a_regular_file); !not_a_regular_file) bytes.reserve(size);
  char block[1 << 14];
  while (const std::size_t count = std::fread(block, 1, sizeof block, file.get())) {
    constexpr std::size_t kMaxStream = 1 << 30;
    if (not_a_regular_file && bytes.size() + count > kMaxStream) {
      fail(ErrorKind::system, "cannot read {}: a pipe or a device may give at most {} bytes.", path.string(),
           kMaxStream);
    }
    bytes.append(block, count);
  }
  if (std::ferror(file.get()) != 0) fail_on("read", path);
  return bytes;
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  const File file(std::fopen(path.c_str(), "wbe"));
  if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() || std::fflush(file.get()) != 0) {
    fail_on("write", path);
  }
}

void replace_file(const std::filesystem::path& path, std::string_view bytes) {
  const std::filesystem::path unfinished = path.parent_path() / cuvee::format(".unfinished-{}", gettid());
  std::error_code ignored;
  try {
    write_file(unfinished, bytes);
    if (std::rename(unfinished.c_str(), path.c_str()) != 0) fail_on("write", path);
  } catch (const Error&) {
    std::filesystem::remove(unfinished, ignored);
    throw;
  }
}

const std::filesystem::path& own_folder() {
  static const auto* const folder = new std::filesystem::path(find_own_folder());
  return *folder;
}

}  // namespace cuvee
