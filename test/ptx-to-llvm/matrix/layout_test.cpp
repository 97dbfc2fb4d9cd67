// Loops of products, in which cuvee loads factors again in another layout and keeps sums in the GPU's. The host follows
// the manual's fragments. Every number is a small integer, so every result is exact.

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include <bit>
#include <functional>

#include "ptx-to-llvm/harness.h"
#include "ptx-to-llvm/matrix/batch.h"
#include "support/format.h"

namespace cuvee::test::matrix {
namespace {

constexpr unsigned kRounds = 3;
constexpr unsigned kBytesPerWarp = 2048;
constexpr unsigned kMostWarps = 4;

// Each warp has its own part of the memory, at `global` and in a copy at `own`. In each round, the factors' statements
// fill a0 to a3 and b0 to b3 with one A and two B, and the sums' statements update s0 to s7.
constexpr std::string_view kKernel = R"(
.shared .align 16 .b8 copy[8192];
.entry k(.param .u64 memory, .param .u64 out, .param .u32 count) .reqntid {}, {} {{
  .reg .b64 global, at; .reg .b32 thread, lane, warp, own, round, rounds, g, t, x, y, z, a<4>, b<4>, s<8>, d<8>;
  .reg .pred p;
  mov.u32 x, %tid.x; mov.u32 y, %tid.y; mov.u32 z, %ntid.x; mad.lo.u32 thread, y, z, x;
  and.b32 lane, thread, 31; shr.u32 warp, thread, 5; shr.u32 g, lane, 2; and.b32 t, lane, 3;
  ld.param.u64 global, [memory]; mad.wide.u32 global, warp, 2048, global;
  mov.u32 own, copy; mad.lo.u32 own, warp, 2048, own;
  mad.wide.u32 at, lane, 64, global; mad.lo.u32 x, lane, 64, own;
  ld.global.v4.b32 {{d0, d1, d2, d3}}, [at]; st.shared.v4.b32 [x], {{d0, d1, d2, d3}};
  ld.global.v4.b32 {{d0, d1, d2, d3}}, [at+16]; st.shared.v4.b32 [x+16], {{d0, d1, d2, d3}};
  ld.global.v4.b32 {{d0, d1, d2, d3}}, [at+32]; st.shared.v4.b32 [x+32], {{d0, d1, d2, d3}};
  ld.global.v4.b32 {{d0, d1, d2, d3}}, [at+48]; st.shared.v4.b32 [x+48], {{d0, d1, d2, d3}};
  bar.sync 0;
  {}
  ld.param.u32 rounds, [count]; mov.u32 round, 0;
  {}
  setp.eq.u32 p, rounds, 0; @p bra done;
again:
  {}
  {}
  add.u32 round, round, 1; setp.lt.u32 p, round, rounds; @p bra again;
done:
  ld.param.u64 at, [out]; mad.wide.u32 at, thread, 32, at;
  st.global.v4.b32 [at], {{s0, s1, s2, s3}}; st.global.v4.b32 [at+16], {{s4, s5, s6, s7}};
}}
)";

// One warp's memory in one round.
struct View {
  const std::uint32_t* words;
  unsigned round;

