#include "amdgpu-codegen/codegen.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Target/TargetMachine.h>

#include <cmath>
#include <random>

#include "amdgpu-codegen/code_object.h"
#include "amdgpu-codegen/fatal_errors.h"
#include "amdgpu-codegen/link.h"
#include "fatbin/sample.h"
#include "support/helpers.h"

namespace cuvee::codegen {
namespace {

using Catch::Matchers::ContainsSubstring;
using test::error_of;

constexpr const char* kAddCounter = R"(
  @counter = external addrspace(1) global i32
  define internal i32 @plus_counter(i32 %value) {
    %counter = load i32, ptr addrspace(1) @counter
    %sum = add i32 %value, %counter
    ret i32 %sum
  }
  define amdgpu_kernel void @add_counter(ptr addrspace(1) %out, i32 %value) {
    %slot = alloca i32, addrspace(5)
    store i32 %value, ptr addrspace(5) %slot
    %again = load i32, ptr addrspace(5) %slot
    %sum = call i32 @plus_counter(i32 %again)
    store i32 %sum, ptr addrspace(1) %out
    ret void
  })";

struct Fixture {
  llvm::LLVMContext context;
  CodeGenerator generator{gpu_target("gfx1100")};

  std::unique_ptr<llvm::Module> parse(llvm::StringRef text) {
    llvm::SMDiagnostic problem;
    auto module = llvm::parseAssemblyString(text, problem, context);
    INFO(problem.getMessage().str());
    REQUIRE(module != nullptr);
    return module;
  }

  std::unique_ptr<llvm::Module> optimized(llvm::StringRef text) {
    auto module = parse(text);
    generator.optimize(*module);
    return module;
  }
};

std::string native(std::string_view name) { return read_file(test::built_file("amdgpu-codegen") / name); }

}  // namespace

TEST_CASE_METHOD(Fixture, "IR becomes an optimised version 5 code object that leaves its variables to the loader") {
  const GpuTarget& target = gpu_target(GENERATE("gfx1030", "gfx1100"));
  CodeGenerator chosen(target);
  const auto module = parse(kAddCounter);
  chosen.optimize(*module);
  const std::string code_object = chosen.emit_code_object(*module);

  constexpr int kAbiVersionByte = 8;
  constexpr int kAbiVersion5 = 3;
  CHECK(code_object.at(kAbiVersionByte) == kAbiVersion5);
  const CodeObjectInfo info = read_code_object(code_object);
  CHECK(info.processor == target.name);
  CHECK(info.undefined_symbols == std::vector<std::string>{"counter"});
  REQUIRE(info.kernels.size() == 1);
  CHECK(info.kernels[0].descriptor_symbol == "add_counter.kd");
  CHECK(info.kernels[0].wave_size == target.wave_size);
  CHECK(info.kernels[0].private_segment_size == 0);
  CHECK_THAT(chosen.disassemble(code_object), ContainsSubstring("\ts_endpgm") && !ContainsSubstring("plus_counter"));
}

TEST_CASE_METHOD(Fixture, "a small local array stays in registers when a byte offset is known to select an element") {
  const auto optimized_with_shift = [&](int shift) {
    return optimized(cuvee::format(R"(
      define amdgpu_kernel void @pick(ptr addrspace(1) %data, i32 %index) "amdgpu-flat-work-group-size"="1,1024" {{
        %array = alloca [4 x i32], align 16, addrspace(5)
        %values = load <4 x i32>, ptr addrspace(1) %data
        store <4 x i32> %values, ptr addrspace(5) %array
        %offset = shl i32 %index, {}
        %place = getelementptr i8, ptr addrspace(5) %array, i32 %offset
        %picked = load i32, ptr addrspace(5) %place, align 1
        store i32 %picked, ptr addrspace(1) %data
        ret void
      }})",
                                   shift));
  };
  const KernelLayout kernel = read_code_object(generator.emit_code_object(*optimized_with_shift(2))).kernels.at(0);
  CHECK(kernel.private_segment_size + kernel.group_segment_size == 0);
  CHECK_THAT(print_ir(*optimized_with_shift(1)), ContainsSubstring("getelementptr i8, ptr addrspace(5)"));
}

TEST_CASE_METHOD(Fixture, "a block of many accesses still has them merged, but for one group in each stretch of 256") {
  constexpr int kWords = 1024;
  std::string text = "define amdgpu_kernel void @fill(ptr addrspace(1) %out, i32 %value) {\n";
  for (int word = 0; word < kWords; ++word) {
    text += cuvee::format("%p{0} = getelementptr i32, ptr addrspace(1) %out, i64 {0}\n", word);
    text += cuvee::format("store i32 %value, ptr addrspace(1) %p{}\n", word);
  }
  const std::string assembly = generator.emit_assembly(*optimized(text + "ret void }"));
  CHECK(llvm::StringRef(assembly).count("global_store_b128") >= kWords / 4 - kWords / 256);
  CHECK_THAT(assembly, !ContainsSubstring("ASMSTART"));
}

