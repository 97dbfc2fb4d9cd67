#include "hsa/rocr.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "gpu-sim/attach.h"
#include "hsa/choice.h"
#include "support/blocked_signals.h"
#include "support/error.h"
#include "support/files.h"
#include "support/settings.h"

namespace cuvee::hsa {
namespace {

void* open_library(const std::string& path, ErrorKind kind) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(kind, "cannot load {}", dlerror());
  return library;
}

void* find_symbol(void* library, const char* name) {
  void* symbol = dlsym(library, name);
  if (symbol == nullptr) fail(ErrorKind::not_found, "{}", dlerror());
  return symbol;
}

void attach_simulator(void* library) {
  std::string gpus;
  for (const std::string& gpu : settings().simulated_gpus) gpus.append(gpus.empty() ? "" : ",").append(gpu);
  void* simulator = open_library(own_folder() / sim::kLibraryName, ErrorKind::system);
  const auto attach = reinterpret_cast<sim::AttachFunction>(find_symbol(simulator, sim::kAttachSymbol));
  char error[512] = "";
  if (!attach(library, gpus.c_str(), settings().sim_stats.c_str(), error, sizeof error)) {
    fail(ErrorKind::invalid_argument, "{}", std::string_view(error));
  }
}

void require_kernel_driver() {
  if (access("/dev/kfd", R_OK | W_OK) == 0) return;
  if (errno == ENOENT) fail(ErrorKind::system, "there is no /dev/kfd, which the amdgpu kernel driver provides");
  fail(ErrorKind::system, "this user may not open /dev/kfd (join the group that owns it, usually render)");
}

// Old is before 6.2, which added this function. One that the program has loaded itself may be running, and has to do.
bool is_missing_or_old(const std::string& path) {
  if (dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr) return false;
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  return library == nullptr || dlsym(library, "hsa_amd_vmem_address_reserve_align") == nullptr;
}

}  // namespace

Rocr detail::loaded_rocr;

std::vector<std::string> installed_processors() {
  return settings().simulated_gpus.empty() ? processors_in(kKernelsNodes) : settings().simulated_gpus;
}

std::vector<std::string> rocr_candidates() {
  std::vector<std::string> paths{"libhsa-runtime64.so.1", "/opt/rocm/lib/libhsa-runtime64.so.1",
                                 own_folder() / "libcuvee-rocr.so"};
  if (!has_recent_gpu(installed_processors())) return paths;
  // Looking at one loads it, so look no further than the first that will do.
  for (std::size_t left = paths.size() - 1; left > 0 && is_missing_or_old(paths.front()); --left) {
    std::ranges::rotate(paths, paths.begin() + 1);
  }
  return paths;
}

void open_rocr(const std::string& path) {
  const bool simulated = !settings().simulated_gpus.empty();
  if (!simulated) require_kernel_driver();
  void* library = open_library(path, ErrorKind::not_found);
  Rocr functions;
#define CUVEE_ROCR_RESOLVE(name) functions.name = reinterpret_cast<decltype(&::name)>(find_symbol(library, #name));
  CUVEE_ROCR_REQUIRED(CUVEE_ROCR_RESOLVE)
#undef CUVEE_ROCR_RESOLVE
#define CUVEE_ROCR_TRY(name) functions.name = reinterpret_cast<decltype(&::name)>(dlsym(library, #name));
  CUVEE_ROCR_OPTIONAL(CUVEE_ROCR_TRY)
#undef CUVEE_ROCR_TRY
  detail::loaded_rocr = functions;
  if (simulated) attach_simulator(library);
  const BlockedSignals blocked;
  check(functions.hsa_init(), "start ROCr");
}

std::string explain_failed_start(std::string_view problem) {
  if (!settings().simulated_gpus.empty()) return cuvee::format("cannot start the GPUs of CUVEE_SIM: {}", problem);
  return cuvee::format("no AMD GPU to run on: {}. To try the simulated GPU, set CUVEE_SIM=gfx1100.", problem);
}

void check(hsa_status_t status, std::string_view action) {
  if (status == HSA_STATUS_SUCCESS) return;
  const char* text = nullptr;
  rocr().hsa_status_string(status, &text);
  const ErrorKind kind = status == HSA_STATUS_ERROR_OUT_OF_RESOURCES ? ErrorKind::out_of_memory : ErrorKind::system;
  if (text == nullptr) fail(kind, "cannot {}: HSA status {:#x}", action, static_cast<unsigned>(status));
  fail(kind, "cannot {}: {}", action, text);
}

}  // namespace cuvee::hsa
