#pragma once

#include <cstdint>
#include <functional>

#include "libcuda-impl/cuda_api.h"

namespace cuvee::driver {

// What a program has said about a page of managed memory. The pages stay in host memory whatever it says, so this is
// kept only for the program to read back.
struct PageAdvice {
  bool read_mostly = false;
  CUmemLocation preferred{};
  CUmemLocation last_prefetch{};
  std::uint64_t accessed_by = 0;  // bit 0 is the host, and bit n + 1 is device n
};

// Throws unless the range lies in one managed allocation.
void for_each_page(std::uint64_t address, std::size_t size, const std::function<void(PageAdvice&)>& action);

// What holds for all the range's pages.
PageAdvice common_advice(std::uint64_t address, std::size_t size);

}  // namespace cuvee::driver
