#include "cuvee/bench/report.h"

#include <algorithm>
#include <set>

#include "support/demangle.h"
#include "support/format.h"
#include "support/text.h"

namespace cuvee::bench {
namespace {

std::string percent(double share) { return cuvee::format("{:.1f}%", 100 * share); }

std::string program_table(const Result& result) {
  constexpr std::size_t kLongestName = 100;
  double total = 0;
  std::set<std::pair<std::uint32_t, std::string>> devices;
  for (const KernelResult& kernel : result.kernels) {
    total += kernel.cost.total;
    devices.emplace(kernel.device, kernel.gpu);
  }
  std::vector<std::vector<std::string>> rows{{"GPU", result.simulated ? "Instructions" : "GPU time", "Share", "Calls",
                                              "Median", "Spread", "Compile", "VGPRs", "SGPRs", "LDS", "Scratch",
                                              "Occupancy", "Block", "Kernel"}};
  for (const KernelResult& kernel : result.kernels) {
    const Statistics& cost = kernel.cost;
    const auto if_measured = [&](const std::string& text) { return cost.count != 0 ? text : "-"; };
    const std::string name = short_name(kernel.name);
    rows.push_back({std::to_string(kernel.device), if_measured(amount(cost.total, result.simulated)),
                    if_measured(percent(total > 0 ? cost.total / total : 0)),
                    std::to_string(kernel.calls) + (cost.count < kernel.calls ? "*" : ""),
                    if_measured(amount(cost.median, result.simulated)), cost.count > 1 ? percent(cost.spread()) : "-",
                    amount(kernel.compile_ns, false), std::to_string(kernel.vgprs), std::to_string(kernel.sgprs),
                    std::to_string(kernel.lds), std::to_string(kernel.scratch), percent(kernel.occupancy),
                    sizes(kernel.block), name.size() > kLongestName ? name.substr(0, kLongestName) + "..." : name});
  }
  if (devices.size() == 1) {
    for (std::vector<std::string>& row : rows) row.erase(row.begin());
  }
  return table(rows) + cuvee::format("In all: {} {}, and {} of waiting for the compiler or the cache.\n",
                                     amount(total, result.simulated), result.simulated ? "instructions" : "of GPU time",
                                     amount(result.compile_ns, false));
}

std::string kernel_details(const KernelResult& kernel, bool simulated) {
  std::string text;
  const auto line = [&](std::string_view label, const std::string& value) {
    text += cuvee::format("{:<11}{}\n", label, one_line(value));
  };
  const Statistics& cost = kernel.cost;
  line("kernel", demangle(kernel.name));
  line("launches", std::to_string(kernel.calls));
  line("median", amount(cost.median, simulated) + (simulated ? " instructions" : ""));
  line("spread", cuvee::format("{}; from {} to {}", percent(cost.spread()), amount(cost.min, simulated),
                               amount(cost.max, simulated)));
  std::string counts;
  for (const auto& [name, count] : kernel.counts) {
    if (name == "instructions" || count == 0 || cost.count == 0) continue;
    counts += (counts.empty() ? "" : ", ") + name + " " + amount(static_cast<double>(count) / cost.count, true);
  }
  if (!counts.empty()) line("a launch", counts);
  line("compile", amount(kernel.compile_ns, false));
  line("registers", cuvee::format("{} VGPRs, {} SGPRs", kernel.vgprs, kernel.sgprs));
  line("LDS", cuvee::format("{} bytes a block", kernel.lds));
  line("scratch", cuvee::format("{} bytes a thread", kernel.scratch));
  line("occupancy", percent(kernel.occupancy));
  return text;
}

}  // namespace

std::string one_line(std::string_view text) {
  std::string line = without_control_codes(text);
  std::ranges::replace_if(line, [](char letter) { return letter == '\n' || letter == '\t'; }, ' ');
  return line;
}

std::string amount(double value, bool simulated) {
  if (simulated) {
    std::string digits = cuvee::format("{:.0f}", value);
    for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
    return digits;
  }
  if (value < 999'995) return cuvee::format("{:.2f} us", value / 1e3);
  if (value < 999'995'000) return cuvee::format("{:.2f} ms", value / 1e6);
  return cuvee::format("{:.3f} s", value / 1e9);
}

std::string sizes(const BlockSize& block) {
  std::string text = std::to_string(block[0]);
  if (block[1] != 1 || block[2] != 1) text += "," + std::to_string(block[1]);
  if (block[2] != 1) text += "," + std::to_string(block[2]);
  return text;
}

std::string title(const Result& result) {
  std::string command, gpus;
  for (const std::string& word : result.command) command += (command.empty() ? "" : " ") + word;
  std::set<std::pair<std::uint32_t, std::string>> devices;
  for (const KernelResult& kernel : result.kernels) devices.emplace(kernel.device, kernel.gpu);
  for (const auto& [device, gpu] : devices) {
    gpus += (gpus.empty() ? "" : " and ") + std::string(result.simulated ? "a simulated " : "") + gpu;
    if (devices.size() > 1) gpus += cuvee::format(" (GPU {})", device);
  }
  return one_line(command + ", on " + gpus);
}

std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(rows.front().size() - 1);
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i) text += std::string(widths[i] - row[i].size(), ' ') + row[i] + "  ";
    text += one_line(row.back()) + "\n";
  }
  return text;
}

std::string report(const Result& result) {
  std::string text = title(result) + "\n";
  if (result.simulated) text += kCountsAreNotTimes;
  text += result.kind == Result::Kind::kernel ? kernel_details(result.kernels.front(), result.simulated)
                                              : program_table(result);
  for (const std::string& note : result.notes) text += one_line(note) + "\n";
  return text;
}

}  // namespace cuvee::bench
