#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace cuvee::sim {

inline constexpr std::uint64_t kPageSize = 4096;

// Each word of fresh device memory. It is a NaN as a float and as a double, and not an address.
inline constexpr std::uint32_t kFreshMemoryWord = 0x7ff4dead;

// Page-aligned bytes, released with their last owner.
using Pages = std::shared_ptr<std::byte>;

// Where the simulated driver's memory comes from. One thread uses it at a time, and it must outlive its pages.
class Storage {
 public:
  Storage();
  Storage(const Storage&) = delete;
  ~Storage();

  // A new descriptor of the file that stands for /dev/kfd and the render nodes, which ROCr maps memory from.
  int open_device() const;

  struct SharedPages {
    Pages pages;
    std::uint64_t file_offset;
  };

  // Zeroed pages that ROCr can map too. The offset is a multiple of `alignment`, a power of two.
  SharedPages allocate_shared(std::uint64_t size, std::uint64_t alignment = kPageSize);

  // Pages of kFreshMemoryWord, which take no time or memory until they are written.
  Pages allocate_private(std::uint64_t size);

  // The same at an address that ROCr has reserved, for device memory that the host sees. ROCr takes the pages away.
  Pages allocate_in_place(std::uint64_t address, std::uint64_t size);

  // The deleter of private pages.
  struct Release {
    std::uint64_t size = 0;
    bool replaced = false;  // a file has been mapped in their place

    void operator()(std::byte* pages) const;
  };

  // An offset at which the file has no bytes: ROCr may map it, but the host cannot touch it.
  static constexpr std::uint64_t kUnreachableOffset = std::uint64_t{1} << 60;
  // The offset of pages that are in place already. Mapping it does nothing.
  static constexpr std::uint64_t kInPlaceOffset = std::uint64_t{1} << 61;

 private:
  int junk_tile();
  void map_junk(std::byte* pages, std::uint64_t size);

  int device_file_;
  std::uint64_t device_file_size_ = kPageSize;  // ROCr takes an offset of 0 for "none"
  int junk_file_ = -1;
};

// Whether the kernel could pin this range of the process's memory for a GPU, which needs it mapped and writable.
bool can_pin(std::uint64_t address, std::uint64_t size);

}  // namespace cuvee::sim
