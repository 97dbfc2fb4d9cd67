#include "gpu-sim/kfd/buffer_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <filesystem>

#include "gpu-sim/kfd/refusal.h"
#include "support/format.h"

namespace cuvee::sim {
namespace {

constexpr std::string_view kName = "cuvee-sim-buffer-";

int duplicate(int file) {
  const int copy = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (copy < 0) refuse(errno);
  return copy;
}

}  // namespace

BufferFile::BufferFile(std::uint32_t gpu_id, std::byte* bytes, std::uint64_t size)
    : file_(memfd_create(cuvee::format("{}{}", kName, gpu_id).c_str(), MFD_CLOEXEC)), gpu_id_(gpu_id), size_(size) {
  if (!file_) refuse(errno);
  if (!file_.write_all({reinterpret_cast<const char*>(bytes), size})) refuse(ENOMEM);
  if (mmap(bytes, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file_.get(), 0) == MAP_FAILED) refuse(ENOMEM);
}

BufferFile::BufferFile(int file) : file_(duplicate(file)) {
  std::error_code no_link;
  const std::string path = std::filesystem::read_symlink(cuvee::format("/proc/self/fd/{}", file_.get()), no_link);
  const std::string prefix = cuvee::format("/memfd:{}", kName);
  struct stat status{};
  if (!path.starts_with(prefix) || fstat(file_.get(), &status) != 0) refuse(EINVAL);
  std::from_chars(path.data() + prefix.size(), path.data() + path.size(), gpu_id_);
  size_ = status.st_size;
}

int BufferFile::new_descriptor() const { return duplicate(file_.get()); }

Pages BufferFile::map() const {
  void* pages = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (pages == MAP_FAILED) refuse(ENOMEM);
  return {static_cast<std::byte*>(pages), [size = size_](std::byte* bytes) { munmap(bytes, size); }};
}

}  // namespace cuvee::sim
