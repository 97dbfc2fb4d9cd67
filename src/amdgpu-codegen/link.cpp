#include "amdgpu-codegen/link.h"

#include <lld/Common/Driver.h>
#include <llvm/Object/ArchiveWriter.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <vector>

#include "amdgpu-codegen/llvm_options.h"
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

  int number() const { return file_.get(); }
  std::string path() const { return cuvee::format("/proc/self/fd/{}", number()); }

 private:
  Descriptor file_;
};

// lld replaces its output file by renaming, which a file in memory does not allow. But it can write to standard output.
class RedirectOutput {
 public:
  explicit RedirectOutput(const MemoryFile& file) { dup2(file.number(), STDOUT_FILENO); }
  ~RedirectOutput() { dup2(usual_.get(), STDOUT_FILENO); }

 private:
  const Descriptor usual_{dup(STDOUT_FILENO)};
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
  const RedirectOutput redirection(output);
  const std::string path = input.path();
  const char* const arguments[] = {
      "ld.lld", "-shared", "-m", "elf64_amdgpu", "--threads=1", "--whole-archive", path.c_str(), "-o", "-",
  };
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const int status = lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode;
  set_llvm_options();
  if (status != 0) fail(ErrorKind::internal, "the linker failed: {}", llvm::StringRef(messages).rtrim().str());
  return read_file(output.path());
}

}  // namespace cuvee::codegen
