#include "cuvee-worker/own_build.h"

#include <dlfcn.h>
#include <llvm-c/Core.h>

#include <fstream>
#include <vector>

#include "support/error.h"

namespace cuvee::worker {
namespace {

constexpr const char* kProgram = "/proc/self/exe";

Dl_info file_with(void* address) {
  Dl_info file{};
  dladdr(address, &file);
  return file;
}

}  // namespace

jit::Build own_files() {
  jit::Build build;
  const Dl_info llvm = file_with(reinterpret_cast<void*>(&LLVMGetVersion));
  if (llvm.dli_fbase != file_with(reinterpret_cast<void*>(&own_files)).dli_fbase) {
    build.llvm_path = llvm.dli_fname;
    build.llvm_stamp = jit::file_stamp(build.llvm_path);
  }
  build.stamps = hash_fields({jit::file_stamp(kProgram), build.llvm_stamp});
  return build;
}

// Piece by piece, because with LLVM in it the program is larger than all else that a worker holds.
Hash own_id(const jit::Build& files) {
  Hash id = hash_bytes(files.llvm_stamp);
  std::ifstream program(kProgram, std::ios::binary);
  for (std::vector<char> piece(1 << 18); program;) {
    program.read(piece.data(), std::ssize(piece));
    id = hash_fields({id.bytes(), {piece.data(), static_cast<std::size_t>(program.gcount())}});
  }
  if (!program.eof()) fail(ErrorKind::system, "the compile worker cannot read {}.", kProgram);
  return id;
}

}  // namespace cuvee::worker
