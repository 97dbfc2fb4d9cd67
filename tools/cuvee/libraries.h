#pragma once

#include <deque>
#include <string>
#include <vector>

#include "cuvee/cuda_file.h"

namespace cuvee::commands {

struct NeededLibrary {
  std::string name;
  const CudaFile* file = nullptr;  // null if it was not found, or is one that cuvee replaces
};

// A file and the libraries that the dynamic linker would load with it, in that order. Unlike ldd, this runs nothing.
class LoadedFiles {
 public:
  LoadedFiles(const std::filesystem::path& path, bool with_libraries);

  const std::deque<CudaFile>& files() const { return files_; }
  const std::vector<NeededLibrary>& libraries() const { return libraries_; }

 private:
  std::deque<CudaFile> files_;
  std::vector<NeededLibrary> libraries_;
};

}  // namespace cuvee::commands
