// What the loader's hook (libcuvee-loader.so) and the layers over NVIDIA's libraries agree on. libcuvee-rtc.so is
// the layer over NVRTC and nvJitLink, and libcuvee-cublas.so the one over cuBLAS and cuBLASLt.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace cuvee::loader {

constexpr std::string_view file_name(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

// A wheel may have renamed the library, as in libnvrtc-672ee683.so.11.2.
constexpr bool has_layer(std::string_view path) {
  const std::string_view name = file_name(path);
  return name.starts_with("libnvrtc") || name.starts_with("libnvJitLink") || name.starts_with("libcublas");
}

struct LayeredFunction {
  std::string_view name;
  // The program's calls then go to the layer's cuvee_NAME, which takes a LayeredLibrary before NAME's own parameters.
  bool is_replaced = true;
};

// What a replacement returns to have NVIDIA's own function called in its place.
inline constexpr int kDeclined = -1;

// Those that a layer replaces or calls. Each takes at most 24 integers or pointers, and returns a status.
inline constexpr auto kLayeredFunctions = std::to_array<LayeredFunction>({
    {"cublasGemmBatchedEx"},
    {"cublasGemmBatchedEx_64"},
    {"cublasGemmEx"},
    {"cublasGemmEx_64"},
    {"cublasGemmStridedBatchedEx"},
    {"cublasGemmStridedBatchedEx_64"},
    {"cublasZgemmBatched"},
    {"cublasZgemmBatched_64"},
    {"cublasGetPointerMode_v2", false},
    {"cublasGetStream_v2", false},
    {"cublasLtMatmul"},
    {"cublasLtMatmulAlgoGetHeuristic"},
    {"cublasLtMatmulAlgoCheck", false},
    {"cublasLtMatmulAlgoConfigSetAttribute", false},
    {"cublasLtMatmulAlgoInit", false},
    {"cublasLtMatmulDescGetAttribute", false},
    {"cublasLtMatrixLayoutGetAttribute", false},
    {"nvrtcCompileProgram"},
    {"nvrtcDestroyProgram"},
    {"nvrtcGetCUBIN"},
    {"nvrtcGetCUBINSize"},
    {"nvrtcGetPTX", false},
    {"nvrtcGetPTXSize", false},
    {"nvJitLinkAddData"},
    {"nvJitLinkAddFile"},
    {"nvJitLinkComplete"},
    {"nvJitLinkCreate"},
    {"nvJitLinkDestroy"},
    {"nvJitLinkGetErrorLog"},
    {"nvJitLinkGetErrorLogSize"},
    {"nvJitLinkGetLinkedCubin"},
    {"nvJitLinkGetLinkedCubinSize"},
    {"nvJitLinkGetLinkedPtx"},
    {"nvJitLinkGetLinkedPtxSize"},
});

// The table's size if the name is not in it.
constexpr std::size_t index_of(std::string_view name) {
  return std::ranges::find(kLayeredFunctions, name, &LayeredFunction::name) - kLayeredFunctions.begin();
}

// One loaded library of NVIDIA's. A process may have several, of different versions.
struct LayeredLibrary {
  std::array<void*, kLayeredFunctions.size()> originals;  // null for a function that it lacks
};

}  // namespace cuvee::loader

// NVIDIA's own NAME in `library`, with the type that its header gives it.
#define CUVEE_ORIGINAL(library, name) \
  reinterpret_cast<decltype(&(name))>(std::get<cuvee::loader::index_of(#name)>((library).originals))

#define CUVEE_REPLACEMENT extern "C" [[gnu::visibility("default")]]
