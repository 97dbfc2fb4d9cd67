// When only LD_LIBRARY_PATH brought the program here, this starts cuvee's layers over NVIDIA's other libraries. See
// loader/late_start.cpp.

#include <dlfcn.h>
#include <link.h>

#include "loader/layered_library.h"
#include "support/installation.h"
#include "support/log.h"

namespace cuvee::api {
namespace {

[[gnu::constructor]] void start_layers() {
  Dl_info info;
  link_map* file = nullptr;
  if (dladdr1(reinterpret_cast<void*>(&start_layers), &info, reinterpret_cast<void**>(&file), RTLD_DL_LINKMAP) == 0) {
    return;
  }
  while (file->l_prev != nullptr) file = file->l_prev;
  const link_map* first = file;
  while (file != nullptr && !loader::has_layer(file->l_name)) file = file->l_next;
  if (file == nullptr) return;

  void* hook = dlopen(installed_file("libcuvee-loader-x86_64.so").c_str(), RTLD_NOW);
  if (void* start = hook != nullptr ? dlsym(hook, "cuvee_start_late") : nullptr) {
    reinterpret_cast<void (*)(const link_map*)>(start)(first);
  } else {
    log::warn("{}. Install cuvee again.", static_cast<const char*>(dlerror()));
  }
}

}  // namespace
}  // namespace cuvee::api
