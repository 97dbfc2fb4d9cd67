#include "libcuda-impl/core/transfer_kernels.h"

#include <algorithm>
#include <bit>

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/function.h"
#include "libcuda-impl/core/library.h"
#include "libcuda-impl/core/stream.h"
#include "support/format.h"

namespace cuvee::driver {
namespace {

constexpr std::uint32_t kBlockThreads = 256;
constexpr std::uint64_t kWidestUnit = 16;

// Moves units of {1} bytes. The grid strides over each row and over the rows, and has a layer of blocks per slice.
// A fill has its pattern in place of the source's address.
constexpr std::string_view kKernel = R"(
.entry {0}(.param .u64 to, .param .u64 to_pitch, .param .u64 to_slice,
           .param .u64 from, .param .u64 from_pitch, .param .u64 from_slice,
           .param .u64 width, .param .u64 height) .maxntid 256
{{
  .reg .pred %done;
  .reg .b32 %a, %b, %c, %d;
  .reg .b64 %to, %to_pitch, %from, %from_pitch, %width, %height, %x, %first_x, %x_step, %y, %y_step, %z, %t;
  ld.param.u64 %to, [to];
  ld.param.u64 %to_pitch, [to_pitch];
  ld.param.u64 %from, [from];
  ld.param.u64 %from_pitch, [from_pitch];
  ld.param.u64 %width, [width];
  ld.param.u64 %height, [height];
  mov.u32 %a, %ctaid.z;
  cvt.u64.u32 %z, %a;
  ld.param.u64 %t, [to_slice];
  mad.lo.u64 %to, %z, %t, %to;
  ld.param.u64 %t, [from_slice];
  mad.lo.u64 %from, %z, %t, %from;
  mov.u32 %a, %ctaid.x;
  mov.u32 %b, %ntid.x;
  mov.u32 %c, %tid.x;
  mov.u32 %d, %nctaid.x;
  mad.lo.u32 %a, %a, %b, %c;
  mul.wide.u32 %first_x, %a, {1};
  mul.lo.u32 %d, %d, %b;
  mul.wide.u32 %x_step, %d, {1};
  mov.u32 %a, %ctaid.y;
  mov.u32 %b, %ntid.y;
  mov.u32 %c, %tid.y;
  mov.u32 %d, %nctaid.y;
  mad.lo.u32 %a, %a, %b, %c;
  cvt.u64.u32 %y, %a;
  mul.wide.u32 %y_step, %d, %b;
  setp.ge.u64 %done, %first_x, %width;
  @%done bra END;
ROW:
  setp.ge.u64 %done, %y, %height;
  @%done bra END;
  mov.u64 %x, %first_x;
UNIT:
  {2}
  mad.lo.u64 %t, %y, %to_pitch, %to;
  add.u64 %t, %t, %x;
  st.global.{3} [%t], {4};
  add.u64 %x, %x, %x_step;
  setp.ge.u64 %done, %x, %width;
  @!%done bra UNIT;
  add.u64 %y, %y, %y_step;
  bra ROW;
END:
  ret;
}}
)";

std::string kernel_name(bool copies, std::uint64_t unit) {
  return cuvee::format("cuvee_{}_{}", copies ? "copy" : "fill", unit);
}

std::string kernel_text(bool copies, std::uint64_t unit) {
  const std::string type = unit == kWidestUnit ? "v4.u32" : cuvee::format("u{}", unit * 8);
  std::string value = "%a";
  if (unit == 8) value = copies ? "%z" : "%from";
  if (unit == kWidestUnit) value = copies ? "{%a, %b, %c, %d}" : "{%a, %a, %a, %a}";
  const std::string fetch =
      copies ? cuvee::format("mad.lo.u64 %t, %y, %from_pitch, %from; add.u64 %t, %t, %x; ld.global.{} {}, [%t];", type,
                             value)
             : "cvt.u32.u64 %a, %from;";
  return cuvee::format(kKernel, kernel_name(copies, unit), unit, fetch, type, value);
}

Library& library() {
  static const auto* const instance = [] {
    std::string text = ".version 7.0\n.target sm_70\n.address_size 64\n";
    for (const std::uint64_t unit : {1, 2, 4, 8, 16}) text += kernel_text(true, unit) + kernel_text(false, unit);
    return new std::shared_ptr(std::make_shared<Library>(jit::Image::from_bytes(std::move(text), "libcuda", 70), true));
  }();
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
  const std::shared_ptr<Function> function = library().kernel(kernel_name(copies, unit))->function_in(context);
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
