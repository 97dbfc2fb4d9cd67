#include "gpu-sim/kfd/storage.h"

#include <fcntl.h>
#include <linux/mman.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "gpu-sim/kfd/refusal.h"

namespace cuvee::sim {
namespace {

// Large allocations are copy-on-write views of one tile of junk, repeated. A whole card's memory then takes about a
// fifth of the mappings that Linux allows a process. Small ones come from the heap, and take none.
constexpr std::uint64_t kTileSize = 2 << 20;
constexpr std::uint64_t kLargestFromHeap = 64 << 10;

int create_file(const char* name) {
  const int file = memfd_create(name, MFD_CLOEXEC);
  if (file < 0) refuse(errno);
  return file;
}

std::byte* map_pages(void* address, std::uint64_t size, int flags, int file, std::uint64_t offset) {
  void* pages = mmap(address, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file, offset);
  if (pages == MAP_FAILED) refuse(ENOMEM);
  return static_cast<std::byte*>(pages);
}

void fill_with_junk(void* bytes, std::uint64_t size) {
  std::fill_n(static_cast<std::uint32_t*>(bytes), size / sizeof(std::uint32_t), kFreshMemoryWord);
}

bool can_write_page(std::uint64_t address) {
  return madvise(reinterpret_cast<void*>(address & ~(kPageSize - 1)), kPageSize, MADV_POPULATE_WRITE) == 0;
}

}  // namespace

Storage::Storage() : device_file_(create_file("cuvee-sim-device")) {}

Storage::~Storage() {
  close(device_file_);
  if (junk_file_ >= 0) close(junk_file_);
}

int Storage::open_device() const { return fcntl(device_file_, F_DUPFD_CLOEXEC, STDERR_FILENO + 1); }

Storage::SharedPages Storage::allocate_shared(std::uint64_t size, std::uint64_t alignment) {
  const std::uint64_t offset = (device_file_size_ + alignment - 1) & ~(alignment - 1);
  if (ftruncate(device_file_, offset + size) != 0) refuse(ENOMEM);
  device_file_size_ = offset + size;
  const auto release = [file = device_file_, offset, size](std::byte* pages) {
    munmap(pages, size);
    fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size);
  };
  return {Pages(map_pages(nullptr, size, MAP_SHARED, device_file_, offset), release), offset};
}

Pages Storage::allocate_private(std::uint64_t size) {
  if (size <= kLargestFromHeap) {
    void* bytes = std::aligned_alloc(kPageSize, size);
    if (bytes == nullptr) refuse(ENOMEM);
    fill_with_junk(bytes, size);
    return Pages(static_cast<std::byte*>(bytes), Release{size});
  }
  Pages pages(map_pages(nullptr, size, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), Release{size});
  map_junk(pages.get(), size);
  return pages;
}

Pages Storage::allocate_in_place(std::uint64_t address, std::uint64_t size) {
  Pages pages(Pages(), reinterpret_cast<std::byte*>(address));
  map_junk(pages.get(), size);
  return pages;
}

void Storage::map_junk(std::byte* pages, std::uint64_t size) {
  for (std::uint64_t offset = 0; offset < size; offset += kTileSize) {
    map_pages(pages + offset, std::min(kTileSize, size - offset), MAP_PRIVATE | MAP_FIXED, junk_tile(), 0);
  }
  // A child has no GPU, and would make every later write copy its page again.
  madvise(pages, size, MADV_DONTFORK);
}

void Storage::Release::operator()(std::byte* pages) const {
  constexpr int kAsTheHeapHas = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
  if (size > kLargestFromHeap) {
    munmap(pages, size);
  } else if (!replaced || mmap(pages, size, PROT_READ | PROT_WRITE, kAsTheHeapHas, -1, 0) != MAP_FAILED) {
    std::free(pages);
  }
}

int Storage::junk_tile() {
  if (junk_file_ >= 0) return junk_file_;
  const int file = create_file("cuvee-sim-junk");
  std::uint32_t block[4 * kPageSize];
  fill_with_junk(block, sizeof block);
  for (std::uint64_t written = 0; written < kTileSize; written += sizeof block) {
    if (write(file, block, sizeof block) != sizeof block) {
      close(file);
      refuse(ENOMEM);
    }
  }
  return junk_file_ = file;
}

bool can_pin(std::uint64_t address, std::uint64_t size) {
  if (msync(reinterpret_cast<void*>(address), size, MS_ASYNC) != 0) return false;
  // The test makes a page resident, so only the two ends get it. Linux has it from 5.14.
  static const bool can_test = can_write_page(reinterpret_cast<std::uint64_t>(&address));
  return !can_test || (can_write_page(address) && can_write_page(address + size - 1));
}

}  // namespace cuvee::sim
