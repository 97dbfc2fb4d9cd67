// Uses the constructs that make compilers write unusual PTX. It needs no header, so that clang can build it too.
#ifndef __device__
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#endif

struct alignas(16) Wide {
  double x, y;
  char tag;
};

struct __attribute__((packed)) Unaligned {
  char tag;
  int* pointer;
};

using Step = int (*)(int);
extern "C" __device__ __attribute__((noinline)) int twice(int x) { return 2 * x; }
extern "C" __device__ __attribute__((noinline)) int factorial(int x) { return x > 1 ? x * factorial(x - 1) + 1 : 1; }
extern "C" __device__ __attribute__((noinline)) Wide swapped(Wide w) { return {w.y, w.x, w.tag}; }
extern "C" __device__ int elsewhere(int);

__device__ int counts[4] = {1, 2, 3};
__device__ int* second = &counts[1];
__device__ Unaligned unaligned = {'a', &counts[2]};
__device__ Step steps[] = {twice};
__constant__ float weights[2][2] = {{0.5F, -1.0F}, {2.0F}};

extern "C" __global__ void constructs(int* out, Wide wide, char small, Step step) {
  __shared__ int fixed[8];
  extern __shared__ int dynamic[];
  int local[5];
  for (int i = 0; i < 5; ++i) local[i] = out[i];
  fixed[small] = dynamic[small] + local[out[5]];
  int lane;
  asm volatile(
      "{ .reg .pred p; .reg .u32 t; mov.u32 t, %%laneid; setp.eq.u32 p, t, 0;\n"
      "@p bra DONE; add.u32 t, t, 1; DONE: mov.u32 %0, t; }"
      : "=r"(lane));
  switch (out[6]) {
    case 0: lane += steps[out[7]](lane); break;
    case 1: lane += step(lane); break;
    case 2: lane += factorial(lane); break;
    case 3: lane += elsewhere(*second); break;
    case 4: lane += *unaligned.pointer; break;
    default: lane += swapped(wide).x * weights[small][1];
  }
  out[0] = lane + fixed[out[8]];
}
