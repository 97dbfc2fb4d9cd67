#pragma once

#include <cstdint>

#include "gpu-sim/kfd/storage.h"
#include "support/descriptor.h"

namespace cuvee::sim {

// What stands for a dma-buf: a file with the bytes of one allocation of device memory, which any process that has a
// descriptor of it can map. The file's name says which GPU the memory belongs to.
class BufferFile {
 public:
  // Moves the bytes to a new file, and leaves them at their address. Nothing may touch them meanwhile.
  BufferFile(std::uint32_t gpu_id, std::byte* bytes, std::uint64_t size);
  // Refuses a descriptor of any other kind of file. It stays the caller's.
  explicit BufferFile(int file);

  std::uint32_t gpu_id() const { return gpu_id_; }
  std::uint64_t size() const { return size_; }
  int new_descriptor() const;
  Pages map() const;

 private:
  Descriptor file_;
  std::uint32_t gpu_id_ = 0;
  std::uint64_t size_ = 0;
};

}  // namespace cuvee::sim
