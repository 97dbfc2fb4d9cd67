#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "hsa/signal.h"
#include "hsa/system.h"

namespace cuvee::hsa {

// What the host can do with an APU's device memory, when no kernel is using it. The part that the firmware set aside is
// write-combined, and so slow to read that a copy engine is faster.
enum class HostAccess { none, write, read_write };

// Page-aligned memory from one of ROCr's pools. The factories throw out_of_memory.
class Buffer {
 public:
  Buffer() = default;

  // Only `gpu` can touch it, and the host as far as host_access() says.
  static Buffer on_device(const Gpu& gpu, std::size_t size);
  // Pinned, and at the same address for the host and every GPU.
  static Buffer on_host(std::size_t size);
  static Buffer for_kernargs(std::size_t size);

  std::byte* data() const { return data_.get(); }
  std::uint64_t address() const { return reinterpret_cast<std::uint64_t>(data_.get()); }
  std::size_t size() const { return size_; }
  HostAccess host_access() const { return host_access_; }

  // Zeroes the buffer from `offset`, a multiple of four, to its end. It waits for none of the program's queues.
  void zero_from(std::size_t offset) const;

  // Maps device memory to exactly these GPUs and its owner.
  void share_with(std::span<const hsa_agent_t> agents) const;

 private:
  struct Free {
    UnifiedMemory* counted_in;
    std::size_t size;

    void operator()(std::byte* data) const;
  };
  Buffer(hsa_amd_memory_pool_t pool, std::size_t size);
  static Buffer on_apu(const Gpu& gpu, std::size_t size);

  std::unique_ptr<std::byte, Free> data_;
  std::size_t size_ = 0;
  HostAccess host_access_ = HostAccess::none;
};

// The program's own memory, pinned and mapped to every GPU, at an address that may differ from the host's.
class LockedMemory {
 public:
  LockedMemory(void* host, std::size_t size);
  ~LockedMemory() { rocr().hsa_amd_memory_unlock(host_); }
  LockedMemory(const LockedMemory&) = delete;
  LockedMemory& operator=(const LockedMemory&) = delete;

  std::uint64_t gpu_address() const { return reinterpret_cast<std::uint64_t>(mapped_); }

 private:
  void* host_;
  void* mapped_ = nullptr;
};

// An address as GPUs see it, and the GPU whose memory it is in: null for pinned host memory.
struct CopyEnd {
  std::uint64_t address = 0;
  const Gpu* gpu = nullptr;
};

// Has a copy engine wait for `after`, if there is one, then copy and complete the armed signal `done`.
// At least one end is device memory, and `size` is not zero.
void start_copy(CopyEnd to, CopyEnd from, std::size_t size, const Signal* after, const Signal& done);

}  // namespace cuvee::hsa
