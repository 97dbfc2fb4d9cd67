#include "jit/worker_process.h"

#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <sstream>
#include <vector>

#include "support/error.h"
#include "support/log.h"

namespace cuvee::jit {
namespace {

// The program's LD_LIBRARY_PATH and LD_PRELOAD may hold another LLVM or libstdc++.
std::vector<char*> worker_environment() {
  std::vector<char*> variables;
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("LD_")) variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  return variables;
}

// Returns 0 or an error number.
int spawn(const std::filesystem::path& program, const Descriptor& socket, const Descriptor& output) {
  std::string name = program;
  std::string mode = "--serve";
  char* const arguments[] = {name.data(), mode.data(), nullptr};
  const std::vector<char*> environment = worker_environment();

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, socket.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, output.get(), STDERR_FILENO);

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

  pid_t child = 0;
  const int error = posix_spawn(&child, program.c_str(), &files, &attributes, arguments, environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);

  // The child forks and ends at once. It does not matter if the program collects it first.
  while (error == 0 && waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  return error;
}

[[noreturn]] void cannot_start(const std::filesystem::path& program, int cause) {
  fail(ErrorKind::system, "cannot start the compile worker {}: {}", program.string(), std::strerror(cause));
}

}  // namespace

WorkerProcess::WorkerProcess(const std::filesystem::path& program, std::chrono::milliseconds time_limit)
    : time_limit_(time_limit) {
  log::debug("starting a compile worker: {}", program.string());
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) cannot_start(program, errno);
  socket_ = Descriptor(ends[0]);
  const Descriptor far_end(ends[1]);
  output_ = Descriptor(memfd_create("cuvee-worker-output", MFD_CLOEXEC));
  if (!socket_ || !far_end || !output_) cannot_start(program, errno);
  if (const int error = spawn(program, far_end, output_)) cannot_start(program, error);
}

std::optional<Reply> WorkerProcess::ask(const Request& request, const Image* image) {
  std::optional<Reply> reply = exchange(encode(request));
  if (image == nullptr) return reply;
  last_image_ = image->hash();
  if (!reply || reply->status != Reply::Status::needs_image) return reply;
  const std::span<const Image::Part> parts = image->parts();
  return exchange(encode(ImageContents{image->kind(), image->is_text(), {parts.begin(), parts.end()}}));
}

std::optional<Reply> WorkerProcess::exchange(std::string_view message) const {
  if (!send_frame(socket_, message)) return {};
  wait_for_answer();
  const std::optional<std::string> answer = receive_frame(socket_);
  if (!answer) return {};
  // The worker sees the same CUVEE_LOG, but has no standard error of ours to write to.
  std::istringstream output(take_output());
  for (std::string line; std::getline(output, line);) {
    constexpr std::string_view kPrefix = "cuvee: ";
    log::info("{}", line.starts_with(kPrefix) ? line.substr(kPrefix.size()) : line);
  }
  return decode<Reply>(*answer);
}

void WorkerProcess::wait_for_answer() const {
  using namespace std::chrono;
  const auto deadline = steady_clock::now() + time_limit_;
  pollfd socket{.fd = socket_.get(), .events = POLLIN};
  for (;;) {
    const auto left = std::max(ceil<milliseconds>(deadline - steady_clock::now()), milliseconds(0));
    const int ready = poll(&socket, 1, static_cast<int>(left.count()));
    if (ready == 0) {
      fail(ErrorKind::internal, "the compile worker gave no answer in {} s.", ceil<seconds>(time_limit_).count());
    }
    if (ready > 0 || errno != EINTR) return;
  }
}

// Only the end of it, and only while the worker is not writing.
std::string WorkerProcess::take_output() const {
  constexpr off_t kEnough = 2000;
  const off_t size = lseek(output_.get(), 0, SEEK_CUR);
  if (size <= 0) return {};
  std::string text(kEnough, '\0');
  text.resize(std::max<ssize_t>(pread(output_.get(), text.data(), kEnough, std::max<off_t>(size - kEnough, 0)), 0));
  if (ftruncate(output_.get(), 0) == 0) lseek(output_.get(), 0, SEEK_SET);
  text.resize(text.find_last_not_of('\n') + 1);
  return text;
}

std::string WorkerProcess::last_words() const {
  const std::string text = take_output();
  return text.empty() ? "it was killed, perhaps for lack of memory" : text;
}

}  // namespace cuvee::jit
