// The argument of the layer's kernels.
#pragma once

namespace cuvee::cublas {

struct Complex {
  double real, imaginary;
};

// One matrix of each product in a batch.
struct Matrices {
  const void* address;  // of the first matrix, or of an array with the address of each
  long long leading;
  long long stride;  // in elements, from one matrix to the next
  bool transposed = false;
  bool conjugated = false;
};

// C = alpha A B + beta C, `count` times over. The matrices are stored by columns.
template <class Scalar>
struct Product {
  long long m, n, k, count;
  Matrices a, b, c;
  bool by_address_arrays;
  Scalar alpha, beta;
  const Scalar *device_alpha, *device_beta;  // these count if they are not null
};

// A block of kSide x kSide threads computes a square tile of C.
inline constexpr int kSide = 16;
template <class Scalar>
inline constexpr int kTile = sizeof(Scalar) > sizeof(int) ? 64 : 128;

// A and B are both f16 or both bf16. So is C, unless it is f32.
struct HalfProduct : Product<float> {
  bool is_bfloat = false;
  bool c_is_float = false;
  bool scales_are_halves = false;  // those on the device
};

struct HalfTiling {
  int rows, columns, threads;
};
inline constexpr HalfTiling kLargeTiles = {128, 128, 256}, kSmallTiles = {32, 32, 64};

}  // namespace cuvee::cublas
