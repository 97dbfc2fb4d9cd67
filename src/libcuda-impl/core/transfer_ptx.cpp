#include "libcuda-impl/core/transfer_ptx.h"

#include "support/format.h"

namespace cuvee::driver {
namespace {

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

std::string kernel_text(bool copies, std::uint64_t unit) {
  const std::string type = unit == kWidestUnit ? "v4.u32" : cuvee::format("u{}", unit * 8);
  std::string value = "%a";
  if (unit == 8) value = copies ? "%z" : "%from";
  if (unit == kWidestUnit) value = copies ? "{%a, %b, %c, %d}" : "{%a, %a, %a, %a}";
  const std::string fetch =
      copies ? cuvee::format("mad.lo.u64 %t, %y, %from_pitch, %from; add.u64 %t, %t, %x; ld.global.{} {}, [%t];", type,
                             value)
             : "cvt.u32.u64 %a, %from;";
  return cuvee::format(kKernel, transfer_kernel_name(copies, unit), unit, fetch, type, value);
}

}  // namespace

std::string transfer_kernel_name(bool copies, std::uint64_t unit) {
  return cuvee::format("cuvee_{}_{}", copies ? "copy" : "fill", unit);
}

jit::Image transfer_image() {
  std::string text = ".version 7.0\n.target sm_70\n.address_size 64\n";
  for (const std::uint64_t unit : {1, 2, 4, 8, 16}) text += kernel_text(true, unit) + kernel_text(false, unit);
  return jit::Image::from_bytes(std::move(text), "libcuda", 70);
}

}  // namespace cuvee::driver
