#include "jit/compiler.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <map>
#include <set>

#include "cache/store.h"
#include "fatbin/sample.h"
#include "jit/fixture.h"
#include "jit/protocol.h"
#include "jit/worker_pool.h"

namespace cuvee::jit {
namespace {

namespace fs = std::filesystem;
using Catch::Matchers::ContainsSubstring;
using test::error_of;

const std::vector<Parameter> kPaddedParameters = {
    {offsetof(PaddedArguments, first), sizeof(char)},
    {offsetof(PaddedArguments, mixed), sizeof(Mixed)},
    {offsetof(PaddedArguments, third), sizeof(short)},
    {offsetof(PaddedArguments, result), sizeof(double*)},
};

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string initial_value(const VariableDescription& variable) {
  std::string bytes = variable.initial_bytes;
  bytes.resize(variable.size);
  return bytes;
}

Image text(std::string_view body) {
  return Image::from_bytes(cuvee::format(".version 8.0\n.target sm_90a\n.address_size 64\n{}", body), "k.ptx", 86);
}

}  // namespace

TEST_CASE_METHOD(Fixture, "a module's description matches its CUDA source") {
  const ModuleDescription module = Compiler(options).describe(
      image(GENERATE("fatbin/sample.ptx", "fatbin/plain.fatbin", "fatbin/lz4.fatbin", "fatbin/zstd.fatbin")));
  CHECK(module.ptx_target == 75);
  CHECK(module.kernels.size() == 3);
  CHECK(module.find_kernel("missing") == nullptr);
  CHECK(module.find_kernel("scale")->max_threads == 0);
  const KernelDescription& padded = *module.find_kernel("padded");
  CHECK(padded.parameters == kPaddedParameters);
  CHECK(padded.max_threads == 128);
  CHECK(padded.min_blocks == 2);

  CHECK(module.variables.size() == 5);
  CHECK(initial_value(*module.find_variable("counter")) == bytes_of(7));
  CHECK(initial_value(*module.find_variable("zeros")) == std::string(100 * sizeof(int), '\0'));
  const VariableDescription& weights = *module.find_variable("weights");
  CHECK(weights.space == VariableSpace::constant);
  CHECK(weights.alignment == alignof(double));
  CHECK(initial_value(weights) == bytes_of(std::array{0.5, 1.5, 2.5}));
  CHECK(module.find_variable("middle")->relocations == std::vector<Relocation>{{0, "zeros", 50 * sizeof(int)}});
  CHECK(module.find_variable("shared_with_host")->managed);
  CHECK(!module.find_variable("counter")->managed);
}

TEST_CASE_METHOD(Fixture, "a code object is described and launched as it is, on its own GPU alone") {
  Compiler compiler(options);
  const Image native = image("amdgpu-codegen/native.co");
  const ModuleDescription module = compiler.describe(native);
  CHECK(module.find_kernel("padded")->parameters == kPaddedParameters);
  CHECK(module.find_variable("weights")->size == 3 * sizeof(double));
  CHECK(module.find_variable("padded.kd") == nullptr);

  const CompiledKernel kernel = compiler.compile(native, "padded", gfx1100);
  CHECK(kernel.code_object.empty());
  CHECK(kernel.layout.group_segment_size == 96 * sizeof(int));
  const Error error = error_of([&] { compiler.compile(native, "padded", gpu_target("gfx1030")); });
  CHECK(error.kind() == ErrorKind::no_ptx);
  CHECK_THAT(error.what(), ContainsSubstring("built for gfx1100"));
}

TEST_CASE_METHOD(Fixture, "a compiled kernel takes PTX's parameters, and names the variables that it uses") {
  Compiler compiler(options);
  const Image module = image("fatbin/zstd.fatbin");
  const CompiledKernel padded = compiler.compile(module, "padded", gfx1100);
  std::vector<Parameter> parameters;
  for (const KernelArgument& argument : padded.layout.arguments) {
    if (argument.kind == ArgumentKind::parameter) parameters.push_back({argument.offset, argument.size});
  }
  CHECK(parameters == kPaddedParameters);
  CHECK(padded.layout.max_block_size == 128);
  CHECK(padded.variables == std::vector<std::string>{"weights"});

  const CompiledKernel reverse = compiler.compile(module, "reverse", gfx1100);
  CHECK(reverse.layout.group_segment_size == 96 * sizeof(int));
  CHECK(std::set(reverse.variables.begin(), reverse.variables.end()) == std::set<std::string>{"counter", "middle"});
  CHECK(compiler.compile(module, "scale", gfx1100).variables.empty());
  CHECK(starts() == 1);
}

TEST_CASE_METHOD(Fixture, "the cache answers exactly what was asked before") {
  const Image module = image("fatbin/zstd.fatbin");
  const auto compile = [&](const Image& source, std::string_view kernel, const GpuTarget& target) {
    return Compiler(options).compile(source, kernel, target).code_object;
  };
  const std::string first = compile(module, "scale", gfx1100);
  REQUIRE(starts() == 1);

  SECTION("the same kernel starts no worker") {
    CHECK(compile(module, "scale", gfx1100) == first);
    CHECK(starts() == 1);
  }
  SECTION("a description is kept too") {
    Compiler(options).describe(module);
    CHECK(Compiler(options).describe(module).kernels.size() == 3);
    CHECK(starts() == 2);
  }
  SECTION("another kernel, GPU or module is a miss") {
    CHECK(compile(module, "reverse", gfx1100) != first);
    CHECK(compile(module, "scale", gpu_target("gfx1030")) != first);
    compile(image("fatbin/lz4.fatbin"), "scale", gfx1100);
    CHECK(starts() == 4);
  }
  SECTION("a truncated cache entry is compiled again") {
    for (const auto& entry : fs::recursive_directory_iterator(options.cache_dir)) {
      if (entry.is_regular_file()) fs::resize_file(entry.path(), entry.file_size() / 2);
    }
    CHECK(compile(module, "scale", gfx1100) == first);
    CHECK(compile(module, "scale", gfx1100) == first);
    CHECK(starts() == 2);
  }
  SECTION("a cache that cannot be used costs only time") {
    options.cache_dir = options.worker / "below-a-file";
    CHECK(compile(module, "scale", gfx1100) == first);
  }
}

TEST_CASE_METHOD(Fixture, "another worker or another LLVM is a miss, and a copy of the same worker is not") {
  const Image native = image("amdgpu-codegen/native.co");
  const auto compiles_anew = [&] {
    const auto entries = [&] { return cache::Store(options.cache_dir, options.cache_size).usage().entries; };
    // Asking for something else first lets it note the build, which takes an entry too.
    Compiler(options).describe(native);
    const std::uint64_t before = entries();
    Compiler(options).compile(native, "padded", gfx1100);
    return entries() > before;
  };
  REQUIRE(compiles_anew());

  SECTION("the worker") {
    fs::copy_file(real_worker(), options.worker, fs::copy_options::overwrite_existing);
    CHECK(!compiles_anew());
    options.worker = folder / "upgraded";
    write_file(options.worker, read_file(real_worker()) + "patched");
    fs::permissions(options.worker, fs::perms::owner_all);
    CHECK(compiles_anew());
  }
  SECTION("LLVM") {
    const std::string llvm = decode<Build>(WorkerPool(real_worker(), 1).run({.task = Task::identify}).body).llvm_path;
    if (llvm.empty()) SKIP("LLVM is part of the worker");
    const fs::path copy = folder / fs::path(llvm).filename();
    fs::copy_file(llvm, copy);
    write_worker(
        cuvee::format("export LD_LIBRARY_PATH='{}:{}'", folder.path().string(), fs::path(llvm).parent_path().string()));
    CHECK(compiles_anew());
    CHECK(!compiles_anew());
    fs::resize_file(copy, fs::file_size(copy) + 1);
    CHECK(compiles_anew());
  }
}

TEST_CASE_METHOD(Fixture, "a kernel without PTX fails without a worker") {
  const Error error = error_of([&] { Compiler(options).compile(image("fatbin/no-ptx.fatbin"), "scale", gfx1100); });
  CHECK(error.kind() == ErrorKind::no_ptx);
  CHECK(starts() == 0);
}

TEST_CASE_METHOD(Fixture, "PTX text is checked whole when it is described") {
  const Image module = text(".entry good() { ret; }\n.entry bad() {\n  add.s32 %nowhere, 1, 2;\n}");
  const Error error = error_of([&] { Compiler(options).describe(module); });
  CHECK(error.kind() == ErrorKind::invalid_ptx);
  CHECK_THAT(error.what(), ContainsSubstring("k.ptx:6:") && ContainsSubstring("%nowhere"));
}

TEST_CASE_METHOD(Fixture, "a kernel that cannot be compiled does not stop the others") {
  const Image module = text(R"(
    .extern .global .u32 elsewhere;
    .entry hopper() { wgmma.fence.sync.aligned; ret; }
    .entry unlinked() { st.global.u32 [elsewhere], 1; ret; }
    .entry plain() { ret; })");
  Compiler compiler(options);
  const Error unsupported = error_of([&] { compiler.compile(module, "hopper", gfx1100); });
  CHECK(unsupported.kind() == ErrorKind::unsupported);
  CHECK_THAT(unsupported.what(), ContainsSubstring("kernel hopper from k.ptx") && ContainsSubstring("wgmma"));
  CHECK_THAT(error_of([&] { compiler.compile(module, "unlinked", gfx1100); }).what(), ContainsSubstring("elsewhere"));
  CHECK(error_of([&] { compiler.compile(module, "missing", gfx1100); }).kind() == ErrorKind::not_found);
  CHECK(compiler.compile(module, "plain", gfx1100).layout.name == "plain");
  CHECK(starts() == 1);
}

TEST_CASE_METHOD(Fixture, "dumps hold one kernel's PTX, IR and assembly, even when it is cached") {
  const Image module = image("fatbin/zstd.fatbin");
  const std::string cached = Compiler(options).compile(module, "reverse", gfx1100).code_object;
  options.dump_dir = folder / "new/dumps";
  CHECK(Compiler(options).compile(module, "reverse", gfx1100).code_object == cached);

  std::map<std::string, fs::path> dumps;
  for (const auto& entry : fs::directory_iterator(options.dump_dir)) dumps[entry.path().extension()] = entry.path();
  REQUIRE(dumps.size() == 3);
  CHECK(dumps[".s"].filename().string().starts_with("reverse"));
  CHECK_THAT(read_file(dumps[".s"]), ContainsSubstring(".amdhsa_kernel reverse"));
  CHECK_THAT(read_file(dumps[".ll"]), ContainsSubstring("amdgpu_kernel void @reverse"));
  const ModuleDescription dumped = Compiler(options).describe(Image::from_file(dumps[".ptx"], 86));
  REQUIRE(dumped.kernels.size() == 1);
  CHECK(dumped.kernels[0].name == "reverse");
}

TEST_CASE_METHOD(Fixture, "a kernel's name can neither leave the dump folder nor be too long for it") {
  options.dump_dir = folder / "dumps";
  Compiler compiler(options);
  const std::string long_name(1000, 'k');
  const Image module = text(cuvee::format(".entry {}() {{ ret; }}", long_name));
  CHECK(compiler.compile(module, long_name, gfx1100).layout.name == long_name);
  CHECK(error_of([&] { compiler.compile(module, "../escaped", gfx1100); }).kind() == ErrorKind::not_found);
  for (const auto& entry : fs::directory_iterator(folder.path())) CHECK(entry.path().extension() != ".ptx");
}

}  // namespace cuvee::jit
