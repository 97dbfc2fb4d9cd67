#include "gpu-sim/isa/address_cache.h"

#include <algorithm>
#include <cstring>

#include "gpu-sim/isa/wave_fault.h"

namespace cuvee::sim::isa {
namespace {

[[noreturn]] void raise_access_fault(u64 address, Permission permission, bool mapped) {
  // Page tables cover 47 bits at each end of the address space.
  const bool in_hole = address >> 47 != 0 && ~address >> 47 != 0;
  const char* action = permission == Permission::read ? "read" : permission == Permission::write ? "write" : "execute";
  const char* reason = mapped ? "its mapping does not allow that" : "it is not mapped to the GPU";
  throw WaveFault{{
      .kind = in_hole ? FaultKind::aperture : FaultKind::memory,
      .message = cuvee::format("cannot {} address {:#x}: {}", action, address, reason),
      .address = address,
      .mapped = mapped,
      .write = permission == Permission::write,
      .execute = permission == Permission::execute,
  }};
}

}  // namespace

void AddressCache::refresh() {
  const u64 current = memory_.generation();
  if (current != generation_) mappings_.clear();
  generation_ = current;
}

const Mapping& AddressCache::find(u64 address, Permission permission) {
  if (permission == Permission::read && last_ < mappings_.size()) {
    const Mapping& last = mappings_[last_];
    if (address - last.address < last.size) return last;
  }
  auto place = std::ranges::upper_bound(mappings_, address, {}, &Mapping::address);
  if (place != mappings_.begin() && address - place[-1].address < place[-1].size) {
    --place;
  } else {
    std::optional<Mapping> found = memory_.find(address);
    if (!found) raise_access_fault(address, permission, false);
    place = std::ranges::upper_bound(mappings_, found->address, {}, &Mapping::address);
    place = mappings_.insert(place, std::move(*found));
  }
  if ((permission == Permission::write && !place->writable) ||
      (permission == Permission::execute && !place->executable)) {
    raise_access_fault(address, permission, true);
  }
  last_ = place - mappings_.begin();
  return *place;
}

void AddressCache::read(u64 address, std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const Mapping& mapping = find(address, Permission::read);
    const u64 offset = address - mapping.address, count = std::min<u64>(bytes.size(), mapping.size - offset);
    std::memcpy(bytes.data(), mapping.host + offset, count);
    address += count;
    bytes = bytes.subspan(count);
  }
}

void AddressCache::write(u64 address, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const Mapping& mapping = find(address, Permission::write);
    const u64 offset = address - mapping.address, count = std::min<u64>(bytes.size(), mapping.size - offset);
    std::memcpy(mapping.host + offset, bytes.data(), count);
    address += count;
    bytes = bytes.subspan(count);
  }
}

}  // namespace cuvee::sim::isa
