#include "gpu-sim/kfd/hooks.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstdlib>

#include "gpu-sim/kfd/imports.h"
#include "gpu-sim/kfd/libdrm.h"
#include "support/error.h"

namespace cuvee::sim {
namespace {

Driver* driver = nullptr;
std::atomic<int> kfd_file = -1;

int fail_with(int error) {
  errno = error;
  return -1;
}

// Variadic in libc, but on x86-64 the third argument is in the same register either way.
int open_file(const char* path, int flags, mode_t mode) {
  constexpr std::string_view kRenderNode = "/dev/dri/renderD";
  const std::string_view name = path;
  if (name == "/dev/kfd") return kfd_file = driver->allocations().open_device();
  if (name.starts_with("/dev/accel/")) return fail_with(ENOENT);
  if (name.starts_with(kRenderNode)) {
    int minor = 0;
    std::from_chars(path + kRenderNode.size(), path + name.size(), minor);
    return libdrm::open_render_node(minor);
  }
  return open(path, flags, mode);
}

int control_file(int file, unsigned long request, void* args) {
  if (file != kfd_file) return ioctl(file, request, args);
  const int error = driver->ioctl(request, args);
  return error == 0 ? 0 : fail_with(error);
}

void* map_file(void* address, std::size_t size, int protection, int flags, int file, off_t offset) {
  return offset == Storage::kInPlaceOffset ? address : mmap(address, size, protection, flags, file, offset);
}

FILE* open_stream(const char* path, const char* mode) {
  const std::string_view name = path;
  if (!name.starts_with(kTopologyFolder)) return std::fopen(path, mode);
  const std::string* text = driver->topology_file(name.substr(kTopologyFolder.size()));
  if (text != nullptr) return fmemopen(const_cast<char*>(text->data()), text->size(), "r");
  errno = ENOENT;
  return nullptr;
}

// The topology's list of nodes is the one folder of the driver's that ROCr reads.
struct NodeListing {
  std::size_t next = 0;
  dirent entry = {};

  DIR* handle() { return reinterpret_cast<DIR*>(this); }
};
thread_local NodeListing node_listing;

DIR* open_folder(const char* path) {
  const std::string_view name = path;
  if (!name.starts_with(kTopologyFolder) || name.substr(kTopologyFolder.size()) != "nodes") return opendir(path);
  node_listing = {};
  return node_listing.handle();
}

dirent* read_folder(DIR* folder) {
  if (folder != node_listing.handle()) return readdir(folder);
  if (node_listing.next > driver->gpu_count()) return nullptr;
  node_listing.entry.d_type = DT_DIR;
  std::snprintf(node_listing.entry.d_name, sizeof node_listing.entry.d_name, "%zu", node_listing.next++);
  return &node_listing.entry;
}

int close_folder(DIR* folder) { return folder == node_listing.handle() ? 0 : closedir(folder); }

const char* read_variable(const char* variable) {
  const std::string_view name = variable;
  // With small allocations sharing a block, a kernel could overrun one, or use a freed one, and not fault.
  if (name == "HSA_DISABLE_FRAGMENT_ALLOCATOR" && std::getenv(variable) == nullptr) return "1";
  // That is meant for the machine's real card.
  if (name.starts_with("HSA_OVERRIDE_GFX_VERSION")) return nullptr;
  return std::getenv(variable);
}

// ROCr looks some of libdrm up by name, and the real functions cannot be given our handles.
void* find_symbol(void* library, const char* name) {
  const std::span replaced = libdrm::redirections();
  const auto found = std::ranges::find(replaced, name, &Redirection::symbol);
  if (found == replaced.end()) return dlsym(library, name);
  dlerror();
  return found->replacement;
}

}  // namespace

void install_hooks(void* rocr, Driver& simulated_driver) {
  const Redirection redirections[] = {
      redirect("open", open_file),       redirect("open64", open_file),      redirect("ioctl", control_file),
      redirect("fopen", open_stream),    redirect("fopen64", open_stream),   redirect("opendir", open_folder),
      redirect("readdir", read_folder),  redirect("readdir64", read_folder), redirect("closedir", close_folder),
      redirect("getenv", read_variable), redirect("dlsym", find_symbol),     redirect("mmap", map_file),
      redirect("mmap64", map_file),
  };
  if (rocr == nullptr || dlsym(rocr, "hsa_init") == nullptr) {
    fail(ErrorKind::invalid_argument, "the library that the simulator was given is not ROCr");
  }
  driver = &simulated_driver;
  libdrm::use(simulated_driver);
  // Some distributions build ROCr's interface to the kernel as a library of its own.
  for (void* library : {rocr, dlopen("libhsakmt.so.1", RTLD_NOW | RTLD_NOLOAD)}) {
    if (library == nullptr) continue;
    redirect_imports(library, redirections);
    redirect_imports(library, libdrm::redirections());
  }
  dlerror();
}

}  // namespace cuvee::sim
