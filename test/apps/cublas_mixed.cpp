// /// app
// conda_alone = ["libcublas=13.1.0", "libcublas-dev=13.1.0"]
// package = "libcublas"
// nvcc = ["-lcublas", "-lcublasLt"]
// kernels = ["magma_sgemmEx", "epilogue", "cuvee_gemm_int8", "cuvee_gemm_f16", "wmma_tensorop_i161616gemm"]
// ///
//
// cuBLAS's products in mixed precision, single, batched and strided, and cuBLASLt's with a bias.

#include <cublasLt.h>

#include <cstdint>

#include "support/blas.h"

namespace {

// `Scale` is the type of alpha and beta.
template <class In, class Out, class Scale>
struct Precision {
  const char* name;
  cudaDataType in, out, scale;
  cublasComputeType_t compute;
  double tolerance;
};

struct Shape {
  cublasOperation_t op_a, op_b;
  int m, n, k;
  int padding;
};

// Every transpose, at sizes that suit tensor cores and at odd ones, and the shapes that have kernels of their own.
// The manual allows 8-bit integers only at leading dimensions that are multiples of 4.
template <class In>
std::vector<Shape> shapes() {
  std::vector<Shape> all;
  for (const auto op_a : operations<In>()) {
    for (const auto op_b : operations<In>()) {
      all.push_back({op_a, op_b, 64, 48, 96, 16});
      all.push_back(std::is_integral_v<In> ? Shape{op_a, op_b, 68, 44, 84, 4} : Shape{op_a, op_b, 67, 45, 83, 2});
    }
  }
  all.push_back({CUBLAS_OP_T, CUBLAS_OP_N, 132, 1, 56, 0});
  all.push_back({CUBLAS_OP_T, CUBLAS_OP_N, 12, 7, 2052, 0});
  all.push_back({CUBLAS_OP_T, CUBLAS_OP_N, 132, 133, 20, 0});
  return all;
}

Matrix side_by_side(const std::vector<Matrix>& matrices) {
  const int columns = matrices[0].columns;
  return {matrices[0].rows, columns * static_cast<int>(matrices.size()),
          [&](int i, int j) { return matrices[j / columns](i, j % columns); }};
}

// Matrices of one size, at a fixed stride.
template <class T>
struct Batch : Operand<T> {
  Batch(const std::vector<Matrix>& matrices, int padding)
      : Operand<T>(side_by_side(matrices), dense(side_by_side(matrices), padding)),
        stride(this->ld * matrices[0].columns),
        pointers(addresses(matrices.size())) {}

  std::vector<void*> addresses(std::size_t count) const {
    std::vector<void*> all(count);
    for (std::size_t index = 0; index < count; ++index) all[index] = static_cast<T*>(*this) + index * stride;
    return all;
  }

