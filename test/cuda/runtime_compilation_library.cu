// What runtime_compilation.cpp links against, as an object file, an archive and a fatbinary of LTO-IR,
// and what it loads as a cubin.
__device__ int offset = 5;
extern "C" __device__ int transform(int value) { return value * value; }

#ifdef WITH_KERNEL
extern "C" __global__ void apply(int* values) { values[threadIdx.x] = transform(values[threadIdx.x]) + offset; }
#endif
