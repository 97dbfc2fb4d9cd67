#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <shared_mutex>
#include <span>
#include <string>

#include "gpu-sim/isa/gpu_memory.h"

namespace cuvee::sim {

// Thrown when the packet processor or a copy engine uses an address that it may not.
struct PageFault {
  std::uint64_t address = 0;
  bool mapped = false;  // the page is there, and the permission is missing
  bool execute = false;
};

enum class Access { read, write };

// What one GPU can reach. Thread-safe.
class PageTable final : public GpuMemory {
 public:
  // Returns false if any of its addresses is taken.
  bool map(const Mapping& mapping);
  void unmap(std::uint64_t address);

  std::optional<Mapping> find(std::uint64_t address) const override;

  // Where an address lies, in words: in or beside which allocation.
  std::string describe(std::uint64_t address) const;

  // The host's view of as many of these bytes as lie in one mapping. It is valid until the time slice or poll ends.
  std::span<std::byte> prefix(std::uint64_t address, std::uint64_t size, Access access) const;

  template <class T>
  T& at(std::uint64_t address, Access access) const {
    const std::span<std::byte> bytes = prefix(address, sizeof(T), access);
    if (bytes.size() < sizeof(T)) throw PageFault{address + bytes.size()};
    return *reinterpret_cast<T*>(bytes.data());
  }

 private:
  mutable std::shared_mutex mutex_;
  std::map<std::uint64_t, Mapping> mappings_;                    // by address
  std::deque<std::pair<std::uint64_t, std::uint64_t>> removed_;  // the last few addresses and sizes, newest first
};

// For the fields that the host and the GPU share.
template <class T>
std::atomic_ref<T> shared(const volatile T& field) {
  return std::atomic_ref<T>(const_cast<T&>(field));
}

}  // namespace cuvee::sim