TEST_CASE_METHOD(Fixture, "a local array never moves into shared memory") {
  const auto module = optimized(R"(
    define amdgpu_kernel void @pick(ptr addrspace(1) %out, i32 %index) "amdgpu-flat-work-group-size"="64,64" {
      %array = alloca [2 x {i32, i8}], addrspace(5)
      %place = getelementptr inbounds [2 x {i32, i8}], ptr addrspace(5) %array, i32 0, i32 %index
      store i32 %index, ptr addrspace(5) %place
      %picked = load i32, ptr addrspace(5) %array
      store i32 %picked, ptr addrspace(1) %out
      ret void
    })");
  CHECK(read_code_object(generator.emit_code_object(*module)).kernels.at(0).group_segment_size == 0);
}

TEST_CASE_METHOD(Fixture, "a kernel may trap in several places") {
  const auto module = optimized(R"(
    define amdgpu_kernel void @fussy(ptr addrspace(1) %out, i32 %which) {
      switch i32 %which, label %fine [i32 1, label %first  i32 2, label %second]
    first:
      store volatile i8 1, ptr addrspace(1) %out
      call void @llvm.trap()
      unreachable
    second:
      store volatile i32 2, ptr addrspace(1) %out
      call void @llvm.trap()
      unreachable
    fine:
      ret void
    })");
  CHECK_THAT(generator.disassemble(generator.emit_code_object(*module)), ContainsSubstring("s_trap 2"));
}

TEST_CASE_METHOD(Fixture, "emitted assembly assembles to the same code") {
  const std::string direct = generator.emit_code_object(*optimized(kAddCounter));
  const std::string assembled = generator.assemble(generator.emit_assembly(*optimized(kAddCounter)), "k.s");
  CHECK(read_functions(assembled).at(0).bytes == read_functions(direct).at(0).bytes);
  CHECK(read_code_object(assembled).kernels == read_code_object(direct).kernels);
}

TEST_CASE_METHOD(Fixture, "clang's assembly assembles to clang's code") {
  const std::string assembled = generator.assemble(native("native.s"), "native.s");
  CHECK(read_code_object(assembled).kernels == read_code_object(native("native.co")).kernels);
}

TEST_CASE_METHOD(Fixture, "a mistake in assembly is reported with its place") {
  const Error error = error_of([&] { generator.assemble("s_nop 0\n  v_nonsense v0\n", "typo.s"); });
  CHECK(error.kind() == ErrorKind::invalid_image);
  CHECK_THAT(error.what(), ContainsSubstring("typo.s:2:3: error: invalid instruction"));
}

