#pragma once

#include <cstddef>

// The one function that libcuvee-sim.so exports. Open the library with dlopen and look it up by kAttachSymbol.
//
// It puts simulated GPUs below a loaded ROCr, in place of the kernel driver. Call it once, before hsa_init.
//   rocr        ROCr's handle from dlopen
//   gpus        the GPUs' names, separated by commas: "gfx1100,gfx1030"
//   stats_path  the file that gets a JSON line per dispatch; null or empty for none
// It returns false if it cannot attach, with a message for the user in `error`.
extern "C" __attribute__((visibility("default"))) bool cuvee_sim_attach(void* rocr, const char* gpus,
                                                                        const char* stats_path, char* error,
                                                                        std::size_t error_size);

namespace cuvee::sim {

inline constexpr const char* kLibraryName = "libcuvee-sim.so";
inline constexpr const char* kAttachSymbol = "cuvee_sim_attach";
using AttachFunction = decltype(&cuvee_sim_attach);

}  // namespace cuvee::sim
