#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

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

void put_libcuda_first() {
  const std::filesystem::path library = installed_file("libcuda.so.1");
  if (!exists(library)) fail(ErrorKind::not_found, "{} is missing. Install cuvee again.", library.string());
  std::string search_path = library.parent_path();
  if (search_path.find_first_of(":;") != std::string::npos) {
    fail(ErrorKind::unsupported, "LD_LIBRARY_PATH cannot name {}. Move cuvee to a path without : and ;", search_path);
  }
  // An empty item would stand for the current folder.
  const char* before = std::getenv("LD_LIBRARY_PATH");
  if (before != nullptr && *before != '\0') search_path.append(":").append(before);
  setenv("LD_LIBRARY_PATH", search_path.c_str(), 1);
}

}  // namespace

int run(RunOptions options) {
  if (!options.simulated_gpus.empty()) {
    setenv("CUVEE_SIM", options.simulated_gpus.c_str(), 1);
    for (const std::string& name : settings().simulated_gpus) gpu_target(name);
  }
  put_libcuda_first();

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
