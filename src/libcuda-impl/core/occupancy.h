#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "libcuda-impl/core/device.h"
#include "support/kernel_layout.h"

namespace cuvee::driver {

class Function;

inline std::uint32_t waves_in_block(const KernelLayout& kernel, std::uint32_t block_threads) {
  return (block_threads + kernel.wave_size - 1) / kernel.wave_size;
}

// How many blocks of a kernel a multiprocessor holds at once, as its registers, LDS, barriers and scratch allow.
// `stack` is what each thread gets on top of the kernel's own scratch.
std::uint32_t resident_blocks(const GpuTarget& target, const Multiprocessor& multiprocessor, const KernelLayout& kernel,
                              std::uint32_t block_threads, std::size_t dynamic_shared, std::size_t stack = 0);

// Zero for a block that the function cannot be launched with.
std::uint32_t resident_blocks(Function& function, std::uint32_t block_threads, std::size_t dynamic_shared);

struct BlockChoice {
  std::uint32_t threads = 0;
  std::uint32_t blocks = 0;  // per multiprocessor
};

// The largest of the block sizes that keep the most threads resident. A `limit` of zero is none, and so is an
// empty `dynamic_shared`. A huge kernel with launch bounds is not compiled for this, and may fit more blocks than
// stated.
BlockChoice best_block_size(Function& function, std::uint32_t limit,
                            const std::function<std::size_t(std::uint32_t threads)>& dynamic_shared);

// The most that each block can have while `blocks` of them stay resident.
std::size_t available_dynamic_shared(Function& function, std::uint32_t blocks, std::uint32_t block_threads);

}  // namespace cuvee::driver
