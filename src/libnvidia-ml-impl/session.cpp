#include "libnvidia-ml-impl/session.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "support/log.h"

namespace cuvee::nvml {
namespace {

std::atomic<int> sessions = 0;
// Found once and never freed, so that a handle outlives its session, as NVIDIA's do.
std::atomic<const std::vector<Gpu>*> known_gpus = nullptr;

}  // namespace

nvmlReturn_t guarded(const std::function<void()>& body) {
  try {
    body();
    return NVML_SUCCESS;
  } catch (nvmlReturn_t result) {
    return result;
  } catch (const std::bad_alloc&) {
    return NVML_ERROR_MEMORY;
  } catch (const std::exception& error) {
    log::error("NVML failed: {}", error.what());
    return NVML_ERROR_UNKNOWN;
  }
}

nvmlReturn_t begin_session(bool needs_gpu) {
  return guarded([&] {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    if (gpus().empty()) {
      std::vector<Gpu> found = ask_probe();
      require(!found.empty() || !needs_gpu, NVML_ERROR_DRIVER_NOT_LOADED);
      if (!found.empty()) known_gpus = new std::vector(std::move(found));
    }
    ++sessions;
  });
}

nvmlReturn_t end_session() {
  int count = sessions;
  while (count > 0 && !sessions.compare_exchange_weak(count, count - 1)) {
  }
  return count > 0 ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

nvmlReturn_t call(const std::function<void()>& body) { return sessions > 0 ? guarded(body) : NVML_ERROR_UNINITIALIZED; }

// No warning: NVIDIA's own GPUs give this answer to many questions, and programs expect it.
int unsupported(const char* name) {
  return call([&] {
    log::info("{} is not supported.", name);
    require(false, NVML_ERROR_NOT_SUPPORTED);
  });
}

std::span<const Gpu> gpus() {
  const std::vector<Gpu>* known = known_gpus;
  return known != nullptr ? std::span(*known) : std::span<const Gpu>();
}

const Gpu& gpu_of(nvmlDevice_t device) {
  const std::span all = gpus();
  const auto found = std::ranges::find(all, device, handle_of);
  require(found != all.end());
  return *found;
}

nvmlDevice_t handle_of(const Gpu& gpu) { return reinterpret_cast<nvmlDevice_t>(const_cast<Gpu*>(&gpu)); }

void copy_text(std::string_view text, char* buffer, unsigned size) {
  require(buffer != nullptr);
  require(text.size() < size, NVML_ERROR_INSUFFICIENT_SIZE);
  buffer[text.copy(buffer, size)] = '\0';
}

}  // namespace cuvee::nvml