  std::uint32_t word(unsigned byte) const { return words[byte / 4]; }
  std::uint32_t half(unsigned byte) const { return word(byte) >> byte % 4 * 8 & 0xffff; }
};

struct Factors {
  std::string_view name;
  std::string statements;
  // Registers 0 to 3 are A's, and 4 to 7 B's.
  std::function<std::uint32_t(const View&, unsigned lane, unsigned index)> word;
};

// From the lanes' offsets of their rows, which the statements leave in x. B's are 1024 bytes further on.
Factors from_rows(std::string_view name, std::string_view offsets, unsigned (*offset)(const View&, unsigned lane),
                  bool transposed = false) {
  return {name,
          cuvee::format("{0} add.u32 x, x, own; ldmatrix.sync.aligned.m8n8.x4{1}.shared.b16 {{a0, a1, a2, a3}}, [x];"
                        "ldmatrix.sync.aligned.m8n8.x4{1}.shared.b16 {{b0, b1, b2, b3}}, [x+1024];",
                        offsets, transposed ? ".trans" : ""),
          [=](const View& view, unsigned lane, unsigned index) {
            const auto row = [&](unsigned number) { return offset(view, index % 4 * 8 + number) + index / 4 * 1024; };
            if (!transposed) return view.word(row(lane / 4) + lane % 4 * 4);
            return view.half(row(lane % 4 * 2) + lane / 4 * 2) | view.half(row(lane % 4 * 2 + 1) + lane / 4 * 2) << 16;
          }};
}

// Each register from 256 bytes past the last one's.
std::string eight_loads(std::string_view load, std::string_view address) {
  std::string statements;
  for (unsigned index = 0; index < 8; ++index) {
    statements += cuvee::format("{} {}{}, [{}+{}];", load, "ab"[index / 4], index % 4, address, 256 * index);
  }
  return statements;
}

Factors padded_rows() {
  return from_rows(
      "padded rows",
      "and.b32 x, lane, 15; shr.u32 y, lane, 4; add.u32 y, y, round; mul.lo.u32 x, x, 48; mad.lo.u32 x, y, 16, x;",
      [](const View& view, unsigned lane) { return lane % 16 * 48 + (lane / 16 + view.round) * 16; });
}

Factors plain_loads() {
  return {"plain loads", "mad.lo.u32 x, lane, 4, own; mad.lo.u32 x, round, 16, x;" + eight_loads("ld.shared.b32", "x"),
          [](const View& view, unsigned lane, unsigned index) {
            return view.word(4 * lane + 16 * view.round + 256 * index);
          }};
}

std::vector<Factors> all_factors() {
  const std::string swizzle =
      "shr.u32 y, lane, 4; shr.u32 z, lane, 1; xor.b32 y, y, z; xor.b32 y, y, round; and.b32 y, y, 3;"
      "and.b32 x, lane, 15; shl.b32 x, x, 2; or.b32 x, x, y; shl.b32 x, x, 4;";
  const auto swizzled = [](const View& view, unsigned lane) {
    return lane % 16 * 64 + (lane / 16 ^ lane / 2 ^ view.round) % 4 * 16;
  };
  const std::string loads = eight_loads("ld.shared.b32", "x");
  const auto in_order = [](const View& view, unsigned lane, unsigned index) {
    return view.word(4 * lane + 256 * index);
  };
  return {
      padded_rows(),
      plain_loads(),
      from_rows("swizzled rows", swizzle, swizzled),
      from_rows("swizzled and transposed rows", swizzle, swizzled, true),
      from_rows(
          "transposed rows", "add.u32 x, lane, round; shl.b32 x, x, 4;",
          [](const View& view, unsigned lane) { return (lane + view.round) * 16; }, true),
      from_rows(
          "rows that memory names",
          "mad.lo.u32 x, lane, 4, own; ld.shared.u32 x, [x]; rem.u32 x, x, 61; add.u32 x, x, round; shl.b32 x, x, 4;",
          [](const View& view, unsigned lane) { return (view.word(4 * lane) % 61 + view.round) * 16; }),
      {"vectors",
       "mad.lo.u32 x, lane, 16, own; mad.lo.u32 x, round, 64, x; ld.shared.v4.b32 {a0, a1, a2, a3}, [x];"
       "ld.shared.v4.b32 {b0, b1, b2, b3}, [x+1024];",
       [](const View& view, unsigned lane, unsigned index) {
         return view.word(16 * lane + 64 * view.round + index % 4 * 4 + index / 4 * 1024);
       }},
      {"global memory",
       "mad.wide.u32 at, lane, 4, global; mad.wide.u32 at, round, 16, at;" + eight_loads("ld.global.b32", "at"),
       plain_loads().word},
      {"an index that wraps within a quad",
       "add.u32 x, lane, round; and.b32 x, x, 31; mad.lo.u32 x, x, 4, own;" + loads,
       [](const View& view, unsigned lane, unsigned index) {
         return view.word((lane + view.round) % 32 * 4 + 256 * index);
       }},
      {"memory that changes between the loads and the product",
       "mad.lo.u32 x, lane, 4, own;" + loads +
           "xor.b32 y, a0, 0x80008000; st.shared.b32 [x], y; xor.b32 y, b1, 0x80008000; st.shared.b32 [x+1280], y;",
       [=](const View& view, unsigned lane, unsigned index) {
         return in_order(view, lane, index) ^ (index % 5 == 0 && view.round % 2 != 0 ? 0x80008000 : 0);
       }},
      {"memory that changes between two loads",
       "mad.lo.u32 x, lane, 4, own;" + loads +
           "st.shared.b32 [x], a1; st.shared.b32 [x+256], a0; mul.lo.u32 y, rounds, 256;"
           "add.u32 y, y, x; ld.shared.b32 a1, [y+-512];",
       [=](const View& view, unsigned lane, unsigned index) {
         return in_order(view, lane, index < 2 ? view.round % 2 : index);
       }},
      {"loads by some lanes at a time",
       "mad.lo.u32 x, lane, 4, own; setp.lt.u32 p, g, 3; @p bra first;" + loads +
           "bra both; first: add.u32 x, x, 128;" + loads + "both:",
       [=](const View& view, unsigned lane, unsigned index) {
         return in_order(view, lane + (lane < 12 ? 32 : 0), index);
       }},
      {"addresses from a loop that lanes leave apart",
       "mov.u32 y, 0; mad.lo.u32 x, t, 4, own; step: add.u32 x, x, 16; add.u32 y, y, 1; setp.le.u32 p, y, g; @p bra "
       "step;" +
           loads,
       [=](const View& view, unsigned lane, unsigned index) { return in_order(view, lane + 4, index); }},
  };
}

// Of a lane, in one round.
struct Step {
  const View& view;
  unsigned lane, index;
  int product;
};

struct Sums {
  std::string_view name;
  std::string_view types;  // of the instruction
  std::string statements;
  std::function<int(int sum, const Step&)> update;