  long long stride;
  check::DeviceArray<void*> pointers;
};

// Checks that `call(a, b, c, alpha, beta)` makes each C `finish(alpha op(A) op(B) + beta C)`.
template <class In, class Out, class Scale, class Call>
void check_products(const Precision<In, Out, Scale>& precision, const Shape& shape, int count, const Call& call,
                    const std::function<Matrix(const Matrix&)>& finish = std::identity()) {
  const Scale alpha = std::is_integral_v<Scale> ? narrow<Scale>(1) : kAlpha<Scale>;
  const Scale beta = std::is_integral_v<Scale> ? narrow<Scale>(shape.n % 8 == 0 ? 0 : 1) : kBeta<Scale>;
  std::vector<Matrix> as, bs, cs, expected;
  for (int index = 0; index < count; ++index) {
    const Matrix a = random_matrix<In>(shape.m, shape.k), b = random_matrix<In>(shape.k, shape.n);
    as.push_back(apply(shape.op_a, a));
    bs.push_back(apply(shape.op_b, b));
    cs.push_back(random_matrix<Out>(shape.m, shape.n));
    expected.push_back(finish(widen(alpha) * (a * b) + widen(beta) * cs.back()));
  }
  const Batch<In> a(as, shape.padding), b(bs, shape.padding);
  const Batch<Out> c(cs, shape.padding);
  if (!CHECK_OK(call(a, b, c, &alpha, &beta)) || !CHECK(c.holds(side_by_side(expected), precision.tolerance))) {
    std::printf("for operations %d and %d, m %d, n %d, k %d\n", shape.op_a, shape.op_b, shape.m, shape.n, shape.k);
  }
}

template <class In, class Out, class Scale>
void gemm_ex(const Precision<In, Out, Scale>& p) {
  using I = const Batch<In>&;
  using O = const Batch<Out>&;
  using S = const Scale*;
  constexpr int kCount = 3;
  const auto for_shapes = [&](const char* name, int count, const auto& call) {
    cases::run(name + std::string(p.name), [&] {
      for (const Shape& s : shapes<In>()) {
        check_products(p, s, count, [&](I a, I b, O c, S alpha, S beta) { return call(s, a, b, c, alpha, beta); });
      }
    });
  };
  for_shapes("GemmEx_", 1, [&](const Shape& s, I a, I b, O c, S alpha, S beta) {
    return cublasGemmEx(blas(), s.op_a, s.op_b, s.m, s.n, s.k, alpha, a, p.in, a.ld, b, p.in, b.ld, beta, c, p.out,
                        c.ld, p.compute, CUBLAS_GEMM_DEFAULT);
  });
  for_shapes("GemmBatchedEx_", kCount, [&](const Shape& s, I a, I b, O c, S alpha, S beta) {
    return cublasGemmBatchedEx(blas(), s.op_a, s.op_b, s.m, s.n, s.k, alpha, a.pointers, p.in, a.ld, b.pointers, p.in,
                               b.ld, beta, c.pointers, p.out, c.ld, kCount, p.compute, CUBLAS_GEMM_DEFAULT);
  });
  for_shapes("GemmStridedBatchedEx_", kCount, [&](const Shape& s, I a, I b, O c, S alpha, S beta) {
    return cublasGemmStridedBatchedEx(blas(), s.op_a, s.op_b, s.m, s.n, s.k, alpha, a, p.in, a.ld, a.stride, b, p.in,
                                      b.ld, b.stride, beta, c, p.out, c.ld, c.stride, kCount, p.compute,
                                      CUBLAS_GEMM_DEFAULT_TENSOR_OP);
  });
}

// Enough tiles for each of a large GPU's processors, some of them whole, with scales in device memory.
void many_halves(const Precision<__half, __half, __half>& p) {
  cases::run("GemmStridedBatchedEx_many_tiles", [&] {
    constexpr int kCount = 32;
    const check::DeviceArray<__half> scales(std::vector{kAlpha<__half>, kBeta<__half>});
    CHECK_OK(cublasSetPointerMode(blas(), CUBLAS_POINTER_MODE_DEVICE));
    const Shape s{CUBLAS_OP_T, CUBLAS_OP_T, 131, 136, 40, 8};
    check_products(p, s, kCount, [&](const auto& a, const auto& b, const auto& c, const __half*, const __half*) {
      return cublasGemmStridedBatchedEx(blas(), s.op_a, s.op_b, s.m, s.n, s.k, scales, a, p.in, a.ld, a.stride, b, p.in,
                                        b.ld, b.stride, scales + 1, c, p.out, c.ld, c.stride, kCount, p.compute,
                                        CUBLAS_GEMM_DEFAULT);
    });
    CHECK_OK(cublasSetPointerMode(blas(), CUBLAS_POINTER_MODE_HOST));
  });
}

template <class T>
void set(cublasLtMatmulDesc_t product, cublasLtMatmulDescAttributes_t attribute, const T& value) {
  CHECK_OK(cublasLtMatmulDescSetAttribute(product, attribute, &value, sizeof value));
}

// With the first algorithm that the library's heuristic offers, or, without `ask`, with none.
template <class In, class Out, class Scale>
cublasStatus_t lt_product(const Precision<In, Out, Scale>& p, const Shape& s, cublasLtEpilogue_t epilogue,
                          const Batch<In>& a, const Batch<In>& b, const Batch<Out>& c, const Out* bias,
                          const Scale* alpha, const Scale* beta, bool ask = true) {
  constexpr std::size_t kWorkspaceSize = 1 << 20;
  const check::DeviceArray<char> workspace(kWorkspaceSize);
  cublasLtHandle_t handle = nullptr;
  REQUIRE_OK(cublasLtCreate(&handle));
  cublasLtMatmulDescOpaque_t product;
  CHECK_OK(cublasLtMatmulDescInit(&product, p.compute, p.scale));
  set(&product, CUBLASLT_MATMUL_DESC_TRANSA, s.op_a);
  set(&product, CUBLASLT_MATMUL_DESC_TRANSB, s.op_b);
  set(&product, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
  set(&product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, static_cast<const void*>(bias));
  const auto layout = [](cudaDataType type, cublasOperation_t op, int rows, int columns, int leading) {
    cublasLtMatrixLayoutOpaque_t result;
    if (op != CUBLAS_OP_N) std::swap(rows, columns);
    CHECK_OK(cublasLtMatrixLayoutInit(&result, type, rows, columns, leading));
    return result;
  };
  auto in_a = layout(p.in, s.op_a, s.m, s.k, a.ld), in_b = layout(p.in, s.op_b, s.k, s.n, b.ld);
  auto out = layout(p.out, CUBLAS_OP_N, s.m, s.n, c.ld);
  cublasLtMatmulPreferenceOpaque_t preference;
  CHECK_OK(cublasLtMatmulPreferenceInit(&preference));
  CHECK_OK(cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &kWorkspaceSize,
                                                sizeof kWorkspaceSize));
  cublasLtMatmulHeuristicResult_t choice{};
  int found = 0;
  cublasStatus_t status =
      cublasLtMatmulAlgoGetHeuristic(handle, &product, &in_a, &in_b, &out, &out, &preference, 1, &choice, &found);
  if (status == CUBLAS_STATUS_SUCCESS && CHECK(found == 1)) {
    status = cublasLtMatmul(handle, &product, alpha, a, &in_a, b, &in_b, beta, c, &out, c, &out,
                            ask ? &choice.algo : nullptr, workspace, kWorkspaceSize, nullptr);
  }
  CHECK_OK(cublasLtDestroy(handle));
  return status;
}

template <class In, class Out, class Scale>
void lt_with_bias(const Precision<In, Out, Scale>& p) {
  const auto check_epilogue = [&](const Shape& s, cublasLtEpilogue_t epilogue, double (*activation)(double)) {
    const Matrix bias = random_matrix<Out>(s.m);
    const Operand<Out> device_bias(bias);
    check_products(
        p, s, 1,
        [&](const auto& a, const auto& b, const auto& c, const Scale* alpha, const Scale* beta) {
          return lt_product<In, Out, Scale>(p, s, epilogue, a, b, c, device_bias, alpha, beta);
        },
        [&](const Matrix& c) {
          return Matrix(s.m, s.n, [&](int i, int j) { return activation((c(i, j) + bias(i)).real()); });
        });
  };
  cases::run("LtMatmul_" + std::string(p.name), [&] {
    for (const Shape& s : shapes<In>()) check_epilogue(s, CUBLASLT_EPILOGUE_BIAS, [](double x) { return x; });
    const Shape layer{CUBLAS_OP_T, CUBLAS_OP_N, 64, 48, 96, 0};
    check_epilogue(layer, CUBLASLT_EPILOGUE_RELU_BIAS, [](double x) { return std::max(x, 0.0); });
    if (std::is_same_v<Out, double>) return;  // the library's constants have only single precision
    check_epilogue(layer, CUBLASLT_EPILOGUE_GELU_BIAS,
                   [](double x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))); });
  });
}

