// What inspect and precompile are tried on. With LIBRARY it is the part that has `triple`, and without it the program,
// which takes the size of a block and checks its results.

#include <cstdio>
#include <cstdlib>

void launch_triple(int* values, int threads);

#ifdef LIBRARY

namespace maths {
template <int kFactor>
__global__ void triple(int* values) {
  values[threadIdx.x] *= kFactor;
}
}  // namespace maths

void launch_triple(int* values, int threads) { maths::triple<3><<<1, threads>>>(values); }

#else

__global__ void number(int* values, int* sum) {
  values[threadIdx.x] += blockDim.x + threadIdx.x;
  atomicAdd(sum, threadIdx.x);
}

int main(int, char** argv) {
  constexpr int kMost = 1024;
  const int threads = std::strtol(argv[1], nullptr, 10);
  int* values = nullptr;
  cudaMalloc(&values, (kMost + 1) * sizeof(int));
  cudaMemset(values, 0, (kMost + 1) * sizeof(int));
  cudaFuncAttributes attributes{};
  cudaFuncGetAttributes(&attributes, number);
  number<<<1, threads>>>(values, values + kMost);
  launch_triple(values, threads);
  static int results[kMost + 1];
  bool is_right = cudaMemcpy(results, values, sizeof results, cudaMemcpyDeviceToHost) == cudaSuccess;
  for (int i = 0; i < threads; ++i) is_right &= results[i] == 3 * (threads + i);
  is_right &= results[kMost] == threads * (threads - 1) / 2;
  std::puts(is_right ? "right" : "wrong");
  return is_right ? 0 : 1;
}

#endif
