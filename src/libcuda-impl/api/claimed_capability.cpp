// Which GPU cuvee claims to be. Programs see CUVEE_CC, and the libraries in the table below see their own row.
//
// Each of NVIDIA's shared libraries has a private copy of the CUDA runtime, so the file that a call comes from tells
// who is asking. A file that has cuBLAS linked in statically shares one runtime with it, and so shares its row.

#include "libcuda-impl/api/claimed_capability.h"

#include <fcntl.h>
#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/descriptor.h"
#include "support/settings.h"

namespace cuvee::api {
namespace {

struct Exception {
  std::string_view file;  // how its name starts, since a wheel may add a hash
  int capability;
  std::string_view section;  // that shows it to be linked into another file
};

constexpr int kNewerThanKnown = 130;

constexpr Exception kExceptions[] = {
    // For each GPU that they know, cuBLAS and cuBLASLt choose kernels that have no PTX.
    {"libcublas", kNewerThanKnown, ".cask_resource"},
    // So do cuFFT, and cuDNN for convolutions.
    {"libcufft", kNewerThanKnown},
    {"libcudnn", kNewerThanKnown},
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

const char* calling_file() {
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
  return walk.caller;
}

// Section headers are not loaded, so they come from the file.
bool has_section(const char* path, std::string_view name) {
  const Descriptor file(open(path, O_RDONLY | O_CLOEXEC));
  const auto read = [&](void* bytes, std::size_t size, std::uint64_t offset) {
    return pread(file.get(), bytes, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size);
  };
  Elf64_Ehdr header{};
  if (!read(&header, sizeof header, 0) || header.e_shstrndx >= header.e_shnum) return false;
  std::vector<Elf64_Shdr> sections(header.e_shnum);
  if (!read(sections.data(), std::span(sections).size_bytes(), header.e_shoff)) return false;
  std::string found(name.size() + 1, ' ');
  return std::ranges::any_of(sections, [&](const Elf64_Shdr& section) {
    return read(found.data(), found.size(), sections[header.e_shstrndx].sh_offset + section.sh_name) &&
           found.starts_with(name) && found.back() == '\0';
  });
}

// The program itself has an empty path.
int capability_for(const std::string& path) {
  const std::string_view name = std::string_view(path).substr(path.rfind('/') + 1);
  for (const Exception& row : kExceptions) {
    if (name.starts_with(row.file)) return row.capability;
  }
  // The file's own code may need what the user chose.
  if (settings().compute_capability != Settings().compute_capability) return settings().compute_capability;
  for (const Exception& row : kExceptions) {
    if (!row.section.empty() && has_section(path.empty() ? "/proc/self/exe" : path.c_str(), row.section)) {
      return row.capability;
    }
  }
  return settings().compute_capability;
}

}  // namespace

int claimed_capability() {
  const char* path = calling_file();
  if (path == nullptr) return settings().compute_capability;
  static auto* const mutex = new std::mutex;
  static auto* const known = new std::map<std::string, int, std::less<>>;
  const std::lock_guard lock(*mutex);
  if (const auto found = known->find(path); found != known->end()) return found->second;
  return (*known)[path] = capability_for(path);
}

}  // namespace cuvee::api
