// test/cuda/separate_compilation.cu runs linked code. These are the cases that nvcc's output does not reach.

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <set>

#include "jit/fixture.h"

namespace cuvee::jit {
namespace {

using Catch::Matchers::ContainsSubstring;
using test::error_of;

Image part(std::string_view body, std::string_view target = "sm_75") {
  return Image::from_bytes(cuvee::format(".version 8.0\n.target {}\n.address_size 64\n{}", target, body), "k.ptx", 86);
}

Image linked(std::initializer_list<Image> parts) { return Image::link({parts.begin(), parts.end()}); }

std::set<std::string> variables_of(const CompiledKernel& kernel) {
  return {kernel.variables.begin(), kernel.variables.end()};
}

}  // namespace

TEST_CASE_METHOD(Fixture, "a strong definition replaces weak ones, wherever it comes") {
  const Image weak = part(R"(
    .weak .global .u8 value = 1, other = 3;
    .global .u32 seen_by_weak;
    .weak .func mark() { { st.global.u32 [seen_by_weak], 1; } ret; }
    .weak .entry kernel() .maxntid 32 { call mark; st.global.u8 [value], 5; ret; })");
  const Image strong = part(R"(
    .visible .global .u8 value = 2;
    .global .u32 seen_by_strong;
    .visible .func mark() { st.global.u32 [seen_by_strong], 1; ret; })");
  Compiler compiler(options);
  for (const Image& image : {linked({weak, strong}), linked({strong, weak}), linked({weak, strong, weak})}) {
    const ModuleDescription module = compiler.describe(image);
    CHECK(module.kernels.size() == 1);
    CHECK(module.find_variable("value")->initial_bytes == "\2");
    CHECK(module.find_variable("other")->initial_bytes == "\3");
    CHECK(variables_of(compiler.compile(image, "kernel", gfx1100)) == std::set<std::string>{"value", "seen_by_strong"});
  }
}

TEST_CASE_METHOD(Fixture, "private names stay apart, also from a public one and from an instruction") {
  const Image image = linked({
      part(R"(
        .global .u8 max = 1;
        .visible .entry first() { .reg .s32 %r; ld.global.s8 %r, [max]; max.s32 %r, %r, 7; st.global.s8 [max], %r; })"),
      part(".visible .global .u8 max = 2; .visible .entry second() { st.global.u8 [max], 0; }"),
  });
  Compiler compiler(options);
  const ModuleDescription module = compiler.describe(image);
  const auto value_seen_by = [&](std::string_view kernel) {
    return module.find_variable(compiler.compile(image, kernel, gfx1100).variables.at(0))->initial_bytes;
  };
  CHECK(value_seen_by("first") == "\1");
  CHECK(value_seen_by("second") == "\2");
  CHECK(module.find_variable("max")->initial_bytes == "\2");
}

TEST_CASE_METHOD(Fixture, "of common variables the largest is kept") {
  const Image image = linked({part(".common .global .u8 buffer[4];"), part(".common .global .u8 buffer[64];"),
                              part(".common .global .u8 buffer[16];")});
  CHECK(Compiler(options).describe(image).find_variable("buffer")->size == 64);
}

TEST_CASE_METHOD(Fixture, "a weak alias may be defined by several parts") {
  const Image one = part(R"(
    .weak .func base() { ret; }
    .weak .func complete();
    .alias complete, base;
    .weak .entry kernel() { call complete; })");
  CHECK(Compiler(options).compile(linked({one, one}), "kernel", gfx1100).layout.name == "kernel");
}

TEST_CASE_METHOD(Fixture, "a linked module has the newest target of its parts") {
  const Image image = linked({part(".entry k() { .reg .u32 %r; redux.sync.add.u32 %r, %r, -1; }", "sm_80"), part("")});
  CHECK(Compiler(options).describe(image).ptx_target == 80);
}

TEST_CASE_METHOD(Fixture, "two strong definitions are refused, with both parts") {
  const Image one = part(".visible .func twice() { ret; }");
  const Error error = error_of([&] { Compiler(options).describe(linked({part(""), one, one})); });
  CHECK(error.kind() == ErrorKind::invalid_ptx);
  CHECK_THAT(error.what(), ContainsSubstring("(part 3):4:16: twice is also defined in k.ptx (part 2)"));
}

TEST_CASE_METHOD(Fixture, "a declaration that does not match its definition is refused") {
  const Image image = linked({part(".extern .func f(.param .b64 a);"), part(".visible .func f(.param .b32 a) {}")});
  CHECK(error_of([&] { Compiler(options).describe(image); }).kind() == ErrorKind::invalid_ptx);
}

TEST_CASE_METHOD(Fixture, "a function that no part defines fails only the kernel that calls it") {
  const Image image = linked({part(".extern .func absent(); .visible .entry needy() { call absent; }"),
                              part(".visible .entry content() { ret; }")});
  Compiler compiler(options);
  CHECK_THAT(error_of([&] { compiler.compile(image, "needy", gfx1100); }).what(), ContainsSubstring("absent"));
  CHECK(compiler.compile(image, "content", gfx1100).layout.name == "content");
}

TEST_CASE_METHOD(Fixture, "a mistake in a part is reported at its own line") {
  const Image image = linked({part("\n\n\n"), part(".entry k() { nonsense; }")});
  CHECK_THAT(error_of([&] { Compiler(options).describe(image); }).what(), ContainsSubstring("(part 2):4:14"));
}

TEST_CASE("a linked image survives being saved, and is refused if it is cut short") {
  const Image image = linked({part(".global .u8 one;"), part(".global .u8 two;")});
  const std::string bytes = image.to_bytes();
  CHECK(Image::from_bytes(bytes, "saved", 86).hash() == image.hash());
  CHECK(Image::copy(bytes.data(), 86).hash() == image.hash());
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    CHECK(error_of([&] { Image::from_bytes(bytes.substr(0, size), "saved", 86); }).kind() == ErrorKind::invalid_image);
  }
}

}  // namespace cuvee::jit
