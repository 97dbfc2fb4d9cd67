#include "support/settings.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "support/format.h"
#include "support/nearest.h"

namespace cuvee {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::filesystem::path path_variable(const char* name) {
  std::error_code no_current_folder;
  return variable(name).empty() ? "" : std::filesystem::absolute(variable(name), no_current_folder);
}

std::vector<std::string> split_list(std::string_view list) {
  std::vector<std::string> items;
  while (!list.empty()) {
    const std::size_t end = std::min(list.find_first_of(", "), list.size());
    if (end > 0) items.emplace_back(list.substr(0, end));
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return items;
}

std::filesystem::path cache_dir() {
  if (variable("CUDA_CACHE_DISABLE") == "1") return {};
  if (auto dir = path_variable("CUVEE_CACHE_DIR"); !dir.empty()) return dir;
  if (auto dir = path_variable("XDG_CACHE_HOME"); !dir.empty()) return dir / "cuvee";
  if (auto dir = path_variable("HOME"); !dir.empty()) return dir / ".cache" / "cuvee";
  return {};
}

// Bytes, or a whole number of K, M, G or T, which are powers of 1024 with or without "B" or "iB".
std::optional<std::uint64_t> parse_size(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{}) return {};
  std::string unit(end, text.data() + text.size());
  std::erase(unit, ' ');
  for (char& letter : unit) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  if (unit.empty() || unit == "B") return number;
  const std::size_t power = std::string_view("KMGT").find(unit[0]);
  const std::string rest = unit.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "B" || rest == "IB")) return {};
  const std::size_t shift = 10 * (power + 1);
  if (number > UINT64_MAX >> shift) return {};
  return number << shift;
}

// "8.6", or "86" as in sm_86.
std::optional<int> parse_compute_capability(std::string_view text) {
  std::string digits(text);
  if (digits.size() >= 3 && digits[digits.size() - 2] == '.') digits.erase(digits.size() - 2, 1);
  int number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc{} || end != digits.data() + digits.size() || number < 30 || number > 999) return {};
  return number;
}

std::optional<LanePolicy> parse_lane_policy(std::string_view text) {
  if (text == "checked") return LanePolicy::checked;
  if (text == "independent") return LanePolicy::independent;
  if (text == "unchecked") return LanePolicy::unchecked;
  return {};
}

// With spdlog's other names for them.
std::optional<std::string_view> parse_log_level(std::string_view text) {
  constexpr std::string_view kLevels[] = {"trace", "debug", "info",     "warn", "warning",
                                          "error", "err",   "critical", "off"};
  return std::ranges::count(kLevels, text) != 0 ? std::optional(text) : std::nullopt;
}

std::optional<unsigned> parse_count(std::string_view text) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return {};
  return number;
}

struct Reader {
  std::vector<std::string>* mistakes;

  // `words` are all that it takes, if there are few.
  template <class Setting, class T>
  void operator()(const char* name, Setting& value, std::optional<T> (*parse)(std::string_view),
                  std::string_view advice, const std::vector<std::string>& words = {}) const {
    const std::string_view text = variable(name);
    if (text.empty()) return;
    if (const std::optional<T> parsed = parse(text)) {
      const T& valid = *parsed;
      value = valid;
    } else if (mistakes != nullptr) {
      mistakes->push_back(cuvee::format("ignoring {}={}.{} {}", name, text, did_you_mean(text, words), advice));
    }
  }
};

}  // namespace

Settings Settings::from_environment(std::vector<std::string>* mistakes) {
  const Reader read{mistakes};
  Settings result;
  result.simulated_gpus = split_list(variable("CUVEE_SIM"));
  result.sim_bus = split_list(variable("CUVEE_SIM_BUS"));
  result.sim_stats = path_variable("CUVEE_SIM_STATS");
  result.cache_dir = cuvee::cache_dir();
  read("CUVEE_CACHE_SIZE", result.cache_size, parse_size, "Give a size such as 500M or 8G.");
  result.dump_dir = path_variable("CUVEE_DUMP_DIR");
  result.replace_dir = path_variable("CUVEE_REPLACE_DIR");
  read("CUVEE_CC", result.compute_capability, parse_compute_capability, "Give a compute capability such as 8.6.");
  read("CUVEE_LANES", result.lanes, parse_lane_policy, "Give checked, independent or unchecked.",
       {"checked", "independent", "unchecked"});
  std::string_view read_by_the_log;
  read("CUVEE_LOG", read_by_the_log, parse_log_level, "Give trace, debug, info, warn, error or off.",
       {"trace", "debug", "info", "warn", "error", "off"});
  read("CUVEE_COMPILE_AHEAD", result.compile_ahead, parse_count, "Give a number of workers, or 0 for none.");
  read("CUVEE_WORKER_MEMORY", result.worker_memory, parse_size, "Give a size such as 500M or 8G.");
  read("CUVEE_WORKER_SECONDS", result.worker_seconds, parse_count, "Give a number of seconds.");
  if (const char* devices = std::getenv("CUDA_VISIBLE_DEVICES")) result.visible_devices = devices;
  result.devices_in_bus_order = variable("CUDA_DEVICE_ORDER") == "PCI_BUS_ID";
  result.launch_blocking = variable("CUDA_LAUNCH_BLOCKING") == "1";
  result.eager_loading = variable("CUDA_MODULE_LOADING") == "EAGER";
  return result;
}

const Settings& settings() {
  static const Settings* const instance = new Settings(Settings::from_environment());
  return *instance;
}

}  // namespace cuvee
