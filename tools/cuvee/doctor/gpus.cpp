#include "cuvee/doctor/gpus.h"

#include <cstdlib>
#include <sstream>

#include "support/format.h"
#include "support/installation.h"

namespace cuvee::doctor {
namespace {

constexpr unsigned kPatienceSeconds = 60;
constexpr const char* kAskForHelp =
    "Look for amdgpu in `sudo dmesg`, and attach the report of `cuvee doctor --selftest` to a bug.";

std::vector<std::string> fields_of(const std::string& line) {
  std::vector<std::string> fields;
  std::istringstream stream(line);
  for (std::string field; std::getline(stream, field, '\t');) fields.push_back(field);
  return fields;
}

std::string without_prefix(const std::string& line) { return line.starts_with("cuvee: ") ? line.substr(7) : line; }

std::string explain(const Outcome& outcome) {
  std::string text = outcome.end == Outcome::End::exited && !outcome.lines.empty() ? "" : "it " + outcome.describe();
  for (const std::string& line : outcome.lines) text += (text.empty() ? "" : "\n") + without_prefix(line);
  return text;
}

std::string fix_for_start(const Outcome& outcome) {
  const std::string said = explain(outcome);
  const auto says = [&](std::string_view words) { return said.find(words) != std::string::npos; };
  if (says("cannot load")) return "Install ROCr: the package hsa-rocr, libhsa-runtime64-1 or rocm-runtime.";
  if (says("A newer ROCr")) return "Install a newer ROCr in /opt/rocm, or put its folder in LD_LIBRARY_PATH.";
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"}) {
    if (const char* value = std::getenv(name); value != nullptr && says("CUDA_ERROR_NO_DEVICE")) {
      return cuvee::format("{}='{}' may hide every GPU. Unset it.", name, value);
    }
  }
  return kAskForHelp;
}

Finding describe_rocr(const std::filesystem::path& file, const std::string& version, bool is_old) {
  const bool is_copy = file.filename() == "libcuvee-rocr.so";
  const std::string text = cuvee::format("version {}, {}", version, is_copy ? "cuvee's own copy" : file.string());
  if (!is_old) return {Verdict::ok, "ROCr", text};
  return {Verdict::warning, "ROCr", text + ", which is from before ROCm 6.2, and may lack virtual memory and sharing",
          "Install the ROCr of ROCm 6.2 or later, or remove this one so that cuvee uses its own."};
}

// What libcuda had to say of a run that worked. Each process repeats some of it.
void add_warnings(Findings& findings, const std::string& subject, const Outcome& outcome) {
  for (const std::string& line : outcome.lines) {
    const std::string text = without_prefix(line);
    if (text.empty() || text.find('\t') != std::string::npos || std::ranges::count(findings, text, &Finding::text) > 0)
      continue;
    const bool of_atomics = text.find("PCIe atomics") != std::string::npos;
    findings.push_back(
        {Verdict::warning, subject, text, of_atomics ? "Move the card to a slot that is wired to the processor." : ""});
  }
}

}  // namespace

Outcome run_a_kernel(Runner& runner, unsigned gpu) {
  return runner.run({installed_file("cuvee-probe"), std::to_string(gpu)}, kPatienceSeconds);
}

GpuFindings check_gpus(Runner& runner) {
  const Outcome listing = runner.run({installed_file("cuvee-probe")}, kPatienceSeconds);
  if (!listing.succeeded()) {
    return {{{Verdict::problem, "ROCr", "CUDA does not start: " + explain(listing), fix_for_start(listing)}}};
  }
  GpuFindings result;
  add_warnings(result.findings, "ROCr", listing);
  unsigned gpu = 0;
  for (const std::string& line : listing.lines) {
    const std::vector<std::string> fields = fields_of(line);
    if (fields.size() == 4 && fields[0] == "rocr")
      result.findings.push_back(describe_rocr(fields[1], fields[2], fields[3] == "old"));
    if (fields.size() != 3 || fields[0] != "gpu") continue;
    const std::string subject = cuvee::format("GPU {}", gpu), text = fields[1] + ", " + fields[2];
    if (const Outcome trial = run_a_kernel(runner, gpu); trial.succeeded()) {
      result.findings.push_back({Verdict::ok, subject, text + "; a kernel gave the right result"});
      add_warnings(result.findings, subject, trial);
      if (gpu == 0) result.first_target = fields[1];
    } else {
      result.findings.push_back(
          {Verdict::problem, subject, text + "; a kernel failed:\n" + explain(trial), kAskForHelp});
    }
    ++gpu;
  }
  return result;
}

}  // namespace cuvee::doctor
