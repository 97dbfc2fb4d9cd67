// cuBLASLt has one algorithm with PTX for products of 8-bit integers. It takes any size, but the library's heuristic
// offers it only for a long inner dimension. This layer chooses it whenever the library says that it can do the
// product.

#include <cublasLt.h>

#include <cstdint>
#include <optional>

#include "loader/layered_library.h"

namespace cuvee::cublas {
namespace {

using loader::LayeredLibrary;
using Layout = cublasLtMatrixLayout_t;
using Choice = cublasLtMatmulHeuristicResult_t;

// Its "forward-compatible" kernels, in cuBLASLt 12 and 13.
constexpr int kAlgorithm = 64;
constexpr std::uint32_t kTile = CUBLASLT_MATMUL_TILE_128x128;
constexpr std::uint32_t kStages = CUBLASLT_MATMUL_STAGES_32x2;

std::optional<Choice> choose(const LayeredLibrary& library, cublasLtHandle_t handle, cublasLtMatmulDesc_t product,
                             Layout a, Layout b, Layout c, Layout d) {
  if (handle == nullptr || product == nullptr || a == nullptr || b == nullptr || c == nullptr || d == nullptr)
    return {};
  const auto read = [](auto get, auto description, auto attribute) {
    int value = -1;
    get(description, attribute, &value, sizeof value, nullptr);
    return value;
  };
  const auto type = [&](Layout layout) {
    const auto get = CUVEE_ORIGINAL(library, cublasLtMatrixLayoutGetAttribute);
    return static_cast<cudaDataType>(read(get, layout, CUBLASLT_MATRIX_LAYOUT_TYPE));
  };
  const auto get = CUVEE_ORIGINAL(library, cublasLtMatmulDescGetAttribute);
  if (read(get, product, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE) != CUBLAS_COMPUTE_32I) return {};
  const auto scale = static_cast<cudaDataType>(read(get, product, CUBLASLT_MATMUL_DESC_SCALE_TYPE));

  cublasLtMatmulAlgo_t algorithm{};
  const auto init = CUVEE_ORIGINAL(library, cublasLtMatmulAlgoInit);
  const auto set = CUVEE_ORIGINAL(library, cublasLtMatmulAlgoConfigSetAttribute);
  const auto check = CUVEE_ORIGINAL(library, cublasLtMatmulAlgoCheck);
  Choice choice{};
  constexpr auto kOk = CUBLAS_STATUS_SUCCESS;
  if (init(handle, CUBLAS_COMPUTE_32I, scale, type(a), type(b), type(c), type(d), kAlgorithm, &algorithm) != kOk ||
      set(&algorithm, CUBLASLT_ALGO_CONFIG_TILE_ID, &kTile, sizeof kTile) != kOk ||
      set(&algorithm, CUBLASLT_ALGO_CONFIG_STAGES_ID, &kStages, sizeof kStages) != kOk ||
      check(handle, product, a, b, c, d, &algorithm, &choice) != kOk) {
    return {};
  }
  choice.algo = algorithm;
  return choice;
}

}  // namespace

CUVEE_REPLACEMENT int cuvee_cublasLtMatmulAlgoGetHeuristic(const LayeredLibrary& library, cublasLtHandle_t handle,
                                                           cublasLtMatmulDesc_t product, Layout a, Layout b, Layout c,
                                                           Layout d, cublasLtMatmulPreference_t, int wanted,
                                                           Choice* choices, int* found) {
  if (wanted < 1 || choices == nullptr || found == nullptr) return loader::kDeclined;
  const std::optional<Choice> choice = choose(library, handle, product, a, b, c, d);
  if (!choice) return loader::kDeclined;
  *choices = *choice;
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

// Without an algorithm, the library would ask its heuristic.
CUVEE_REPLACEMENT int cuvee_cublasLtMatmul(const LayeredLibrary& library, cublasLtHandle_t handle,
                                           cublasLtMatmulDesc_t product, const void* alpha, const void* a,
                                           Layout a_layout, const void* b, Layout b_layout, const void* beta,
                                           const void* c, Layout c_layout, void* d, Layout d_layout,
                                           const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                                           std::size_t workspace_size, cudaStream_t stream) {
  if (algorithm != nullptr) return loader::kDeclined;
  const std::optional<Choice> choice = choose(library, handle, product, a_layout, b_layout, c_layout, d_layout);
  if (!choice) return loader::kDeclined;
  return CUVEE_ORIGINAL(library, cublasLtMatmul)(handle, product, alpha, a, a_layout, b, b_layout, beta, c, c_layout, d,
                                                 d_layout, &choice->algo, workspace, workspace_size, stream);
}

}  // namespace cuvee::cublas
