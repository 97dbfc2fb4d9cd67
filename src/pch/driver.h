// The precompiled header of libcuda.
#include "libcuda-impl/cuda_api.h"
#include "std.h"
