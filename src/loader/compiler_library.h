// What the loader's hook (libcuvee-loader.so) and the layer over NVRTC and nvJitLink (libcuvee-rtc.so) agree on.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace cuvee::loader {

struct CompilerFunction {
  std::string_view name;
  // The program's calls then go to the layer's cuvee_NAME, which takes a CompilerLibrary before NAME's own parameters.
  bool is_replaced = true;
};

// Those that the layer replaces or calls. Each takes at most five integers or pointers, and returns a status.
inline constexpr auto kCompilerFunctions = std::to_array<CompilerFunction>({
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
  return std::ranges::find(kCompilerFunctions, name, &CompilerFunction::name) - kCompilerFunctions.begin();
}

// One loaded NVRTC or nvJitLink. A process may have several, of different versions.
struct CompilerLibrary {
  std::array<void*, kCompilerFunctions.size()> originals;  // null for a function that it lacks
};

}  // namespace cuvee::loader

// NVIDIA's own NAME in `library`, with the type that its header gives it.
#define CUVEE_ORIGINAL(library, name) \
  reinterpret_cast<decltype(&(name))>(std::get<cuvee::loader::index_of(#name)>((library).originals))

#define CUVEE_REPLACEMENT extern "C" [[gnu::visibility("default")]]
