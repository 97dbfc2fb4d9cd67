#pragma once

#include <cublas_v2.h>

#include "operand.h"

// The routine for T. A complex one may have another name than the real one.
#define BLAS2(real, complex) pick<T>(cublasS##real, cublasD##real, cublasC##complex, cublasZ##complex)
#define BLAS(name) BLAS2(name, name)
#define COMPLEX_BLAS(name) pick<T>(nullptr, nullptr, cublasC##name, cublasZ##name)

inline cublasHandle_t blas() {
  static cublasHandle_t handle = nullptr;
  if (handle == nullptr) REQUIRE_OK(cublasCreate(&handle));
  return handle;
}

template <class T>
std::vector<cublasOperation_t> operations() {
  if (kIsComplex<T>) return {CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C};
  return {CUBLAS_OP_N, CUBLAS_OP_T};
}

// Each operation is its own inverse.
inline Matrix apply(cublasOperation_t operation, const Matrix& a) {
  if (operation == CUBLAS_OP_N) return a;
  return operation == CUBLAS_OP_T ? transposed(a) : adjoint(a);
}

inline cublasFillMode_t fill_mode(bool upper) { return upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER; }

// Equal to its transpose if `mirror` is CUBLAS_OP_T, and to its adjoint if that is CUBLAS_OP_C.
template <class T>
Matrix random_symmetric(int size, cublasOperation_t mirror) {
  const Matrix a = random_matrix<T>(size, size);
  return a + apply(mirror, a);
}

// A triangular matrix that is well conditioned, as it is stored and as a routine is to read it.
struct Triangular {
  Matrix stored, meant;
};

template <class T>
Triangular random_triangular(int size, int width, bool upper, cublasDiagType_t kind) {
  const Matrix rest = banded(random_matrix<T>(size, size), upper ? -1 : width, upper ? width : -1);
  const Matrix small = 0.125 * rest;
  const Matrix stored = small + diagonal(random_matrix<T>(size)) + 3 * identity(size);
  return {stored, kind == CUBLAS_DIAG_UNIT ? small + identity(size) : stored};
}
