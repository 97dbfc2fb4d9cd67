#include "jit/dump_file.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <fstream>
#include <map>
#include <ranges>

#include "support/error.h"
#include "support/files.h"
#include "support/log.h"
#include "support/variant_name.h"

namespace cuvee::jit {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMark = "cuvee-dump ";
constexpr std::uint32_t kFormat = 1;

std::string checksum(std::string_view text) { return hash_bytes(text).hex().substr(0, 16); }

std::optional<std::string_view> field(std::string_view line, std::string_view key) {
  const std::size_t start = line.find(cuvee::format(" {}=", key));
  if (start == std::string_view::npos) return {};
  const std::string_view rest = line.substr(start + key.size() + 2);
  return rest.substr(0, rest.find_first_of(" \t"));
}

std::vector<std::uint32_t> numbers(const fs::path& path, std::string_view line, std::string_view key) {
  const auto refuse = [&] { fail(ErrorKind::invalid_image, "{}:1: its {} is damaged.", path.string(), key); };
  const std::optional<std::string_view> list = field(line, key);
  if (!list) refuse();
  std::vector<std::uint32_t> found;
  for (const auto part : std::views::split(list.value_or(""), ',')) {
    const std::string_view digits(part.begin(), part.end());
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), found.emplace_back());
    if (error != std::errc() || end != digits.end()) refuse();
  }
  return found;
}

bool is_dump(const fs::path& path) { return std::ranges::count(kDumpExtensions, path.extension().native()) != 0; }

// One that cannot even be read is somebody's too.
bool is_edited(const fs::path& path) {
  try {
    return read_dump_file(path).is_edited;
  } catch (const Error&) {
    return true;
  }
}

// The folder may hold anything, so this reads little.
bool starts_as_dump(const fs::path& path) {
  std::string start(32, '\0');
  std::error_code unknown;
  if (is_regular_file(path, unknown)) std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start.find(kMark) != std::string::npos;
}

bool has_name_of_dump(const fs::path& path) {
  const std::string stem = path.stem();
  const auto is_foreign = [](char c) { return c == ' ' || c == '.'; };
  return is_dump(path) && stem.find("-gfx") != std::string::npos && std::ranges::none_of(stem, is_foreign);
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> files(fs::directory_iterator(folder, error), fs::directory_iterator{});
  if (error) fail(ErrorKind::system, "cannot read CUVEE_REPLACE_DIR, {}: {}", folder.string(), error.message());
  return files;
}

}  // namespace

// A kernel's name comes from the module, so it may be longer than a file's, or hold anything.
std::string dump_name(const Image& image, std::string_view kernel, const GpuTarget& target, const LaunchFacts& facts) {
  constexpr std::size_t kMaxLength = 160;
  std::string name(kernel.substr(0, kMaxLength));
  std::ranges::replace_if(
      name, [](char c) { return !(c >= 'a' && c <= 'z') && !(c >= 'A' && c <= 'Z') && !(c >= '0' && c <= '9'); }, '_');
  const std::string variant = variant_name(facts);
  return cuvee::format("{}-{}-{}{}{}", name, hash_fields({image.hash().bytes(), kernel}).hex().substr(0, 8),
                       target.name, variant.empty() ? "" : "-", variant);
}

DumpFile read_dump_file(const fs::path& path) {
  DumpFile file{.text = read_file(path)};
  if (file.text.starts_with("\xff\xfe") || file.text.starts_with("\xfe\xff")) {
    fail(ErrorKind::invalid_image, "{} is UTF-16. Save it as UTF-8.", path.string());
  }
  if (file.text.starts_with("\xef\xbb\xbf")) file.text.erase(0, 3);
  if (file.text.find('\n') == std::string::npos) std::ranges::replace(file.text, '\r', '\n');
  std::erase(file.text, '\r');

  const std::string_view text = file.text;
  const std::string_view line = text.substr(0, text.find('\n'));
  if (line.find(kMark) == std::string_view::npos) return file;
  if (numbers(path, line, "format") != std::vector{kFormat}) {
    fail(ErrorKind::unsupported, "{} has format {}, and this cuvee reads format {}. Upgrade cuvee.", path.string(),
         field(line, "format").value_or(""), kFormat);
  }
  file.is_edited = field(line, "checksum") != checksum(text.substr(line.size()));
  file.atomic_pointers = numbers(path, line, "atomic-pointers");
  return file;
}

void write_dump_file(const fs::path& path, std::string_view text, const std::vector<std::uint32_t>& atomic_pointers) {
  std::error_code seen_when_writing;
  if (fs::exists(path, seen_when_writing) && is_edited(path)) return;
  fs::create_directories(path.parent_path(), seen_when_writing);
  std::string rest = "\n" + std::string(text);
  std::erase(rest, '\r');
  std::string offsets;
  for (const std::uint32_t offset : atomic_pointers)
    offsets += cuvee::format("{}{}", offsets.empty() ? "" : ",", offset);
  // In one step, since half a file would pass for an edited one.
  replace_file(path,
               cuvee::format("{} {}format={} atomic-pointers={} checksum={}{}", path.extension() == ".ptx" ? "//" : ";",
                             kMark, kFormat, offsets, checksum(rest), rest));
}

void make_dump_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK | X_OK) != 0) error.assign(errno, std::generic_category());
  if (error) fail(ErrorKind::system, "cannot write to CUVEE_DUMP_DIR, {}: {}", folder.string(), error.message());
}

void review_replacements(const fs::path& folder, const fs::path& dump_folder) {
  std::map<std::string, std::vector<fs::path>> named;
  std::vector<fs::path> misnamed;
  for (const fs::path& path : files_in(folder)) {
    if (has_name_of_dump(path)) {
      named[path.stem()].push_back(path);
    } else if (starts_as_dump(path) && is_edited(path)) {
      misnamed.push_back(path);
    }
  }
  const auto replaces = [](const auto& entry) {
    return entry.second.size() == 1 || std::ranges::any_of(entry.second, is_edited);
  };
  for (const fs::path& path : misnamed) {
    // Such as an editor's backup of the file that is used.
    const std::string name = path.filename();
    const auto original = named.find(name.substr(0, name.find('.')));
    if (original != named.end() && replaces(*original)) continue;
    log::warn("not using {}. Give it the name that it was dumped with, which ends in .ptx, .ll or .s.", path.string());
  }
  std::error_code no_dumps;
  if (misnamed.empty() && !equivalent(folder, dump_folder, no_dumps) && std::ranges::none_of(named, replaces)) {
    log::warn("nothing is replaced: CUVEE_REPLACE_DIR, {}, holds no edited dump.", folder.string());
  }
}

fs::path find_replacement(const fs::path& folder, const std::string& name) {
  const std::string kernel = name.substr(0, name.find('-') + 1);
  std::vector<fs::path> own, others;
  for (const fs::path& path : files_in(folder)) {
    if (!has_name_of_dump(path) || !path.filename().native().starts_with(kernel)) continue;
    (path.stem() == name ? own : others).push_back(path);
  }

  if (own.size() > 1) std::erase_if(own, std::not_fn(is_edited));
  if (own.size() > 1) {
    std::ranges::sort(own);
    fail(ErrorKind::invalid_image, "both {} and its {} file are edited. Move one of them away.", own[0].string(),
         own[1].extension().string());
  }
  if (!own.empty()) return own.front();
  if (const auto other = std::ranges::find_if(others, is_edited); other != others.end()) {
    log::warn("not using {}, which is for another module, GPU or variant. This launch would use {}{}.", other->string(),
              name, other->extension().string());
  }
  return {};
}

}  // namespace cuvee::jit
