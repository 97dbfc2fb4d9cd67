#pragma once

#include <cstddef>
#include <cstdint>

namespace cuvee::hsa {

// Addresses that memory can be mapped at. It needs has_virtual_memory().
//
// Programs reserve far more than they map: llama.cpp 32 GiB for each pool. ROCr 6.3 allocates and pins host memory for
// all that it reserves. With such a ROCr a large range is held here, and ROCr is lent only the parts that are mapped.
class AddressRange {
 public:
  // A part of the range, which can be mapped while this lasts. Calls for one range must not overlap in time.
  class Part {
   public:
    Part(AddressRange& range, std::uint64_t address, std::size_t size);
    ~Part();
    Part(const Part&) = delete;
    Part& operator=(const Part&) = delete;

   private:
    void take_back();

    AddressRange& range_;
    void* start_;
    std::size_t size_;
  };

  // It starts at `wish` if that is free.
  AddressRange(std::size_t size, std::size_t alignment, std::uint64_t wish);
  ~AddressRange();
  AddressRange(const AddressRange&) = delete;
  AddressRange& operator=(const AddressRange&) = delete;

  std::uint64_t address() const { return reinterpret_cast<std::uint64_t>(start_); }
  std::size_t size() const { return size_; }

 private:
  // Addresses are free for a moment when they change hands. If another thread's mmap gets them, the range is `lost`.
  enum class Holder { rocr, cuvee, lost };

  void* start_ = nullptr;
  std::size_t size_;
  Holder holder_ = Holder::rocr;
};

}  // namespace cuvee::hsa
