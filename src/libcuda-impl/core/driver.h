#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "libcuda-impl/core/failure.h"

// The process's state. None of it is ever destroyed, because programs call CUDA from their static destructors.
namespace cuvee::driver {

class Context;
class Device;

inline constexpr int kDriverVersion = CUDA_VERSION;

namespace detail {
inline std::atomic<CUresult> process_status{CUDA_ERROR_NOT_INITIALIZED};
}

// Success from cuInit until the process starts to exit, and never in a child of fork: ROCr works in neither.
inline CUresult process_status() { return detail::process_status.load(std::memory_order_acquire); }

// cuInit. The first call's outcome stands.
CUresult initialize();

std::span<const std::unique_ptr<Device>> devices();
Device& device_at(CUdevice ordinal);

void add_context(const std::shared_ptr<Context>& context);
std::vector<std::shared_ptr<Context>> live_contexts();

// The GPUs that a CUDA_VISIBLE_DEVICES value selects, by their indices in `uuids`. It ends at the first bad entry.
std::vector<std::size_t> select_visible(std::string_view setting, std::span<const CUuuid> uuids);

}  // namespace cuvee::driver
