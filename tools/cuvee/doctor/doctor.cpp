#include "cuvee/doctor/doctor.h"

#include <cstdio>
#include <cstdlib>

#include "cuvee/commands.h"
#include "cuvee/doctor/checks.h"
#include "cuvee/doctor/gpus.h"
#include "cuvee/doctor/selftest.h"
#include "support/format.h"
#include "support/gpu_target.h"
#include "support/installation.h"
#include "support/settings.h"
#include "support/text.h"

namespace cuvee::doctor {
namespace {

// As a shell has it.
constexpr int kFirstSignalStatus = 128;

std::string in_columns(const Finding& finding) {
  constexpr const char* kVerdicts[] = {"ok", "warning", "problem"};
  const auto row = [](std::string_view first, std::string_view second, std::string_view text) {
    std::string line = cuvee::format("{:9}{:15}", first, second);
    const std::string indent(line.size(), ' ');
    for (const char letter : text) line += letter == '\n' ? "\n" + indent : std::string(1, letter);
    return line + "\n";
  };
  return row(kVerdicts[static_cast<int>(finding.verdict)], finding.subject, finding.text) +
         (finding.fix.empty() ? "" : row("", "  fix:", finding.fix));
}

// Shows each finding as it is made, because the next check may hang.
GpuFindings examine(Runner& runner, Report* report) {
  GpuFindings all;
  const auto passes = [&](const Findings& findings) {
    for (const Finding& finding : findings) {
      all.findings.push_back(finding);
      if (report != nullptr) report->add(in_columns(finding));
      std::fputs(without_control_codes(in_columns(finding)).c_str(), stdout);
      std::fflush(stdout);
    }
    return !has_problem(findings);
  };
  const Machine machine = Machine::this_one();
  const std::filesystem::path folder = installed_file("libcuda.so.1").parent_path();
  const bool is_installed = passes(check_installation(folder));
  passes(check_cache(settings().cache_dir));
  passes(check_other_drivers(machine, folder));
  passes(check_variables());
  const bool has_driver =
      settings().simulated_gpus.empty()
          ? passes(check_kernel_driver(machine))
          : passes({{Verdict::warning, "kernel driver", "the GPUs are simulated, so nothing here is about a card",
                     "For the machine's own, leave out --sim and unset CUVEE_SIM."}});
  if (is_installed && has_driver) {
    const GpuFindings gpus = check_gpus(runner);
    if (runner.interruption() == 0) passes(gpus.findings);
    all.first_target = gpus.first_target;
  }
  return all;
}

bool check_machine(Runner& runner) {
  const bool is_ready = !has_problem(examine(runner, nullptr).findings);
  if (runner.interruption() == 0)
    std::puts(is_ready ? "\ncuvee can run programs here." : "\ncuvee needs the problems above fixed.");
  return is_ready;
}

bool test_machine(Runner& runner, const Options& options) {
  const bool is_installed = !has_problem(check_installation(installed_file("libcuda.so.1").parent_path()));
  const std::vector<Part> parts = is_installed ? list_parts(runner, options) : std::vector<Part>();
  Report report(options.report);
  report.describe_machine();
  report.add("\n");
  const auto [findings, target] = examine(runner, &report);
  bool passed = false;
  if (target) {
    passed = run_parts(parts, *target, runner, options, report);
  } else {
    constexpr const char* kNoGpu = "\nNo test was run, because GPU 0 does not work.\n";
    report.add(kNoGpu);
    std::fputs(kNoGpu, stdout);
  }
  std::printf("The report is in %s. It names no user, host or serial number.\n",
              without_control_codes(report.path().string()).c_str());
  return passed && !has_problem(findings);
}

}  // namespace

int run(const Options& options) {
  if (!options.simulated_gpus.empty()) {
    setenv("CUVEE_SIM", options.simulated_gpus.c_str(), 1);
    for (const std::string& name : settings().simulated_gpus) gpu_target(name);
  }
  Runner runner;
  const bool passed = options.selftest ? test_machine(runner, options) : check_machine(runner);
  if (runner.interruption() != 0) return kFirstSignalStatus + runner.interruption();
  return passed ? 0 : commands::kFailure;
}

}  // namespace cuvee::doctor