  bool is_integer() const { return types.starts_with("s32"); }
  bool is_packed() const { return types.starts_with("f16"); }
};

std::string products(std::string_view types, std::string_view d, std::string_view c) {
  std::string statements;
  const unsigned count = types.starts_with("f16") ? 2 : 4;
  for (unsigned tile = 0; tile < 2; ++tile) {
    const auto list = [&](std::string_view name) {
      std::string registers;
      for (unsigned i = 0; i < count; ++i) {
        registers += (i != 0 ? "," : "") + (name == "0" ? "0" : cuvee::format("{}{}", name, tile * count + i));
      }
      return registers;
    };
    statements +=
        cuvee::format("mma.sync.aligned.m16n8k{}.row.col.{} {{{}}}, {{a0, a1, a2, a3}}, {{b{}, b{}}}, {{{}}};",
                      types.starts_with("s32") ? 32 : 16, types, list(d), 2 * tile, 2 * tile + 1, list(c));
  }
  return statements;
}

// {0} is the register's number, {1} its row's offset from the lane's, and {2} its column's, in words.
std::string for_each_sum(std::string_view statement) {
  std::string statements;
  for (unsigned index = 0; index < 8; ++index) {
    const unsigned row = index / 2 % 2 * 32, column = index / 4 * 32 + index % 2 * 4;
    statements += std::vformat(statement, std::make_format_args(index, row, column));
  }
  return statements;
}

constexpr std::string_view kBytes = "s32.s8.s8.s32", kFloats = "f32.f16.f16.f32", kHalves = "f16.f16.f16.f16";

Sums plain_sums(std::string_view types) {
  return {types, types, products(types, "s", "s"), [](int sum, const Step& step) { return sum + step.product; }};
}

std::vector<Sums> other_sums() {
  return {
      plain_sums(kBytes),
      {"two products of halves in a row", kHalves, products(kHalves, "d", "s") + products(kHalves, "s", "d"),
       [](int sum, const Step& step) { return sum + 2 * step.product; }},
      {"scales of rows and columns", kBytes,
       products(kBytes, "d", "0") + "mad.lo.u32 x, g, 4, own; mad.lo.u32 y, t, 8, own;" +
           for_each_sum("ld.shared.s8 z, [x+{1}+1]; mul.lo.s32 d{0}, d{0}, z; ld.shared.s8 z, [y+{2}+129];"
                        "mad.lo.s32 s{0}, d{0}, z, s{0};"),
       [](int sum, const Step& s) {
         const auto scale = [&](unsigned byte) { return static_cast<std::int8_t>(s.view.word(byte) >> 8); };
         return sum + s.product * scale(s.lane / 4 * 4 + s.index / 2 % 2 * 32) *
                          scale(128 + s.lane % 4 * 8 + s.index / 4 * 32 + s.index % 2 * 4);
       }},
      {"terms of each lane's own", kBytes,
       products(kBytes, "s", "s") + for_each_sum("xor.b32 z, lane, {0}; sub.s32 s{0}, z, s{0};"),
       [](int sum, const Step& s) { return static_cast<int>(s.lane ^ s.index) - sum - s.product; }},
      {"one sum that is treated differently", kBytes, products(kBytes, "s", "s") + "add.s32 s5, s5, lane;",
       [](int sum, const Step& s) { return sum + s.product + static_cast<int>(s.index == 5 ? s.lane : 0); }},
      {"sums that only some lanes update", kBytes,
       products(kBytes, "s", "s") + "setp.eq.u32 p, t, round; @p bra kept;" + for_each_sum("neg.s32 s{0}, s{0};") +
           "kept:",
       [](int sum, const Step& s) { return s.lane % 4 == s.view.round ? sum + s.product : -sum - s.product; }},
  };
}

struct Block {
  unsigned x, y;
  std::string_view statements;  // may change `rounds`
  unsigned (*rounds)(unsigned warp) = [](unsigned) { return kRounds; };
};
constexpr Block kTwoWarps = {64, 1};

std::uint32_t encode(const Sums& sums, int value) {
  if (sums.is_packed()) return std::bit_cast<std::uint16_t>(static_cast<_Float16>(value));
  return sums.is_integer() ? value : std::bit_cast<std::uint32_t>(static_cast<float>(value));
}

// A lane's registers.
Words encode(const Sums& sums, const std::array<int, 8>& values) {
  Words words(8);
  const unsigned bits = sums.is_packed() ? 16 : 32;
  for (unsigned index = 0; index < 8; ++index) set_bits(words, index * bits, bits, encode(sums, values[index]));
  return words;
}

constexpr std::array kFirstSums = {1, 2, 3, 4, 5, 6, 7, 8};

std::string kernel(const Factors& factors, const Sums& sums, const Block& block) {
  std::string start;
  for (unsigned index = 0; const std::uint32_t word : encode(sums, kFirstSums)) {
    start += cuvee::format("mov.b32 s{}, {};", index++, word);
  }
  return module_text(
      cuvee::format(kKernel, block.x, block.y, start, block.statements, factors.statements, sums.statements));
}

// Element `index` of a lane's two tiles.
int product(const Factors& factors, const Sums& sums, const View& view, unsigned lane, unsigned index) {
  const unsigned row = lane / 4 + index / 2 % 2 * 8, column = lane % 4 * 2 + index % 2;
  int sum = 0;
  for (unsigned word = 0; word < 8; ++word) {
    const std::uint32_t a = factors.word(view, row % 8 * 4 + word % 4, word / 4 * 2 + row / 8);
    const std::uint32_t b = factors.word(view, column * 4 + word % 4, 4 + index / 4 * 2 + word / 4);
    const auto element = [&](std::uint32_t bits) -> int {
      if (sums.is_integer()) return static_cast<std::int8_t>(bits);
      return static_cast<int>(std::bit_cast<_Float16>(static_cast<std::uint16_t>(bits)));
    };
    for (unsigned shift = 0; shift < 32; shift += sums.is_integer() ? 8 : 16)
      sum += element(a >> shift) * element(b >> shift);
  }
  return sum;
}

void check_loop(std::string_view gpu, const Factors& factors, const Sums& sums, const Block& block) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  Words memory(kMostWarps * kBytesPerWarp / 4);
  for (unsigned half = 0; half < 2 * memory.size(); ++half) {
    set_bits(memory, 16 * half, 16, encode(plain_sums(kHalves), static_cast<int>(random() % 7) - 3));
  }
  Words expected;
  for (unsigned thread = 0; thread < block.x * block.y; ++thread) {
    const unsigned warp = thread / kLanes, lane = thread % kLanes;
    std::array values = kFirstSums;
    for (unsigned round = 0; round < block.rounds(warp); ++round) {
      const View view{&memory[warp * kBytesPerWarp / 4], round};
      for (unsigned index = 0; index < 8; ++index) {
        values[index] = sums.update(values[index], {view, lane, index, product(factors, sums, view, lane, index)});
      }
    }
    std::ranges::copy(encode(sums, values), std::back_inserter(expected));
  }
  Words out(expected.size());
  Program(gpu, kernel(factors, sums, block)).run("k", {.block = {block.x, block.y}}, {memory, out, kRounds});
  CAPTURE(gpu, factors.name, sums.name, block.x, block.y, block.statements);
  CHECK(std::ranges::mismatch(out, expected).in1 - out.begin() == std::ssize(out));
}

