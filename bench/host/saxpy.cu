// Both nvcc and clang build this.
#include "../kernels/device.h"

KERNEL saxpy(int n, float a, const float* x, float* y) {
  const int i = thread_number();
  if (i < n) y[i] += a * x[i];
}
