#include "support/process.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <vector>

#include "support/error.h"

namespace cuvee {

pid_t start_helper(const std::filesystem::path& program, std::string argument,
                   std::initializer_list<std::string_view> hidden, std::initializer_list<InheritedFile> files) {
  std::string name = program;
  char* const arguments[] = {name.data(), argument.data(), nullptr};
  std::vector<char*> environment;
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    const auto hides = [&](std::string_view start) { return std::string_view(*variable).starts_with(start); };
    if (std::ranges::none_of(hidden, hides)) environment.push_back(*variable);
  }
  environment.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [file, number] : files) posix_spawn_file_actions_adddup2(&actions, file.get(), number);

  // In a process group of its own, it is spared a Ctrl-C that the program means to survive. A session of its own would
  // also take it out of the program's share of the CPU, whatever `nice` says.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);

  pid_t process = 0;
  const int error = posix_spawn(&process, name.c_str(), &actions, &attributes, arguments, environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail(ErrorKind::system, "cannot start {}: {}", name, std::strerror(error));
  return process;
}

void wait_for_exit(pid_t process) {
  while (waitpid(process, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace cuvee
