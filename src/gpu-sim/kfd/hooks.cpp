#include "gpu-sim/kfd/hooks.h"

#include <amdgpu.h>
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstdlib>

#include "gpu-sim/kfd/imports.h"
#include "support/error.h"

namespace cuvee::sim {
namespace {

Driver* driver = nullptr;

// What libdrm would know about a render node.
struct RenderNode {
  const Card* card = nullptr;
  int file = -1;
};

struct OpenFiles {
  std::mutex mutex;
  std::atomic<int> kfd = -1;
  std::map<int, std::size_t> gpu_of_file;
  std::map<std::size_t, RenderNode> render_nodes;  // by GPU
};

// ROCr still calls in while static objects are destroyed.
OpenFiles& open_files() {
  static auto* files = new OpenFiles;
  return *files;
}

int fail_with(int error) {
  errno = error;
  return -1;
}

int open_render_node(int minor) {
  const std::size_t index = minor - render_minor_of(0);
  if (index >= driver->gpu_count()) return fail_with(ENOENT);
  const int file = driver->open_device();
  const std::lock_guard lock(open_files().mutex);
  open_files().gpu_of_file[file] = index;
  return file;
}

// Variadic in libc, but on x86-64 the third argument is in the same register either way.
int open_file(const char* path, int flags, mode_t mode) {
  constexpr std::string_view kRenderNode = "/dev/dri/renderD";
  const std::string_view name = path;
  if (name == "/dev/kfd") return open_files().kfd = driver->open_device();
  if (name.starts_with("/dev/accel/")) return fail_with(ENOENT);
  if (name.starts_with(kRenderNode)) {
    int minor = 0;
    std::from_chars(path + kRenderNode.size(), path + name.size(), minor);
    return open_render_node(minor);
  }
  return open(path, flags, mode);
}

int control_file(int file, unsigned long request, void* args) {
  if (file != open_files().kfd) return ioctl(file, request, args);
  const int error = driver->ioctl(request, args);
  return error == 0 ? 0 : fail_with(error);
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
  if (name == "HSA_DISABLE_FRAGMENT_ALLOCATOR") return "1";
  // That is meant for the machine's real card.
  if (name.starts_with("HSA_OVERRIDE_GFX_VERSION")) return nullptr;
  return std::getenv(variable);
}

int initialize_device(int file, std::uint32_t* major, std::uint32_t* minor, RenderNode** device) {
  OpenFiles& files = open_files();
  const std::lock_guard lock(files.mutex);
  const auto found = files.gpu_of_file.find(file);
  if (found == files.gpu_of_file.end()) return -EBADF;
  RenderNode& node = files.render_nodes[found->second];
  if (node.card == nullptr) node = {&driver->card(found->second), driver->open_device()};
  *major = 3;
  *minor = 57;
  *device = &node;
  return 0;
}

int deinitialize_device(RenderNode*) { return 0; }
int device_file(RenderNode* device) { return device->file; }
const char* product_name(RenderNode* device) { return device->card->product_name; }

int describe_device(RenderNode* device, amdgpu_gpu_info* info) {
  *info = {};
  info->asic_id = device->card->device_id;
  info->family_id = device->card->family_id;
  info->gpu_counter_freq = kRealtimeClockHz / 1000;
  return 0;
}

// ROCr looks this one function of libdrm up by name, and the real one cannot be given our handles.
void* find_symbol(void* library, const char* name) {
  if (std::string_view(name) != "amdgpu_device_get_fd") return dlsym(library, name);
  dlerror();
  return reinterpret_cast<void*>(device_file);
}

template <class Function>
Redirection redirect(std::string_view symbol, Function* replacement) {
  return {symbol, reinterpret_cast<void*>(replacement)};
}

}  // namespace

void install_hooks(void* rocr, Driver& simulated_driver) {
  const Redirection redirections[] = {
      redirect("open", open_file),
      redirect("open64", open_file),
      redirect("ioctl", control_file),
      redirect("fopen", open_stream),
      redirect("fopen64", open_stream),
      redirect("opendir", open_folder),
      redirect("readdir", read_folder),
      redirect("readdir64", read_folder),
      redirect("closedir", close_folder),
      redirect("getenv", read_variable),
      redirect("dlsym", find_symbol),
      redirect("drmOpenRender", open_render_node),
      redirect("drmClose", close),
      redirect("amdgpu_device_initialize", initialize_device),
      redirect("amdgpu_device_deinitialize", deinitialize_device),
      redirect("amdgpu_device_get_fd", device_file),
      redirect("amdgpu_get_marketing_name", product_name),
      redirect("amdgpu_query_gpu_info", describe_device),
  };
  if (rocr == nullptr || dlsym(rocr, "hsa_init") == nullptr) {
    fail(ErrorKind::invalid_argument, "the library that the simulator was given is not ROCr");
  }
  driver = &simulated_driver;
  redirect_imports(rocr, redirections);
  // Some distributions build ROCr's interface to the kernel as a library of its own.
  if (void* thunk = dlopen("libhsakmt.so.1", RTLD_NOW | RTLD_NOLOAD)) redirect_imports(thunk, redirections);
  dlerror();
}

}  // namespace cuvee::sim
