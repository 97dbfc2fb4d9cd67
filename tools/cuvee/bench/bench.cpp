#include "cuvee/bench/bench.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "cuvee/bench/comparison.h"
#include "cuvee/bench/json.h"
#include "cuvee/bench/report.h"
#include "cuvee/bench/timeline.h"
#include "cuvee/commands.h"
#include "support/error.h"
#include "support/files.h"
#include "support/gpu_target.h"
#include "support/log.h"
#include "support/settings.h"

namespace cuvee::bench {
namespace {

namespace fs = std::filesystem;

void print(std::FILE* stream, const std::string& text) {
  if (std::fputs(text.c_str(), stream) < 0 || std::fflush(stream) != 0) {
    fail(ErrorKind::system, "cannot write the result: {}", std::strerror(errno));
  }
}

// Before the run, which may be long.
void check_outputs(const std::vector<fs::path>& outputs, std::vector<fs::path> taken, const fs::path& timeline) {
  for (const fs::path& path : outputs) {
    if (path.empty()) continue;
    std::error_code unknown;
    const fs::path whole = weakly_canonical(absolute(path), unknown);
    for (const fs::path& other : taken) {
      if (whole == other || equivalent(path, other, unknown)) {
        fail(ErrorKind::invalid_argument, "writing {} would overwrite an input or another output.", path.string());
      }
    }
    const bool is_folder = is_directory(path, unknown);
    if (is_folder || access((exists(path, unknown) ? path : whole.parent_path()).c_str(), W_OK) != 0) {
      const char* cause = is_folder ? "it is a folder" : std::strerror(errno);
      fail(ErrorKind::system, "cannot write {}: {}.{}", path.string(), cause,
           path == timeline ? " Give --timeline another file, or --no-timeline." : "");
    }
    taken.push_back(whole);
  }
}

void prepare(const Options& options, std::vector<fs::path> outputs, const std::vector<fs::path>& inputs) {
  if (!options.simulated_gpus.empty()) setenv("CUVEE_SIM", options.simulated_gpus.c_str(), 1);
  for (const std::string& name : settings().simulated_gpus) gpu_target(name);
  if (options.timeline == "-") fail(ErrorKind::invalid_argument, "--timeline needs the name of a file.");
  outputs.push_back(options.timeline);
  if (options.output != "-") outputs.push_back(options.output);
  check_outputs(outputs, inputs, options.timeline);
}

// A file that cannot be written costs neither the table nor the other file.
bool deliver(const Result& result, const Recording& recording, const Options& options, std::FILE* stream) {
  std::signal(SIGPIPE, SIG_IGN);
  bool delivered = true;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      log::error("{}", error.what());
      delivered = false;
    }
  };
  attempt([&] { print(stream, report(result)); });
  attempt([&] {
    if (options.output == "-") return print(stdout, to_json(result));
    if (!options.output.empty()) write_file(options.output, to_json(result));
  });
  attempt([&] {
    if (options.timeline.empty()) return;
    write_timeline(recording, options.timeline);
    print(stream, cuvee::format("The timeline is in {}, which Perfetto opens.\n", one_line(options.timeline.string())));
  });
  return delivered && !recording.lost_launches();
}

// A shell stops a script at Ctrl-C only if its command dies of the signal.
int end_as(const Ending& ending) {
  if (ending.signal == SIGINT) {
    std::signal(SIGINT, SIG_DFL);
    std::raise(SIGINT);
  }
  return ending.status();
}

}  // namespace

int measure_program(const std::vector<std::string>& command, const Options& options) {
  prepare(options, {}, {command.begin(), command.end()});
  const Recording recording = record([&] { return commands::run({.command = command}); });
  const Result result = summarise(recording, Result::Kind::program, command);
  bool succeeded = false;
  if (!result.kernels.empty()) {
    // Standard output is the program's.
    succeeded = deliver(result, recording, options, stderr);
  } else if (recording.ending.code != 126 && recording.ending.code != 127) {
    log::error("{} launched no kernel on cuvee, so there is nothing to report.", command.front());
  }
  if (recording.ending.status() != 0) return end_as(recording.ending);
  return succeeded ? 0 : commands::kFailure;
}

int measure_kernel(KernelRun run, const Options& options) {
  const KernelJob job(run);
  prepare(options, job.outputs(), job.inputs());
  const bool simulated = !settings().simulated_gpus.empty();
  const unsigned warmup = run.warmup.value_or(simulated ? 0 : 5);
  Recording recording =
      record([&] { return job.launch(std::uint64_t{warmup} + run.repeats.value_or(simulated ? 3 : 20)); });
  if (const int signal = recording.ending.signal; signal != 0 && signal != SIGINT) {
    log::error("the run of kernel {} was ended by a signal: {}", run.kernel, strsignal(signal));
  }
  if (recording.ending.status() != 0) return end_as(recording.ending);

  for (Process& process : recording.processes) {
    auto& launches = process.launches;
    std::erase_if(launches, [](const Launch& one) { return one.stream_kind != launch_log::StreamKind::created; });
    launches.erase(launches.begin(), launches.begin() + std::min<std::size_t>(warmup, launches.size()));
  }
  const Result result = summarise(recording, Result::Kind::kernel, job.words());
  if (result.kernels.empty()) fail(ErrorKind::system, "no launch of kernel {} was measured.", run.kernel);
  return deliver(result, recording, options, options.output == "-" ? stderr : stdout) ? 0 : commands::kFailure;
}

int show(const fs::path& saved) {
  print(stdout, report(read_result(saved)));
  return 0;
}

int compare(const fs::path& before, const fs::path& after, std::optional<double> limit) {
  const Result old_result = read_result(before);
  const Comparison comparison(old_result, read_result(after));
  print(stdout, comparison.text());
  const std::string complaint = limit ? comparison.complaint(*limit) : "";
  if (!complaint.empty()) log::error("{}", complaint);
  return complaint.empty() ? 0 : commands::kFailure;
}

}  // namespace cuvee::bench
