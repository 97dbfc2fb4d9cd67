// For clang: as CUDA, and as C++ for the NVPTX target, which is the way that Rust's compilers go.

#ifdef __CUDA__
#define WORK __attribute__((device))
#define KERNEL __attribute__((global))
#else
#define KERNEL __attribute__((nvptx_kernel))
#endif

#include "work.h"

extern "C" KERNEL void run(long long* out, Settings settings) {
  const int index = __nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x();
  out[index] = work(settings, index);
}
