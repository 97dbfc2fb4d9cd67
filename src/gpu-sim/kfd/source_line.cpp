#include "gpu-sim/kfd/source_line.h"

#include <dlfcn.h>
#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/Object/ELF.h>
#include <sys/uio.h>
#include <unistd.h>

#include "support/format.h"

namespace cuvee::sim {
namespace {

constexpr std::size_t kMaxCodeObjects = 1 << 20;
constexpr std::uint64_t kMaxCodeObjectSize = 1 << 30;

// The starts of link_map and r_debug. <link.h> has macros that clash with the names in LLVM's headers.
struct Loaded {
  std::uintptr_t base = 0, uri = 0, dynamic = 0, next = 0;
};
struct LoadedList {
  int version;
  std::uintptr_t first;
};

const LoadedList* code_objects = nullptr;

// Another thread may be unloading a code object, and ROCr's lock is its own. This read cannot crash.
std::size_t copy_from(std::uintptr_t address, void* to, std::size_t size) {
  const iovec local{to, size}, remote{reinterpret_cast<void*>(address), size};
  return std::max<ssize_t>(process_vm_readv(getpid(), &local, 1, &remote, 1, 0), 0);
}

// Code objects do not overlap, so it is the last one that starts before the instruction.
std::optional<Loaded> entry_for(std::uint64_t pc) {
  std::optional<Loaded> best;
  Loaded entry{.next = code_objects == nullptr ? 0 : code_objects->first};
  for (std::size_t count = 0; entry.next != 0 && count < kMaxCodeObjects; ++count) {
    if (copy_from(entry.next, &entry, sizeof entry) != sizeof entry) break;
    if (entry.base <= pc && (!best || entry.base > best->base)) best = entry;
  }
  return best;
}

// Its name is a URI, as AMDGPUUsage has it. Empty unless that is in memory.
std::string bytes_of(const Loaded& entry) {
  char uri[128] = {};
  for (std::size_t length = 0; length + 1 < sizeof uri; ++length) {
    if (copy_from(entry.uri + length, uri + length, 1) != 1 || uri[length] == 0) break;
  }
  const llvm::StringRef name(uri);
  const auto [offset_text, size_text] = name.split("#offset=").second.split("&size=");
  std::uint64_t address = 0, size = 0;
  if (!name.starts_with("memory://") || offset_text.getAsInteger(0, address) || size_text.getAsInteger(0, size))
    return {};
  std::string bytes(std::min(size, kMaxCodeObjectSize), '\0');
  bytes.resize(copy_from(address, bytes.data(), bytes.size()));
  return bytes;
}

template <class T>
T or_empty(llvm::Expected<T> value) {
  return llvm::expectedToStdOptional(std::move(value)).value_or(T());
}

// By name, without the dot.
llvm::StringMap<std::unique_ptr<llvm::MemoryBuffer>> debug_sections(llvm::StringRef bytes) {
  llvm::StringMap<std::unique_ptr<llvm::MemoryBuffer>> found;
  const auto file = llvm::expectedToStdOptional(llvm::object::ELF64LEFile::create(bytes));
  if (!file) return found;
  for (const auto& section : or_empty(file->sections())) {
    const llvm::StringRef name = or_empty(file->getSectionName(section));
    if (!name.starts_with(".debug_")) continue;
    const llvm::StringRef contents = llvm::toStringRef(or_empty(file->getSectionContents(section)));
    found[name.drop_front()] = llvm::MemoryBuffer::getMemBuffer(contents, "", /*RequiresNullTerminator=*/false);
  }
  return found;
}

}  // namespace

void find_code_objects_of(void* rocr) {
  code_objects = static_cast<const LoadedList*>(dlsym(rocr, "_amdgpu_r_debug"));
  dlerror();
}

std::optional<std::string> source_line(std::uint64_t pc) {
  const std::optional<Loaded> entry = entry_for(pc);
  if (!entry) return {};
  const std::string bytes = bytes_of(*entry);
  const auto sections = debug_sections(bytes);
  if (sections.empty()) return {};
  const auto dwarf = llvm::DWARFContext::create(sections, 8, true, llvm::consumeError, llvm::consumeError);
  const llvm::DILineInfoSpecifier whole_path(llvm::DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath,
                                             llvm::DINameKind::None, /*ApproximateLine=*/true);
  const std::optional<llvm::DILineInfo> place = dwarf->getLineInfoForAddress({pc - entry->base}, whole_path);
  if (!place || place->Line == 0) return {};
  return cuvee::format("{}:{}{}", place->FileName, place->Line, place->IsApproximateLine ? " or near it" : "");
}

}  // namespace cuvee::sim

// LLVM refers to these for compressed sections of split DWARF. Failing there spares programs two more libraries.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int uncompress(unsigned char*, unsigned long*, const unsigned char*, unsigned long) { return -3; }  // Z_DATA_ERROR
std::size_t ZSTD_decompress(void*, std::size_t, const void*, std::size_t) { return 0; }
unsigned ZSTD_isError(std::size_t) { return 1; }
const char* ZSTD_getErrorName(std::size_t) { return "the simulator does not unpack sections"; }
}
// NOLINTEND(readability-identifier-naming)
