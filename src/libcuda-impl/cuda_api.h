#pragma once

// With this macro, cuda.h declares every version of each function under its exported name.
#define __CUDA_API_VERSION_INTERNAL  // NOLINT(bugprone-reserved-identifier)
#include <cuda.h>
