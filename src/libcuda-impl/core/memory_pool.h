#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "libcuda-impl/core/address_space.h"
#include "libcuda-impl/core/fence.h"
#include "libcuda-impl/core/ipc_memory.h"

namespace cuvee::driver {

// Stream-ordered allocation. A freed block is kept, with the point in its stream at which it falls idle. That stream
// can have it again at once, and any other once the point has been passed. Blocks are neither split nor joined.
class MemoryPool : public Handled<MemoryPool, CUmemoryPool, CUDA_ERROR_INVALID_VALUE>, public Lender {
 public:
  // A `max_size` of zero is no limit.
  static std::shared_ptr<MemoryPool> create(const Device& device, std::size_t max_size, bool shareable);
  // From a file that export_file() made. It holds only what import_pointer() puts in it.
  static std::shared_ptr<MemoryPool> import_file(int file);
  MemoryPool(const Device& device, std::size_t max_size) : device_(device), max_size_(max_size) {}

  static std::shared_ptr<MemoryPool> default_of(const Device& device);
  static std::shared_ptr<MemoryPool> current_of(const Device& device);
  void make_current();

  // What is allocated from it stays valid until it is freed.
  void destroy();

  const Device& device() const { return device_; }
  bool is_imported() const { return imported_; }

  std::uint64_t allocate(Stream& stream, std::size_t size);
  void take_back(const AllocationPtr& allocation, Stream* stream) override;

  // A new descriptor for the caller to close. The file only names the pool: each pointer brings its own memory.
  int export_file() const;
  ipc::MemoryHandle export_pointer(Allocation& allocation) const;
  std::uint64_t import_pointer(const ipc::MemoryHandle& handle);

  // Returns idle blocks to the system, until no more than `keep` bytes are reserved.
  void trim(std::size_t keep);
  // At a synchronisation, down to each pool's release threshold.
  static void trim_all_to_threshold();
  // When memory has run out. Waits for the blocks that the GPU is about to finish with.
  static void drain_all();

  std::uint64_t attribute(CUmemPool_attribute attribute);
  void set_attribute(CUmemPool_attribute attribute, std::uint64_t value);

 private:
  struct Block {
    std::shared_ptr<hsa::Buffer> buffer;
    FencePtr idle;
    unsigned long long stream = 0;
  };

  std::uint64_t lend(const AllocationPtr& allocation);
  std::shared_ptr<hsa::Buffer> reuse(const Stream& stream, std::size_t size);
  std::shared_ptr<hsa::Buffer> grow(std::size_t size);

  const Device& device_;
  const std::size_t max_size_;
  std::uint64_t shared_id_ = 0;  // the same in every process; zero unless it is shareable
  bool imported_ = false;
  std::mutex mutex_;
  std::multimap<std::size_t, Block> free_blocks_;
  // By CUmemPool_attribute: three policies, the release threshold, then the byte counts.
  std::uint64_t attributes_[CU_MEMPOOL_ATTR_USED_MEM_HIGH + 1] = {0, 1, 1, 1};
  bool destroyed_ = false;
};

}  // namespace cuvee::driver
