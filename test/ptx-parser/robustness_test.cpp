#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "ptx-parser/module.h"
#include "support/error.h"

namespace cuvee::ptx {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr std::string_view kHeader = ".version 8.7\n.target sm_90\n.address_size 64\n";

std::string repeat(std::string_view text, size_t count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

TEST_CASE("input past a limit is refused, and the message states the limit") {
  const std::string text =
      GENERATE(std::string(".entry k() { .reg .b32 %r<2000000000>; }"),
               ".entry k() {" + repeat("{ .reg .b32 %r<16000000>; }", 2) + "}",
               ".entry k() " + repeat("{", 100000) + repeat("}", 100000), ".global .u32 x = " + repeat("(", 100000),
               ".global .u32 x = " + repeat("-", 100000), ".global .u32 x = " + repeat("1?1:", 100000),
               ".global .u8 x" + repeat("[1]", 100000), std::string(".global .u64 x[4294967296][4294967296];"),
               std::string(".global .u8 x[-1];"), std::string(".global .u8 x[2][1000000000] = {{1}, {1}};"),
               std::string(".global .u8 x<16000000>;"), std::string(".global .align 4294967296 .u8 x;"));
  CAPTURE(text.substr(0, 80));
  CHECK_THROWS_WITH(Module(std::string(kHeader) + text).check(), ContainsSubstring("at most"));
}

TEST_CASE("a message is short and holds no control codes") {
  try {
    const Module module(std::string(kHeader) + ".global .u8 x[] = {" + repeat("1, ", 100000) + "\x1b[2J};");
    FAIL("it was accepted");
  } catch (const Error& error) {
    const std::string message = error.what();
    CHECK_THAT(message, ContainsSubstring("the byte 0x1b"));
    CHECK(message.size() < 400);
    CHECK(message.find('\x1b') == std::string::npos);
  }
}

constexpr std::string_view kSeed = R"(
.const .f32 c[][2] = {{1.5, 0f3f800000}, {-2e3}};
.global .texref t = {filter_mode = nearest};
.func (.param .b32 r) f(.param .align 8 .b8 a[8], .reg .v2 .u32 b) { st.param.b32 [r], b.x; ret; }
.global .u64 p[] = {generic(c)+4, f, 0xff(f), (1 << 3) ? 2 : 3};
.visible .entry k(.param .u64 .ptr .global .align 8 out) .maxntid 32, 2 {
  .reg .pred %p<2>; .reg .b32 %r<9>; .reg .b64 %d<3>; .reg .v4 .f32 v; .shared .u32 s[4]; .const .u32 own = 3;
  .loc 1 2 3, function_name L, inlined_at 1 2 3
  ld.param.u64 %d1, [out+0]; mov.u32 %r1, %tid.x; ld.shared.u32 %r2, s[%r1+1]; /* comment */
  T: .branchtargets L<2>;
  L0: setp.lt.and.s32 %p0|%p1, %r1, -4, !%p1; @!%p0 brx.idx %r1, T;
  { .param .align 8 .b8 a[8]; .param .b32 r; C: .calltargets f; call (r), %d1, (a, {%r1, 2}), C; }
  tex.2d.v4.f32.s32 v|%p0, [t, {%r1, %r2}], {1, 2}; mov.b64 {%r3, _}, %d1; .pragma "nounroll";
  vadd2.u32.u32.u32 %r1.h10, %r2.h32, %r3, %r4; wgmma.x {%r1}, [%d1]; bra L1; // comment
  L1: st.global.v4.f32 [%d1+16], v;
}
.section .debug_str { L: .b8 1, 2 }
)";

TEST_CASE("an edited module is either accepted or invalid, with a place") {
  const std::string seed = std::string(kHeader).append(kSeed);
  Module(seed).check();
  const char* wanted = std::getenv("EDITS");
  const unsigned edits = wanted ? std::stoul(wanted) : 10000;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  unsigned accepted = 0;
  for (unsigned edit = 0; edit < edits; ++edit) {
    std::string text = seed;
    for (unsigned changes = 1 + random() % 2; changes > 0; --changes) {
      const std::string piece = seed.substr(random() % seed.size(), random() % 8);
      text.replace(random() % text.size(), random() % 4, piece);
    }
    if (edit % 16 == 0) text.resize(random() % text.size());
    try {
      const Module module(text);
      module.address_taken();
      module.check();
      ++accepted;
    } catch (const Error& error) {
      const bool has_place = std::string_view(error.what()).ends_with('^');
      if (error.kind() != ErrorKind::invalid_ptx || !has_place) FAIL(error.what() << "\n" << text);
    }
  }
  CHECK(accepted > 0);
  CHECK(accepted < edits);
}

}  // namespace
}  // namespace cuvee::ptx
