// The checks of cuvee's own files, its cache, the variables and other drivers.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "cuvee/doctor/checks.h"
#include "support/format.h"
#include "support/variables.h"

namespace cuvee::doctor {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<std::string> words_in(std::string text, std::string_view separators) {
  std::ranges::replace_if(text, [&](char letter) { return separators.find(letter) != separators.npos; }, '\0');
  std::vector<std::string> words;
  std::istringstream stream(text);
  for (std::string word; std::getline(stream, word, '\0');) {
    if (!word.empty()) words.push_back(word);
  }
  return words;
}

std::string contents_if_any(const fs::path& file) {
  std::ostringstream contents;
  contents << std::ifstream(file).rdbuf();
  return contents.str();
}

}  // namespace

Findings check_installation(const fs::path& folder) {
  Findings findings;
  for (const auto& [name, use] : {std::pair{"libcuda.so.1", R_OK},
                                  {"libcuvee-loader-x86_64.so", R_OK},
                                  {"cuvee-worker", X_OK},
                                  {"cuvee-probe", X_OK}}) {
    const fs::path file = folder / name;
    if (faccessat(AT_FDCWD, file.c_str(), use, AT_EACCESS) == 0) continue;
    const int cause = errno;
    findings.push_back({Verdict::problem, "installation",
                        cuvee::format("cannot use {}: {}", file.string(), std::strerror(cause)),
                        cause == ENOENT ? "Install cuvee again. Keep its bin and lib folders side by side."
                                        : "Unpack cuvee with tar, on a file system that is not mounted noexec."});
  }
  if (findings.empty()) findings.push_back({Verdict::ok, "installation", folder});
  return findings;
}

Findings check_other_drivers(const Machine& machine, const fs::path& folder) {
  constexpr const char* kSubject = "other libcuda";
  const auto is_foreign = [&](const fs::path& file) {
    std::error_code error;
    return file.filename().native().starts_with("libcuda.so") && exists(file, error) &&
           !equivalent(file, folder / "libcuda.so.1", error);
  };
  Findings findings;
  const auto check_preloads = [&](const std::string& list, std::string_view source) {
    for (const std::string& file : words_in(list, ": \t\n")) {
      if (!is_foreign(file)) continue;
      findings.push_back({Verdict::warning, kSubject, cuvee::format("{} loads {} into every program", source, file),
                          cuvee::format("Take it out of {}.", source)});
    }
  };
  check_preloads(variable("LD_PRELOAD"), "LD_PRELOAD");
  check_preloads(contents_if_any(machine.root / "etc/ld.so.preload"), "/etc/ld.so.preload");

  for (const std::string& searched : words_in(variable("LD_LIBRARY_PATH"), ":;")) {
    const fs::path file = fs::path(searched) / "libcuda.so.1";
    if (access(file.c_str(), F_OK) != 0) continue;
    if (is_foreign(file)) {
      findings.push_back({Verdict::warning, kSubject, cuvee::format("LD_LIBRARY_PATH leads to {}", file.string()),
                          cuvee::format("Start programs with `cuvee run`, or put {} first.", folder.string())});
    }
    break;
  }
  if (!findings.empty()) return findings;

  // The paths in the dynamic linker's cache are plain strings.
  for (const std::string& file : words_in(contents_if_any(machine.root / "etc/ld.so.cache"), "\0"sv)) {
    if (file.starts_with('/') && file.ends_with("/libcuda.so.1") && is_foreign(machine.root / file.substr(1))) {
      return {{Verdict::ok, kSubject, cuvee::format("{} can stay: `cuvee run` loads cuvee's in its place", file)}};
    }
  }
  return {{Verdict::ok, kSubject, "none"}};
}

Findings check_cache(const fs::path& folder) {
  constexpr std::uintmax_t kLittleRoom = std::uintmax_t{256} << 20;
  const auto warning = [](const std::string& text, std::string fix) {
    return Findings{{Verdict::warning, "cache", text + ", so kernels are compiled again at each run", std::move(fix)}};
  };
  const std::string elsewhere = "set CUVEE_CACHE_DIR to a folder of your own.";
  if (folder.empty()) {
    return variable("CUDA_CACHE_DISABLE") == "1" ? warning("CUDA_CACHE_DISABLE is 1", "unset CUDA_CACHE_DISABLE")
                                                 : warning("HOME is not set", "Set it, or " + elsewhere);
  }
  // The folder is made when it is first written.
  fs::path existing = folder;
  struct stat status{};
  while (stat(existing.c_str(), &status) != 0 && existing.has_relative_path()) existing = existing.parent_path();
  const std::string name = existing;
  if (!S_ISDIR(status.st_mode)) return warning(name + " is not a folder", "Move it away, or " + elsewhere);
  if (existing == folder && status.st_uid != geteuid() && status.st_uid != 0) {
    return warning(name + " is another user's", "Remove it, or " + elsewhere);
  }
  if (existing == folder && (status.st_mode & S_IWOTH) != 0) {
    return warning("other users can write to " + name, "Take that away with chmod o-w, or " + elsewhere);
  }
  if (faccessat(AT_FDCWD, existing.c_str(), W_OK | X_OK, AT_EACCESS) != 0) {
    const int cause = errno;
    return warning(cuvee::format("cannot write to {}: {}", name, std::strerror(cause)),
                   "Make it writable, or " + elsewhere);
  }
  if (stat((folder / "ledger").c_str(), &status) == 0 && status.st_uid != geteuid()) {
    return warning(name + " was filled by another user, as after sudo", "Remove it, or " + elsewhere);
  }
  std::error_code unknown;
  if (const std::uintmax_t room = fs::space(existing, unknown).available; room < kLittleRoom) {
    return {{Verdict::warning, "cache", cuvee::format("the disk of {} has only {} MiB free", name, room >> 20),
             "Make room there, or set CUVEE_CACHE_DIR to a folder on another disk."}};
  }
  return {{Verdict::ok, "cache", folder}};
}

Findings check_variables() {
  Findings findings;
  const auto warn_of = [&](const char* name, std::string_view effect) {
    if (variable(name).empty()) return;
    findings.push_back({Verdict::warning, "variables", cuvee::format("{}={}: {}", name, variable(name), effect),
                        cuvee::format("unset {}", name)});
  };
  for (std::string& mistake : mistaken_variables())
    findings.push_back({Verdict::warning, "variables", std::move(mistake)});
  warn_of("HSA_OVERRIDE_GFX_VERSION", "the GPU gets code for another chip, which cuvee does not need");
  warn_of("CUVEE_DUMP_DIR", "kernels bypass the cache");
  warn_of("CUVEE_REPLACE_DIR", "edited kernels run in place of the programs' own");
  return findings;
}

}  // namespace cuvee::doctor
