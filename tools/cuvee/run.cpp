#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <ranges>

#include "cuvee/commands.h"
#include "support/error.h"
#include "support/gpu_target.h"
#include "support/installation.h"
#include "support/log.h"
#include "support/settings.h"

namespace cuvee::commands {
namespace {

// As a shell has them.
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;

// Puts `item` first in a list, and drops the items that contain `earlier`, which an outer `cuvee run` left there.
void put_first(const char* variable, std::string item, std::string_view earlier) {
  const char* before = std::getenv(variable);
  // An empty item in LD_LIBRARY_PATH stands for the current folder, so none may be added.
  if (before != nullptr && *before != '\0') {
    for (const auto part : std::views::split(std::string_view(before), ':')) {
      const std::string_view other(part.begin(), part.end());
      if (earlier.empty() || other.find(earlier) == std::string_view::npos) item.append(":").append(other);
    }
  }
  setenv(variable, item.c_str(), 1);
}

std::filesystem::path library_folder() {
  std::filesystem::path folder = installed_file("libcuda.so.1").parent_path();
  for (const char* name : {"libcuda.so.1", "libcuvee-loader-x86_64.so"}) {
    if (!exists(folder / name))
      fail(ErrorKind::not_found, "{} is missing. Install cuvee again.", (folder / name).string());
  }
  if (folder.native().find_first_of(":;") != std::string::npos) {
    fail(ErrorKind::unsupported, "LD_LIBRARY_PATH cannot name {}. Move cuvee to a path without : and ;",
         folder.string());
  }
  return folder;
}

// See src/loader/audit.cpp. Each process fills in ${PLATFORM}, so that a 32-bit child finds a library that it can load.
void hook_the_loader(const std::filesystem::path& folder) {
  constexpr std::size_t kMaxLength = 254;  // glibc ignores a longer name without a word
  const std::string hook = folder / "libcuvee-loader-${PLATFORM}.so";
  if (hook.size() > kMaxLength) {
    fail(ErrorKind::unsupported, "LD_AUDIT cannot name a file in {}. Move cuvee to a shorter path.", folder.string());
  }
  put_first("LD_AUDIT", hook, "/libcuvee-loader-");

  // With LD_AUDIT, glibc sizes static thread-local storage before it has seen the program's libraries. The default
  // reserve is too small for some, such as jemalloc. A much larger one would crowd the smallest thread stacks.
  constexpr std::string_view kReserve = "glibc.rtld.optional_static_tls=";
  const char* tunables = std::getenv("GLIBC_TUNABLES");
  if (tunables == nullptr || std::string_view(tunables).find(kReserve) == std::string_view::npos) {
    put_first("GLIBC_TUNABLES", std::string(kReserve) + "4096", {});
  }
}

}  // namespace

int run(RunOptions options) {
  if (!options.simulated_gpus.empty()) {
    setenv("CUVEE_SIM", options.simulated_gpus.c_str(), 1);
    for (const std::string& name : settings().simulated_gpus) gpu_target(name);
  }
  const std::filesystem::path folder = library_folder();
  put_first("LD_LIBRARY_PATH", folder, {});
  hook_the_loader(folder);

  std::vector<char*> arguments;
  arguments.reserve(options.command.size() + 1);
  for (std::string& word : options.command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());

  const int cause = errno;
  const std::string& program = options.command[0];
  const bool is_here = cause == ENOENT && program.find('/') == std::string::npos && access(arguments[0], X_OK) == 0;
  log::error("cannot run {}: {}{}", program, std::strerror(cause),
             is_here ? cuvee::format(". For the one in this folder, write ./{}", program) : "");
  return cause == ENOENT ? kNotFound : kCannotExecute;
}

}  // namespace cuvee::commands
