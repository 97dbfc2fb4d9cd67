// Tiled matrix products through nvcuda::wmma, with several warps and a loop over K.
#include <mma.h>

#include <type_traits>

#include "check.h"

namespace wmma = nvcuda::wmma;

constexpr int kRows = 64, kColumns = 64, kDepth = 48;

// D = A * B + 2 * C, with A by rows and B by columns. Each warp makes one tile, from a copy of B in shared memory.
template <int kM, int kN, class Factor, class Sum>
__global__ void multiply(const Factor* a, const Factor* b, Sum* c, int depth) {
  __shared__ __align__(32) Factor b_copy[kN * kDepth];
  for (int i = threadIdx.x; i < kN * depth; i += blockDim.x) b_copy[i] = b[blockIdx.x * kN * depth + i];
  __syncthreads();

  const int row = threadIdx.x / warpSize * kM;
  Sum* tile = c + row * kColumns + blockIdx.x * kN;
  wmma::fragment<wmma::accumulator, kM, kN, 16, Sum> sum;
  wmma::load_matrix_sync(sum, tile, kColumns, wmma::mem_row_major);
  for (Sum& element : sum.x) element *= 2;
  for (int k = 0; k < depth; k += 16) {
    wmma::fragment<wmma::matrix_a, kM, kN, 16, Factor, wmma::row_major> left;
    wmma::fragment<wmma::matrix_b, kM, kN, 16, Factor, wmma::col_major> right;
    wmma::load_matrix_sync(left, a + row * depth + k, depth);
    wmma::load_matrix_sync(right, b_copy + k, depth);
    wmma::mma_sync(sum, left, right, sum);
  }
  wmma::store_matrix_sync(tile, sum, kColumns, wmma::mem_row_major);
}

template <int kM, int kN, class Factor, class Sum>
bool matches_host() {
  const auto a = check::random_values<Factor>(kRows * kDepth, -8, 8);
  const auto b = check::random_values<Factor>(kColumns * kDepth, -8, 8);
  auto expected = check::random_values<Sum>(kRows * kColumns, -8, 8);
  const check::DeviceArray<Factor> device_a(a), device_b(b);
  const check::DeviceArray<Sum> device_c(expected);
  multiply<kM, kN, Factor, Sum><<<kColumns / kN, kRows / kM * 32>>>(device_a, device_b, device_c, kDepth);

  for (int i = 0; i < kRows * kColumns; ++i) {
    double sum = 2 * expected[i];
    for (int k = 0; k < kDepth; ++k) {
      sum += static_cast<float>(a[i / kColumns * kDepth + k]) * static_cast<float>(b[i % kColumns * kDepth + k]);
    }
    expected[i] = static_cast<Sum>(sum);
  }
  return check::same(device_c.read(), expected, std::is_integral_v<Sum> ? 0 : 0.002);
}

int main() {
  CHECK(matches_host<16, 16, half, float>());
  CHECK(matches_host<32, 8, half, float>());
  CHECK(matches_host<8, 32, __nv_bfloat16, float>());
  CHECK(matches_host<16, 16, signed char, int>());
  return check::summary();
}
