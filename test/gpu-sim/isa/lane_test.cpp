// Instructions in which lanes differ: permutations, matrices, memory and clocks.

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <bit>
#include <chrono>
#include <functional>
#include <random>

#include "checks.h"
#include "gpu-sim/isa/interpreter.h"
#include "support/format.h"

namespace cuvee::sim::test {
namespace {

// Leaves the lanes with bit 1 of their number clear.
std::string half_active(const std::string& code) {
  return "s_mov_b32 s20, 0x33333333; s_mov_b32 s21, s20; s_mov_bW EXEC, MASK;" + code;
}
bool inactive(u32 lane) { return (lane & 2) != 0; }

// A raw buffer over the lanes' registers, in s[12:15].
std::string buffer_of(u32 bytes) {
  return cuvee::format("s_mov_b64 s[12:13], s[100:101]; s_mov_b32 s14, {}; s_mov_b32 s15, 0x31016fac;", bytes);
}

using Matrix = std::array<std::array<int, 16>, 16>;

struct ElementFormat {
  u32 width;
  std::function<u32(int)> encode;
};

// Lane i holds row i, from this register on.
void place_factor(std::vector<Registers>& lanes, u32 first, const Matrix& matrix, const ElementFormat& format) {
  for (u32 lane = 0; lane < lanes.size(); ++lane) {
    for (u32 k = 0; k < 16; ++k) {
      const u32 bits = format.encode(matrix[lane % 16][k]) & ((1U << format.width) - 1);
      lanes[lane][first + k * format.width / 32] |= bits << k * format.width % 32;
    }
  }
}

}  // namespace

TEST_CASE("DPP takes the first source from another lane") {
  check_lanes(
      EACH_TARGET,
      {
          {"v_mov_b32_dpp v1, v0 quad_perm:[3,3,0,1]", [](u32 i) { return from(i / 4 * 4 + (i % 4 < 2 ? 3 : i % 2)); }},
          {"v_mov_b32_dpp v1, v0 row_shr:3", [](u32 i) { return i % 16 < 3 ? kOld : from(i - 3); }},
          {"v_mov_b32_dpp v1, v0 row_shl:2 bound_ctrl:1", [](u32 i) { return i % 16 > 13 ? 0 : from(i + 2); }},
          {"v_mov_b32_dpp v1, v0 row_ror:1", [](u32 i) { return from(i % 16 == 0 ? i + 15 : i - 1); }},
          {"v_mov_b32_dpp v1, v0 row_mirror", [](u32 i) { return from(i / 16 * 16 + 15 - i % 16); }},
          {"v_mov_b32_dpp v1, v0 row_half_mirror", [](u32 i) { return from(i / 8 * 8 + 7 - i % 8); }},
          {"v_sub_nc_u32_dpp v1, v0, v2 row_share:5", [](u32 i) { return from(i / 16 * 16 + 5) - 4 * i; }},
          {"v_mov_b32_dpp v1, v0 row_xmask:9 row_mask:0x6 bank_mask:0x1",
           [](u32 i) { return i >= 16 && i < 48 && i % 16 < 4 ? from(i ^ 9) : kOld; }},
          {half_active("v_mov_b32_dpp v1, v0 row_xmask:2"), [](u32) { return kOld; }},
          {half_active("v_mov_b32_dpp v1, v0 row_xmask:2 fi:1"),
           [](u32 i) { return inactive(i) ? kOld : from(i + 2); }},
          {"v_mov_b32_dpp v1, v0 dpp8:[1,2,3,4,5,6,7,0]", [](u32 i) { return from(i / 8 * 8 + (i + 1) % 8); }},
          {half_active("v_mov_b32_dpp v1, v0 dpp8:[1,2,3,4,5,6,7,0]"),
           [](u32 i) { return inactive(i)       ? kOld
                              : inactive(i + 1) ? 0
                                                : from(i + 1); }},
      });
}

TEST_CASE("permutes, swizzles and lane reads follow the manual") {
  const Target target = EACH_TARGET;
  const u32 size = target.wave_size;
  const std::string rotation = "s_mov_b32 s10, 0x87654321; s_mov_b32 s11, 0x0fedcba9;";
  std::vector<LaneExample> examples = {
      {rotation + "v_permlane16_b32 v1, v0, s10, s11", [](u32 i) { return from(i / 16 * 16 + (i + 1) % 16); }},
      {rotation + "v_permlanex16_b32 v1, v0, s10, s11", [](u32 i) { return from((i / 16 ^ 1) * 16 + (i + 1) % 16); }},
      {half_active(rotation + "v_permlane16_b32 v1, v0, s10, s11"),
       [](u32 i) { return i % 4 == 0 ? from(i + 1) : kOld; }},
      {half_active(rotation + "v_permlane16_b32 v1, v0, s10, s11 op_sel:[0,1]"),
       [](u32 i) { return inactive(i)  ? kOld
                          : i % 4 == 0 ? from(i + 1)
                                       : 0; }},
      {half_active(rotation + "v_permlane16_b32 v1, v0, s10, s11 op_sel:[1,0]"),
       [](u32 i) { return inactive(i) ? kOld : from(i + 1); }},
      // These stay within 32 lanes even in wave64.
      {"ds_bpermute_b32 v1, v2, v0 offset:20", [](u32 i) { return from(i / 32 * 32 + (i + 5) % 32); }},
      {"ds_permute_b32 v1, v2, v0 offset:20", [](u32 i) { return from(i / 32 * 32 + (i + 27) % 32); }},
      {half_active("ds_bpermute_b32 v1, v2, v0 offset:4"),
       [](u32 i) { return inactive(i)  ? kOld
                          : i % 4 == 0 ? from(i + 1)
                                       : 0; }},
      {"ds_swizzle_b32 v1, v0 offset:swizzle(QUAD_PERM,3,2,1,0)", [](u32 i) { return from(i ^ 3); }},
      {"ds_swizzle_b32 v1, v0 offset:swizzle(SWAP,16)", [](u32 i) { return from(i ^ 16); }},
      {"ds_swizzle_b32 v1, v0 offset:swizzle(BROADCAST,8,3)", [](u32 i) { return from(i / 8 * 8 + 3); }},
      {"ds_swizzle_b32 v1, v0 offset:0xc420", [](u32 i) { return from(i / 32 * 32 + (i + 31) % 32); }},
      {half_active("v_pk_add_u16 v1, v0, v2 op_sel_hi:[0,1]"),
       [](u32 i) { return inactive(i) ? kOld : from(i) * 0x10001 + 4 * i; }},
      {"v_readlane_b32 s10, v0, 63; v_mov_b32 v1, s10", [=](u32) { return from(size - 1); }},
      {"s_mov_bW EXEC, 48; v_readfirstlane_b32 s10, v0; v_writelane_b32 v1, s10, 2",
       [](u32 i) { return i == 2 ? from(4) : kOld; }},
      {"s_mov_bW EXEC, 0; v_readfirstlane_b32 s10, v0; v_writelane_b32 v1, s10, 2",
       [](u32 i) { return i == 2 ? from(0) : kOld; }},
      {"v_mbcnt_lo_u32_b32 v1, 0x55555555, 0; v_mbcnt_hi_u32_b32 v1, 0x55555555, v1",
       [](u32 i) { return (i + 1) / 2; }},
      {half_active("v_cmp_eq_u32 VCC, v0, v0; s_mov_bW EXEC, -1; v_cndmask_b32_e64 v1, 0, 1, VCC"),
       [](u32 i) { return u32{!inactive(i)}; }},
  };
  if (target.is_rdna3())
    examples.push_back({"v_permlane64_b32 v1, v0", [=](u32 i) { return size == 64 ? from(i ^ 32) : kOld; }});
  check_lanes(target, examples);
}

TEST_CASE("memory instructions that compilers seldom emit follow the manual") {
  const Target target = EACH_TARGET;
  constexpr u32 kStride = sizeof(Registers);
  const std::string in_lds = "ds_write_b32 v2, v0;";
  const std::string own = ", s[100:101] glc; s_waitcnt vmcnt(0); global_load_dword v1, v31, s[100:101]";
  const std::string set_flat_scratch = target.is_rdna3() ? ""
                                                         : "s_add_u32 s6, s6, s9; s_addc_u32 s7, s7, 0;"
                                                           "s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s6;"
                                                           "s_setreg_b32 hwreg(HW_REG_FLAT_SCR_HI), s7;";
  check_lanes(
      target,
      {
          {in_lds + "ds_rsub_u32 v2, v1; ds_read_b32 v1, v2", [](u32 i) { return kOld - from(i); }},
          {in_lds + "v_mov_b32 v3, 15; ds_mskor_b32 v2, v3, v3; ds_read_b32 v1, v2",
           [](u32 i) { return from(i) | 15; }},
          {in_lds + "ds_wrxchg_rtn_b32 v3, v2, v1; ds_read_b32 v1, v2; s_waitcnt 0; v_add_nc_u32 v1, v1, v3",
           [](u32 i) { return kOld + from(i); }},
          {in_lds + "v_mov_b32 v3, 110; ds_inc_u32 v2, v3; ds_read_b32 v1, v2",
           [](u32 i) { return i < 10 ? from(i) + 1 : 0; }},
          {in_lds + "s_mov_b32 m0, 4; ds_append v3 offset:4; s_mov_bW EXEC, 7; ds_consume v4 offset:4; s_mov_bW EXEC, "
                    "-1; ds_append v1 offset:4",
           [&](u32) { return from(2) + target.wave_size - 3; }},
          {in_lds + "ds_read_i8_d16_hi v1, v2", [](u32 i) { return u32{u16(i8(from(i)))} << 16 | kOld; }},
          {"v_mov_b32 v3, 110; global_atomic_dec v4, v31, v3" + own, [](u32 i) { return i <= 10 ? from(i) - 1 : 110; }},
          {"v_mov_b32 v3, 110; global_atomic_csub v4, v31, v3" + own, [](u32 i) { return i < 10 ? 0 : i - 10; }},
          {"global_atomic_swap v1, v31, v2, s[100:101] glc", from},
          {"s_add_u32 s10, s100, 8; s_addc_u32 s11, s101, 0; global_load_dword v1, v31, s[10:11] offset:-8", from},
          {buffer_of(10 * kStride) + "buffer_load_dword v1, v31, s[12:15], 0 offen",
           [](u32 i) { return i < 10 ? from(i) : 0; }},
          {buffer_of(3 * kStride + 4) +
               "buffer_load_dwordx2 v[3:4], v31, s[12:15], 0 offen; s_waitcnt 0; v_add_nc_u32 v1, v3, v4",
           [](u32 i) { return i < 3    ? from(i) + kOld
                              : i == 3 ? from(i)
                                       : 0; }},
          {buffer_of(10 * kStride) +
               "buffer_store_dword v2, v31, s[12:15], 0 offen; global_load_dword v1, v31, s[100:101]",
           [](u32 i) { return i < 10 ? 4 * i : from(i); }},
          {buffer_of(10 * kStride) + "buffer_atomic_add v1, v31, s[12:15], 0 offen glc",
           [](u32 i) { return i < 10 ? from(i) : 0; }},
          {buffer_of(4) + "s_buffer_load_dwordx2 s[10:11], s[12:15], 0; s_waitcnt 0; v_add_nc_u32_e64 v1, s10, s11",
           [](u32) { return from(0); }},
          {"s_mov_b32 s10, 96; s_load_dword s10, s[100:101], s10 offset:8; s_waitcnt 0; v_mov_b32 v1, s10",
           [](u32) { return 4U; }},
          {set_flat_scratch + "s_mov_b32 s10, 20; scratch_store_dwordx2 off, v[0:1], s10 offset:-4; v_mov_b32 v3, 16; "
                              "scratch_load_dword v1, v3, off",
           from, true},
      });
}

TEST_CASE("WMMA multiplies matrices in the manual's layout") {
  const Target target = {"gfx1100", GENERATE(32U, 64U)};
  const ElementFormat f32 = {32, [](int x) { return std::bit_cast<u32>(static_cast<float>(x)); }};
  const ElementFormat f16 = {16, [](int x) { return std::bit_cast<u16>(static_cast<half>(x)); }};
  const ElementFormat high_f16 = {32, [&](int x) { return f16.encode(x) << 16 | 77; }};
  const ElementFormat bf16 = {16, [&](int x) { return f32.encode(x) >> 16; }};
  const auto integer = [](u32 width) { return ElementFormat{width, [](int x) { return static_cast<u32>(x); }}; };
  struct Form {
    std::string name, modifiers;
    ElementFormat in, out;
  };
  const std::vector<Form> forms = {
      {"f32_16x16x16_f16", "", f16, f32},
      {"f32_16x16x16_bf16", "", bf16, f32},
      {"f16_16x16x16_f16", "", f16, f16},
      {"f16_16x16x16_f16", "op_sel:[0,0,1]", f16, high_f16},
      {"bf16_16x16x16_bf16", "", bf16, bf16},
      {"i32_16x16x16_iu8", "neg_lo:[1,0,0]", integer(8), integer(32)},
      {"i32_16x16x16_iu4", "neg_lo:[1,0,0]", integer(4), integer(32)},
  };
  const u32 result_registers = 256 / target.wave_size;
  std::vector<Snippet> codes;
  codes.reserve(forms.size());
  for (const Form& form : forms) {
    codes.push_back(
        {cuvee::format("v_wmma_{0} v[16:{1}], v[0:{2}], v[8:{3}], v[16:{1}] {4}", form.name, 15 + result_registers,
                       form.in.width / 2 - 1, form.in.width / 2 + 7, form.modifiers)});
  }
  Snippets snippets(target, codes);

  // Small enough that every format holds every sum exactly. B has no sign, and needs all of 4 bits.
  std::mt19937 random(4);  // NOLINT(bugprone-random-generator-seed)
  Matrix a, b_transposed, c, d;
  for (u32 i = 0; i < 256; ++i) {
    a[i / 16][i % 16] = static_cast<int>(random() % 3) - 1;
    b_transposed[i / 16][i % 16] = static_cast<int>(random() % 14);
    c[i / 16][i % 16] = d[i / 16][i % 16] = static_cast<int>(random() % 41) - 20;
  }
  for (u32 i = 0; i < 256 * 16; ++i) d[i / 256][i / 16 % 16] += a[i / 256][i % 16] * b_transposed[i / 16 % 16][i % 16];

  for (std::size_t i = 0; i < forms.size(); ++i) {
    CAPTURE(target.wave_size, codes[i].code);
    std::vector<Registers> before(target.wave_size);
    place_factor(before, 0, a, forms[i].in);
    place_factor(before, 8, b_transposed, forms[i].in);
    std::vector<Registers> expected = before;
    for (u32 lane = 0; lane < target.wave_size; ++lane) {
      for (u32 r = 0; r < result_registers; ++r) {
        const u32 row = r * (target.wave_size / 16) + lane / 16;
        before[lane][16 + r] = forms[i].out.encode(c[row][lane % 16]);
        expected[lane][16 + r] = forms[i].out.encode(d[row][lane % 16]);
      }
    }
    CHECK(snippets.results(i, before) == expected);
  }
}

TEST_CASE("the real-time clock is the host's steady clock") {
  const Target target = EACH_TARGET;
  const std::string read =
      target.is_rdna3() ? "s_sendmsg_rtn_b64 s[10:11], sendmsg(MSG_RTN_GET_REALTIME)" : "s_memrealtime s[10:11]";
  Snippets snippets(target, {{read + "; s_waitcnt lgkmcnt(0); v_mov_b32 v0, s10; v_mov_b32 v1, s11"}});
  const auto now = [] {
    using Ticks = std::chrono::duration<u64, std::ratio<1, kRealtimeClockHz>>;
    return std::chrono::duration_cast<Ticks>(std::chrono::steady_clock::now().time_since_epoch()).count();
  };
  const u64 before = now();
  const Registers lane = snippets.results(0, {{}})[0];
  const u64 during = u64{lane[1]} << 32 | lane[0];
  CHECK(before <= during);
  CHECK(during <= now());
}

TEST_CASE("a wave that polls LDS lets the others run, and a barrier does not wait for waves that have ended") {
  const Target target = EACH_TARGET;
  Snippets snippets(target, {{"v_readfirstlane_b32 s10, v30; s_cmp_eq_u32 s10, 128; s_cbranch_scc0 1; s_endpgm;"
                              "ds_write_b32 v2, v2; s_barrier; s_cmp_eq_u32 s10, 64; s_cbranch_scc0 poll;"
                              "v_mov_b32 v1, 7; ds_write_b32 v2, v1;"
                              "poll: ds_read_b32 v0, v2; s_waitcnt 0; v_cmp_eq_u32 VCC, 0, v0; s_cbranch_vccnz poll"}});
  const std::vector<Registers> lanes = snippets.results(0, std::vector<Registers>(129));
  CHECK(lanes[0][0] == 7);
  CHECK(lanes[128][0] == 0);
}

}  // namespace cuvee::sim::test
