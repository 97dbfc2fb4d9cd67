#include "libcuda-impl/core/advice.h"

#include <mutex>
#include <optional>

#include "libcuda-impl/core/address_space.h"

namespace cuvee::driver {
namespace {

constexpr std::size_t kPageSize = 4096;

void keep_if_same(CUmemLocation& common, const CUmemLocation& other) {
  if (common.type != other.type || common.id != other.id) common = {};
}

}  // namespace

void for_each_page(std::uint64_t address, std::size_t size, const std::function<void(PageAdvice&)>& action) {
  const AllocationPtr allocation = address_space().find(address);
  require(allocation && allocation->kind == MemoryKind::managed);
  const std::size_t offset = allocation->offset_of(address);
  require(size != 0 && size <= allocation->size - offset);
  static auto* const mutex = new std::mutex;
  const std::lock_guard lock(*mutex);
  allocation->advice.resize(align_up(allocation->size, kPageSize) / kPageSize);
  for (std::size_t page = offset / kPageSize; page * kPageSize < offset + size; ++page)
    action(allocation->advice[page]);
}

PageAdvice common_advice(std::uint64_t address, std::size_t size) {
  std::optional<PageAdvice> common;
  for_each_page(address, size, [&](const PageAdvice& page) {
    if (!common) common = page;
    common->read_mostly &= page.read_mostly;
    common->accessed_by &= page.accessed_by;
    keep_if_same(common->preferred, page.preferred);
    keep_if_same(common->last_prefetch, page.last_prefetch);
  });
  return *common;
}

}  // namespace cuvee::driver
