#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "libnvidia-ml-impl/gpu.h"
#include "support/descriptor.h"
#include "support/error.h"
#include "support/installation.h"

namespace cuvee::nvml {
namespace {

// LD_LIBRARY_PATH stays, so that the probe finds the ROCr that the program would.
std::vector<char*> probe_environment() {
  std::vector<char*> variables;
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    if (!text.starts_with("CUDA_VISIBLE_DEVICES=") && !text.starts_with("LD_PRELOAD=")) variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  return variables;
}

pid_t start_probe(const Descriptor& output) {
  std::string program = installed_file("cuvee-nvml-probe");
  std::string mode = "--answer";
  char* const arguments[] = {program.data(), mode.data(), nullptr};
  const std::vector<char*> environment = probe_environment();
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output.get(), kProbeOutput);
  pid_t child = 0;
  const int error = posix_spawn(&child, program.c_str(), &files, nullptr, arguments, environment.data());
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) fail(ErrorKind::not_found, "cannot start {}: {}", program, std::strerror(error));
  return child;
}

}  // namespace

std::vector<Gpu> ask_probe() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail(ErrorKind::system, "cannot make a pipe: {}", std::strerror(errno));
  const Descriptor input(ends[0]);
  const pid_t child = start_probe(Descriptor(ends[1]));
  std::vector<Gpu> gpus;
  for (Gpu gpu; input.read_all(reinterpret_cast<char*>(&gpu), sizeof gpu);) gpus.push_back(gpu);
  // The program may collect the child first, so its status tells nothing.
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  return gpus;
}

}  // namespace cuvee::nvml
