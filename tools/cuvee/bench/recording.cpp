#include "cuvee/bench/recording.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <map>

#include "cuvee/bench/json.h"
#include "cuvee/commands.h"
#include "support/error.h"
#include "support/log.h"
#include "support/settings.h"
#include "support/temporary_folder.h"

namespace cuvee::bench {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCountsFile = "counts.jsonl";

// Holds back the signals that end a process, so that it lives to report what its child did.
class HeldSignals {
 public:
  HeldSignals() : on_child_(std::signal(SIGCHLD, SIG_DFL)) {
    sigemptyset(&held_);
    for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGCHLD}) sigaddset(&held_, signal);
    sigprocmask(SIG_BLOCK, &held_, &before_);
  }
  HeldSignals(const HeldSignals&) = delete;
  ~HeldSignals() {
    for (const timespec no_time{}; sigtimedwait(&held_, nullptr, &no_time) > 0;) {
    }
    release();
  }

  void release() const {
    std::signal(SIGCHLD, on_child_);
    sigprocmask(SIG_SETMASK, &before_, nullptr);
  }

  Ending wait_for(pid_t child) const {
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
      siginfo_t about{};
      const int signal = sigwaitinfo(&held_, &about);
      // The terminal sends Ctrl-C to the child too, which must not take it for a second one.
      const bool from_keyboard = about.si_code == SI_KERNEL && signal != SIGHUP;
      if (signal > 0 && signal != SIGCHLD && !from_keyboard) kill(child, signal);
    }
    return WIFSIGNALED(status) ? Ending{.signal = WTERMSIG(status)} : Ending{.code = WEXITSTATUS(status)};
  }

 private:
  sighandler_t on_child_;
  sigset_t held_, before_;
};

[[noreturn]] void run_child(const std::function<int()>& body, const fs::path& folder) {
  setenv(launch_log::kFolderVariable, folder.c_str(), 1);
  setenv("CUVEE_SIM_STATS", (folder / kCountsFile).c_str(), 1);
  // No exception may unwind into the parent's part, which would remove the folder.
  try {
    std::exit(body());
  } catch (const std::exception& error) {
    log::error("{}", error.what());
    const auto* known = dynamic_cast<const Error*>(&error);
    std::exit(known != nullptr && known->kind() == ErrorKind::invalid_argument ? commands::kUsageError
                                                                               : commands::kFailure);
  }
}

std::vector<Process> read_processes(const fs::path& folder) {
  std::vector<Process> processes;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    if (path.filename() == kCountsFile) continue;
    launch_log::Log log = launch_log::read(path);
    if (log.codes.empty() && !log.process.ran_out_of_room) continue;
    Process& process = processes.emplace_back(log.process, kill(log.process.id, 0) == 0, std::move(log.codes));
    process.launches.reserve(log.launches.size());
    for (const launch_log::Launch& launch : log.launches) process.launches.push_back({launch});
  }
  std::ranges::sort(processes, {}, [](const Process& one) { return one.codes.empty() ? 0 : one.codes[0].asked_at; });
  return processes;
}

// A signal is used again only once its launch has finished, so its lines come in the order of its launches.
void add_counts(Recording& recording, const fs::path& file) {
  std::map<std::pair<std::int32_t, std::uint64_t>, std::deque<std::pair<Launch*, std::string_view>>> waiting;
  for (Process& process : recording.processes) {
    if (!process.simulated) continue;
    for (Launch& launch : process.launches) {
      waiting[{process.id, launch.signal}].emplace_back(&launch, process.codes[launch.code].kernel);
    }
  }
  std::ifstream lines(file);
  std::ofstream users_own;
  if (lines && !settings().sim_stats.empty()) users_own.open(settings().sim_stats, std::ios::app);
  for (std::string line; std::getline(lines, line);) {
    users_own << line << '\n';
    std::optional<SimulatedDispatch> dispatch = parse_dispatch(line, recording.count_names);
    if (!dispatch) continue;
    auto& launches = waiting[{dispatch->process, dispatch->signal}];
    if (launches.empty() || launches.front().second != dispatch->kernel) continue;
    launches.front().first->counts = std::move(dispatch->counts);
    launches.pop_front();
  }
}

}  // namespace

bool Recording::simulated() const { return std::ranges::any_of(processes, &Process::simulated); }

bool Recording::lost_launches() const {
  const bool needs_counts = simulated();
  const auto is_lost = [&](const Launch& launch) { return needs_counts && launch.end != 0 && launch.counts.empty(); };
  return std::ranges::any_of(processes, [&](const Process& process) {
    return process.ran_out_of_room || std::ranges::any_of(process.launches, is_lost);
  });
}

Recording record(const std::function<int()>& body) {
  const HeldSignals signals;
  const TemporaryFolder folder("bench");
  const pid_t child = fork();
  if (child < 0) fail(ErrorKind::system, "cannot start a process: {}", std::strerror(errno));
  if (child == 0) {
    signals.release();
    run_child(body, folder.path());
  }
  Recording recording{.ending = signals.wait_for(child), .processes = read_processes(folder.path())};
  add_counts(recording, folder.path() / kCountsFile);
  return recording;
}

}  // namespace cuvee::bench
