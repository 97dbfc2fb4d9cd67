// The products that cuBLAS cannot run from PTX, or only slowly:
//
// - 8-bit integers into 32-bit ones. Unless the inner dimension is long, it chooses a kernel without PTX, or none.
// - Complex doubles in a batch that is given by arrays of addresses. It has no kernel for a GPU that it does not know.
// - Those of f16 and bf16, which it computes without matrix instructions.
//
// Every other call goes to the library, as does one with invalid arguments, which it reports in its own way.

#include <cublas_v2.h>

#include <algorithm>
#include <cstdint>

#include "libcublas-impl/launch.h"
#include "loader/layered_library.h"

namespace cuvee::cublas {
namespace {

using loader::LayeredLibrary;
using Address = const void*;
using Type = cudaDataType;
using Operation = cublasOperation_t;

struct Stored {
  const void* address;
  cudaDataType type;
  long long leading;
  long long stride = 0;
};

struct Call {
  cublasHandle_t handle;
  Operation op_a, op_b;
  long long m, n, k;
  const void *alpha, *beta;
  Stored a, b, c;
  cublasComputeType_t compute;
  long long count = 1;
  bool by_address_arrays = false;
};

bool is_valid(const Call& call) {
  const auto fits = [](const Stored& matrix, Operation op, long long rows, long long columns) {
    return op >= CUBLAS_OP_N && op <= CUBLAS_OP_C &&
           matrix.leading >= std::max(op == CUBLAS_OP_N ? rows : columns, 1LL);
  };
  return call.handle != nullptr && call.alpha != nullptr && call.beta != nullptr && call.m > 0 && call.n > 0 &&
         call.k >= 0 && call.count > 0 && fits(call.a, call.op_a, call.m, call.k) &&
         fits(call.b, call.op_b, call.k, call.n) && fits(call.c, CUBLAS_OP_N, call.m, call.n);
}

// `Scale` is the type of alpha and beta. `product` has what is special to its kind.
template <class Scale, class AnyProduct>
cublasStatus_t multiply(const LayeredLibrary& library, const Call& call, AnyProduct product) {
  using Scalar = decltype(product.alpha);
  cudaStream_t stream = nullptr;
  cublasPointerMode_t mode{};
  cublasStatus_t status = CUVEE_ORIGINAL(library, cublasGetStream_v2)(call.handle, &stream);
  if (status == CUBLAS_STATUS_SUCCESS) status = CUVEE_ORIGINAL(library, cublasGetPointerMode_v2)(call.handle, &mode);
  if (status != CUBLAS_STATUS_SUCCESS) return status;

  const auto matrices = [](const Stored& stored, Operation op) {
    return Matrices{stored.address, stored.leading, stored.stride, op != CUBLAS_OP_N, op == CUBLAS_OP_C};
  };
  static_cast<Product<Scalar>&>(product) = {call.m,
                                            call.n,
                                            call.k,
                                            call.count,
                                            matrices(call.a, call.op_a),
                                            matrices(call.b, call.op_b),
                                            matrices(call.c, CUBLAS_OP_N),
                                            call.by_address_arrays};
  if (mode == CUBLAS_POINTER_MODE_DEVICE) {
    product.device_alpha = static_cast<const Scalar*>(call.alpha);
    product.device_beta = static_cast<const Scalar*>(call.beta);
  } else {
    product.alpha = *static_cast<const Scale*>(call.alpha);
    product.beta = *static_cast<const Scale*>(call.beta);
  }
  return launch(product, stream) == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

// A product with a vector is bound by memory, and the library has kernels for it. The pedantic types ask for no matrix
// instructions.
int take_halves(const LayeredLibrary& library, const Call& call) {
  HalfProduct product{};
  product.is_bfloat = call.a.type == CUDA_R_16BF;
  product.c_is_float = call.c.type == CUDA_R_32F;
  product.scales_are_halves = call.compute == CUBLAS_COMPUTE_16F;
  if ((call.a.type != CUDA_R_16F && !product.is_bfloat) || call.b.type != call.a.type ||
      (call.c.type != call.a.type && !product.c_is_float) || !is_valid(call) || call.m == 1 || call.n == 1) {
    return loader::kDeclined;
  }
  if (call.compute == CUBLAS_COMPUTE_32F) return multiply<float>(library, call, product);
  if (product.scales_are_halves && call.c.type == CUDA_R_16F) return multiply<__half>(library, call, product);
  return loader::kDeclined;
}

int take(const LayeredLibrary& library, const Call& call) {
  const auto has_types = [&](cudaDataType in, cudaDataType out, cublasComputeType_t plain,
                             cublasComputeType_t pedantic) {
    return call.a.type == in && call.b.type == in && call.c.type == out &&
           (call.compute == plain || call.compute == pedantic) && is_valid(call);
  };
  if (has_types(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, CUBLAS_COMPUTE_32I_PEDANTIC)) {
    return multiply<int>(library, call, Product<int>{});
  }
  if (call.by_address_arrays && has_types(CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F, CUBLAS_COMPUTE_64F_PEDANTIC)) {
    return multiply<Complex>(library, call, Product<Complex>{});
  }
  return take_halves(library, call);
}

}  // namespace

// Each function has a twin, NAME_64, whose sizes are 64 bits wide.
#define CUVEE_GEMM_FUNCTIONS(suffix, Size)                                                                          \
  CUVEE_REPLACEMENT int cuvee_cublasGemmEx##suffix(                                                                 \
      const LayeredLibrary& library, cublasHandle_t handle, Operation op_a, Operation op_b, Size m, Size n, Size k, \
      Address alpha, Address a, Type a_type, Size lda, Address b, Type b_type, Size ldb, Address beta, Address c,   \
      Type c_type, Size ldc, cublasComputeType_t compute) {                                                         \
    const Stored in_a{a, a_type, lda}, in_b{b, b_type, ldb}, out{c, c_type, ldc};                                   \
    return take(library, {handle, op_a, op_b, m, n, k, alpha, beta, in_a, in_b, out, compute});                     \
  }                                                                                                                 \
  CUVEE_REPLACEMENT int cuvee_cublasGemmBatchedEx##suffix(                                                          \
      const LayeredLibrary& library, cublasHandle_t handle, Operation op_a, Operation op_b, Size m, Size n, Size k, \
      Address alpha, Address a, Type a_type, Size lda, Address b, Type b_type, Size ldb, Address beta, Address c,   \
      Type c_type, Size ldc, Size count, cublasComputeType_t compute) {                                             \
    const Stored in_a{a, a_type, lda}, in_b{b, b_type, ldb}, out{c, c_type, ldc};                                   \
    return take(library, {handle, op_a, op_b, m, n, k, alpha, beta, in_a, in_b, out, compute, count, true});        \
  }                                                                                                                 \
  CUVEE_REPLACEMENT int cuvee_cublasGemmStridedBatchedEx##suffix(                                                   \
      const LayeredLibrary& library, cublasHandle_t handle, Operation op_a, Operation op_b, Size m, Size n, Size k, \
      Address alpha, Address a, Type a_type, Size lda, long long a_stride, Address b, Type b_type, Size ldb,        \
      long long b_stride, Address beta, Address c, Type c_type, Size ldc, long long c_stride, Size count,           \
      cublasComputeType_t compute) {                                                                                \
    const Stored in_a{a, a_type, lda, a_stride}, in_b{b, b_type, ldb, b_stride}, out{c, c_type, ldc, c_stride};     \
    return take(library, {handle, op_a, op_b, m, n, k, alpha, beta, in_a, in_b, out, compute, count});              \
  }                                                                                                                 \
  CUVEE_REPLACEMENT int cuvee_cublasZgemmBatched##suffix(                                                           \
      const LayeredLibrary& library, cublasHandle_t handle, Operation op_a, Operation op_b, Size m, Size n, Size k, \
      Address alpha, Address a, Size lda, Address b, Size ldb, Address beta, Address c, Size ldc, Size count) {     \
    return cuvee_cublasGemmBatchedEx##suffix(library, handle, op_a, op_b, m, n, k, alpha, a, CUDA_C_64F, lda, b,    \
                                             CUDA_C_64F, ldb, beta, c, CUDA_C_64F, ldc, count, CUBLAS_COMPUTE_64F); \
  }

CUVEE_GEMM_FUNCTIONS(, int)
CUVEE_GEMM_FUNCTIONS(_64, std::int64_t)

}  // namespace cuvee::cublas