void lt_integers(const Precision<std::int8_t, int, int>& p) {
  cases::run("LtMatmul_int8", [&] {
    for (bool ask = false; const Shape& s : shapes<std::int8_t>()) {
      ask = !ask;
      check_products(p, s, 1, [&](const auto& a, const auto& b, const auto& c, const int* alpha, const int* beta) {
        return lt_product<std::int8_t, int, int>(p, s, CUBLASLT_EPILOGUE_DEFAULT, a, b, c, nullptr, alpha, beta, ask);
      });
    }
  });
}

// On a stream, with 64-bit sizes, and with alpha and beta in device memory.
void typed_batch(const Precision<cuDoubleComplex, cuDoubleComplex, cuDoubleComplex>& p) {
  using Z = cuDoubleComplex;
  cases::run("ZgemmBatched", [&] {
    const Shape s{CUBLAS_OP_C, CUBLAS_OP_T, 67, 45, 83, 2};
    const auto array = [](const Batch<Z>& batch) { return reinterpret_cast<Z**>(batch.pointers.get()); };
    cudaStream_t stream = nullptr;
    CHECK_OK(cudaStreamCreate(&stream));
    CHECK_OK(cublasSetStream(blas(), stream));
    CHECK_OK(cublasSetPointerMode(blas(), CUBLAS_POINTER_MODE_DEVICE));
    const check::DeviceArray<Z> scales(std::vector{kAlpha<Z>, kBeta<Z>});
    check_products(p, s, 2, [&](const auto& a, const auto& b, const auto& c, const Z*, const Z*) {
      const auto with_leading = [&](int ldc) {
        return cublasZgemmBatched_64(blas(), s.op_a, s.op_b, s.m, s.n, s.k, scales, array(a), a.ld, array(b), b.ld,
                                     scales + 1, array(c), ldc, 2);
      };
      CHECK_STATUS(with_leading(s.m - 1), CUBLAS_STATUS_INVALID_VALUE);
      return with_leading(c.ld);
    });
    CHECK_OK(cublasSetPointerMode(blas(), CUBLAS_POINTER_MODE_HOST));
    CHECK_OK(cublasSetStream(blas(), nullptr));
    CHECK_OK(cudaStreamDestroy(stream));
  });
}

}  // namespace

