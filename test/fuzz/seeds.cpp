#include "fuzz/seeds.h"

#include "jit/protocol.h"
#include "ptx-parser/example.h"
#include "ptx-parser/form_table.h"
#include "support/files.h"

namespace cuvee::test {
namespace {

std::vector<std::string> contents_of(std::initializer_list<const char*> paths) {
  std::vector<std::string> all;
  for (const char* path : paths) all.push_back(read_file(path));
  return all;
}

// What two compilers make, and a small module for each row of the table of forms.
std::vector<std::string> ptx_seeds() {
  std::vector<std::string> seeds =
      contents_of({"test/fatbin/sample.ptx", "test/ptx-parser/nvcc.ptx", "test/ptx-parser/clang.ptx"});
  for (const ptx::FormRow& row : ptx::form_table()) {
    if (row.unchecked || row.min_target > 90) continue;
    std::string statements;
    for (const ptx::Form& form : ptx::enumerate_forms(row, 3))
      statements += ptx::example_instruction(form, true) + "\n";
    seeds.push_back(ptx::example_module(statements, "sm_90a"));
  }
  return seeds;
}

}  // namespace

std::vector<std::string> seeds_for(std::string_view target) {
  using namespace jit;
  if (target == "fatbin")
    return contents_of({"test/fatbin/plain.fatbin", "test/fatbin/lz4.fatbin", "test/fatbin/zstd.fatbin"});
  if (target == "elf") {
    return contents_of({"test/fatbin/libsample.so", "test/fatbin/sample.cubin", "test/amdgpu-codegen/native.co",
                        "test/cuda/driver_api/linked.o", "test/cuda/driver_api/linked.a"});
  }
  if (target == "ptx") return ptx_seeds();
  if (target == "cache") return {std::string(sizeof(Hash) + std::string_view("value").size(), '\0')};
  const KernelLayout layout{.name = "k", .descriptor_symbol = "k.kd", .arguments = {{.size = 8}}};
  return {encode(Request{.task = Task::compile, .kernel = "k", .target = "gfx1100", .inputs = {"a", "b"}}),
          encode(Reply{.body = "body"}),
          encode(Build{.llvm_path = "llvm"}),
          encode(ImageContents{.parts = {{"text"}, {"more"}}}),
          encode(CompiledKernel{.layout = layout}),
          encode(ModuleDescription{.kernels = {{.name = "k"}}, .variables = {{.name = "v"}}})};
}

}  // namespace cuvee::test
