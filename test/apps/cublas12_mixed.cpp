// /// app
// conda_alone = ["libcublas=12.9", "libcublas-dev=12.9"]
// package = "libcublas"
// nvcc = ["-lcublas", "-lcublasLt"]
// kernels = ["magma_sgemmEx", "epilogue", "cuvee_gemm_int8", "wmma_tensorop_i161616gemm"]
// ///
//
// The same as for cuBLAS 13, with the version that most Python wheels use.

#include "cublas_mixed.cpp"
