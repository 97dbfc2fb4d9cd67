#include "libcuda-impl/core/occupancy.h"

#include <algorithm>

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/function.h"

namespace cuvee::driver {
namespace {

// LDS is handed out in units of this size, which is larger where there is more of it.
std::uint32_t lds_granule(const GpuTarget& target) { return target.lds_bytes > (64 << 10) ? 1280 : 1024; }

// A kernel with this much PTX takes many seconds to compile, and nearly always all the registers that it may have.
constexpr std::uint32_t kHugePtxSize = 1 << 20;

KernelLayout hungriest_layout(const GpuTarget& target) {
  constexpr std::uint32_t kMostRdnaVgprs = 256;
  return {.group_segment_size = target.lds_bytes,
          .vgprs = target.is_rdna() ? kMostRdnaVgprs : target.vgprs_per_simd,
          .wave_size = target.wave_size};
}

BlockChoice best_of(std::uint32_t most, const std::function<std::uint32_t(std::uint32_t threads)>& blocks_of) {
  BlockChoice best;
  for (std::uint32_t rounded = align_up(most, kWarpSize); rounded > 0; rounded -= kWarpSize) {
    const std::uint32_t threads = std::min(rounded, most);
    const std::uint32_t blocks = blocks_of(threads);
    if (threads * blocks > best.threads * best.blocks) best = {threads, blocks};
  }
  return best;
}

// ROCr gives each compute unit scratch for so many waves, and fewer if that would not fit the aperture.
constexpr std::uint32_t kScratchWavesPerUnit = 32;
constexpr std::uint64_t kScratchAperture = std::uint64_t{4} << 30;

std::uint32_t waves_with_scratch(const GpuTarget& target, const Multiprocessor& multiprocessor,
                                 std::uint64_t bytes_per_wave) {
  const std::uint64_t fitting = kScratchAperture / align_up(bytes_per_wave, 1024) / multiprocessor.count;
  return std::min<std::uint64_t>(fitting, std::uint64_t{kScratchWavesPerUnit} * target.units_per_processor());
}

}  // namespace

std::uint32_t resident_blocks(const GpuTarget& target, const Multiprocessor& multiprocessor, const KernelLayout& kernel,
                              std::uint32_t block_threads, std::size_t dynamic_shared, std::size_t stack) {
  const std::uint32_t waves_per_simd = target.waves_per_simd(kernel.wave_size, kernel.vgprs, kernel.sgprs);
  const std::uint32_t waves_per_block = waves_in_block(kernel, block_threads);
  std::uint32_t blocks = std::min(multiprocessor.max_blocks, waves_per_simd * multiprocessor.simds / waves_per_block);
  if (const std::size_t lds = align_up(kernel.group_segment_size + dynamic_shared, lds_granule(target)); lds != 0) {
    blocks = std::min<std::size_t>(blocks, multiprocessor.lds_size / lds);
  }
  if (const std::uint64_t scratch = kernel.private_segment_size + stack; scratch != 0) {
    blocks = std::min(blocks, waves_with_scratch(target, multiprocessor, scratch * kernel.wave_size) / waves_per_block);
  }
  return blocks;
}

std::uint32_t resident_blocks(Function& function, std::uint32_t block_threads, std::size_t dynamic_shared) {
  if (block_threads > function.max_block_threads()) return 0;
  const KernelLayout& layout = function.layout(block_threads);
  if (dynamic_shared > function.max_dynamic_shared()) return 0;
  const Device& device = function.module().context().device();
  // The answer has to hold for other variants too, and one that is made to fit it may need scratch.
  const std::uint32_t stack = std::max(dynamic_stack(layout, function.module().context()), 1U);
  const std::uint32_t blocks =
      resident_blocks(*device.gpu().target, device.multiprocessor(), layout, block_threads, dynamic_shared, stack);
  // The registers may be those of a smaller block's variant. Code for this block would use few enough to fit.
  return std::max(blocks, 1U);
}

BlockChoice best_block_size(Function& function, std::uint32_t limit,
                            const std::function<std::size_t(std::uint32_t threads)>& dynamic_shared) {
  const auto limited = [&](std::uint32_t threads) { return limit != 0 ? std::min(limit, threads) : threads; };
  // Some programs ask this of every kernel as they start, and then launch a few.
  if (const jit::KernelDescription& kernel = function.kernel().description();
      kernel.ptx_size >= kHugePtxSize && !dynamic_shared) {
    const Device& device = function.module().context().device();
    const GpuTarget& target = *device.gpu().target;
    return best_of(limited(kernel.most_threads()), [&](std::uint32_t threads) {
      return resident_blocks(target, device.multiprocessor(), hungriest_layout(target), threads, 0);
    });
  }
  return best_of(limited(function.max_block_threads()), [&](std::uint32_t threads) {
    return resident_blocks(function, threads, dynamic_shared ? dynamic_shared(threads) : 0);
  });
}

std::size_t available_dynamic_shared(Function& function, std::uint32_t blocks, std::uint32_t block_threads) {
  require(resident_blocks(function, block_threads, 0) >= blocks);
  const Device& device = function.module().context().device();
  const std::uint32_t share = device.multiprocessor().lds_size / blocks, granule = lds_granule(*device.gpu().target);
  return std::min(share / granule * granule - function.layout().group_segment_size, function.max_dynamic_shared());
}

}  // namespace cuvee::driver