TEST_CASE_METHOD(Fixture, "linked objects keep each other's kernels and supply each other's variables") {
  const std::vector<std::string> objects = {
      generator.emit_relocatable(*optimized(kAddCounter)),
      generator.emit_relocatable(*optimized(R"(
        @counter = addrspace(1) global i32 1
        define amdgpu_kernel void @nothing() { ret void })")),
  };
  const CodeObjectInfo info = read_code_object(link(objects));
  CHECK(info.kernels.size() == 2);
  CHECK(info.undefined_symbols.empty());
  CHECK_THAT(error_of([&] { link(std::vector{objects[0], objects[0]}); }).what(),
             ContainsSubstring("duplicate symbol: add_counter"));
}

TEST_CASE_METHOD(Fixture, "invalid IR is an error") {
  const auto module = parse("define i32 @f() {\n %a = add i32 %b, 1\n %b = add i32 %a, 1\n ret i32 %b\n}");
  const Error error = error_of([&] { generator.optimize(*module); });
  CHECK(error.kind() == ErrorKind::internal);
  CHECK_THAT(error.what(), ContainsSubstring("does not dominate"));
}

TEST_CASE_METHOD(Fixture, "more shared memory than the GPU has is an error that names the kernel") {
  const auto module = optimized(R"(
    @tile = internal addrspace(3) global [70000 x i8] poison
    define amdgpu_kernel void @greedy(i32 %index) {
      %place = getelementptr i8, ptr addrspace(3) @tile, i32 %index
      store volatile i8 0, ptr addrspace(3) %place
      ret void
    })");
  const Error error = error_of([&] { generator.emit_code_object(*module); });
  CHECK(error.kind() == ErrorKind::unsupported);
  CHECK_THAT(error.what(), ContainsSubstring("70000") && ContainsSubstring("greedy"));
}

TEST_CASE("a fatal error in LLVM is thrown by the outermost catcher") {
  bool went_on = false;
  const Error error = error_of([&] {
    catch_fatal_errors([&] {
      catch_fatal_errors([] { llvm::reportFatalInternalError("cannot select"); });
      went_on = true;
    });
  });
  CHECK(!went_on);
  CHECK(error.kind() == ErrorKind::internal);
  CHECK_THAT(error.what(), ContainsSubstring("cannot select"));
}

TEST_CASE("the layout of clang's kernel is that of its source and of the ABI") {
  const CodeObjectInfo info = read_code_object(native("native.co"));
  const KernelLayout& kernel = info.kernels.at(0);
  CHECK(kernel.name == "padded");
  CHECK(kernel.group_segment_size == 96 * sizeof(int));
  CHECK(kernel.max_block_size == 128);
  CHECK(!kernel.uses_dynamic_stack);

  // The hidden arguments follow the parameters, in the order of AMDGPUUsage.
  constexpr std::uint32_t kHidden = sizeof(PaddedArguments);
  const std::vector<KernelArgument> expected = {
      {ArgumentKind::parameter, offsetof(PaddedArguments, first), 1},
      {ArgumentKind::parameter, offsetof(PaddedArguments, mixed), sizeof(Mixed)},
      {ArgumentKind::parameter, offsetof(PaddedArguments, third), 2},
      {ArgumentKind::parameter, offsetof(PaddedArguments, result), 8},
      {ArgumentKind::block_count_x, kHidden, 4},
      {ArgumentKind::block_count_y, kHidden + 4, 4},
      {ArgumentKind::block_count_z, kHidden + 8, 4},
      {ArgumentKind::group_size_x, kHidden + 12, 2},
  };
  REQUIRE(kernel.arguments.size() > expected.size());
  CHECK(std::vector(kernel.arguments.begin(), kernel.arguments.begin() + expected.size()) == expected);
}

TEST_CASE_METHOD(Fixture, "the lanes that hold spilled scalars live round their loop and are never spilled") {
  constexpr int kValues = 480;  // more than the scalar registers and ten vector registers hold
  std::string phis, updates;
  for (int index = 0; index < kValues; ++index) {
    phis += cuvee::format("%old{0} = phi i32 [undef, %entry], [%new{0}, %loop]\n", index);
    updates += cuvee::format("%mix{0} = mul i32 %old{0}, %old{1}\n%new{0} = select i1 %first, i32 {0}, i32 %mix{0}\n",
                             index, (index + 1) % kValues);
  }
  const auto module = parse(cuvee::format(R"(
    define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %count) {{
    entry:
      br label %loop
    loop:
      %turn = phi i32 [0, %entry], [%next, %loop]
      {}
      %first = icmp eq i32 %turn, 0
      {}
      store volatile i32 %new0, ptr addrspace(1) %out
      %next = add i32 %turn, 1
      %done = icmp eq i32 %next, %count
      br i1 %done, label %end, label %loop
    end:
      ret void
    }})",
                                          phis, updates));
  // As in a worker, another kernel has been linked before.
  generator.emit_code_object(*optimized(kAddCounter));
  const std::string assembly = generator.emit_assembly(*module);
  const std::size_t last_start = assembly.rfind("SGPR spill to VGPR lane");
  REQUIRE(last_start != std::string::npos);
  CHECK(last_start < assembly.find("Loop Header"));
  CHECK(assembly.find("scratch_store") == std::string::npos);
}

TEST_CASE_METHOD(Fixture, "what an outer loop could compute beforehand is not kept in scratch") {
  std::string stores;
  for (int index = 0; index < 300; ++index) {
    stores += cuvee::format("%value{0} = mul i32 %lane, {1}\nstore volatile i32 %value{0}, ptr addrspace(1) %out\n",
                            index, 1001 + 2 * index);
  }
  const auto module = optimized(cuvee::format(R"(
    define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %count) {{
    entry:
      %lane = call i32 @llvm.amdgcn.workitem.id.x()
      br label %outer
    outer:
      %turn = phi i32 [0, %entry], [%next, %after]
      br label %inner
    inner:
      %flag = load volatile i32, ptr addrspace(1) %out
      %is_set = icmp ne i32 %flag, 0
      br i1 %is_set, label %after, label %inner
    after:
      {}
      %next = add i32 %turn, 1
      %done = icmp eq i32 %next, %count
      br i1 %done, label %end, label %outer
    end:
      ret void
    }})",
                                              stores));
  CHECK(generator.emit_assembly(*module).find("scratch_store") == std::string::npos);
}

