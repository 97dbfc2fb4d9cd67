// Where Vega, CDNA, RDNA1 and RDNA4 differ from RDNA2 and RDNA3. Expected values follow from each one's ISA manual.

#include <catch2/catch_test_macros.hpp>

#include "checks.h"

namespace cuvee::sim::test {
namespace {

#define EACH_GCN GENERATE(Target{"gfx900", 64}, Target{"gfx942", 64})
#define EACH_RDNA4 GENERATE(Target{"gfx1201", 32}, Target{"gfx1201", 64})

std::string load(const std::string& vgpr) { return "global_load_dword " + vgpr + ", v31, s[100:101];"; }

}  // namespace

TEST_CASE("before RDNA, most 16-bit results clear the high half, and v_cmpx also writes a mask") {
  check_examples(
      EACH_GCN,
      {
          {"v_add_f16 v0, v0, v0; v_add_u16 v1, 1, v1; v_cvt_f16_f32 v2, v2",
           {h(1, 2), 0x7ffff, f(3)},
           {h(2), 0, h(3)}},
          {"v_fma_f16 v0, v0, v0, v0; v_add_i16 v1, 1, v1; v_mac_f16 v2, v2, v2",
           {h(2, 5), 0x7ffff, h(3, 9)},
           {h(6, 5), 0x70000, h(12, 9)}},
          {"v_fma_legacy_f16 v0, v0, v0, v0; v_mad_legacy_u16 v1, v1, 2, 1", {h(2, 5), 0x70003}, {h(6), 7}},
          {"v_add_f16_sdwa v0, v0, v0 dst_sel:WORD_0 dst_unused:UNUSED_PRESERVE", {h(1, 2)}, {h(2, 2)}},
          {"v_add_co_u32 v0, vcc, v0, v2; v_addc_co_u32 v1, vcc, v1, v3, vcc", {~0U, 1, 2, 3}, {1, 5}},
          {"v_sub_co_u32 v0, vcc, v0, v2; v_subbrev_co_u32 v1, vcc, v3, v1, vcc", {1, 9, 2, 3}, {~0U, 5}},
          {"s_mov_b64 vcc, -1; v_cmpx_eq_u32 vcc, 0, v0; v_mov_b32 v1, 9; s_mov_b64 exec, s[98:99]; v_mov_b32 v2, "
           "vcc_hi",
           {1, 8, 8},
           {1, 8, 0}},
          {"s_set_gpr_idx_on s13, gpr_idx(SRC0); v_mov_b32 v0, v2; s_set_gpr_idx_on s13, gpr_idx(DST); v_mov_b32 v0, 9;"
           "s_set_gpr_idx_off; v_mov_b32 v1, 7",
           {1, 1, 1, 2, 5},
           {5, 7, 9, 2}},
      });
}

TEST_CASE("v_mad_f32 rounds its product and has no denormals") {
  // The exact square has a last bit that only a fused operation keeps.
  const std::vector<u32> operands = {f(1) + 1, f(-1) + 2, 1};
  check_examples(GENERATE(Target{"gfx900", 64}, Target{"gfx1010", 32}),
                 {
                     {"v_mad_f32 v0, v0, v0, v1; v_madak_f32 v2, 2.0, v2, 0", operands, {0, f(-1) + 2, 0}},
                     {"v_fma_f32 v0, v0, v0, v1; v_fma_f32 v2, 2.0, v2, 0", operands, {f(0x1p-46), f(-1) + 2, 2}},
                 });
}

TEST_CASE("before RDNA, DPP and permutes cross the halves of a wave") {
  check_lanes(EACH_GCN,
              {
                  {"v_mov_b32 v1, v0; v_mov_b32_dpp v1, v1 wave_shr:1", [](u32 i) { return from(i == 0 ? 0 : i - 1); }},
                  {"v_mov_b32_dpp v1, v0 wave_shl:1 bound_ctrl:1", [](u32 i) { return i == 63 ? 0 : from(i + 1); }},
                  {"v_mov_b32_dpp v1, v0 wave_rol:1", [](u32 i) { return from((i + 1) % 64); }},
                  {"v_mov_b32_dpp v1, v0 wave_ror:1", [](u32 i) { return from((i + 63) % 64); }},
                  {"v_mov_b32_dpp v1, v0 row_bcast:15", [](u32 i) { return i < 16 ? kOld : from(i / 16 * 16 - 1); }},
                  {"v_mov_b32_dpp v1, v0 row_bcast:31 row_mask:0x8", [](u32 i) { return i < 48 ? kOld : from(31); }},
                  {"ds_swizzle_b32 v1, v0 offset:swizzle(BROADCAST,32,3)", [](u32 i) { return from(i / 32 * 32 + 3); }},
              });
}

TEST_CASE("ds_bpermute and ds_permute span a wave of 64, but from RDNA1 to RDNA3") {
  check_lanes(GENERATE(Target{"gfx900", 64}, Target{"gfx1201", 64}),
              {
                  {"ds_bpermute_b32 v1, v2, v0 offset:20", [](u32 i) { return from((i + 5) % 64); }},
                  {"ds_permute_b32 v1, v2, v0 offset:20", [](u32 i) { return from((i + 59) % 64); }},
              });
}

TEST_CASE("CDNA has accumulation registers and operations on pairs of registers") {
  check_examples(
      {"gfx942", 64},
      {
          {"v_accvgpr_write_b32 a0, v0; v_accvgpr_mov_b32 a7, a0; v_mov_b32 v0, 1; v_accvgpr_read_b32 v1, a7",
           {5},
           {1, 5}},
          {"global_load_dwordx2 a[2:3], v31, s[100:101]; s_waitcnt 0; v_accvgpr_read_b32 v0, a3", {5, 6}, {6}},
          {"v_pk_fma_f32 v[0:1], v[0:1], v[2:3], 1.0 op_sel:[1,0,0] op_sel_hi:[0,1,0] neg_hi:[0,1,0]",
           {f(2), f(3), f(5), f(7)},
           {f(16), f(-13)}},
          {"v_pk_mul_f32 v[0:1], s[12:13], v[0:1]", {f(2), f(3), f(5), f(7)}, {f(10), f(21)}},
          {"v_pk_mov_b32 v[0:1], v[0:1], v[0:1] op_sel:[1,0]", {1, 2}, {2, 1}},
          {"v_lshl_add_u64 v[0:1], v[0:1], 4, v[2:3]", {0xf0000001, 1, 2, 3}, {0x12, 0x22}},
      });
  check_rules({"gfx942", 64}, {
                                  {{"v_accvgpr_write_b32 a8, v0"}, "a8 is beyond the 8 AGPRs"},
                                  {{"v_mov_b32 v32, 0"}, "v32 is beyond the 32 VGPRs"},
                                  {{load("a1") + "v_mov_b32 v0, v1"}, ""},
                                  {{load("a1") + "v_accvgpr_read_b32 v0, a1"}, "a1 is used before"},
                              });
  check_rules({"gfx908", 64},
              {{{"v_accvgpr_write_b32 a31, v0"}, ""}, {{"v_accvgpr_write_b32 a32, v0"}, "a32 is beyond"}});
}

TEST_CASE("with ECC, a 16-bit load clears the other half") {
  const std::string code = "global_load_short_d16_hi v1, v31, s[100:101]";
  check_examples({"gfx906", 64}, {{code, {5, 7}, {5, 0x50007}}});
  check_examples({"gfx942", 64}, {{code, {5, 7}, {5, 0x50000}}});
}

TEST_CASE("before RDNA, stores count in vmcnt, FLAT_SCRATCH is a pair of SGPRs, and only moves can be indexed") {
  const std::string store = "global_store_dword v31, v0, s[100:101];";
  const std::string to_scratch = "s_mov_b64 s[10:11], src_private_base; v_mov_b32 v5, s11; flat_store_dword v[4:5], v0";
  check_rules({"gfx900", 64},
              {
                  {{load("v1") + store + "s_waitcnt vmcnt(1); v_mov_b32 v0, v1"}, ""},
                  {{store + load("v1") + "s_waitcnt vmcnt(1); v_mov_b32 v0, v1"}, "v1 is used before"},
                  {{to_scratch, true}, "FLAT_SCRATCH has not been set"},
                  {{"s_add_u32 flat_scratch_lo, s6, s9; s_addc_u32 flat_scratch_hi, s7, 0;" + to_scratch, true}, ""},
                  {{"s_set_gpr_idx_on 31, gpr_idx(SRC0); v_mov_b32 v0, v1; s_set_gpr_idx_off"}, "v32 is beyond"},
                  {{"s_set_gpr_idx_on 1, gpr_idx(SRC0); v_not_b32 v0, v1; s_set_gpr_idx_off"}, "only for plain moves"},
              },
              2);
}

TEST_CASE("scalar floating point ignores EXEC, obeys the mode, and clears the high half") {
  check_examples(
      GENERATE(Target{"gfx1151", 32}, Target{"gfx1201", 64}),
      {
          {scalar("s_mov_b64 exec, 0; s_fmac_f32 s10, s11, s11; s_mov_b64 exec, s[98:99]"), {f(1), f(3)}, {f(10)}},
          {scalar("s_add_f16 s10, s10, 2.0; s_cvt_hi_f32_f16 s11, s11"), {h(1, 7), h(1, 7)}, {h(3), f(7)}},
          {scalar("s_round_mode 1; s_add_f32 s10, s10, 1.0"), {f(1e-20)}, {f(1) + 1}},
          {scalar("s_denorm_mode 12; s_cmp_eq_f32 s10, 0"), {1}, {1, 0, 1}},
          {scalar("s_cmp_lg_f32 s10, s11"), {kQuietNan}, {kQuietNan, 0, 0}},
      });
}

TEST_CASE("RDNA4's arithmetic follows the manual") {
  check_examples(
      EACH_RDNA4,
      {
          {"v_min_num_f32 v0, v0, 1.0; v_max_num_f32 v1, v1, v1", {kSignallingNan, kSignallingNan}, {f(1), 0x7fc00001}},
          {"v_minimum_f32 v0, v0, 1.0; v_maximum_f32 v1, v1, 0", {kQuietNan, f(-0.0)}, {kQuietNan, 0}},
          {"v_add_f32_e64 v0, v0, v0 mul:4; v_add_f32_e64 v1, v1, v1 clamp", {f(3), kQuietNan}, {f(24), 0}},
          {scalar("v_s_rcp_f32 s10, -s10; v_s_sqrt_f16 s11, s11"), {f(4), h(16, 1)}, {f(-0.25), h(4)}},
          {scalar("s_mul_u64 s[10:11], s[10:11], s[12:13]"), {~0U, 1, 2, 1}, {-2U, 2}},
          {scalar("s_load_i8 s10, s[100:101], 13; s_load_u16 s11, s[100:101], 15; s_wait_kmcnt 0"),
           {0, 0, 0, 0x8765f321},
           {-13U, 0x8765}},
          {"global_atomic_add_f32 v31, v1, s[100:101]; global_atomic_pk_add_f16 v0, v31, v1, s[100:101] "
           "th:TH_ATOMIC_RETURN",
           {1, 2},
           {3}},
          {scalar("s_mov_b32 s10, ttmp9"), {7}, {0}},
      });
}

TEST_CASE("RDNA4 has a counter for each kind of access, and a barrier in two steps") {
  const std::string both = "s_load_b32 s10, s[100:101]; ds_load_b32 v1, v0;";
  const std::string store = "global_store_b32 v31, v0, s[100:101];", read_first = "global_load_b32 v1, v0, s[100:101]";
  const std::string signal = "s_barrier_signal -1;", wait = "s_barrier_wait -1;";
  check_rules(EACH_RDNA4,
              {
                  {{load("v1") + "s_wait_dscnt 0; v_mov_b32 v0, v1"}, "(s_wait_loadcnt)"},
                  {{both + "s_wait_kmcnt 0; v_mov_b32 v0, v1"}, "(s_wait_dscnt)"},
                  {{both + "s_wait_dscnt 0; v_mov_b32 v0, s10"}, "(s_wait_kmcnt)"},
                  {{load("v2") + load("v3") + both + "s_wait_loadcnt_dscnt 0x100; v_add_nc_u32 v0, v1, v2"}, ""},
                  {{load("v2") + load("v3") + "s_wait_loadcnt_dscnt 0x100; v_mov_b32 v0, v3"}, "v3 is used before"},
                  {{load("v1") + "global_inv; s_wait_loadcnt 1; v_mov_b32 v0, v1"}, ""},
                  // Loads may write their registers in any order.
                  {{load("v1") + load("v1")}, "v1 is used before"},
                  {{store + "s_wait_storecnt 0;" + signal + wait + read_first}, ""},
                  {{store + signal + "s_wait_storecnt 0;" + wait + read_first}, "did not wait for (s_wait_storecnt)"},
                  {{wait}, "a barrier that it has not signalled"},
                  {{signal + signal}, "signals the barrier twice"},
                  {{signal}, "ends between signalling"},
              },
              2);
}

}  // namespace cuvee::sim::test