TEST_CASE("a loop of products has the manual's factors wherever they come from") {
  const std::string_view gpu = GENERATE(from_range(kMatrixGpus));
  for (const Factors& factors : all_factors()) check_loop(gpu, factors, plain_sums(kFloats), kTwoWarps);
}

TEST_CASE("a loop of products has the manual's sums whatever it does to them") {
  const std::string_view gpu = GENERATE(from_range(kMatrixGpus));
  for (const Sums& sums : other_sums()) check_loop(gpu, padded_rows(), sums, kTwoWarps);
}

TEST_CASE("a loop of products is right in blocks of any shape, and in warps that go their own ways") {
  const std::string_view gpu = GENERATE(from_range(kMatrixGpus));
  const Block blocks[] = {
      {32, 4},
      {128, 1},
      {96, 1},
      {2, 32},
      {128, 1, "mov.u32 rounds, warp;", [](unsigned warp) { return warp; }},
      {32, 2, "mad.lo.u32 rounds, warp, -2, rounds;", [](unsigned warp) { return kRounds - 2 * warp; }},
      // The last warp lacks lanes, and so must not multiply.
      {40, 1, "mad.lo.u32 rounds, warp, -3, rounds;", [](unsigned warp) { return warp == 0 ? kRounds : 0; }},
  };
  for (const Block& block : blocks) check_loop(gpu, plain_loads(), plain_sums(kFloats), block);
}

TEST_CASE("lanes exchange no factors that come from memory, and sums only after the loop") {
  const auto shuffles = [](std::string_view gpu, const Factors& factors, const Sums& sums) {
    const Compiled compiled = compile(gpu, kernel(factors, sums, kTwoWarps));
    REQUIRE(compiled.succeeded);
    return count(compiled.text, "ds_bpermute");
  };
  CHECK(shuffles("gfx1030", padded_rows(), plain_sums(kFloats)) == 0);
  CHECK(shuffles("gfx1030", plain_loads(), plain_sums(kBytes)) == 0);
  CHECK(shuffles("gfx1100", padded_rows(), plain_sums(kFloats)) == 8);
  CHECK(shuffles("gfx1100", plain_loads(), other_sums()[2]) == 8);
}

}  // namespace
}  // namespace cuvee::test::matrix
