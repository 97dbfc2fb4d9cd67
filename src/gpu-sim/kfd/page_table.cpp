#include "gpu-sim/kfd/page_table.h"

#include <algorithm>
#include <mutex>

namespace cuvee::sim {

bool PageTable::map(const Mapping& mapping) {
  const std::unique_lock lock(mutex_);
  const auto next = mappings_.lower_bound(mapping.address + mapping.size);
  if (next != mappings_.begin()) {
    const Mapping& previous = std::prev(next)->second;
    if (previous.address + previous.size > mapping.address) return false;
  }
  mappings_.emplace_hint(next, mapping.address, mapping);
  return true;
}

void PageTable::unmap(std::uint64_t address) {
  const std::unique_lock lock(mutex_);
  mappings_.erase(address);
  flush_translations();
}

std::optional<Mapping> PageTable::find(std::uint64_t address) const {
  const std::shared_lock lock(mutex_);
  const auto next = mappings_.upper_bound(address);
  if (next == mappings_.begin()) return std::nullopt;
  const Mapping& mapping = std::prev(next)->second;
  if (address - mapping.address >= mapping.size) return std::nullopt;
  return mapping;
}

std::span<std::byte> PageTable::prefix(std::uint64_t address, std::uint64_t size, Access access) const {
  const std::optional<Mapping> mapping = find(address);
  if (!mapping) throw PageFault{address};
  if (access == Access::write && !mapping->writable) throw PageFault{.address = address, .mapped = true};
  const std::uint64_t offset = address - mapping->address;
  return {mapping->host + offset, std::min(size, mapping->size - offset)};
}

}  // namespace cuvee::sim
