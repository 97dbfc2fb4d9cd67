// The manual's small program: y = a * x + y, five times, checked on the host. Usage: saxpy [COUNT]

#include <cstdio>
#include <cstdlib>
#include <vector>

extern "C" __global__ void saxpy(int count, float a, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = a * x[i] + y[i];
}

static void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "saxpy: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

int main(int argc, char** argv) {
  constexpr int kRounds = 5, kBlock = 256;
  const long count = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 4096;
  if (count < 1 || count > 1 << 30) {
    std::fputs("usage: saxpy [COUNT]\n", stderr);
    return 2;
  }
  std::vector<float> values(count);
  for (int i = 0; i < count; ++i) values[i] = i % 1000;
  const std::size_t size = count * sizeof(float);

  float *x = nullptr, *y = nullptr;
  check(cudaMalloc(&x, size));
  check(cudaMalloc(&y, size));
  check(cudaMemcpy(x, values.data(), size, cudaMemcpyHostToDevice));
  check(cudaMemset(y, 0, size));
  for (int round = 0; round < kRounds; ++round) saxpy<<<(count + kBlock - 1) / kBlock, kBlock>>>(count, 2, x, y);
  check(cudaGetLastError());
  check(cudaMemcpy(values.data(), y, size, cudaMemcpyDeviceToHost));

  int wrong = 0;
  for (int i = 0; i < count; ++i) wrong += values[i] != kRounds * 2 * (i % 1000);
  std::printf("%d of %ld results are wrong\n", wrong, count);
  return wrong == 0 ? 0 : 1;
}
