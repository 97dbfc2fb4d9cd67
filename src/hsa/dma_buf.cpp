#include "hsa/dma_buf.h"

namespace cuvee::hsa {

bool has_dma_buf() {
  if (rocr().hsa_amd_portable_export_dmabuf == nullptr) return false;
  bool supported = false;
  rocr().hsa_system_get_info(HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED, &supported);
  return supported;
}

FilePart export_buffer(const Buffer& buffer) {
  int file = -1;
  std::uint64_t offset = 0;
  check(rocr().hsa_amd_portable_export_dmabuf(buffer.data(), buffer.size(), &file, &offset), "export device memory");
  return {Descriptor(file), offset};
}

ImportedBuffer::ImportedBuffer(const Gpu& user, int file) {
  hsa_agent_t agent = user.agent;
  check(rocr().hsa_amd_interop_map_buffer(1, &agent, file, 0, &size_, &start_, nullptr, nullptr),
        "map the device memory of another process");
}

}  // namespace cuvee::hsa
