// The selftest's programs are the project's own tests, in the folder `selftest` beside libcuda.so.1. Each prints the
// names of its parts for --list-parts, and runs one for --part NAME. A part exits with 0 if it passes and with 77 if it
// is not for this GPU, and may print a line that starts with "result: ". Three variables tell it more:
//
//   CUVEE_TEST_CARD      the GPU's target
//   CUVEE_TEST_SHARE     N, to do one in N of its work
//   CUVEE_TEST_COMMAND   the cuvee command

#include "cuvee/doctor/selftest.h"

#include <algorithm>
#include <cstdio>
#include <map>

#include "cuvee/doctor/gpus.h"
#include "support/error.h"
#include "support/installation.h"
#include "support/nearest.h"
#include "support/text.h"

namespace cuvee::doctor {
namespace {

// The API's tests are the likeliest to hang a GPU.
constexpr const char* kPrograms[] = {"instructions", "bench", "api"};
constexpr int kSkipped = 77;
// After so many, the rest of a program's parts would probably hang too, for an hour.
constexpr int kMostHangs = 3;
constexpr std::string_view kResult = "result: ";

std::string path_of(const std::string& program) {
  return installed_file("libcuda.so.1").parent_path() / "selftest" / program;
}

void show(const std::string& text) {
  std::fputs(without_control_codes(text).c_str(), stdout);
  std::fflush(stdout);
}

bool was_skipped(const Outcome& outcome) { return outcome.end == Outcome::End::exited && outcome.code == kSkipped; }

std::string verdict_on(const Outcome& outcome) {
  std::string text =
      cuvee::format("{} ({:.1f} s)", was_skipped(outcome) ? "skipped" : outcome.describe(), outcome.seconds);
  for (const std::string& line : outcome.lines) {
    if (line.starts_with(kResult)) text += ": " + line.substr(kResult.size());
  }
  return text + "\n";
}

}  // namespace

std::vector<Part> list_parts(Runner& runner, const Options& options) {
  std::vector<Part> parts;
  std::vector<std::string> names;
  for (const char* program : kPrograms) {
    if (!std::filesystem::exists(path_of(program))) {
      fail(ErrorKind::not_found,
           "this cuvee was built without its selftest: there is no {}. Use an archive of cuvee, or build it with "
           "-Dtests=enabled.",
           path_of(program));
    }
    const Outcome listing = runner.run({path_of(program), "--list-parts"}, Options().timeout);
    if (!listing.succeeded() || listing.lines.empty()) {
      fail(ErrorKind::system, "cannot list the parts of {}: it {}. {}", path_of(program), listing.describe(),
           listing.lines.empty() ? "" : listing.lines.back());
    }
    names.emplace_back(program);
    for (const std::string& name : listing.lines) {
      names.push_back(name);
      if (Part part{program, name}; part.title().find(options.only) != std::string::npos)
        parts.push_back(std::move(part));
    }
  }
  if (parts.empty()) {
    fail(ErrorKind::invalid_argument, "no part of the selftest has '{}' in its name.{}", options.only,
         did_you_mean(options.only, names));
  }
  return parts;
}

bool run_parts(const std::vector<Part>& parts, const std::string& target, Runner& runner, const Options& options,
               Report& report) {
  const std::vector<std::string> variables{"CUVEE_TEST_CARD=" + target,
                                           cuvee::format("CUVEE_TEST_SHARE={}", options.sample),
                                           "CUVEE_TEST_COMMAND=" + own_program().string()};
  const auto say = [&](const std::string& text) {
    report.add(text);
    show(text);
  };
  const std::string sample = options.sample > 1 ? cuvee::format(", with a sample of one in {}", options.sample) : "";
  say(cuvee::format("\nTesting GPU 0, a {}{}.\n", target, sample));
  std::size_t number = 0, passed = 0, failed = 0, skipped = 0;
  std::map<std::string, int> hangs;
  for (const Part& part : parts) {
    say(cuvee::format("[{}/{}] {} ... ", ++number, parts.size(), part.title()));
    if (hangs[part.program] == kMostHangs) {
      say("not run, after so many hangs\n");
      continue;
    }
    const Outcome outcome = runner.run({path_of(part.program), "--part", part.name}, options.timeout, variables);
    say(verdict_on(outcome));
    if (outcome.succeeded() || was_skipped(outcome)) {
      ++(outcome.succeeded() ? passed : skipped);
      continue;
    }
    std::string output;
    for (const std::string& line : outcome.lines) output += "    " + line + "\n";
    report.add(output);
    if (runner.interruption() != 0) break;
    ++failed;
    hangs[part.program] += outcome.end == Outcome::End::hung ? 1 : 0;
    if (!run_a_kernel(runner, 0).succeeded()) {
      if (runner.interruption() == 0) say("The GPU no longer runs a simple kernel. `sudo dmesg` may say why.\n");
      break;
    }
  }
  const std::size_t not_run = parts.size() - passed - failed - skipped;
  say(cuvee::format("\n{} passed, {} failed, {} skipped, {} not run\n", passed, failed, skipped, not_run));
  return failed == 0 && not_run == 0;
}

}  // namespace cuvee::doctor
