#include "fuzz/targets.h"

#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/raw_ostream.h>

#include <cstdio>
#include <cstdlib>
#include <map>

#include "amdgpu-codegen/code_object.h"
#include "amdgpu-codegen/codegen.h"
#include "cache/store.h"
#include "fatbin/elf_file.h"
#include "fatbin/host_object.h"
#include "fatbin/search.h"
#include "fatbin/unpack.h"
#include "jit/protocol.h"
#include "ptx-to-llvm/translate.h"
#include "support/files.h"

namespace cuvee::test {
namespace {

namespace fs = std::filesystem;

constexpr int kCapability = 86;

void insist(bool holds, std::string_view otherwise) {
  if (holds) return;
  std::fprintf(stderr, "fuzz: %.*s\n", static_cast<int>(otherwise.size()), otherwise.data());
  std::abort();
}

// Whether `read` ends without an error. The only errors allowed are of these kinds.
template <class Read>
bool accepts(std::initializer_list<ErrorKind> refusals, Read read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    insist(std::ranges::find(refusals, error.kind()) != refusals.end(), error.what());
    return false;
  }
}

void load_image(std::string_view bytes) {
  const auto image = jit::Image::from_bytes(std::string(bytes), "input", kCapability);
  image.require_code();
  for (const jit::Image::Part& part : image.parts()) fatbin::unpack(part.bytes, part.compression, part.unpacked_size);
  if (image.kind() == jit::ImageKind::code_object) {
    codegen::read_code_object(image.parts().front().bytes);
    codegen::read_functions(image.parts().front().bytes);
  }
}

bool read_fatbinary(std::string_view bytes) {
  accepts({ErrorKind::invalid_image, ErrorKind::no_ptx}, [&] { load_image(bytes); });
  return accepts({ErrorKind::invalid_image}, [&] {
    for (const std::string_view whole : fatbin::split_fatbinaries(bytes)) {
      for (const fatbin::Entry& entry : fatbin::read_entries(whole)) {
        entry.target_name();
        fatbin::unpack_text(entry.payload, entry.compression, entry.unpacked_size);
      }
    }
  });
}

bool read_elf(std::string_view bytes, const fs::path& path) {
  const auto tries = [](auto read) { return accepts({ErrorKind::invalid_image, ErrorKind::no_ptx}, read); };
  write_file(path, bytes);
  const bool as_image = tries([&] { load_image(bytes); });
  const bool as_object = fatbin::is_host_object(bytes) && tries([&] { fatbin::linkable_fatbinaries(bytes); });
  const bool as_program = tries([&] {
    const fatbin::ElfFile file(path);
    for (const std::string_view whole : file.fatbinaries()) fatbin::read_entries(whole);
    file.modules();
    file.linkage();
    for (const std::string_view data : file.data()) fatbin::search_data(data);
  });
  tries([&] { fatbin::kernels_in_cubin(bytes); });
  return as_image || as_object || as_program;
}

void translate_each_kernel(const ptx::Module& module, std::size_t choice) {
  static std::map<const GpuTarget*, codegen::CodeGenerator> generators;
  const GpuTarget& target = gpu_targets()[choice % gpu_targets().size()];
  codegen::CodeGenerator& generator = generators.try_emplace(&target, target).first->second;
  const LaunchFacts facts = choice % 2 == 0 ? LaunchFacts() : LaunchFacts{{32, 2, 1}, true, true};
  for (const ptx::Function& kernel : module.functions()) {
    if (!kernel.is_kernel || !kernel.has_body) continue;
    accepts({ErrorKind::invalid_ptx, ErrorKind::unsupported, ErrorKind::invalid_argument}, [&] {
      llvm::LLVMContext context;
      const auto ir = translate::translate_kernel(context, generator.machine(), module, kernel.name,
                                                  {.target = target, .facts = facts});
      insist(!llvm::verifyModule(*ir, &llvm::errs()), "the translator made invalid IR");
    });
  }
}

bool read_ptx(std::string_view bytes) {
  return accepts({ErrorKind::invalid_ptx}, [&] {
    const ptx::Module module{std::string(bytes)};
    // A library's module is never checked whole.
    translate_each_kernel(module, bytes.size());
    module.check();
  });
}

// The bytes replace an entry and the ledger. A miss is allowed, and another value is not.
bool read_cache(std::string_view bytes, const fs::path& folder) {
  const Hash key = hash_fields({"key"});
  constexpr std::string_view kValue = "value";
  const cache::Store store(folder, 1 << 20);
  store.put(key, kValue);
  insist(store.get(key) == kValue, "a damaged cache could not be written again");
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(folder)) {
    if (!file.is_regular_file()) continue;
    // As changes to the true contents, since no fuzzer would find the checksum.
    std::string contents = read_file(file);
    contents.resize(bytes.size());
    for (std::size_t index = 0; index < bytes.size(); ++index) contents[index] ^= bytes[index];
    write_file(file, contents);
  }
  const std::optional<std::string> found = store.get(key);
  insist(!found || found == kValue, "a damaged entry was a hit");
  return found.has_value();
}

template <class Message>
bool survives_round_trip(std::string_view bytes) {
  std::optional<Message> message;
  if (!accepts({ErrorKind::internal}, [&] { message = jit::decode<Message>(bytes); })) return false;
  const std::string once = jit::encode(*message);
  insist(jit::encode(jit::decode<Message>(once)) == once, "a message changed on its way");
  return true;
}

template <class... Messages>
bool read_any_of(std::string_view bytes) {
  return (int{survives_round_trip<Messages>(bytes)} + ...) != 0;
}

}  // namespace

bool fuzz(std::string_view target, std::string_view bytes, const fs::path& scratch) {
  using namespace jit;
  if (target == "fatbin") return read_fatbinary(bytes);
  if (target == "elf") return read_elf(bytes, scratch / "input");
  if (target == "ptx") return read_ptx(bytes);
  if (target == "cache") return read_cache(bytes, scratch / "cache");
  insist(target == "protocol", "the targets are fatbin, elf, ptx, cache and protocol");
  return read_any_of<Build, CompiledKernel, ImageContents, KernelSurvey, ModuleDescription, Reply, Request>(bytes);
}

}  // namespace cuvee::test
