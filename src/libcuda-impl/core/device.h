#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "hsa/system.h"
#include "libcuda-impl/core/failure.h"

namespace cuvee::driver {

class Context;

// CUDA's limits, which every AMD GPU meets.
inline constexpr std::uint32_t kWarpSize = 32;
inline constexpr std::uint32_t kMaxBlockThreads = 1024;
inline constexpr std::uint32_t kMaxBlock[3] = {1024, 1024, 64};
inline constexpr std::uint32_t kMaxGrid[3] = {0x7fffffff, 65535, 65535};
inline constexpr std::uint32_t kDefaultSharedMemory = 48 << 10;  // a kernel must opt in to more
inline constexpr std::uint32_t kPitchAlignment = 512;
inline constexpr int kHighestPriority = -1;

// What CUDA calls a multiprocessor: the unit that a block runs on. On RDNA that is a pair of compute units.
struct Multiprocessor {
  std::uint32_t count = 0;
  std::uint32_t simds = 0;
  std::uint32_t lds_size = 0;
  std::uint32_t max_blocks = 0;
};

class Device {
 public:
  Device(CUdevice ordinal, const hsa::Gpu& gpu);

  CUdevice ordinal() const { return ordinal_; }
  const hsa::Gpu& gpu() const { return gpu_; }
  const Multiprocessor& multiprocessor() const { return multiprocessor_; }
  int attribute(CUdevice_attribute attribute) const;

  // For when kernels are about to get host memory that they may well use atomics on. Says so once if the bus has none.
  void warn_unless_host_atomics() const;

  // The primary context's handle never changes, and can be made current before it is retained. A reset puts a new
  // context behind it.
  CUcontext primary_handle() const { return primary_handle_; }
  std::shared_ptr<Context> primary() const;
  void retain_primary();
  void release_primary();
  void reset_primary();

 private:
  std::shared_ptr<Context> replace_primary();

  CUdevice ordinal_;
  const hsa::Gpu& gpu_;
  Multiprocessor multiprocessor_;
  CUcontext primary_handle_;
  mutable std::once_flag warned_of_atomics_;
  std::mutex mutex_;
  std::uint64_t primary_users_ = 0;
};

}  // namespace cuvee::driver
