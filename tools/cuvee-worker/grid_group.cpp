// Numba, and CUDA C++ from before 11.0, wait for the whole grid by calling libcudadevrt, which calls the driver. These
// functions are PTX, and linked like any other, so that the translator sees their barriers and their waiting loop.

#include "cuvee-worker/grid_group.h"

#include <algorithm>

namespace cuvee::worker {
namespace {

// The handle is the cooperative launch's workspace, or null. Its second word is shared with the barrier that CUDA's
// headers inline, so it is used as they do: the blocks together add 2^31, and each waits until the top bit has changed.
// With bit 0 of the flags, the caller is one thread of its block, and sees to the block's own barriers.
constexpr const char* kText = R"(.version 6.0
.target sm_70
.address_size 64

.weak .func (.param .b64 handle) __cuda_syscall_CGS_get_intrinsic_handle(.param .b32 scope) {
  .reg .b32 %high, %low;
  .reg .b64 %workspace;
  mov.b32 %high, %envreg1;
  mov.b32 %low, %envreg2;
  mov.b64 %workspace, {%low, %high};
  st.param.b64 [handle], %workspace;
  ret;
}

.weak .func (.param .b32 status) __cuda_syscall_CGS_sync(.param .b64 handle, .param .b32 flags) {
  .reg .pred %whole_block, %follows, %first_block, %waiting;
  .reg .b32 %flags, %x, %y, %z, %amount, %before, %now;
  .reg .b64 %workspace;
  ld.param.b64 %workspace, [handle];
  ld.param.b32 %flags, [flags];
  and.b32 %flags, %flags, 1;
  setp.eq.u32 %whole_block, %flags, 0;
  @%whole_block barrier.sync 0;
  mov.u32 %x, %tid.x;
  mov.u32 %y, %tid.y;
  mov.u32 %z, %tid.z;
  or.b32 %x, %x, %y;
  or.b32 %x, %x, %z;
  setp.ne.and.u32 %follows, %x, 0, %whole_block;
  @%follows bra arrived;

  mov.u32 %x, %ctaid.x;
  mov.u32 %y, %ctaid.y;
  mov.u32 %z, %ctaid.z;
  or.b32 %x, %x, %y;
  or.b32 %x, %x, %z;
  setp.eq.u32 %first_block, %x, 0;
  mov.u32 %x, %nctaid.x;
  mov.u32 %y, %nctaid.y;
  mov.u32 %z, %nctaid.z;
  mul.lo.u32 %x, %x, %y;
  mul.lo.u32 %x, %x, %z;
  sub.u32 %amount, 0x80000001, %x;
  selp.u32 %amount, %amount, 1, %first_block;
  atom.release.gpu.add.u32 %before, [%workspace+4], %amount;
wait:
  ld.acquire.gpu.u32 %now, [%workspace+4];
  xor.b32 %now, %now, %before;
  setp.ge.s32 %waiting, %now, 0;
  @%waiting bra wait;

arrived:
  @%whole_block barrier.sync 0;
  st.param.b32 [status], 0;
  ret;
}
)";

}  // namespace

std::optional<ptx::Module> grid_group_functions(std::span<const ptx::Module> parts) {
  const auto needs_them = [](const ptx::Module& part) {
    const ptx::Function* sync = part.find_function("__cuda_syscall_CGS_sync");
    return sync != nullptr && !sync->has_body;
  };
  if (std::ranges::none_of(parts, needs_them)) return {};
  return ptx::Module(kText, "cuvee's grid barrier");
}

}  // namespace cuvee::worker
