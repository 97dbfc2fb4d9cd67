// Instructions and modifiers that a compiler seldom emits. Expected values follow from the ISA manuals' formulas.

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "checks.h"

namespace cuvee::sim::test {
namespace {

u32 bf(float low, float high) { return f(low) >> 16 | (f(high) & 0xffff0000); }
u32 lo(double value) { return std::bit_cast<u64>(value); }
u32 hi(double value) { return std::bit_cast<u64>(value) >> 32; }

constexpr float kInfinity = std::numeric_limits<float>::infinity();
void check(std::vector<Example> examples) {
  const Target target = EACH_TARGET;
  std::erase_if(examples, [&](const Example& example) {
    if (example.only == kRdna3Wave32 && target.wave_size != 32) return true;
    return example.only != kBoth && target.is_rdna3() == (example.only == kRdna2);
  });
  if (!examples.empty()) check_examples(target, examples);
}

}  // namespace

TEST_CASE("scalar instructions follow the manual") {
  check({
      {scalar("s_absdiff_i32 s10, s10, s11"), {0x80000000, 1}, {0x7fffffff, 1, 1}},
      {scalar("s_add_i32 s10, s10, s11"), {0x7fffffff, 1}, {0x80000000, 1, 1}},
      {scalar("s_sub_i32 s10, s10, s11"), {0, 1}, {~0U, 1, 0}},
      {scalar("s_lshl3_add_u32 s10, s10, s11"), {0x20000001, 2}, {10, 2, 1}},
      {scalar("s_min_i32 s10, s10, s11"), {~0U, 1}, {~0U, 1, 1}},
      {scalar("s_bfe_i64 s[10:11], s[10:11], 0x8001c"), {0x50000000, 0xa}, {0xffffffa5, ~0U, 1}},
      {scalar("s_bfe_u32 s10, s10, 0x200004"), {0xf0000000}, {0x0f000000, 0, 1}},
      {scalar("s_bfe_u32 s10, s10, 4"), {0xff}, {0, 0, 0}},
      {scalar("s_bfm_b64 s[10:11], 8, 28"), {}, {0xf0000000, 0xf}},
      {scalar("s_bcnt0_i32_b64 s10, s[10:11]"), {0xff, 1}, {55, 1, 1}},
      {scalar("s_bitcmp1_b64 s[10:11], 33"), {0, 2}, {0, 2, 1}},
      {scalar("s_bitcmp0_b32 s10, 33"), {2}, {2, 0, 0}},
      {scalar("s_bitset1_b64 s[10:11], 34; s_bitset0_b32 s10, 0"), {3, 1}, {2, 5}},
      {scalar("s_bitreplicate_b64_b32 s[10:11], s10"), {0x80000005}, {0x33, 0xc0000000}},
      {scalar("s_flbit_i32_i64 s10, s[10:11]"), {0x0fffffff, ~0U}, {32}},
      {scalar("s_ff0_i32_b32 s10, s10"), {0x17}, {3}, kRdna2},
      {scalar("s_cmp_eq_u32 0, 0; s_cmovk_i32 s10, 0x8000; s_cmp_eq_u32 0, 1; s_cmov_b32 s11, 5"),
       {1, 2},
       {0xffff8000, 2}},
      {scalar("s_mulk_i32 s10, 0xfffe"), {21}, {-42U}},
      {scalar("s_pack_lh_b32_b16 s10, s10, s11"), {0x11112222, 0x33334444}, {0x33332222}},
      {scalar("s_pack_hl_b32_b16 s10, s10, s11"), {0x11112222, 0x33334444}, {0x44441111}, kRdna3},
      {scalar("s_wqm_b32 s10, s10; s_quadmask_b32 s11, s11"), {0x10020, 0x10020}, {0xf00f0, 0x12, 1}},
      {scalar("s_nand_b32 s10, s10, s11; s_xnor_b32 s11, s11, 5"), {6, 3}, {~2U, ~6U, 1}},
      {scalar("s_mov_b64 s[10:11], 0xffff0000"), {}, {0xffff0000, 0}},
      {scalar("s_mov_b64 s[10:11], -2.0"), {}, {0, hi(-2)}},
      {scalar("s_mov_b64 s[10:11], src_shared_base"), {}, {0, 0x10000}},
      {scalar("s_mov_b32 m0, 2; s_movrels_b32 s10, s11; s_mov_b32 m0, 1; s_movreld_b32 s10, 9"), {1, 2, 3, 4}, {4, 9}},
      {scalar("s_mov_b32 exec_lo, 6; s_andn1_saveexec_b32 s10, 3; s_mov_b32 s11, exec_lo; s_mov_b32 exec_lo, s98"),
       {},
       {6, 4, 1}},
      {scalar("s_mov_b32 exec_lo, 6; s_andn2_wrexec_b32 s10, 3; s_mov_b32 s11, exec_lo; s_mov_b32 exec_lo, s98"),
       {},
       {1, 1, 1}},
      {scalar("s_call_b64 s[20:21], 2; s_mov_b32 s11, 2; s_branch 2; s_mov_b32 s10, 1; s_setpc_b64 s[20:21]"),
       {},
       {1, 2}},
      {scalar("s_mov_b64 vcc, 0; s_cbranch_vccz 1; s_mov_b32 s10, 1; s_trap 3"), {7}, {7}},
  });
}

TEST_CASE("integer instructions follow the manual") {
  check({
      {"v_alignbyte_b32 v0, v0, v1, 3", {0x11223344, 0x55667788}, {0x22334455}},
      {"v_perm_b32 v0, v0, v1, v2", {0x80000000, 0x00008000, 0x0d0c0b09}, {0xff00ff00}},
      {"v_bfm_b32 v0, 36, 8", {}, {0xf00}},
      {"v_bfe_i32 v1, v0, 28, 8; v_bfe_i32 v0, v0, 4, 0", {0x80000000}, {0, 0xfffffff8}},
      {"v_xnor_b32 v0, v0, v1; v_xor3_b32 v1, v1, v2, 1", {6, 3, 8}, {~5U, 10}},
      {"v_subrev_nc_u32_e64 v0, v0, v1 clamp; v_subrev_nc_u32 v1, 1, v1", {5, 3}, {0, 2}},
      {"v_subrev_co_u32 v0, MASK, v0, v1; v_cndmask_b32_e64 v1, 4, 5, MASK", {5, 3}, {-2U, 5}},
      {"v_add_co_u32 v0, MASK, v0, v1 clamp", {~0U, 3}, {~0U}},
      {"v_mad_u64_u32 v[0:1], MASK, 2, 1, v[0:1]; v_cndmask_b32_e64 v2, 0, 1, MASK", {~0U, ~0U}, {1, 0, 1}},
      {"v_mad_i32_i24 v0, v0, v0, 1 clamp", {0x800000}, {0x7fffffff}},
      {"v_mad_i32_i16 v0, v0.l, v1.l, 1", {0x1fffe, 3}, {-5U}},
      {"v_mad_u16 v0.l, v0.l, v1.l, 1", {0x12340002, 0x8003}, {0x12340007}},
      {"v_mad_i16 v0.l, v0.l, v1.l, 0 clamp", {0x4000, 0xfffd}, {0x8000}},
      {"v_max3_i32 v3, v0, v1, v2; v_med3_u32 v4, v0, v1, v2; v_min3_i16 v5.l, v0.l, v1.l, v2.l",
       {-1U, 5, 2},
       {-1U, 5, 2, 5, 5, 0xffff}},
      {"v_minmax_i32 v3, v0, v1, v2; v_maxmin_u32 v4, v0, v1, v2", {-1U, 5, 2}, {-1U, 5, 2, 2, 2}, kRdna3},
      {"v_cmp_lt_i64 VCC, 0xffff0000, v[0:1]; v_cndmask_b32_e64 v0, 0, 1, VCC", {}, {1}},
      {"v_cmpx_ne_u32 0, v0; v_mov_b32 v1, 8; v_cmpx_eq_u32 0, v0; v_mov_b32 v1, 9", {1}, {1, 8}},
      {"v_swap_b32 v0, v1", {1, 2}, {2, 1}},
      {"v_swap_b16 v0.h, v1.l", {0x11112222, 0x33334444}, {0x44442222, 0x33331111}, kRdna3},
      {"s_mov_b32 m0, 2; v_movrels_b32 v0, v1; v_movreld_b32 v0, 9; v_movrelsd_b32 v1, v2",
       {1, 2, 3, 4, 5},
       {4, 2, 9, 5}},
      {"s_mov_b32 m0, 0x10002; v_swaprel_b32 v0, v1", {1, 2, 3, 4}, {1, 4, 3, 2}},
  });
}

TEST_CASE("sums of differences and dot products follow the manual") {
  check({
      {"v_sad_u8 v2, v0, v1, 1; v_sad_hi_u8 v3, v0, v1, 1; v_msad_u8 v0, v0, v1, 1",
       {0x10200305, 0x00300501},
       {23, 0x00300501, 39, 0x260001}},
      {"v_sad_u16 v0, v0, v1, 1", {0x00010105, 0xffff0100}, {0x10004}},
      {"v_lerp_u8 v0, v0, v1, v2", {0xff010100, 0xff020200, 0x00000100}, {0xff010200}},
      {"v_qsad_pk_u16_u8 v[4:5], v[0:1], v2, v[6:7]; v_mov_b32 v0, v4; v_mov_b32 v1, v5",
       {0x04030201, 0x08070605, 0x01010101, 0, 0, 0, 1, 0},
       {0x000a0007, 0x0012000e}},
      {"v_mqsad_u32_u8 v[4:7], v[0:1], v2, v[8:11]",
       {0x04030201, 0x08070605, 1, 0, 0, 0, 0, 0, 10, 20, 30, 40},
       {0x04030201, 0x08070605, 1, 0, 10, 21, 32, 43}},
      {"v_dot4_u32_u8 v0, v0, v1, v2 clamp", {0xff, 0xff, -5U}, {~0U}},
      {"v_dot4_i32_iu8 v0, v0, v1, 1 neg_lo:[1,0,0]", {0x02ff, 0x03ff}, {-248U}, kRdna3},
      {"v_dot8_i32_iu4 v0, v0, v1, 1 neg_lo:[0,1,0]", {0xf0000002, 0xf0000003}, {-8U}, kRdna3},
      {"v_dot8_i32_i4 v0, v0, v1, 1", {0xf0000002, 0xe0000003}, {9}, kRdna2},
      {"v_dot8_u32_u4 v0, v0, v1, 1", {0xf0000002, 0xe0000003}, {217}},
      {"v_dot2_i32_i16 v0, v0, v1, 1 op_sel:[1,0,0] op_sel_hi:[0,1,1]", {0xffff0002, 0x00050003}, {8}, kRdna2},
      {"v_dot2_f32_f16 v0, v0, v1, v2 neg_hi:[1,0,0]", {h(2, 3), h(5, 7), f(0.5)}, {f(-10.5)}},
      {"v_dot2c_f32_f16 v0, 2.0, v1", {f(0.5), h(5, 7)}, {f(24.5)}},
      {"v_dot2_f32_bf16 v0, v0, v1, v2", {bf(2, 3), bf(5, 7), f(0.5)}, {f(31.5)}, kRdna3},
      {"v_dot2_f16_f16 v0.h, v0, v1, v2.l", {h(2, 3), h(5, 7), h(0.5)}, {h(2, 31.5)}, kRdna3},
      {"v_dot2_bf16_bf16 v0.l, v0, v1, v2.h", {bf(2, 3), bf(5, 7), bf(0, 0.5)}, {bf(31.5, 3)}, kRdna3},
  });
}

TEST_CASE("floating-point instructions follow the manual") {
  check({
      {"v_subrev_f32 v0, v0, v1; v_subrev_f16 v2.l, v2.l, v3.l", {f(1), f(5), h(2), h(0.5)}, {f(4), f(5), h(-1.5)}},
      // The exact result is just above a tie, and single precision would round it to the tie.
      {"v_fma_f16 v0.l, v0.l, v1.l, v2.l", {h(683), h(3), 1}, {h(2050)}},
      {"v_fmac_f16 v0.l, v1.l, v1.l; v_fmaak_f16 v1.l, v1.l, v1.l, 0x4500; v_fmamk_f16 v2.l, v2.l, 0x4500, v2.l",
       {h(1, 8), h(3), h(2)},
       {h(10, 8), h(14), h(12)}},
      {"v_fract_f32 v0, v0; v_fract_f32 v1, v1; v_fract_f64 v[2:3], v[2:3]",
       {f(-1.25), f(-1e-20), 0, hi(2.5)},
       {f(0.75), 0x3f7fffff, 0, hi(0.5)}},
      {"v_frexp_mant_f16 v1.l, v0.l; v_frexp_exp_i16_f16 v0.l, v0.l", {3}, {u16(-22), h(0.75)}},
      {"v_ldexp_f16 v0.l, v0.l, v1.l; v_ceil_f16 v2.l, v2.l; v_trunc_f16 v3.l, v3.l",
       {h(3), u16(-25), h(1.5), h(-1.5)},
       {2, u16(-25), h(2), h(-1)}},
      {"v_min_f32 v2, v0, v1; v_max_f32 v3, v0, v1", {0, f(-0.0)}, {0, f(-0.0), f(-0.0), 0}},
      {"v_min_f32 v0, v0, 1.0; v_max_f32 v1, 1.0, v1", {kQuietNan, kSignallingNan}, {f(1), 0x7fc00001}},
      {"v_max_f32 v0, 1.0, v0", {kSignallingNan}, {f(1)}, kBoth, ".amdhsa_ieee_mode 0"},
      {"v_med3_f32 v0, v0, 1.0, 2.0; v_med3_f16 v1.l, v1.l, 1.0, 4.0; v_min3_f32 v2, 4.0, v2, 1.0",
       {kQuietNan, h(3), f(2)},
       {f(1), h(3), f(1)}},
      {"v_minmax_f32 v1, v0, 1.0, 0.5; v_maxmin_f32 v0, v0, 1.0, 2.0", {f(3)}, {f(2), f(1)}, kRdna3},
      {"v_mul_legacy_f32 v1, 0, v0; v_fma_legacy_f32 v0, v0, 0, 2.0", {f(kInfinity)}, {f(2), 0}},
      {"v_exp_f32 v0, v0; v_log_f32 v1, v1; v_rsq_f16 v2.l, v2.l; v_exp_f16 v3.l, v3.l",
       {f(-3), f(32), h(16), h(-20)},
       {f(0.125), f(5), h(0.25), 16}},
      {"v_exp_f32 v0, v0; v_log_f32 v1, v1; v_rcp_f32 v2, v2; v_sqrt_f32 v3, v3",
       {f(-130), 1, f(0x1p127), 4},
       {0, f(-kInfinity), 0, 0}},
      {"v_sin_f32 v0, v0; v_sin_f32 v1, v1; v_cos_f32 v2, v2; v_sin_f32 v3, v3",
       {f(0.25), f(-0.0), f(-7.5), 0xff7fffff},
       {f(1), f(-0.0), f(-1), 0}},
      {"v_sin_f32 v1, v0; v_cos_f32 v0, v0", {f(3.375)}, {f(-std::sqrt(0.5F)), f(std::sqrt(0.5F))}},
      {"v_rcp_f64 v[0:1], v[0:1]", {0, hi(3)}, {lo(1.0F / 3), hi(1.0F / 3)}},
      // 2 / pi rounds up to the nearest double, and the segment is cut off instead.
      {"v_trig_preop_f64 v[0:1], 1.0, 0", {}, {lo(2 * std::numbers::inv_pi) - 1, hi(2 * std::numbers::inv_pi)}},
      {"v_cubeid_f32 v3, v0, v1, v2; v_cubesc_f32 v4, v0, v1, v2; v_cubetc_f32 v5, v0, v1, v2; v_cubema_f32 v0, v0, "
       "v1, v2",
       {f(1), f(-5), f(2)},
       {f(-10), f(-5), f(2), f(3), f(1), f(-2)}},
  });
}

TEST_CASE("conversions saturate and round as the manual says") {
  check({
      {"v_cvt_i32_f32 v0, v0; v_cvt_i32_f32 v1, v1; v_cvt_u32_f32 v2, v2; v_cvt_i32_f32 v3, v3",
       {f(3e9), f(-3e9), f(-2), kQuietNan},
       {0x7fffffff, 0x80000000, 0, 0}},
      {"v_cvt_u32_f64 v0, v[0:1]; v_cvt_i16_f16 v1.l, v2.l",
       {0, hi(1e10), h(-40000)},
       {~0U, (hi(1e10) & 0xffff0000) | 0x8000}},
      {"v_cvt_flr_i32_f32 v1, v0; v_cvt_rpi_i32_f32 v0, v0", {f(-2.5)}, {-2U, -3U}},
      {"v_cvt_f32_ubyte2 v1, v0; v_cvt_f32_ubyte3 v2, v0; v_cvt_off_f32_i4 v0, v0",
       {0xff800009},
       {f(-0.4375), f(128), f(255)}},
      {"v_cvt_pkrtz_f16_f32 v0, v0, v1", {f(1e6), f(-2051)}, {h(65504, -2050)}},
      {"v_cvt_pknorm_i16_f32 v2, v0, v1; v_cvt_pknorm_u16_f32 v0, v0, v1",
       {f(-3), f(0.25)},
       {0x40000000, f(0.25), 0x20008001}},
      {"v_cvt_pk_i16_i32 v2, v0, v1; v_cvt_pk_u16_u32 v0, v0, v1", {-70000U, 40000}, {0x9c40ffff, 40000, 0x7fff8000}},
      {"v_sat_pk_u8_i16 v1.l, v0", {0x0123fff0}, {0x0123fff0, 0xff00}},
      {"v_cvt_i32_i16 v1, v0.h; v_cvt_u32_u16 v0, v0.h", {0xfffe0001}, {0xfffe, -2U}, kRdna3},
      {"v_pack_b32_f16 v0, -v0.l, 2.0", {h(3, 9)}, {h(-3, 2)}},
  });
}

TEST_CASE("input and output modifiers follow the manual") {
  const std::string without_ieee = ".amdhsa_ieee_mode 0; .amdhsa_float_denorm_mode_32 0";
  check({
      {"v_add_f32_e64 v0, -|v0|, neg(2.0); v_add_f64 v[2:3], -|s[12:13]|, 0x40590000",
       {f(3), 0, 0, hi(1)},
       {f(-5), 0, 0, hi(99)}},
      {"v_cndmask_b32_e64 v0, v0, -|v0|, EXEC", {5}, {0x80000005}},
      {"v_add_f32_e64 v0, v0, v0 clamp; v_add_f32_e64 v1, v1, v1 clamp; v_add_f16_e64 v2.l, v2.l, v2.l clamp",
       {f(3), kQuietNan, h(-1)},
       {f(1), 0, 0}},
      {"v_add_f32_e64 v0, v0, v0 clamp", {kQuietNan}, {kQuietNan}, kBoth, ".amdhsa_dx10_clamp 0"},
      {"v_add_f32_e64 v0, v0, v0 mul:4; v_add_f32_e64 v1, v1, v1 div:2",
       {f(3), f(-0.0)},
       {f(24), 0},
       kBoth,
       without_ieee},
      {"v_add_f32_e64 v0, v0, v0 mul:4", {f(3)}, {f(6)}},
      {"v_add_f16 v0.h, v0.l, v1.h; v_mov_b16 v1.l, v1.h; v_not_b16 v2.h, v2.h",
       {h(1, 2), h(4, 8), 1},
       {h(1, 9), h(8, 8), 0xffff0001},
       kRdna3},
      {"v_fma_f16 v0, v0, s11, v0 op_sel:[1,1,0,1]", {h(1, 2), h(4, 8)}, {h(1, 17)}},
      {"v_fmac_f16_e64 v0.h, v1.h, v1.l op_sel:[1,0,1,1]", {h(1, 2), h(4, 8)}, {h(1, 34)}, kRdna3},
      {"v_pk_fma_f16 v0, v0, v1, 1.0 op_sel:[1,0,0] op_sel_hi:[0,0,0] neg_hi:[0,1,0]", {h(2, 3), h(5, 7)}, {h(16, -9)}},
      {"v_pk_add_f16 v0, v0, 1.0; v_pk_max_f16 v1, v1, v1 clamp; v_pk_sub_i16 v2, v2, -1",
       {h(2, 3), h(5, -7), 0x00050007},
       {h(3, 3), h(1, 0), 0x00060008}},
      {"v_pk_fmac_f16 v0, v1, v1", {h(2, 3), h(5, 7)}, {h(27, 52)}},
      {"v_fma_mix_f32 v0, -|v0|, 2.0, v1 op_sel:[1,0,0] op_sel_hi:[1,1,0]", {h(2, 3), f(0.5)}, {f(-5.5)}},
      {"v_fma_mixhi_f16 v0, v0, 2.0, v1 op_sel_hi:[1,0,0]; v_fma_mixlo_f16 v0, v1, v1, v1",
       {h(2, 3), f(0.5)},
       {h(0.75, 4.5)}},
      {"v_add_nc_u32_sdwa v0, sext(v0), v1 dst_sel:DWORD src0_sel:BYTE_2 src1_sel:WORD_1",
       {0x00fe0000, 0x80000000},
       {0x7ffe},
       kRdna2},
      {"v_mov_b32_sdwa v1, v0 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT; v_mov_b32_sdwa v2, v0 dst_sel:BYTE_2 "
       "dst_unused:UNUSED_PAD; v_mov_b32_sdwa v3, v0 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE",
       {0x1285, ~0U, ~0U, 7},
       {0x1285, 0xffff8500, 0x850000, 0x12850007},
       kRdna2},
      {"v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0", {1, 2}, {2, 1}, kRdna3Wave32},
      {"s_mov_b32 VCC, -1; v_dual_fmac_f32 v0, v1, v2 :: v_dual_cndmask_b32 v1, v2, v0",
       {f(1), f(2), f(3)},
       {f(7), f(1)},
       kRdna3Wave32},
  });
}

TEST_CASE("the MODE register chooses rounding and flushing") {
  const std::string sums = "v_add_f32 v0, 1.0, v0; v_add_f32 v1, -1.0, v1; v_add_f16 v2.l, 1.0, v2.l";
  const std::vector<u32> crumbs = {f(1e-20), f(-1e-20), 1};
  const std::string products = "v_mul_f32 v0, 2.0, v0; v_mul_f32 v1, 0.5, v1; v_mul_f16 v2.l, 2.0, v2.l";
  const std::vector<u32> edges = {0x400000, 0x80800000, 1};
  check({
      {"s_round_mode 1;" + sums, crumbs, {f(1) + 1, f(-1), h(1)}},
      {"s_round_mode 6;" + sums, crumbs, {f(1), f(-1) + 1, h(1) + 1}},
      {sums, crumbs, {f(1) + 1, f(-1), h(1)}, kBoth, ".amdhsa_float_round_mode_32 1"},
      {"s_round_mode 15; v_cvt_f32_u32 v0, v0; v_cvt_f16_f32 v1.l, v2", {~0U, 0, f(1e6)}, {f(0x1p32) - 1, h(65504)}},
      {"s_round_mode 10; v_cvt_f32_u32 v0, v0; v_rndne_f32 v1, v1; v_fma_f64 v[2:3], v[2:3], -1.0, 1.0",
       {0, f(1.5), 1},
       {0, f(2), ~0U, hi(1) - 1}},
      {"s_denorm_mode 0;" + products, edges, {0, f(-0.0), 0}},
      {"s_denorm_mode 13;" + products, edges, {0x800000, f(-0.0), 2}},
      {"s_denorm_mode 2;" + products, edges, {0, 0x80400000, 0}},
      {products, edges, {0, f(-0.0), 2}, kBoth, ".amdhsa_float_denorm_mode_32 0"},
      {"s_denorm_mode 0; v_cmp_class_f32_e64 VCC, v0, 0x80; v_cndmask_b32_e64 v1, 0, 1, VCC; v_cmp_eq_f32 VCC, 0, v0; "
       "v_cndmask_b32_e64 v2, 0, 1, VCC",
       {1},
       {1, 1, 1}},
      {scalar("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 2, 4), 6; s_getreg_b32 s10, hwreg(HW_REG_MODE, 1, 9)"),
       {},
       {0x1ec}},
  });
}

}  // namespace cuvee::sim::test
