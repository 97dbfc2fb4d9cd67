#include "libcublas-impl/launch.h"

#include <algorithm>
#include <mutex>
#include <type_traits>

namespace cuvee::cublas {
namespace {

constexpr char kPtx[] = {
#include "cublas_kernels.inc"
    0};

// Each block takes several tiles if there are more.
constexpr long long kMaxBlocks = 1 << 20;

// A library belongs to no context, so one serves the whole process.
CUresult find_kernel(CUkernel* kernel, const char* name) {
  static std::mutex mutex;
  static CUlibrary library = nullptr;
  const std::lock_guard lock(mutex);
  if (library == nullptr) {
    const CUresult result = cuLibraryLoadData(&library, kPtx, nullptr, nullptr, 0, nullptr, nullptr, 0);
    if (result != CUDA_SUCCESS) return result;
  }
  return cuLibraryGetKernel(kernel, library, name);
}

// As the runtime does for a thread that has not chosen a device.
CUresult ensure_context() {
  CUcontext context = nullptr;
  CUresult result = cuCtxGetCurrent(&context);
  if (result != CUDA_SUCCESS || context != nullptr) return result;
  result = cuDevicePrimaryCtxRetain(&context, 0);
  return result != CUDA_SUCCESS ? result : cuCtxSetCurrent(context);
}

}  // namespace

template <class Scalar>
CUresult launch(Product<Scalar> product, CUstream stream) {
  CUkernel kernel = nullptr;
  CUresult result = ensure_context();
  if (result == CUDA_SUCCESS) {
    result = find_kernel(&kernel, std::is_same_v<Scalar, int> ? "cuvee_gemm_int8" : "cuvee_gemm_complex");
  }
  if (result != CUDA_SUCCESS) return result;
  const auto tiles = [](long long size) { return (size + kTile<Scalar> - 1) / kTile<Scalar>; };
  const auto blocks = static_cast<unsigned>(std::min(tiles(product.m) * tiles(product.n) * product.count, kMaxBlocks));
  void* parameters[] = {&product};
  return cuLaunchKernel(reinterpret_cast<CUfunction>(kernel), blocks, 1, 1, kSide * kSide, 1, 1, 0, stream, parameters,
                        nullptr);
}

template CUresult launch(Product<int>, CUstream);
template CUresult launch(Product<Complex>, CUstream);

}  // namespace cuvee::cublas
