#include "cuvee/nvidia_libraries.h"

#include <fnmatch.h>

#include <string>

namespace cuvee::commands {
namespace {

using enum Support;

constexpr std::string_view kFromPtx = "runs from its own PTX";
constexpr std::string_view kHostOnly = "runs on the host alone";
constexpr std::string_view kNotTried = "has not been tried on cuvee";
constexpr std::string_view kOfDriver = "belongs to NVIDIA's driver, and cuvee has nothing in its place";

// The first that matches counts. A wheel may add a hash to a name, after a hyphen.
constexpr NvidiaLibrary kLibraries[] = {
    {"libcuda.so*", replaced, "is replaced by cuvee's"},
    {"libnvidia-ml.so*", replaced, "is replaced by cuvee's, which has no sensors or settings"},
    {"libcudart[.-]*", works, "runs unchanged"},
    {"libnvrtc-builtins[.-]*", works, kHostOnly},
    {"libnvrtc[.-]*", works, "gives PTX in place of cubins under `cuvee run`"},
    {"libnvJitLink[.-]*", works, "gives PTX in place of cubins under `cuvee run`"},
    {"libnvToolsExt[.-]*", works, kHostOnly},
    {"libnvvm[.-]*", works, kHostOnly},
    {"libcublas[.-]*", works, kFromPtx, true, "libcuvee-cublas.so"},
    {"libcublasLt[.-]*", works, kFromPtx, true},
    {"libcufft[.-]*", works, kFromPtx, true},
    {"libcurand[.-]*", works, kFromPtx, true},
    {"libcusolver[.-]*", works, kFromPtx, true},
    {"libcusparse[.-]*", works, kFromPtx, true},
    {"libcudnn*", untested, "has barely been tried on cuvee"},
    {"libnccl[.-]*", missing, "does not run on cuvee yet"},
    {"libnvcuvid.*", missing, kOfDriver},
    {"libnvoptix.*", missing, kOfDriver},
    {"libnvidia-*", missing, kOfDriver},
    {"libcufftw[.-]*", untested, kNotTried},
    {"libcufile*", untested, kNotTried},
    {"libcupti[.-]*", untested, kNotTried},
    {"libcusolverMg[.-]*", untested, kNotTried},
    {"libcusparseLt[.-]*", untested, kNotTried},
    {"libcutensor*", untested, kNotTried},
    {"libnpp[cis]*", untested, kNotTried},
    {"libnvblas[.-]*", untested, kNotTried},
    {"libnvinfer*", untested, kNotTried},
    {"libnvjpeg*", untested, kNotTried},
    {"libnvshmem*", untested, kNotTried},
};

}  // namespace

const NvidiaLibrary* find_nvidia_library(std::string_view path) {
  const std::string name(path.substr(path.rfind('/') + 1));
  if (name.find(".so") == std::string::npos) return nullptr;
  for (const NvidiaLibrary& library : kLibraries) {
    if (fnmatch(library.pattern, name.c_str(), 0) == 0) return &library;
  }
  return nullptr;
}

}  // namespace cuvee::commands
