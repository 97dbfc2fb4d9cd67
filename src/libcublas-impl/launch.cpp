#include "libcublas-impl/launch.h"

#include <algorithm>
#include <mutex>
#include <type_traits>

namespace cuvee::cublas {
namespace {

constexpr char kPtx[] = {
#include "cublas_kernels.inc"
    0};
constexpr char kHalfPtx[] = {
#include "cublas_half_kernels.inc"
    0};

// Each block takes several tiles if there are more.
constexpr long long kMaxBlocks = 1 << 20;

// A library belongs to no context, so one serves the whole process.
template <const char* kText>
CUresult find_kernel(CUkernel* kernel, const char* name) {
  static std::mutex mutex;
  static CUlibrary library = nullptr;
  const std::lock_guard lock(mutex);
  if (library == nullptr) {
    const CUresult result = cuLibraryLoadData(&library, kText, nullptr, nullptr, 0, nullptr, nullptr, 0);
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

template <class Scalar>
long long count_tiles(const Product<Scalar>& product, int rows, int columns) {
  return (product.m + rows - 1) / rows * ((product.n + columns - 1) / columns) * product.count;
}

template <const char* kText>
CUresult launch_tiles(const char* name, long long tiles, unsigned threads, void* product, CUstream stream) {
  CUkernel kernel = nullptr;
  CUresult result = ensure_context();
  if (result == CUDA_SUCCESS) result = find_kernel<kText>(&kernel, name);
  if (result != CUDA_SUCCESS) return result;
  const auto blocks = static_cast<unsigned>(std::min(tiles, kMaxBlocks));
  return cuLaunchKernel(reinterpret_cast<CUfunction>(kernel), blocks, 1, 1, threads, 1, 1, 0, stream, &product,
                        nullptr);
}

// Large tiles do more with each byte that they read, but only if they are mostly full and there is one for each
// processor.
bool suits_large_tiles(const HalfProduct& product) {
  CUdevice device = 0;
  int processors = 0;
  if (ensure_context() != CUDA_SUCCESS || cuCtxGetDevice(&device) != CUDA_SUCCESS ||
      cuDeviceGetAttribute(&processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device) != CUDA_SUCCESS) {
    return false;
  }
  return product.m > kLargeTiles.rows / 2 && product.n > kLargeTiles.columns / 2 &&
         count_tiles(product, kLargeTiles.rows, kLargeTiles.columns) >= processors;
}

}  // namespace

template <class Scalar>
CUresult launch(Product<Scalar> product, CUstream stream) {
  return launch_tiles<kPtx>(std::is_same_v<Scalar, int> ? "cuvee_gemm_int8" : "cuvee_gemm_complex",
                            count_tiles(product, kTile<Scalar>, kTile<Scalar>), kSide * kSide, &product, stream);
}

CUresult launch(HalfProduct product, CUstream stream) {
  constexpr const char* kNames[2][2] = {{"cuvee_gemm_f16_small", "cuvee_gemm_f16_large"},
                                        {"cuvee_gemm_bf16_small", "cuvee_gemm_bf16_large"}};
  const bool is_large = suits_large_tiles(product);
  const HalfTiling& tiling = is_large ? kLargeTiles : kSmallTiles;
  return launch_tiles<kHalfPtx>(kNames[product.is_bfloat][is_large], count_tiles(product, tiling.rows, tiling.columns),
                                tiling.threads, &product, stream);
}

template CUresult launch(Product<int>, CUstream);
template CUresult launch(Product<Complex>, CUstream);

}  // namespace cuvee::cublas
