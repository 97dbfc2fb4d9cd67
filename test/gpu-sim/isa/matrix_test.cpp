// RDNA4's WMMA and CDNA's MFMA, against the tables and formulas of their manuals.

#include <catch2/catch_test_macros.hpp>

#include <bit>
#include <random>

#include "snippets.h"
#include "support/format.h"

namespace cuvee::sim::test {
namespace {

// Where the manual puts an element, by its place along the dimension that does not run along 16 lanes.
struct Home {
  u32 first_lane, vgpr, position;
};
using Layout = Home (*)(u32);

u32 bits(u32 number, u32 high, u32 low) { return number >> low & ((2U << (high - low)) - 1); }
u32 bit(u32 number, u32 index) { return bits(number, index, index); }

template <u32 kPerLane, u32 kPerRegister>
Home in_quarters(u32 k) {
  return {16 * (k / kPerLane), k % kPerLane / kPerRegister, k % kPerRegister};
}

enum class Format { f32, f16, bf16, i8, i32 };

u32 width_of(Format format) {
  return format == Format::i8 ? 8 : format == Format::f16 || format == Format::bf16 ? 16 : 32;
}

u32 encode(Format format, int value) {
  const u32 single = std::bit_cast<u32>(static_cast<float>(value));
  switch (format) {
    case Format::f32: return single;
    case Format::f16: return std::bit_cast<u16>(static_cast<_Float16>(value));
    case Format::bf16: return single >> 16;
    case Format::i8: return static_cast<u8>(value);
    default: return value;
  }
}

struct Form {
  Target target;
  std::string name;
  Format in, out;
  u32 depth;
  Layout factor, sum;
  std::string modifiers;
};

std::vector<Form> forms() {
  const Layout halves32 = [](u32 k) { return Home{16 * bit(k, 2), 2 * bit(k, 3) + bit(k, 1), bit(k, 0)}; };
  const Layout halves64 = [](u32 k) { return Home{16 * bits(k, 3, 2), bit(k, 1), bit(k, 0)}; };
  const Layout bytes32 = [](u32 k) { return Home{16 * bit(k, 3), bit(k, 2), bits(k, 1, 0)}; };
  const Layout bytes64 = [](u32 k) { return Home{32 * bit(k, 2) + 16 * bit(k, 3), 0, bits(k, 1, 0)}; };
  const Layout sums32 = [](u32 row) { return Home{16 * bit(row, 3), bits(row, 2, 0), 0}; };
  const Layout sums64 = [](u32 row) { return Home{32 * bit(row, 2) + 16 * bit(row, 3), bits(row, 1, 0), 0}; };
  const Layout half_sums32 = [](u32 row) { return Home{16 * bit(row, 3), bits(row, 2, 1), bit(row, 0)}; };
  const Layout sums = in_quarters<4, 1>;
  using enum Format;
  return {
      {{"gfx1201", 32}, "wmma_f32_16x16x16_f16", f16, f32, 16, halves32, sums32},
      {{"gfx1201", 32}, "wmma_bf16_16x16x16_bf16", bf16, bf16, 16, halves32, half_sums32},
      {{"gfx1201", 32}, "wmma_i32_16x16x16_iu8", i8, i32, 16, bytes32, sums32, "neg_lo:[1,1,0]"},
      {{"gfx1201", 64}, "wmma_f32_16x16x16_bf16", bf16, f32, 16, halves64, sums64},
      {{"gfx1201", 64}, "wmma_i32_16x16x16_iu8", i8, i32, 16, bytes64, sums64, "neg_lo:[1,1,0]"},
      {{"gfx90a", 64}, "mfma_f32_16x16x16f16", f16, f32, 16, in_quarters<4, 2>, sums},
      {{"gfx90a", 64}, "mfma_f32_16x16x8bf16", bf16, f32, 8, in_quarters<2, 2>, sums},
      {{"gfx90a", 64}, "mfma_i32_16x16x16i8", i8, i32, 16, in_quarters<4, 4>, sums},
      {{"gfx942", 64}, "mfma_f32_16x16x16_bf16", bf16, f32, 16, in_quarters<4, 2>, sums},
      {{"gfx942", 64}, "mfma_i32_16x16x32_i8", i8, i32, 32, in_quarters<8, 4>, sums},
  };
}

std::string registers(u32 first, u32 count) {
  return count == 1 ? cuvee::format("v{}", first) : cuvee::format("v[{}:{}]", first, first + count - 1);
}

// Adds to 1 the products of a denormal half and 2^14, with one lane active.
std::vector<Registers> multiply_denormals(const std::string& gpu) {
  Snippets snippets({gpu, 64},
                    {{"s_mov_b64 exec, 1; v_mfma_f32_16x16x16f16 v[16:19], v[0:1], v[8:9], 1.0; s_mov_b64 exec, -1"}});
  Registers lane{};
  lane[0] = 0x0200;
  lane[8] = encode(Format::f16, 1 << 14);
  return snippets.results(0, std::vector(64, lane));
}

}  // namespace

TEST_CASE("RDNA4 and CDNA multiply matrices in their manuals' layouts") {
  std::mt19937 random(4);  // NOLINT(bugprone-random-generator-seed)
  for (const Form& form : forms()) {
    const u32 lanes = form.target.wave_size;
    const u32 factor_registers = form.depth * width_of(form.in) / 2 / lanes,
              sum_registers = 8 * width_of(form.out) / lanes;
    const std::string code =
        cuvee::format("v_{0} {1}, {2}, {3}, {1} {4}", form.name, registers(16, sum_registers),
                      registers(0, factor_registers), registers(8, factor_registers), form.modifiers);
    std::vector<Registers> before(lanes), expected(lanes);
    const auto put = [](std::vector<Registers>& wave, u32 first, Home home, u32 line, Format format, int value) {
      wave[home.first_lane + line][first + home.vgpr] |= encode(format, value) << home.position * width_of(format);
    };
    // Small enough that every format holds every sum exactly.
    std::array<std::array<int, 32>, 16> a{}, b{};
    for (u32 i = 0; i < 16 * form.depth; ++i) {
      const u32 line = i % 16, k = i / 16;
      a[line][k] = static_cast<int>(random() % 5) - 2;
      b[line][k] = static_cast<int>(random() % 9) - 4;
      put(before, 0, form.factor(k), line, form.in, a[line][k]);
      put(before, 8, form.factor(k), line, form.in, b[line][k]);
    }
    expected = before;
    for (u32 i = 0; i < 256; ++i) {
      const u32 row = i / 16, column = i % 16;
      int sum = static_cast<int>(random() % 41) - 20;
      put(before, 16, form.sum(row), column, form.out, sum);
      for (u32 k = 0; k < form.depth; ++k) sum += a[row][k] * b[column][k];
      put(expected, 16, form.sum(row), column, form.out, sum);
    }
    CAPTURE(form.target.gpu, lanes, code);
    CHECK(Snippets(form.target, {{code}}).results(0, before) == expected);
  }
}

TEST_CASE("MFMA writes inactive lanes too, and on CDNA2 flushes denormals") {
  CHECK(multiply_denormals("gfx942")[63][19] == encode(Format::f32, 3));
  CHECK(multiply_denormals("gfx90a")[63][19] == encode(Format::f32, 1));
}

}  // namespace cuvee::sim::test
