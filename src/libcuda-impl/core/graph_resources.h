#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "libcuda-impl/core/address_space.h"
#include "libcuda-impl/core/fence.h"

// What graphs keep alive.
namespace cuvee::driver {

// Lets go of `resource` once the fence has been passed, on another thread if that is not now.
void release_after(FencePtr fence, std::shared_ptr<void> resource);

// The memory of an allocation node. It is had when the node is made, so that its address never changes, and lasts
// while a graph names it or it is live: from a launch of the node until it is freed.
class GraphMemory : public Lender, public std::enable_shared_from_this<GraphMemory> {
 public:
  static std::shared_ptr<GraphMemory> create(const Device& device, std::size_t size);
  // Throws if the address is not that of an allocation node.
  static std::shared_ptr<GraphMemory> at(std::uint64_t address);
  ~GraphMemory() override;

  const Allocation& allocation() const { return *allocation_; }
  bool live();
  void set_live(bool live);
  void take_back(const AllocationPtr& allocation, Stream* stream) override;

  struct Usage {
    std::uint64_t now = 0, highest = 0;
  };
  static Usage usage(const Device& device);
  static void reset_highest_usage(const Device& device);

 private:
  AllocationPtr allocation_;
  std::mutex mutex_;
  std::shared_ptr<GraphMemory> self_while_live_;
};

// A program's resource, whose destructor runs when the program and all graphs have released it.
class UserObject : public Handled<UserObject, CUuserObject, CUDA_ERROR_INVALID_VALUE> {
 public:
  UserObject(CUhostFn destructor, void* data, unsigned references)
      : destructor_(destructor), data_(data), references_(references) {}

  void retain(std::uint64_t count) { references_ += count; }
  void release(std::uint64_t count);

 private:
  const CUhostFn destructor_;
  void* const data_;
  std::atomic<std::uint64_t> references_;
};

}  // namespace cuvee::driver
