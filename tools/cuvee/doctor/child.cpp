#include "cuvee/doctor/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <deque>
#include <fstream>

#include "support/error.h"

namespace cuvee::doctor {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

// A process that is stuck in the kernel driver may never end.
constexpr unsigned kSecondsToDie = 10;

sigset_t awaited_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) sigaddset(&signals, number);
  }
  return signals;
}

bool is_passed_on(std::string_view variable) {
  const auto starts_it = [&](std::string_view start) { return variable.starts_with(start); };
  return std::ranges::any_of(std::array{"CUVEE_SIM=", "CUVEE_SIM_BUS=", "CUDA_VISIBLE_DEVICES=", "CUDA_DEVICE_ORDER="},
                             starts_it) ||
         std::ranges::none_of(std::array{"CUVEE_", "CUDA_", "TMPDIR="}, starts_it);
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

// In a process group of its own, so that its children can be ended with it.
pid_t start(std::vector<std::string> words, std::vector<std::string> environment, const fs::path& output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, output.parent_path().c_str());
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT | O_APPEND,
                                   S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  pid_t process = 0;
  const int error = posix_spawn(&process, words[0].c_str(), &actions, &attributes, pointers_to(words).data(),
                                pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail(ErrorKind::system, "cannot start {}: {}", words[0], std::strerror(error));
  return process;
}

std::vector<std::string> first_and_last_lines(const fs::path& file) {
  constexpr std::size_t kFirst = 150, kLast = 50;
  std::vector<std::string> lines;
  std::deque<std::string> last;
  std::size_t count = 0;
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line); ++count) {
    if (count < kFirst) {
      lines.push_back(line);
    } else {
      last.push_back(line);
      if (last.size() > kLast) last.pop_front();
    }
  }
  if (count > kFirst + kLast) lines.push_back(cuvee::format("({} lines left out)", count - kFirst - kLast));
  lines.insert(lines.end(), last.begin(), last.end());
  return lines;
}

}  // namespace

fs::path own_program() { return fs::read_symlink("/proc/self/exe"); }

std::string Outcome::describe() const {
  switch (end) {
    case End::exited: return code == 0 ? "passed" : cuvee::format("failed with status {}", code);
    case End::crashed: return cuvee::format("crashed: {}", strsignal(code));
    case End::hung: return "hung";
    case End::interrupted: break;
  }
  return "was interrupted";
}

Runner::Runner() : scratch_("doctor") {
  // A GPU process's core can be as large as the card's memory.
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(SIGCHLD, SIG_DFL);
  const sigset_t signals = awaited_signals();
  sigprocmask(SIG_BLOCK, &signals, nullptr);
}

Runner::~Runner() {
  // First, because a signal that is pending ends the process.
  scratch_.reset();
  const sigset_t signals = awaited_signals();
  sigprocmask(SIG_UNBLOCK, &signals, nullptr);
}

// Leaves the process to be collected, so that its number stays its group's.
bool Runner::wait_for(pid_t process, unsigned seconds) {
  const sigset_t signals = awaited_signals();
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(seconds);
  for (;;) {
    siginfo_t ended{};
    if (waitid(P_PID, process, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid != 0) return true;
    if (Clock::now() >= deadline) return false;
    const timespec a_while{.tv_nsec = 200'000'000};
    if (const int number = sigtimedwait(&signals, nullptr, &a_while); number > 0 && number != SIGCHLD) {
      interruption_ = number;
      return false;
    }
  }
}

Outcome Runner::run(const std::vector<std::string>& command, unsigned timeout_seconds,
                    const std::vector<std::string>& variables) {
  if (interruption_ != 0) return {Outcome::End::interrupted, interruption_};
  std::vector<std::string> words{own_program(), "run", "--"}, environment = variables;
  words.insert(words.end(), command.begin(), command.end());
  environment.push_back("TMPDIR=" + scratch_->path().string());
  environment.push_back("CUVEE_CACHE_DIR=" + (scratch_->path() / "cache").string());
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (is_passed_on(*variable)) environment.emplace_back(*variable);
  }

  const fs::path output = scratch_->path() / "output";
  const Clock::time_point began = Clock::now();
  const pid_t process = start(std::move(words), std::move(environment), output);
  const bool ended = wait_for(process, timeout_seconds);
  Outcome outcome{.seconds = std::chrono::duration<double>(Clock::now() - began).count()};
  kill(-process, SIGKILL);
  int status = 0;
  if (wait_for(process, kSecondsToDie)) waitpid(process, &status, 0);
  if (ended) {
    outcome.end = WIFEXITED(status) ? Outcome::End::exited : Outcome::End::crashed;
    outcome.code = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
  } else {
    outcome.end = interruption_ != 0 ? Outcome::End::interrupted : Outcome::End::hung;
  }
  outcome.lines = first_and_last_lines(output);
  fs::remove(output);
  return outcome;
}

}  // namespace cuvee::doctor
