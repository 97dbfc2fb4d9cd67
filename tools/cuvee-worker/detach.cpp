#include "cuvee-worker/detach.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <thread>
#include <vector>

#include "support/error.h"
#include "support/settings.h"

namespace cuvee::worker {
namespace {

void close_inherited_files() {
  if (syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0) == 0) return;
  std::vector<int> numbers;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    numbers.push_back(std::stoi(entry.path().filename()));
  }
  for (const int number : numbers) {
    if (number > STDERR_FILENO) close(number);
  }
}

// LLVM recurses as deep as a kernel's expressions are long. Linux keeps this much free below any stack.
void widen_stack() {
  constexpr rlim_t kStackSize = rlim_t{100} << 20;
  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  limit.rlim_cur = std::min(std::max(limit.rlim_cur, kStackSize), limit.rlim_max);
  setrlimit(RLIMIT_STACK, &limit);
}

void report_crash(int signal) {
  for (const char* text : {"it crashed with SIG", sigabbrev_np(signal), "\n"}) {
    if (write(STDERR_FILENO, text, std::strlen(text)) < 0) break;
  }
  _exit(EXIT_FAILURE);
}

void report_crashes() {
  // The crash may be an overflow of the usual stack.
  static char spare_stack[1 << 16];
  const stack_t stack{.ss_sp = spare_stack, .ss_size = sizeof spare_stack};
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_handler = report_crash;
  action.sa_flags = SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE, SIGABRT, SIGXCPU}) {
    sigaction(signal, &action, nullptr);
  }
  std::signal(SIGXFSZ, SIG_IGN);
}

// The socket alone would not do: a child that the program forks keeps it open. `program` is -1 before Linux 5.3.
void watch(int program, int socket, std::uint64_t most_memory) {
  pollfd watched[] = {{.fd = program, .events = POLLIN}, {.fd = socket, .events = POLLRDHUP}};
  // Linux enforces no limit on resident memory, and an allocator reserves far more address space than it uses.
  constexpr int kMillisecondsBetweenLooks = 50;
  while (poll(watched, std::size(watched), kMillisecondsBetweenLooks) <= 0) {
    if (peak_memory() <= most_memory) continue;
    std::fprintf(stderr, "it needed more than %ju MiB of memory, the limit of CUVEE_WORKER_MEMORY.\n",
                 std::uintmax_t{most_memory >> 20});
    _exit(EXIT_FAILURE);
  }
  _exit(EXIT_SUCCESS);
}

}  // namespace

std::uint64_t peak_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<std::uint64_t>(usage.ru_maxrss) << 10;
}

Descriptor detach() {
  close_inherited_files();
  const int program = static_cast<int>(syscall(SYS_pidfd_open, getppid(), 0));
  const pid_t child = fork();
  if (child > 0) _exit(EXIT_SUCCESS);
  if (child < 0 || chdir("/") != 0) fail(ErrorKind::system, "cannot leave the program: {}", std::strerror(errno));

  widen_stack();
  report_crashes();
  Descriptor socket(STDIN_FILENO);
  std::thread(watch, program, socket.get(), settings().worker_memory).detach();
  return socket;
}

}  // namespace cuvee::worker
