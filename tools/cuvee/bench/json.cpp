#include "cuvee/bench/json.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <limits>

#include "cuvee/bench/report.h"
#include "support/demangle.h"
#include "support/error.h"
#include "support/files.h"

namespace cuvee::bench {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kFormat = "cuvee-bench";
constexpr unsigned kVersion = 1;

std::string text_of(const Json& value, int indent) {
  return value.dump(indent, ' ', true, Json::error_handler_t::replace);
}

// One list of fields serves to write and to read.
void visit_fields(auto& kernel, const auto& visit) {
  visit("name", kernel.name);
  visit("device", kernel.device);
  visit("gpu", kernel.gpu);
  visit("block", kernel.block);
  visit("calls", kernel.calls);
  visit("measured", kernel.cost.count);
  visit("total", kernel.cost.total);
  visit("min", kernel.cost.min);
  visit("lower_quartile", kernel.cost.lower_quartile);
  visit("median", kernel.cost.median);
  visit("upper_quartile", kernel.cost.upper_quartile);
  visit("max", kernel.cost.max);
  visit("compile_ns", kernel.compile_ns);
  visit("vgprs", kernel.vgprs);
  visit("sgprs", kernel.sgprs);
  visit("lds_bytes", kernel.lds);
  visit("scratch_bytes", kernel.scratch);
  visit("occupancy", kernel.occupancy);
  visit("counts", kernel.counts);
}

void visit_run(auto& result, const auto& visit) {
  visit("command", result.command);
  visit("exit_status", result.exit_status);
  visit("complete", result.complete);
  visit("notes", result.notes);
  visit("compile_ns", result.compile_ns);
}

class Reader {
 public:
  explicit Reader(std::string file) : file_(std::move(file)) {}

  Result read(const Json& saved) const {
    if (!saved.is_object() || !saved.contains("format") || saved["format"] != kFormat) {
      fail(ErrorKind::invalid_image, "{} is {}. Save one with cuvee bench -o.", file_,
           saved.contains("traceEvents") ? "a timeline, not a result" : "not a result of cuvee bench");
    }
    if (const auto version = get<unsigned>(saved, "version"); version != kVersion) {
      fail(ErrorKind::unsupported, "{} has version {} of the format, and this cuvee reads version {}.", file_, version,
           kVersion);
    }
    Result result;
    result.kind = choose(saved, "kind", "kernel", "program") ? Result::Kind::kernel : Result::Kind::program;
    result.simulated = choose(saved, "unit", "instructions", "nanoseconds");
    visit_run(result, [&]<class T>(const char* name, T& value) { value = get<T>(saved, name); });
    if (!saved.contains("kernels") || !saved["kernels"].is_array() || saved["kernels"].empty()) refuse("kernels");
    for (const Json& kernel : saved["kernels"]) {
      visit_fields(result.kernels.emplace_back(),
                   [&]<class T>(const char* name, T& value) { value = get<T>(kernel, name); });
    }
    return result;
  }

 private:
  [[noreturn]] void refuse(const char* field) const {
    fail(ErrorKind::invalid_image, "{} is damaged: \"{}\" is missing or has a wrong value.", file_, field);
  }

  template <class T>
  T get(const Json& object, const char* field) const {
    try {
      const Json& value = object.at(field);
      if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) {
        if (value.get<double>() < 0 || value.get<double>() > static_cast<double>(std::numeric_limits<T>::max()))
          refuse(field);
      }
      return value.get<T>();
    } catch (const Json::exception&) {
      refuse(field);
    }
  }

  bool choose(const Json& object, const char* field, std::string_view yes, std::string_view no) const {
    const auto word = get<std::string>(object, field);
    if (word != yes && word != no) refuse(field);
    return word == yes;
  }

  const std::string file_;
};

}  // namespace

std::string to_json(const Result& result) {
  Json saved;
  saved["format"] = kFormat;
  saved["version"] = kVersion;
  saved["cuvee"] = CUVEE_VERSION;
  saved["kind"] = result.kind == Result::Kind::kernel ? "kernel" : "program";
  saved["unit"] = result.simulated ? "instructions" : "nanoseconds";
  visit_run(result, [&](const char* name, const auto& value) { saved[name] = value; });
  for (const KernelResult& kernel : result.kernels) {
    Json row;
    row["demangled"] = demangle(kernel.name);
    visit_fields(kernel, [&](const char* name, const auto& value) { row[name] = value; });
    saved["kernels"].push_back(std::move(row));
  }
  return text_of(saved, 2) + "\n";
}

Result read_result(const std::filesystem::path& path) {
  const std::string text = read_file(path);
  try {
    return Reader(path).read(Json::parse(text));
  } catch (const Json::parse_error& error) {
    const auto end = text.begin() + std::min(error.byte - 1, text.size());
    fail(ErrorKind::invalid_image, "{} is not a result of cuvee bench: it stops being JSON in UTF-8 at line {}.",
         path.string(), std::count(text.begin(), end, '\n') + 1);
  } catch (const Json::out_of_range&) {
    fail(ErrorKind::invalid_image, "{} is damaged: a number is too large.", path.string());
  }
}

std::string json_string(std::string_view text) { return text_of(std::string(text), -1); }

std::optional<SimulatedDispatch> parse_dispatch(std::string_view line, std::vector<std::string>& names) {
  const Json fields = Json::parse(std::string(line), nullptr, false);
  if (!fields.contains("signal")) return {};
  if (names.empty()) names.emplace_back("instructions");
  SimulatedDispatch dispatch{fields.at("kernel"), fields.at("process"), fields.at("signal")};
  for (const auto& [name, value] : fields.items()) {
    if (!value.is_number() || name == "process" || name == "signal") continue;
    const std::size_t index = std::ranges::find(names, name) - names.begin();
    if (index == names.size()) names.push_back(name);
    dispatch.counts.resize(names.size());
    dispatch.counts[index] = value;
  }
  return dispatch;
}

}  // namespace cuvee::bench
