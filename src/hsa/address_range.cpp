#include "hsa/address_range.h"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>

#include "hsa/system.h"
#include "support/error.h"

namespace cuvee::hsa {
namespace {

constexpr std::size_t kSmallRange = std::size_t{64} << 20;

void* reserve_with_rocr(std::size_t size, std::size_t alignment, std::uint64_t wish) {
  void* start = nullptr;
  check(rocr().hsa_amd_vmem_address_reserve_align(&start, size, wish, alignment, 0), "reserve addresses");
  return start;
}

// Mere addresses cannot be read.
bool rocr_reserves_memory() {
  static const bool answer = [] {
    const std::size_t page = getpagesize();
    void* start = reserve_with_rocr(page, page, 0);
    char byte = 0;
    const iovec to{&byte, 1}, from{start, 1};
    const bool readable = process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1 || errno != EFAULT;
    rocr().hsa_amd_vmem_address_free(start, page);
    return readable;
  }();
  return answer;
}

void* hold(void* hint, std::size_t size) {
  return mmap(hint, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

bool hold_exactly(void* start, std::size_t size) {
  void* held = hold(start, size);
  if (held != start && held != MAP_FAILED) munmap(held, size);
  return held == start;
}

void* hold_aligned(std::size_t size, std::size_t alignment) {
  auto* padded = static_cast<char*>(hold(nullptr, size + alignment));
  if (padded == MAP_FAILED) fail(ErrorKind::out_of_memory, "cannot reserve {} bytes of addresses", size);
  const std::size_t before = -reinterpret_cast<std::uintptr_t>(padded) & (alignment - 1);
  if (before != 0) munmap(padded, before);
  munmap(padded + before + size, alignment - before);
  return padded + before;
}

}  // namespace

AddressRange::AddressRange(std::size_t size, std::size_t alignment, std::uint64_t wish) : size_(size) {
  if (size <= kSmallRange || !rocr_reserves_memory()) {
    start_ = reserve_with_rocr(size, alignment, wish);
    return;
  }
  holder_ = Holder::cuvee;
  start_ = reinterpret_cast<void*>(wish);
  if (wish == 0 || !hold_exactly(start_, size)) start_ = hold_aligned(size, alignment);
}

AddressRange::~AddressRange() {
  if (holder_ == Holder::rocr) rocr().hsa_amd_vmem_address_free(start_, size_);
  if (holder_ == Holder::cuvee) munmap(start_, size_);
}

AddressRange::Part::Part(AddressRange& range, std::uint64_t address, std::size_t size)
    : range_(range), start_(reinterpret_cast<void*>(address)), size_(size) {
  if (range.holder_ == Holder::rocr) return;
  if (range.holder_ == Holder::cuvee) {
    munmap(start_, size);
    void* reserved = nullptr;
    if (rocr().hsa_amd_vmem_address_reserve_align(&reserved, size, address, getpagesize(), 0) == HSA_STATUS_SUCCESS) {
      if (reserved == start_) return;
      rocr().hsa_amd_vmem_address_free(reserved, size);
    }
    take_back();
  }
  fail(ErrorKind::out_of_memory, "ROCr cannot reserve the {} bytes at {:#x}", size, address);
}

AddressRange::Part::~Part() {
  if (range_.holder_ == Holder::rocr) return;
  rocr().hsa_amd_vmem_address_free(start_, size_);
  take_back();
}

void AddressRange::Part::take_back() {
  if (!hold_exactly(start_, size_)) range_.holder_ = Holder::lost;
}

}  // namespace cuvee::hsa
