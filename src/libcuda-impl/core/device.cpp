#include "libcuda-impl/core/device.h"

#include "libcuda-impl/core/context.h"
#include "support/log.h"

namespace cuvee::driver {
namespace {

// A cooperative grid cannot rely on all of a gfx90a's. Programs size one by the number of multiprocessors, so that is
// the smaller count, as in HIP with HSA_COOP_CU_COUNT=1. ROCr's attribute has it only if the user has set that.
std::uint32_t cooperative_units(const hsa::Gpu& gpu) {
  return gpu.target->processor == "gfx90a" ? gpu.compute_units / 8 * 8 - 8 : gpu.compute_units;
}

Multiprocessor describe_multiprocessor(const hsa::Gpu& gpu) {
  // Code for gfx10 and later is compiled for workgroup-processor mode. Each compute unit has 16 barriers.
  const std::uint32_t units = gpu.target->units_per_processor();
  return {cooperative_units(gpu) / units, gpu.simds_per_compute_unit * units, gpu.lds_size * units, 16 * units};
}

}  // namespace

Device::Device(CUdevice ordinal, const hsa::Gpu& gpu)
    : ordinal_(ordinal),
      gpu_(gpu),
      multiprocessor_(describe_multiprocessor(gpu)),
      primary_handle_(Context::create(*this, 0)->publish()) {}

void Device::warn_unless_host_atomics() const {
  std::call_once(warned_of_atomics_, [&] {
    if (gpu_.has_host_atomics()) return;
    log::warn(
        "the slot of the {} has no PCIe atomics, so in kernels printf, assert and atomics on managed or pinned memory "
        "will not work. A slot that is wired to the CPU usually has them.",
        gpu_.name);
  });
}

std::shared_ptr<Context> Device::primary() const { return Context::get(primary_handle_); }

void Device::retain_primary() {
  const std::lock_guard lock(mutex_);
  ++primary_users_;
  primary()->set_active();
}

void Device::release_primary() {
  std::unique_lock lock(mutex_);
  require(primary_users_ > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (--primary_users_ > 0) return;
  const std::shared_ptr<Context> old = replace_primary();
  lock.unlock();
  old->destroy();
}

void Device::reset_primary() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Context> old = replace_primary();
  lock.unlock();
  old->destroy();
}

std::shared_ptr<Context> Device::replace_primary() {
  std::shared_ptr<Context> old = primary();
  Context::create(*this, 0)->take_over(primary_handle_);
  return old;
}

}  // namespace cuvee::driver
