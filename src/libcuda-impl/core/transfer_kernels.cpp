#include "libcuda-impl/core/transfer_kernels.h"

#include <algorithm>
#include <bit>

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/function.h"
#include "libcuda-impl/core/library.h"
#include "libcuda-impl/core/stream.h"
#include "libcuda-impl/core/transfer_ptx.h"

namespace cuvee::driver {
namespace {

constexpr std::uint32_t kBlockThreads = 256;

Library& library() {
  static const auto* const instance = new std::shared_ptr(std::make_shared<Library>(transfer_image(), true));
  return **instance;
}

std::uint32_t blocks_for(std::uint64_t items, std::uint64_t per_block, std::uint64_t most) {
  return std::min((items + per_block - 1) / per_block, most);
}

void launch_units(Stream& stream, bool copies, const Copy& box) {
  const auto& [to, from, extent] = box;
  std::uint64_t bits = kWidestUnit | extent.width | to.address | (copies ? from.address : 0);
  if (extent.height > 1) bits |= to.pitch | from.pitch;
  if (extent.depth > 1) bits |= to.slice_pitch | from.slice_pitch;
  const std::uint64_t unit = bits & -bits;

  Context& context = stream.context();
  const std::shared_ptr<Function> function = library().kernel(transfer_kernel_name(copies, unit))->function_in(context);
  // A few blocks for each multiprocessor fill the GPU, and more would only repeat the set-up.
  const std::uint32_t enough_blocks = context.device().multiprocessor().count * 8;
  LaunchShape shape;
  shape.block[0] = std::bit_ceil(std::min<std::uint64_t>(extent.width / unit, kBlockThreads));
  shape.block[1] = std::min<std::uint64_t>(extent.height, kBlockThreads / shape.block[0]);
  shape.grid[0] = blocks_for(extent.width / unit, shape.block[0], enough_blocks);
  shape.grid[1] = blocks_for(extent.height, shape.block[1], enough_blocks / shape.grid[0]);
  for (std::size_t z = 0; z < extent.depth; z += kMaxGrid[2]) {
    shape.grid[2] = std::min<std::size_t>(extent.depth - z, kMaxGrid[2]);
    const std::uint64_t values[] = {to.address + z * to.slice_pitch,
                                    to.pitch,
                                    to.slice_pitch,
                                    from.address + z * from.slice_pitch,
                                    from.pitch,
                                    from.slice_pitch,
                                    extent.width,
                                    extent.height};
    const Parameters parameters{.packed = std::as_bytes(std::span(values))};
    stream.launch(*function, function->check(shape, parameters), shape, parameters);
  }
}

// A long row with ragged ends becomes three launches, so that its middle moves in the widest units.
void launch(Stream& stream, bool copies, const Copy& box) {
  const Extent& extent = box.extent;
  const bool long_row = extent.height == 1 && extent.depth == 1 && extent.width >= 4096;
  if (!long_row) return launch_units(stream, copies, box);
  const std::size_t head = -box.to.address % kWidestUnit;
  const std::size_t middle = (extent.width - head) / kWidestUnit * kWidestUnit;
  Copy part = box;
  for (const std::size_t width : {head, middle, extent.width - head - middle}) {
    part.extent.width = width;
    if (width != 0) launch_units(stream, copies, part);
    part.to.address += width;
    if (copies) part.from.address += width;
  }
}

}  // namespace

void launch_copy(Stream& stream, const Copy& copy) { launch(stream, true, copy); }

void launch_fill(Stream& stream, const Fill& fill) {
  std::uint64_t pattern = fill.value;
  for (unsigned bits = fill.element_size * 8; bits < 64; bits *= 2) {
    pattern = (pattern & ((std::uint64_t{1} << bits) - 1)) | pattern << bits;
  }
  launch(stream, false, {fill.to, {.address = pattern}, fill.extent});
}

}  // namespace cuvee::driver
