// What the test of each form by itself leaves out: how instructions share registers, flags and functions.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include <cstdint>
#include <random>

#include "ptx-to-llvm/harness.h"
#include "support/format.h"

namespace cuvee::test {
namespace {

using Words = std::vector<std::uint32_t>;

// A kernel in which each thread loads its eight words to r0 to r7, runs `body` and stores them again.
std::string kernel(std::string_view name, std::string_view body) {
  return cuvee::format(R"(.entry {}(.param .u64 data) {{
.reg .b32 t, r<8>; .reg .b64 p, wide; .reg .pred q;
ld.param.u64 p, [data]; mov.u32 t, %tid.x; mad.wide.u32 p, t, 32, p;
ld.global.v4.b32 {{r0, r1, r2, r3}}, [p]; ld.global.v4.b32 {{r4, r5, r6, r7}}, [p+16];
{}
st.global.v4.b32 [p], {{r0, r1, r2, r3}}; st.global.v4.b32 [p+16], {{r4, r5, r6, r7}};
}}
)",
                       name, body);
}

Words run(const Program& program, const std::string& name, Words words) {
  const unsigned threads = (words.size() + 7) / 8;
  const std::size_t size = words.size();
  words.resize(8 * threads);
  program.run(name, {.block = {threads}}, {words});
  words.resize(size);
  return words;
}

Words run(std::string_view gpu, std::string_view body, const Words& words) {
  return run(Program(gpu, module_text(kernel("k", body))), "k", words);
}

}  // namespace

TEST_CASE("clz.b64 and popc.b64 give 32 bits", "[registers]") {
  const std::string_view gpu = GENERATE(from_range(kGpus));
  CHECK(run(gpu, "mov.b64 wide, {r0, r1}; clz.b64 r2, wide; popc.b64 r3, wide;", {0xffffffff, 5, 0, 0, 77}) ==
        Words{0xffffffff, 5, 29, 34, 77});
}

TEST_CASE("cvt reads the low bits of a wider register, and extends its result by the result's type", "[registers]") {
  const std::string_view gpu = GENERATE(from_range(kGpus));
  const char* body = R"(cvt.s8.u32 r1, r0; cvt.u8.s32 r2, r0; cvt.u16.s8 r3, r0; cvt.f32.f16 r4, r4;
                        cvt.rzi.s16.f32 wide, r4; mov.b64 {r5, r6}, wide; cvt.rn.f16.f32 r7, r4;)";
  CHECK(run(gpu, body, {0x12345680, 0, 0, 0, 0x7777c100, 0, 0, 0xffffffff}) ==
        Words{0x12345680, 0xffffff80, 0x80, 0xff80, 0xc0200000, 0xfffffffe, 0xffffffff, 0xc100});
}

TEST_CASE("an instruction with two results reads its sources before it writes either", "[registers]") {
  const std::string_view gpu = GENERATE(from_range(kGpus));
  const char* body = R"(.reg .pred other; setp.ne.u32 q, r0, 0; setp.lt.and.u32 other|q, r0, r1, q;
                        selp.u32 r2, 1, 0, other; selp.u32 r3, 1, 0, q;
                        setp.ne.u32 q, r0, 0; lop3.and.b32 r0|q, r0, r0, r0, 0x0f, q; selp.u32 r4, 1, 0, q;)";
  CHECK(run(gpu, body, {0xfffffffe, 0xffffffff, 9, 9, 9}) == Words{1, 0xffffffff, 1, 0, 1});
}

TEST_CASE("a guarded instruction that does not run leaves the carry flag alone", "[registers]") {
  const std::string_view gpu = GENERATE(from_range(kGpus));
  const char* body = "setp.ne.u32 q, r2, 0; add.cc.u32 t, r0, r1; @q add.cc.u32 t, 0, 0; addc.u32 r3, 10, 0;";
  const Words result = run(gpu, body, {0xffffffff, 1, 0, 0, 0, 0, 0, 0, 0xffffffff, 1, 1, 0});
  CHECK(result[3] == 11);
  CHECK(result[11] == 10);
}

TEST_CASE("a carry chain multiplies long numbers", "[registers]") {
  const std::string_view gpu = GENERATE(from_range(kGpus));
  const char* body = R"(mul.lo.u32 r4, r0, r2; mul.hi.u32 r5, r0, r2;
                        mad.lo.cc.u32 r5, r1, r2, r5; madc.hi.u32 r6, r1, r2, 0;
                        mad.lo.cc.u32 r5, r0, r3, r5; madc.hi.cc.u32 r6, r0, r3, r6; addc.u32 r7, 0, 0;
                        mad.lo.cc.u32 r6, r1, r3, r6; madc.hi.u32 r7, r1, r3, r7;)";
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  Words words(8 * 256);
  for (std::uint32_t& word : words) word = random() % 2 ? random() : random() % 3 - 2;
  Words expected = words;
  for (std::size_t first = 0; first < words.size(); first += 8) {
    const auto number = [&](std::size_t low) {
      return static_cast<unsigned __int128>(words[low + 1]) << 32 | words[low];
    };
    for (unsigned i = 0; i < 4; ++i) expected[first + 4 + i] = number(first) * number(first + 2) >> 32 * i;
  }
  CHECK(run(gpu, body, words) == expected);
}

TEST_CASE("forms with and without .ftz mix in a kernel, and in a function that two kernels share", "[registers]") {
  const std::string_view gpu = GENERATE(from_range(kGpus));
  const std::string functions = R"(
.func (.reg .b32 sum) flushed_twice(.reg .b32 x) { add.ftz.f32 sum, x, x; ret; }
.func (.reg .b32 sum) kept_twice(.reg .b32 x) { add.f32 sum, x, x; ret; }
)";
  const Program program(
      gpu, module_text(functions + kernel("flushes", "call (r1), flushed_twice, (r0); add.ftz.f32 r2, r0, r0;") +
                       kernel("mixes", "call (r1), flushed_twice, (r0); add.f32 r2, r0, r0;") +
                       kernel("calls", "call (r1), kept_twice, (r0); add.ftz.f32 r2, r0, r0;")));
  constexpr std::uint32_t kDenormal = 0x80000003, kTwice = 0x80000006, kZero = 0x80000000;
  CHECK(run(program, "flushes", {kDenormal, 0, 0}) == Words{kDenormal, kZero, kZero});
  CHECK(run(program, "mixes", {kDenormal, 0, 0}) == Words{kDenormal, kZero, kTwice});
  CHECK(run(program, "calls", {kDenormal, 0, 0}) == Words{kDenormal, kTwice, kZero});
}

TEST_CASE("a division by zero does not take the code around it away", "[registers]") {
  const std::string_view gpu = GENERATE(from_range(kGpus));
  const char* body = R"(div.u32 r0, r0, 0; rem.s32 r1, r1, 0; div.s32 r2, r2, r3; add.u32 r4, r4, 1;
                        setp.eq.u32 q, r3, 0; selp.u32 r5, 1, 2, q; div.s32 r6, r6, -1;)";
  const Words result = run(gpu, body, {5, 5, 5, 0, 41, 0, 0x80000000});
  CHECK(Words(result.begin() + 4, result.end()) == Words{42, 1, 0x80000000});
}

}  // namespace cuvee::test
