// The search is the one of ld.so(8), with the folders of ld.so.conf in place of the cache that is made from them.

#include "cuvee/libraries.h"

#include <glob.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "cuvee/nvidia_libraries.h"

namespace cuvee::commands {
namespace {

namespace fs = std::filesystem;
using Folders = std::vector<fs::path>;

void add_list(Folders& folders, std::string_view list, const fs::path& origin) {
  std::istringstream items{std::string(list)};
  for (std::string item; std::getline(items, item, ':');) {
    for (const std::string_view word : {"$ORIGIN", "${ORIGIN}"}) {
      if (const std::size_t at = item.find(word); at != std::string::npos) item.replace(at, word.size(), origin);
    }
    folders.emplace_back(item.empty() ? "." : item);
  }
}

void add_configured(Folders& folders, const fs::path& file, int includes_left) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line.substr(0, line.find('#')));
    std::string word;
    if (words >> word && word != "include") folders.emplace_back(word);
    for (std::string pattern; word == "include" && includes_left > 0 && words >> pattern;) {
      glob_t found{};
      glob((file.parent_path() / pattern).c_str(), 0, nullptr, &found);
      for (const char* name : std::span(found.gl_pathv, found.gl_pathc))
        add_configured(folders, name, includes_left - 1);
      globfree(&found);
    }
  }
}

Folders system_folders() {
  constexpr int kMaxIncludeDepth = 4;
  Folders folders;
  add_configured(folders, "/etc/ld.so.conf", kMaxIncludeDepth);
  add_list(folders, "/lib64:/usr/lib64:/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib:/usr/lib", {});
  return folders;
}

std::optional<fs::path> search(std::string_view name, const Folders& folders) {
  const bool is_path = name.find('/') != std::string_view::npos;
  for (const fs::path& folder : is_path ? Folders{"."} : folders) {
    if (CudaFile::recognise(folder / name) == FileKind::library) return folder / name;
  }
  return {};
}

}  // namespace

LoadedFiles::LoadedFiles(const fs::path& path, bool with_libraries) {
  files_.emplace_back(path);
  const Folders system = system_folders();
  const char* library_path = std::getenv("LD_LIBRARY_PATH");
  // For each file, the DT_RPATH of those that led to it.
  std::vector<Folders> inherited(1);
  for (std::size_t index = 0; index < (with_libraries ? files_.size() : 1); ++index) {
    const CudaFile& file = files_[index];
    const fatbin::Linkage& linkage = file.linkage();
    const fs::path origin =
        (file.kind() == FileKind::program ? canonical(file.path()) : absolute(file.path())).parent_path();
    Folders rpath;
    if (linkage.runpath.empty()) add_list(rpath, linkage.rpath, origin);
    std::ranges::copy(inherited[index], std::back_inserter(rpath));
    Folders folders = linkage.runpath.empty() ? rpath : Folders();
    add_list(folders, library_path != nullptr ? library_path : "", origin);
    add_list(folders, linkage.runpath, origin);
    std::ranges::copy(system, std::back_inserter(folders));

    for (const std::string_view name : linkage.needed) {
      if (std::ranges::count(libraries_, name, &NeededLibrary::name) != 0 || name == files_.front().linkage().soname)
        continue;
      NeededLibrary& library = libraries_.emplace_back(std::string(name));
      const NvidiaLibrary* known = find_nvidia_library(name);
      if (known != nullptr && known->support == Support::replaced) continue;
      if (const std::optional<fs::path> found = search(name, folders)) {
        library.file = &files_.emplace_back(*found);
        inherited.push_back(rpath);
      }
    }
  }
}

}  // namespace cuvee::commands
