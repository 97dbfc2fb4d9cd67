// `cuvee run` names this library in LD_AUDIT (see rtld-audit(7)), so the dynamic linker shows it every library that a
// process asks for, in whatever way. It gives cuvee's in place of those of NVIDIA's driver, and puts cuvee's layers
// over the program's own NVRTC, nvJitLink and cuBLAS.
//
// It is loaded into every child process, with a C library of its own. So it uses no C++ runtime and allocates nothing.
// It audits no symbol bindings, which would slow down calls between libraries.

#include <link.h>

#include <string_view>

#include "loader/layered_library.h"
#include "loader/layers.h"
#include "loader/own_files.h"

using namespace cuvee::loader;

namespace {

// Such as libcuda.so, libcuda.so.1 or libcuda.so.580.65.06.
bool is_version_of(std::string_view library, std::string_view name) {
  if (!name.starts_with(library)) return false;
  name.remove_prefix(library.size());
  return name.empty() || (name[0] == '.' && name.find_first_not_of(".0123456789") == std::string_view::npos);
}

}  // namespace

// All that is used here was in the first version of the interface. Zero would have the library ignored.
[[gnu::visibility("default")]] unsigned la_version(unsigned) { return find_own_files() ? 1 : 0; }

[[gnu::visibility("default")]] char* la_objsearch(const char* name, uintptr_t*, unsigned stage) {
  if (stage == LA_SER_ORIG) {
    if (is_version_of("libcuda.so", file_name(name))) return own_files().driver;
    if (is_version_of("libnvidia-ml.so", file_name(name))) return own_files().management;
  }
  return const_cast<char*>(name);
}

[[gnu::visibility("default")]] unsigned la_objopen(link_map* library, Lmid_t, uintptr_t*) {
  if (has_layer(library->l_name)) put_layer_over(*library);
  return 0;
}

// A library's cookie starts as its link map.
[[gnu::visibility("default")]] unsigned la_objclose(uintptr_t* cookie) {
  forget(*reinterpret_cast<const link_map*>(*cookie));
  return 0;
}
