// /// app
// conda_alone = ["libcublas=12.9", "libcublas-dev=12.9"]
// package = "libcublas"
// nvcc = ["-lcublas"]
// kernels = ["axpy", "gemv", "trsv", "sgemm", "dgemm", "cgemm", "zgemm"]
// ///
//
// The same as for cuBLAS 13, with the version that most Python wheels use.

#include "cublas.cpp"
