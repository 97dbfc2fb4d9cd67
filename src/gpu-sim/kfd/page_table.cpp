#include "gpu-sim/kfd/page_table.h"

#include <algorithm>
#include <mutex>

#include "support/format.h"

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
  if (const auto removed = mappings_.extract(address)) {
    constexpr std::size_t kRemembered = 1024;
    if (removed_.size() == kRemembered) removed_.pop_back();
    removed_.emplace_front(address, removed.mapped().size);
  }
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

std::string PageTable::describe(std::uint64_t address) const {
  const auto say = [&](std::uint64_t distance, std::string_view side, std::uint64_t start, std::uint64_t size) {
    return cuvee::format("{:#x} is {} bytes {} the allocation at {:#x}, whose pages hold {} bytes", address, distance,
                         side, start, size);
  };
  if (const auto own = find(address)) return say(address - own->address, "into", own->address, own->size);
  const std::shared_lock lock(mutex_);
  const auto next = mappings_.upper_bound(address);
  const Mapping* before = next == mappings_.begin() ? nullptr : &std::prev(next)->second;
  const Mapping* after = next == mappings_.end() ? nullptr : &next->second;
  const std::uint64_t past = before == nullptr ? UINT64_MAX : address - (before->address + before->size);
  const std::uint64_t ahead = after == nullptr ? UINT64_MAX : after->address - address;

  // Addresses are used again, so it can be both in a freed allocation and just past a live one.
  std::string text;
  for (const auto& [start, size] : removed_) {
    if (text.empty() && address - start < size) text = say(address - start, "into", start, size) + " and were freed. ";
  }
  constexpr std::uint64_t kFar = std::uint64_t{1} << 36;
  if (std::min(past, ahead) >= kFar) return text + cuvee::format("No allocation is near {:#x}", address);
  return text + (past <= ahead ? say(past, "past the end of", before->address, before->size)
                               : say(ahead, "before", after->address, after->size));
}

std::span<std::byte> PageTable::prefix(std::uint64_t address, std::uint64_t size, Access access) const {
  const std::optional<Mapping> mapping = find(address);
  if (!mapping) throw PageFault{address};
  if (access == Access::write && !mapping->writable) throw PageFault{.address = address, .mapped = true};
  const std::uint64_t offset = address - mapping->address;
  return {mapping->host + offset, std::min(size, mapping->size - offset)};
}

}  // namespace cuvee::sim
