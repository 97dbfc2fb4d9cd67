// Which GPU cuvee claims to be. Programs see CUVEE_CC, and the libraries in the table below see their own row.
//
// Each of NVIDIA's shared libraries has a private copy of the CUDA runtime, so the file that a call comes from tells
// who is asking.

#include "libcuda-impl/api/claimed_capability.h"

#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <span>
#include <string_view>

#include "support/settings.h"

namespace cuvee::api {
namespace {

struct Exception {
  std::string_view file;  // how its name starts, since a wheel may add a hash
  int capability;
};

constexpr int kNewerThanKnown = 130;

constexpr Exception kExceptions[] = {
    // For each GPU that they know, cuBLAS and cuBLASLt choose kernels that have no PTX.
    {"libcublas", kNewerThanKnown},
    // So does cuFFT, which for an unknown GPU has the driver link its kernels from PTX.
    {"libcufft", kNewerThanKnown},
    // cuSOLVER assumes the shared memory of the GPU that it is told of. Only 7.5 has as little as AMD's 64 KiB.
    {"libcusolver", 75},
};

// The path of the loaded file that holds an address, or null. Unlike dladdr, this searches no symbol table.
const char* file_at(std::uintptr_t address) {
  struct Search {
    std::uintptr_t address;
    const char* path;
  } search{address, nullptr};
  dl_iterate_phdr(
      [](dl_phdr_info* file, std::size_t, void* data) {
        auto& search = *static_cast<Search*>(data);
        for (const auto& segment : std::span(file->dlpi_phdr, file->dlpi_phnum)) {
          if (segment.p_type == PT_LOAD && search.address - file->dlpi_addr - segment.p_vaddr < segment.p_memsz) {
            search.path = file->dlpi_name;
          }
        }
        return search.path != nullptr ? 1 : 0;
      },
      &search);
  return search.path;
}

std::string_view calling_file() {
  struct Walk {
    const char* own;
    const char* caller;
  } walk{file_at(reinterpret_cast<std::uintptr_t>(&file_at)), nullptr};
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* data) {
        auto& walk = *static_cast<Walk*>(data);
        walk.caller = file_at(_Unwind_GetIP(frame) - 1);
        return walk.caller == walk.own ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &walk);
  const std::string_view path = walk.caller != nullptr ? walk.caller : "";
  return path.substr(path.rfind('/') + 1);
}

}  // namespace

int claimed_capability() {
  const std::string_view file = calling_file();
  const auto* row = std::ranges::find_if(kExceptions, [&](const Exception& row) { return file.starts_with(row.file); });
  return row != std::end(kExceptions) ? row->capability : settings().compute_capability;
}

}  // namespace cuvee::api