int main(int argc, char** argv) {
  cases::choose(argc, argv);
  using Half = __half;
  using Brain = __nv_bfloat16;
  constexpr auto f16 = CUDA_R_16F, bf16 = CUDA_R_16BF, f32 = CUDA_R_32F, f64 = CUDA_R_64F;
  const Precision<float, float, float> single{"f32", f32, f32, f32, CUBLAS_COMPUTE_32F, 1e-5};
  const Precision<double, double, double> wide{"f64", f64, f64, f64, CUBLAS_COMPUTE_64F, 1e-14};
  const Precision<Half, Half, float> half{"f16", f16, f16, f32, CUBLAS_COMPUTE_32F, 2e-3};
  const Precision<Brain, Brain, float> brain{"bf16", bf16, bf16, f32, CUBLAS_COMPUTE_32F, 1.6e-2};
  const Precision<std::int8_t, int, int> bytes{"int8", CUDA_R_8I, CUDA_R_32I, CUDA_R_32I, CUBLAS_COMPUTE_32I, 0};
  using Z = cuDoubleComplex;
  const Precision<Z, Z, Z> complex{"c64", CUDA_C_64F, CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F, 1e-14};
  gemm_ex(single);
  gemm_ex(wide);
  gemm_ex(half);
  gemm_ex(brain);
  gemm_ex<float, float, float>({"tf32", f32, f32, f32, CUBLAS_COMPUTE_32F_FAST_TF32, 2e-3});
  const Precision<Half, Half, Half> all_half{"f16_summed_in_f16", f16, f16, f16, CUBLAS_COMPUTE_16F, 2e-2};
  gemm_ex(all_half);
  many_halves(all_half);
  gemm_ex<Half, float, float>({"f16_to_f32", f16, f32, f32, CUBLAS_COMPUTE_32F, 1e-5});
  gemm_ex<Brain, float, float>({"bf16_to_f32", bf16, f32, f32, CUBLAS_COMPUTE_32F, 1e-5});
  gemm_ex(bytes);
  gemm_ex(complex);
  gemm_ex<cuComplex, cuComplex, cuComplex>({"c32", CUDA_C_32F, CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F, 1e-5});
  gemm_ex<std::int8_t, float, float>({"int8_to_f32", CUDA_R_8I, f32, f32, CUBLAS_COMPUTE_32F, 1e-5});
  typed_batch(complex);
  lt_integers(bytes);
  lt_with_bias(single);
  lt_with_bias(wide);
  lt_with_bias(half);
  lt_with_bias(brain);
  return check::summary();
}
