// For functions that the kernels and the host's references share.
#pragma once

#if defined(__HIP__) || defined(__CUDACC__)
#define PORTABLE __device__ __forceinline__
#else
#define PORTABLE inline
#endif
