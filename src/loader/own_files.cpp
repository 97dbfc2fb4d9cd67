#include "loader/own_files.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstring>

namespace cuvee::loader {

OwnFiles& own_files() {
  static OwnFiles files;
  return files;
}

bool find_own_files() {
  Dl_info self{};
  if (dladdr(&own_files(), &self) == 0 || self.dli_fname[0] != '/') return false;
  const auto folder_length = static_cast<int>(std::strrchr(self.dli_fname, '/') - self.dli_fname);
  const auto place = [&](char* path, const char* name) {
    return std::snprintf(path, OwnFiles::kMaxPath, "%.*s/%s", folder_length, self.dli_fname, name) < OwnFiles::kMaxPath;
  };
  OwnFiles& files = own_files();
  return place(files.driver, "libcuda.so.1") && place(files.management, "libnvidia-ml.so.1") &&
         place(files.compiler_layer, "libcuvee-rtc.so") && place(files.cublas_layer, "libcuvee-cublas.so");
}

}  // namespace cuvee::loader
