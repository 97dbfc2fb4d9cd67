// What runtime_compilation.cpp links against, as an object file, an archive and a fatbinary of LTO-IR.
__device__ int offset = 5;
extern "C" __device__ int transform(int value) { return value * value; }
