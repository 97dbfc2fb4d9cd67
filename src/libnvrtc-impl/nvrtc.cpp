// A program that compiles for sm_86 wants a cubin, which holds no PTX. Its NVRTC is told to compile for compute_86,
// which also saves the time of ptxas, and the "cubin" is a fatbinary of the PTX. Unlike a made-up ELF file, that also
// loads on NVIDIA's driver, should the program keep it on disk.

#include <nvrtc.h>

#include <span>
#include <string>
#include <vector>

#include "fatbin/writer.h"
#include "loader/layered_library.h"
#include "support/handle_table.h"
#include "support/log.h"

namespace cuvee::nvrtc {
namespace {

using loader::LayeredLibrary;

struct Cubin {
  std::string bytes;
};
using Cubins = HandleTable<Cubin>;

// Returns whether the options asked for a cubin, which they then no longer do.
bool ask_for_ptx(std::span<std::string> options) {
  // These have another kind of output, for any architecture.
  for (const std::string_view option : options) {
    if (option == "-dlto" || option.ends_with("-dlink-time-opt") || option.ends_with("-optix-ir")) return false;
  }
  bool wants_cubin = false;
  for (std::size_t index = 0; index < options.size(); ++index) {
    const std::string_view name = std::string_view(options[index]).substr(0, options[index].find('='));
    if (name != "-arch" && name != "--gpu-architecture") continue;
    const std::size_t start = name.size() < options[index].size() ? name.size() + 1 : 0;
    if (start == 0 && ++index == options.size()) break;
    constexpr std::string_view kReal = "sm_";
    wants_cubin = std::string_view(options[index]).substr(start).starts_with(kReal);
    if (wants_cubin) options[index].replace(start, kReal.size(), "compute_");
  }
  return wants_cubin;
}

nvrtcResult keep_cubin(const LayeredLibrary& library, nvrtcProgram program) {
  std::size_t size = 0;
  if (const nvrtcResult result = CUVEE_ORIGINAL(library, nvrtcGetPTXSize)(program, &size)) return result;
  std::string ptx(size, '\0');
  if (const nvrtcResult result = CUVEE_ORIGINAL(library, nvrtcGetPTX)(program, ptx.data())) return result;
  ptx.resize(ptx.find_last_not_of('\0') + 1);
  // There is none if only the syntax was to be checked.
  if (!ptx.empty()) Cubins::set(program, std::make_shared<Cubin>(fatbin::wrap_ptx(ptx)));
  return NVRTC_SUCCESS;
}

nvrtcResult compile(const LayeredLibrary& library, nvrtcProgram program, int count, const char* const* given) {
  const auto original = CUVEE_ORIGINAL(library, nvrtcCompileProgram);
  Cubins::erase(program);
  if (count <= 0 || given == nullptr || std::find(given, given + count, nullptr) != given + count) {
    return original(program, count, given);
  }
  std::vector<std::string> options(given, given + count);
  if (!ask_for_ptx(options)) return original(program, count, given);
  std::vector<const char*> changed;
  changed.reserve(options.size());
  for (const std::string& option : options) changed.push_back(option.c_str());
  const nvrtcResult result = original(program, count, changed.data());
  return result == NVRTC_SUCCESS ? keep_cubin(library, program) : result;
}

// Null if the program has none. It has a real one if it was compiled before the layer started.
std::shared_ptr<Cubin> cubin_of(const LayeredLibrary& library, nvrtcProgram program) {
  std::size_t real_size = 0;
  if (!Cubins::find(program) && CUVEE_ORIGINAL(library, nvrtcGetCUBINSize)(program, &real_size) == NVRTC_SUCCESS &&
      real_size != 0) {
    keep_cubin(library, program);
  }
  return Cubins::find(program);
}

template <class Action>
nvrtcResult guarded(const Action& action) try {
  return action();
} catch (const std::bad_alloc&) {
  return NVRTC_ERROR_OUT_OF_MEMORY;
} catch (const std::exception& error) {
  log::error("cannot use what NVRTC compiled: {}", error.what());
  return NVRTC_ERROR_INTERNAL_ERROR;
}

}  // namespace

CUVEE_REPLACEMENT nvrtcResult cuvee_nvrtcCompileProgram(const LayeredLibrary& library, nvrtcProgram program, int count,
                                                        const char* const* options) {
  return guarded([&] { return compile(library, program, count, options); });
}

CUVEE_REPLACEMENT nvrtcResult cuvee_nvrtcGetCUBINSize(const LayeredLibrary& library, nvrtcProgram program,
                                                      std::size_t* size) {
  return guarded([&] {
    const auto cubin = cubin_of(library, program);
    if (!cubin || size == nullptr) return CUVEE_ORIGINAL(library, nvrtcGetCUBINSize)(program, size);
    *size = cubin->bytes.size();
    return NVRTC_SUCCESS;
  });
}

// A program that was told the size of a real cubin has room for that alone, so none is replaced here.
CUVEE_REPLACEMENT nvrtcResult cuvee_nvrtcGetCUBIN(const LayeredLibrary& library, nvrtcProgram program, char* bytes) {
  const auto cubin = Cubins::find(program);
  if (!cubin || bytes == nullptr) return CUVEE_ORIGINAL(library, nvrtcGetCUBIN)(program, bytes);
  std::ranges::copy(cubin->bytes, bytes);
  return NVRTC_SUCCESS;
}

CUVEE_REPLACEMENT nvrtcResult cuvee_nvrtcDestroyProgram(const LayeredLibrary& library, nvrtcProgram* program) {
  if (program != nullptr) Cubins::erase(*program);
  return CUVEE_ORIGINAL(library, nvrtcDestroyProgram)(program);
}

}  // namespace cuvee::nvrtc
