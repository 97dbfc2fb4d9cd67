#include "libcuda-impl/core/driver.h"

#include <pthread.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <mutex>
#include <numeric>
#include <optional>
#include <tuple>

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/device.h"
#include "libcuda-impl/core/error_log.h"
#include "libcuda-impl/core/recorder.h"
#include "support/demangle.h"
#include "support/error.h"
#include "support/log.h"
#include "support/settings.h"
#include "support/variables.h"

namespace cuvee::driver {
namespace {

struct Driver {
  std::vector<std::unique_ptr<Device>> devices;
  std::mutex mutex;
  std::vector<std::weak_ptr<Context>> contexts;
  bool memory_fault = false;
};

Driver& state() {
  static auto* const instance = new Driver;
  return *instance;
}

std::string uuid_text(const CUuuid& uuid) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += cuvee::format("{:02x}", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return text;
}

std::optional<std::size_t> find_gpu(std::string_view entry, std::span<const CUuuid> uuids) {
  if (entry.starts_with("GPU-")) {
    const auto matches = [&](const CUuuid& uuid) { return uuid_text(uuid).starts_with(entry); };
    if (std::ranges::count_if(uuids, matches) != 1) return std::nullopt;
    return std::ranges::find_if(uuids, matches) - uuids.begin();
  }
  std::size_t index = uuids.size();
  std::from_chars(entry.data(), entry.data() + entry.size(), index);
  return index < uuids.size() ? std::optional(index) : std::nullopt;
}

// The kernel driver stops all the process's queues at a fault, and ROCr would not report another, so no context of
// this process may run again.
void on_memory_fault(std::uint64_t address, bool read_only) {
  {
    const std::lock_guard lock(state().mutex);
    state().memory_fault = true;
  }
  const std::vector<std::shared_ptr<Context>> contexts = live_contexts();
  std::string kernels;
  for (const auto& context : contexts) {
    for (const std::string& name : context->abandon())
      kernels.append(kernels.empty() ? "" : " or ").append(short_name(name));
  }
  const std::string message = cuvee::format("{} {} address {:#x}. The GPU cannot be used again in this process.",
                                            kernels.empty() ? "the GPU" : "kernel " + kernels,
                                            read_only ? "wrote to the read-only" : "touched the unmapped", address);
  log::error("{}", message);
  error_log::record(message);
  for (const auto& context : contexts) context->set_failed(CUDA_ERROR_ILLEGAL_ADDRESS);
}

// Most programs take device 0, which on a laptop should not be the APU.
std::vector<const hsa::Gpu*> in_cudas_order(const std::vector<hsa::Gpu>& gpus) {
  std::vector<const hsa::Gpu*> ordered;
  ordered.reserve(gpus.size());
  for (const hsa::Gpu& gpu : gpus) ordered.push_back(&gpu);
  std::ranges::stable_sort(ordered, {}, [](const hsa::Gpu* gpu) {
    return std::tuple(gpu->integrated && !settings().devices_in_bus_order, gpu->pci_domain, gpu->pci_bus,
                      gpu->pci_device);
  });
  return ordered;
}

CUresult start() {
  warn_of_mistaken_variables();
  try {
    hsa::system();
  } catch (const Error& error) {
    log::error("{}", hsa::explain_failed_start(error.what()));
    return CUDA_ERROR_NO_DEVICE;
  }
  const std::vector<const hsa::Gpu*> gpus = in_cudas_order(hsa::system().gpus);
  std::vector<std::size_t> visible(gpus.size());
  std::iota(visible.begin(), visible.end(), 0);
  if (settings().visible_devices) {
    std::vector<CUuuid> uuids;
    uuids.reserve(gpus.size());
    for (const hsa::Gpu* gpu : gpus) uuids.push_back(std::bit_cast<CUuuid>(gpu->uuid));
    const std::string& wanted = *settings().visible_devices;
    visible = select_visible(wanted, uuids);
    // An empty value, -1 and words such as "none" are how people hide the GPUs on purpose.
    if (visible.empty() && (wanted.find_first_of("0123456789") == 0 || wanted.starts_with("GPU-"))) {
      log::warn("CUDA_VISIBLE_DEVICES={} selects no GPU. The last one is number {}.", wanted, gpus.size() - 1);
    }
  }
  if (visible.empty()) return CUDA_ERROR_NO_DEVICE;

  hsa::on_memory_fault(on_memory_fault);
  for (const std::size_t index : visible) {
    state().devices.push_back(std::make_unique<Device>(static_cast<int>(state().devices.size()), *gpus[index]));
  }
  Recorder::start_if_asked(gpus);
  // Registered after ROCr's static destructors, so it runs before them.
  std::atexit([] {
    Recorder::collect();
    detail::process_status = CUDA_ERROR_DEINITIALIZED;
  });
  pthread_atfork(nullptr, nullptr, [] { detail::process_status = CUDA_ERROR_NOT_INITIALIZED; });
  detail::process_status = CUDA_SUCCESS;
  return CUDA_SUCCESS;
}

}  // namespace

CUresult initialize() {
  static const CUresult first = start();
  return first != CUDA_SUCCESS ? first : process_status();
}

std::span<const std::unique_ptr<Device>> devices() { return state().devices; }

Device& device_at(CUdevice ordinal) {
  require(ordinal >= 0 && static_cast<std::size_t>(ordinal) < devices().size(), CUDA_ERROR_INVALID_DEVICE);
  return *devices()[ordinal];
}

void add_context(const std::shared_ptr<Context>& context) {
  const std::lock_guard lock(state().mutex);
  std::erase_if(state().contexts, [](const auto& known) { return known.expired(); });
  state().contexts.push_back(context);
  if (state().memory_fault) context->set_failed(CUDA_ERROR_ILLEGAL_ADDRESS);
}

std::vector<std::shared_ptr<Context>> live_contexts() {
  std::vector<std::shared_ptr<Context>> contexts;
  const std::lock_guard lock(state().mutex);
  for (const auto& known : state().contexts) {
    if (auto context = known.lock()) contexts.push_back(std::move(context));
  }
  return contexts;
}

std::vector<std::size_t> select_visible(std::string_view setting, std::span<const CUuuid> uuids) {
  std::vector<std::size_t> selected;
  while (!setting.empty()) {
    setting.remove_prefix(std::min(setting.find_first_not_of(' '), setting.size()));
    const std::string_view entry = setting.substr(0, setting.find(','));
    setting.remove_prefix(std::min(entry.size() + 1, setting.size()));
    const std::optional<std::size_t> index = find_gpu(entry, uuids);
    if (!index || std::ranges::find(selected, *index) != selected.end()) break;
    selected.push_back(*index);
  }
  return selected;
}

}  // namespace cuvee::driver