TEST_CASE_METHOD(Fixture, "a long branch in a called function spares the return address and the caller's registers") {
  std::string clobbers = "~{s0}", filler;
  for (int index = 1; index < 30; ++index) clobbers += cuvee::format(",~{{s{}}}", index);
  // The back end foresees a long branch by counting instructions, and makes one by their size.
  for (int index = 0; index < 17000; ++index) filler += "call void @llvm.amdgcn.s.sleep(i32 1)\n";
  const std::string assembly = generator.emit_assembly(*parse(cuvee::format(R"(
    define void @callee(ptr addrspace(1) %flag) {{
      br label %long
    long:
      call void asm sideeffect ".space 70000", "{}"()
      {}
      %again = load volatile i1, ptr addrspace(1) %flag
      br i1 %again, label %long, label %end
    end:
      call void @llvm.amdgcn.s.sleep(i32 2)
      ret void
    }})",
                                                                            clobbers, filler)));
  constexpr std::string_view kStart = "s_getpc_b64 s[";
  const std::size_t branch = assembly.find(kStart);
  REQUIRE(branch != std::string::npos);
  CHECK(std::stoi(assembly.substr(branch + kStart.size(), 3)) < 30);
}

TEST_CASE_METHOD(Fixture, "a load stays before a barrier, though only a later block uses it") {
  const std::string assembly = generator.emit_assembly(*optimized(R"(
    @tile = addrspace(3) global [64 x i32] poison
    define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %skip) {
      %lane = call i32 @llvm.amdgcn.workitem.id.x()
      %slot = getelementptr i32, ptr addrspace(3) @tile, i32 %lane
      %value = load i32, ptr addrspace(3) %slot
      fence syncscope("workgroup") release
      call void @llvm.amdgcn.s.barrier()
      fence syncscope("workgroup") acquire
      %skips = icmp eq i32 %skip, 0
      br i1 %skips, label %end, label %use
    use:
      store i32 %value, ptr addrspace(1) %out
      br label %end
    end:
      store i32 %skip, ptr addrspace(3) @tile
      ret void
    })"));
  REQUIRE_THAT(assembly, ContainsSubstring("s_barrier") && !ContainsSubstring("ASMSTART"));
  CHECK(assembly.find("ds_load_b32") < assembly.find("s_barrier"));
}

TEST_CASE_METHOD(Fixture, "a scalar load takes no offset that may be unaligned, since it would drop the low bits") {
  const std::string assembly = generator.emit_assembly(*optimized(R"(
    define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(4) %base, i32 %bytes) {
      %offset = zext i32 %bytes to i64
      %slot = getelementptr i8, ptr addrspace(4) %base, i64 %offset
      %value = load i32, ptr addrspace(4) %slot, align 4
      store i32 %value, ptr addrspace(1) %out
      ret void
    })"));
  CHECK_THAT(assembly, ContainsSubstring("s_addc_u32") && !ContainsSubstring("global_load"));
}

TEST_CASE_METHOD(Fixture, "the casts that a function of many phis gets cost no instruction") {
  const auto vector_instructions_per_step = [&](int steps) {
    std::string text = R"(define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {
      entry: %v0 = call i32 @llvm.amdgcn.workitem.id.x() br label %b0
    )";
    for (int step = 0; step < steps; ++step) {
      text += cuvee::format(R"(b{0}: %c{0} = icmp eq i32 %n, {0} br i1 %c{0}, label %t{0}, label %j{0}
        t{0}: %w{0} = xor i32 %v{0}, 5 store volatile i32 %w{0}, ptr addrspace(1) %out br label %j{0}
        j{0}: %v{1} = phi i32 [%v{0}, %b{0}], [%w{0}, %t{0}] br label %b{1}
      )",
                            step, step + 1);
    }
    text += cuvee::format("b{0}: store i32 %v{0}, ptr addrspace(1) %out ret void }}", steps);
    const auto module = parse(text);
    module->setTargetTriple(generator.machine().getTargetTriple());
    module->setDataLayout(generator.machine().createDataLayout());
    return std::lround(llvm::StringRef(generator.emit_assembly(*module)).count("\tv_") * 1.0 / steps);
  };
  CHECK(vector_instructions_per_step(2100) == vector_instructions_per_step(1900));
}

TEST_CASE("a damaged code object is refused or read, and never crashes the reader") {
  const std::string original = native("native.co");
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string bytes = original;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    if (round % 10 == 0) bytes.resize(random() % bytes.size());
    try {
      read_code_object(bytes);
    } catch (const Error& error) {
      REQUIRE(error.kind() == ErrorKind::invalid_image);
      ++refused;
    }
  }
  CHECK(refused > 0);
}

}  // namespace cuvee::codegen
