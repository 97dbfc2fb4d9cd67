#include "amdgpu-codegen/link.h"

#include <lld/Common/Driver.h>
#include <llvm/Object/ArchiveWriter.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <vector>

#include "support/descriptor.h"
#include "support/error.h"
#include "support/files.h"

LLD_HAS_DRIVER(elf)

namespace cuvee::codegen {
namespace {

// lld works on paths. A file in memory has one, needs no writable folder, and cannot be left behind.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes = {}) : file_(memfd_create("cuvee-link", MFD_CLOEXEC)) {
    if (!file_ || !file_.write_all(bytes)) {
      fail(ErrorKind::system, "cannot make a file in memory for the linker: {}", std::strerror(errno));
    }
  }

  std::string path() const { return cuvee::format("/proc/self/fd/{}", file_.get()); }

 private:
  Descriptor file_;
};

// One file for all the inputs, which may be more than a process can keep open.
std::unique_ptr<llvm::MemoryBuffer> make_archive(std::span<const std::string> relocatables) {
  std::vector<llvm::NewArchiveMember> members;
  for (const std::string& bytes : relocatables) members.emplace_back(llvm::MemoryBufferRef(bytes, "unit.o"));
  auto archive = llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NoSymtab, llvm::object::Archive::K_GNU,
                                            /*Deterministic=*/true, /*Thin=*/false);
  if (!archive) fail(ErrorKind::internal, "cannot gather the linker's inputs: {}", toString(archive.takeError()));
  return std::move(*archive);
}

}  // namespace

std::string link(std::span<const std::string> relocatables) {
  const MemoryFile input(make_archive(relocatables)->getBuffer());
  const MemoryFile output;
  const std::string input_path = input.path();
  const std::string output_path = output.path();
  const char* const arguments[] = {
      "ld.lld",          "-shared",          "-m", "elf64_amdgpu",      "--threads=1", "--no-mmap-output-file",
      "--whole-archive", input_path.c_str(), "-o", output_path.c_str(),
  };
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const lld::Result result = lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}});
  if (result.retCode != 0) fail(ErrorKind::internal, "the linker failed: {}", llvm::StringRef(messages).rtrim().str());
  return read_file(output_path);
}

}  // namespace cuvee::codegen
