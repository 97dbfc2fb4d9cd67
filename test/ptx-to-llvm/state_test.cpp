// Special registers, variables, and atomics under contention.

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include <bit>
#include <chrono>
#include <cstdint>
#include <span>

#include "ptx-to-llvm/harness.h"
#include "support/format.h"

namespace cuvee::test {
namespace {

using Words = std::vector<std::uint32_t>;

// Stores each 32-bit register for each thread, in the order of blocks and then threads.
std::string kernel_reading(std::span<const std::string_view> names) {
  std::string text = R"(.entry k(.param .u64 out) {
    .reg .b32 %r, %a, %b, %c; .reg .b64 %at;
    mov.b32 %r, 0;)";
  for (const char* const level : {"cta", "t"}) {
    for (const char axis : {'z', 'y', 'x'}) {
      text += cuvee::format("mov.b32 %a, %n{0}id.{1}; mov.b32 %b, %{0}id.{1}; mad.lo.u32 %r, %r, %a, %b;", level, axis);
    }
  }
  text += cuvee::format("ld.param.u64 %at, [out]; mad.wide.u32 %at, %r, {}, %at;", 4 * names.size());
  for (std::size_t index = 0; index < names.size(); ++index) {
    text += cuvee::format("mov.b32 %c, %{}; st.global.b32 [%at+{}], %c;", names[index], 4 * index);
  }
  return module_text(text + "}");
}

}  // namespace

TEST_CASE("special registers say where a thread is") {
  const auto gpu = GENERATE(from_range(kGpus));
  constexpr std::string_view kNames[] = {"tid.x",           "tid.y",
                                         "tid.z",           "ctaid.x",
                                         "ctaid.y",         "ctaid.z",
                                         "clusterid.y",     "nclusterid.z",
                                         "cluster_ctaid.x", "cluster_nctaid.x",
                                         "cluster_ctarank", "cluster_nctarank",
                                         "laneid",          "warpid",
                                         "lanemask_eq",     "lanemask_lt",
                                         "lanemask_le",     "lanemask_gt",
                                         "lanemask_ge",     "dynamic_smem_size"};
  constexpr Launch kLaunch{.grid = {2, 3, 2}, .block = {7, 5, 3}, .dynamic_shared_bytes = 1000};
  Words expected;
  for (unsigned block = 0; block < 12; ++block) {
    for (unsigned thread = 0; thread < 105; ++thread) {
      const unsigned lane = thread % 32, own = 1U << lane, below = own - 1;
      expected.insert(expected.end(), {thread % 7,
                                       thread / 7 % 5,
                                       thread / 35,
                                       block % 2,
                                       block / 2 % 3,
                                       block / 6,
                                       block / 2 % 3,
                                       2,
                                       0,
                                       1,
                                       0,
                                       1,
                                       lane,
                                       thread / 32,
                                       own,
                                       below,
                                       below | own,
                                       ~(below | own),
                                       ~below,
                                       1000});
    }
  }
  Words actual(expected.size());
  Program(gpu, kernel_reading(kNames)).run("k", kLaunch, {actual});
  CHECK(actual == expected);
}

TEST_CASE("a processor's number is below their count, and the clocks advance") {
  const auto gpu = GENERATE(from_range(kGpus));
  constexpr std::string_view kNames[] = {"smid", "nsmid"};
  Words processor(2);
  Program(gpu, kernel_reading(kNames)).run("k", {}, {processor});
  CHECK(processor[0] < processor[1]);

  std::vector<std::uint64_t> elapsed(2);
  Program(gpu, module_text(R"(.entry k(.param .u64 out) {
    .reg .b64 %at, %cycles<2>, %time<2>; .reg .pred %soon;
    mov.u64 %time0, %globaltimer; mov.u64 %cycles0, %clock64;
  wait:
    mov.u64 %cycles1, %clock64; sub.u64 %cycles1, %cycles1, %cycles0; setp.lt.u64 %soon, %cycles1, 3000000; @%soon bra wait;
    mov.u64 %time1, %globaltimer; sub.u64 %time1, %time1, %time0;
    ld.param.u64 %at, [out]; st.global.v2.u64 [%at], {%cycles1, %time1};
  })"))
      .run("k", {}, {elapsed});
  // More than a 20-bit counter can hold, and no GPU runs faster than 6 GHz.
  CHECK(elapsed[0] >= 3000000);
  CHECK(elapsed[1] >= 500000);
}

