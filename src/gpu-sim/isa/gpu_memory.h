#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

namespace cuvee::sim {

// Which atomics work on some memory. PCIe has only integer add, swap and compare-and-swap, and some slots have none.
enum class Atomics : std::uint8_t { all, of_pcie, none };

// A range of GPU addresses that is contiguous on the host too. Whatever is mapped can be read.
struct Mapping {
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  std::byte* host = nullptr;  // as aligned as `address`, up to a page
  bool writable = false;
  bool executable = false;
  std::shared_ptr<const void> owner;  // keeps `host` valid while a workgroup remembers the mapping
  Atomics atomics = Atomics::all;
};

// One GPU's page table. The driver implements it.
class GpuMemory {
 public:
  virtual ~GpuMemory() = default;

  // Called from any thread, and rarely: a workgroup remembers the answers.
  virtual std::optional<Mapping> find(std::uint64_t address) const = 0;

  // Call after removing a mapping or a permission. Workgroups forget what they remember before their next time slice.
  void flush_translations() { generation_.fetch_add(1, std::memory_order_release); }
  std::uint64_t generation() const { return generation_.load(std::memory_order_acquire); }

 private:
  std::atomic<std::uint64_t> generation_ = 0;
};

}  // namespace cuvee::sim
