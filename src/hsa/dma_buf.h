#pragma once

#include <cstddef>
#include <cstdint>

#include "hsa/memory.h"
#include "support/descriptor.h"

// Device memory as a Linux dma-buf: a file that another process can map to its GPU. ROCr's own hsa_amd_ipc calls are
// of no use, because by default they need ioctls that only AMD's out-of-tree kernel driver has.
namespace cuvee::hsa {

// Nothing else here may be used without it.
bool has_dma_buf();

struct FilePart {
  Descriptor file;
  std::uint64_t offset = 0;
};

// Small buffers share a block of ROCr's, and then the file is the whole block.
FilePart export_buffer(const Buffer& buffer);

// A whole dma-buf, mapped to one GPU. The file need not stay open.
class ImportedBuffer {
 public:
  ImportedBuffer(const Gpu& user, int file);
  ~ImportedBuffer() { rocr().hsa_amd_interop_unmap_buffer(start_); }
  ImportedBuffer(const ImportedBuffer&) = delete;
  ImportedBuffer& operator=(const ImportedBuffer&) = delete;

  std::uint64_t address() const { return reinterpret_cast<std::uint64_t>(start_); }
  std::size_t size() const { return size_; }

 private:
  void* start_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace cuvee::hsa