// The simulator's clocks follow the host's, each at the rate of its GPU.
TEST_CASE("the global timer counts nanoseconds, whatever the rate of the GPU's clock") {
  const auto gpu = GENERATE(from_range(kGpus));
  const auto now = [] { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); };
  constexpr std::int64_t kLongestTick = 40;
  std::vector<std::int64_t> time(1);
  const std::int64_t before = now();
  Program(gpu, module_text(R"(.entry k(.param .u64 out) {
    .reg .b64 %at, %time; mov.u64 %time, %globaltimer; ld.param.u64 %at, [out]; st.global.u64 [%at], %time;
  })"))
      .run("k", {}, {time});
  CHECK(before - kLongestTick <= time[0]);
  CHECK(time[0] <= now());
}

TEST_CASE("a variable without an initialiser is zero, and the rest of one with a short initialiser too") {
  const auto gpu = GENERATE(from_range(kGpus));
  Words out(4, 99);
  Program(gpu, module_text(R"(
    .global .u32 blank[1000];
    .const .u32 blank_constant;
    .global .u32 partly[4] = {7};
    .global .u64 pointer = generic(partly);
    .entry k(.param .u64 out) {
      .reg .b32 %r<4>; .reg .b64 %at;
      ld.global.u32 %r0, [blank+3996]; ld.const.u32 %r1, [blank_constant]; ld.global.u32 %r2, [partly+12];
      ld.global.u64 %at, [pointer]; ld.u32 %r3, [%at];
      ld.param.u64 %at, [out]; st.global.v4.u32 [%at], {%r0, %r1, %r2, %r3};
    })"))
      .run("k", {}, {out});
  CHECK(out == Words{0, 0, 0, 7});
}

TEST_CASE("all dynamic shared arrays are one, and lie after the static ones") {
  const auto gpu = GENERATE(from_range(kGpus));
  Words out(2);
  Program(gpu, module_text(R"(
    .extern .shared .align 4 .u32 first[];
    .extern .shared .align 8 .b8 second[];
    .entry k(.param .u64 out) {
      .shared .u32 fixed; .reg .b32 %r<2>; .reg .b64 %at;
      st.volatile.shared.u32 [fixed], 1; st.shared.u32 [first], 2; st.shared.u32 [second], 3;
      ld.volatile.shared.u32 %r0, [fixed]; ld.shared.u32 %r1, [first];
      ld.param.u64 %at, [out]; st.global.v2.u32 [%at], {%r0, %r1};
    })"))
      .run("k", {.dynamic_shared_bytes = 4}, {out});
  CHECK(out == Words{1, 3});
}

TEST_CASE("no atomic update is lost when all threads want the same word") {
  const auto gpu = GENERATE(from_range(kGpus));
  constexpr unsigned kBlocks = 9, kThreads = 105, kAll = kBlocks * kThreads;
  Words totals(7), tickets(kAll);
  Program(gpu, module_text(R"(.entry k(.param .u64 totals, .param .u64 tickets) {
    .reg .b32 %t, %r; .reg .b64 %at; .reg .b16 %one;
    mov.u32 %t, %tid.x; ld.param.u64 %at, [totals]; mov.b16 %one, 0x3c00;
    red.global.max.u32 [%at+4], %t; red.global.inc.u32 [%at+8], 99; red.global.add.f32 [%at+12], 1.0;
    red.global.xor.b32 [%at+16], %t; red.global.add.noftz.f16 [%at+22], %one; red.add.u32 [%at+24], %t;
    atom.global.add.u32 %r, [%at], 1;
    ld.param.u64 %at, [tickets]; mad.wide.u32 %at, %r, 4, %at; red.global.add.u32 [%at], 1;
  })"))
      .run("k", {.grid = {kBlocks}, .block = {kThreads}}, {totals, tickets});
  // 945 is 0x6362 in half precision, and the numbers below 105 have an exclusive or of 104.
  CHECK(totals == Words{kAll, kThreads - 1, kAll % 100, std::bit_cast<std::uint32_t>(float{kAll}), 104, 0x63620000,
                        kAll * (kThreads - 1) / 2});
  CHECK(tickets == Words(kAll, 1));
}

}  // namespace cuvee::test
