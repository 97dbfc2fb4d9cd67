// docs/inspect.md describes the fields. A later release may add some, and raises the format if one changes its meaning.

#include <nlohmann/json.hpp>

#include <set>

#include "cuvee/inspect/inspection.h"
#include "support/demangle.h"

namespace cuvee::commands::inspection {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;

// Each in the order of its enumeration.
constexpr std::array kStates = {"no_ptx", "fails", "unchecked", "forms_known", "translated", "compiled", "native"};
constexpr std::array kSupports = {"replaced", "works", "untested", "missing"};
constexpr std::array kRuns = {"yes", "unknown", "partly", "no"};

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

template <class Items, class Convert>
Json array_of(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

Json json_of(const Lack& lack) {
  return {{"form", text_or_null(lack.form)}, {"reason", lack.reason}, {"place", text_or_null(lack.place)}};
}

Json targets_of(const Module& module, fatbin::EntryKind kind) {
  std::set<std::pair<int, std::string>> targets;
  for (const auto& entries : module.found.fatbinaries) {
    for (const fatbin::Entry& entry : entries) {
      if (entry.kind == kind) targets.emplace(entry.architecture, entry.target_name());
    }
  }
  return array_of(targets, [](const auto& target) { return target.second; });
}

Json json_of(const Module& module) {
  const bool has_ptx = module.found.image.kind() == jit::ImageKind::ptx;
  const auto kernel_json = [&](const Kernel& kernel) -> Json {
    return {{"name", kernel.name},
            {"demangled", demangle(kernel.name)},
            {"has_ptx", has_ptx && kernel.state != State::no_ptx},
            {"state", kStates[static_cast<int>(kernel.state)]},
            {"lacks", array_of(kernel.lacks, [](const Lack& lack) { return json_of(lack); })}};
  };
  return {{"file", module.file->path().string()},
          {"ptx_targets", targets_of(module, fatbin::EntryKind::ptx)},
          {"cubin_targets", targets_of(module, fatbin::EntryKind::cubin)},
          {"unread", module.is_unread},
          {"error", text_or_null(module.error)},
          {"kernels", array_of(module.kernels, kernel_json)}};
}

Json json_of(const MissingForm& form) {
  Json json = json_of(form.first);
  json["kernels"] = form.kernels;
  return json;
}

Json json_of(const MissingCall& call) {
  return {{"name", call.name}, {"feature", call.feature}, {"file", call.file->path().string()}};
}

Json json_of(const Library& library) {
  return {{"name", library.name},
          {"linked", library.is_linked},
          {"path", library.file != nullptr ? Json(library.file->path().string()) : Json()},
          {"support", kSupports[static_cast<int>(library.known->support)]},
          {"note", library.known->note}};
}

}  // namespace

std::string as_json(const Inspection& inspection) {
  const auto convert = [](const auto& item) { return json_of(item); };
  const Verdict& verdict = inspection.verdict;
  Json json = {
      {"format", kFormat},
      {"file", inspection.file().path().string()},
      {"kind", name_of(inspection.file().kind())},
      {"arch", inspection.target->name},
      {"check", kCheckNames[static_cast<int>(inspection.check)]},
      {"verdict",
       {{"runs", kRuns[static_cast<int>(verdict.runs)]},
        {"summary", verdict.summary},
        {"next_steps", verdict.next_steps},
        {"not_checked", verdict.not_checked}}},
      {"missing_forms", array_of(inspection.missing_forms, convert)},
      {"missing_calls", array_of(inspection.missing_calls, convert)},
      {"libraries", array_of(inspection.libraries, convert)},
      {"modules", array_of(inspection.modules, convert)},
  };
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace cuvee::commands::inspection
