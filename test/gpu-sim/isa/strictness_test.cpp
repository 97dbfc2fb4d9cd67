// What hardware would let pass with an unreliable result, and the simulator must not. Each rule has the nearest
// correct code next to it.

#include <catch2/catch_test_macros.hpp>

#include "checks.h"
#include "support/format.h"

namespace cuvee::sim::test {
namespace {

std::string load(const std::string& vgpr) { return "global_load_dword " + vgpr + ", v31, s[100:101];"; }

// v[4:5] is a generic pointer to the start of that segment.
std::string pointer_to(const std::string& segment) {
  return "s_mov_b64 s[10:11], src_" + segment + "_base; v_mov_b32 v5, s11;";
}

}  // namespace

TEST_CASE("fresh registers, LDS and scratch hold junk, whatever ran before") {
  const Target target = EACH_TARGET;
  const std::string scratch = target.is_rdna3() ? "scratch_load_b32 v3, off, off; scratch_store_b32 off, v9, off"
                                                : "buffer_load_dword v3, off, s[0:3], s9;"
                                                  "buffer_store_dword v9, off, s[0:3], s9";
  Snippets snippets(target, {{"v_mov_b32 v0, v25; v_mov_b32 v25, 0; v_mov_b32 v1, s50; s_mov_b32 s50, 0;"
                              "ds_read_b32 v2, v9; ds_write_b32 v9, v9;" +
                                  scratch,
                              true}});
  for (int round = 0; round < 2; ++round) {
    const Registers lane = snippets.results(0, {{}})[0];
    for (u32 i = 0; i < 4; ++i) CHECK(lane[i] > 0xffffff);
  }
}

TEST_CASE("a loaded value cannot be used before its wait") {
  const std::string two_loads = load("v1") + load("v2");
  const std::string two_scalar_loads = "s_load_dword s10, s[100:101]; s_load_dword s11, s[100:101];";
  const std::string global_pointer = "v_mov_b32 v4, s100; v_mov_b32 v5, s101;";
  check_rules(
      EACH_TARGET,
      {
          {{load("v1") + "v_add_nc_u32 v0, v1, v1"},
           "v1 is used before the load that writes it has been waited for (s_waitcnt vmcnt), at `v_add_nc_u32_e32 "
           "v0, v1, v1`"},
          {{load("v1") + "v_mov_b32 v1, 0"}, "v1 is used before"},
          {{load("v1") + "ds_write_b32 v0, v1"}, "v1 is used before"},
          {{load("v1") + "s_waitcnt lgkmcnt(0); s_waitcnt_vscnt null, 0; v_mov_b32 v0, v1"}, "v1 is used before"},
          {{two_loads + "s_waitcnt vmcnt(1); v_mov_b32 v0, v1"}, ""},
          {{two_loads + "s_waitcnt vmcnt(1); v_mov_b32 v0, v2"}, "v2 is used before"},
          {{load("v1") + "global_store_dword v31, v0, s[100:101]; s_waitcnt vmcnt(1); v_mov_b32 v0, v1"},
           "v1 is used before"},
          {{load("v1") + load("v1") + "s_waitcnt_vmcnt null, 0; v_mov_b32 v0, v1"}, ""},
          {{load("v1") + load("v1") + "s_waitcnt vmcnt(1); v_mov_b32 v0, v1"}, "v1 is used before"},
          {{load("v1") + "ds_read_b32 v1, v0"}, "v1 is used before"},
          {{load("v2") + "s_mov_b32 m0, 1; v_movrels_b32 v0, v1"}, "v2 is used before"},
          {{"global_load_short_d16_hi v1, v31, s[100:101]; ds_write_b16 v0, v1"}, ""},
          {{"global_load_short_d16_hi v1, v31, s[100:101]; ds_write_b16_d16_hi v0, v1"}, "v1 is used before"},
          {{"ds_read_b32 v1, v0; ds_write_b32 v0, v0; s_waitcnt lgkmcnt(1); v_mov_b32 v0, v1"}, ""},
          {{"ds_bpermute_b32 v1, v0, v0; s_waitcnt vmcnt(0); v_mov_b32 v0, v1"}, "(s_waitcnt lgkmcnt)"},
          // Scalar loads return in any order.
          {{two_scalar_loads + "s_waitcnt lgkmcnt(1); v_mov_b32 v0, s10"}, "s10 is used before"},
          {{two_scalar_loads + "s_waitcnt lgkmcnt(0); v_mov_b32 v0, s10"}, ""},
          {{"ds_read_b32 v1, v0; s_load_dword s10, s[100:101]; s_waitcnt lgkmcnt(1); v_mov_b32 v0, v1"},
           "v1 is used before"},
          {{"s_load_dword vcc_lo, s[100:101]; s_cbranch_vccz 0"}, "vcc is used before"},
          // A FLAT load needs the counter of the memory that it went to.
          {{global_pointer + "flat_load_dword v1, v[4:5]; s_waitcnt vmcnt(0); v_mov_b32 v0, v1"}, ""},
          {{global_pointer + "flat_load_dword v1, v[4:5]; s_waitcnt lgkmcnt(0); v_mov_b32 v0, v1"},
           "(s_waitcnt vmcnt)"},
          {{pointer_to("shared") + "flat_load_dword v1, v[4:5]; s_waitcnt vmcnt(0); v_mov_b32 v0, v1"},
           "(s_waitcnt lgkmcnt)"},
      });
}

TEST_CASE("a store must be waited for before the barrier after which another wave reads it") {
  const std::string store = "global_store_dword v31, v0, s[100:101];";
  const std::string read_first = "s_barrier; global_load_dword v1, v0, s[100:101]";
  check_rules(EACH_TARGET,
              {
                  {{store + read_first}, "it reads what wave 0 stored and did not wait for"},
                  {{store + "s_waitcnt_vscnt null, 0;" + read_first}, ""},
                  {{store + "s_barrier;" + load("v1")}, ""},
                  {{store + read_first, false, ".amdhsa_workgroup_processor_mode 0"}, ""},
              },
              2);
}

TEST_CASE("a register beyond the descriptor's count is an error") {
  const Target target = EACH_TARGET;
  std::vector<Rule> rules = {
      {{"v_mov_b32 v32, 0"}, "v32 is beyond the 32 VGPRs that the wave has, at `v_mov_b32_e32 v32, 0`"},
      {{"v_add_f64 v[0:1], v[31:32], 0"}, "v32 is beyond"},
      {{"ds_read_b128 v[29:32], v0"}, "v32 is beyond"},
      {{"s_mov_b32 m0, 30; v_movrels_b32 v0, v1"}, ""},
      {{"s_mov_b32 m0, 31; v_movrels_b32 v0, v1"}, "v32 is beyond"},
      {{"s_mov_b32 m0, -1; v_movreld_b32 v1, v0"}, "is beyond"},
      {{"s_mov_b32 m0, 100; s_movreld_b32 s10, 0"}, "M0 selects s110"},
  };
  if (target.is_rdna3()) rules.push_back({{"s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)"}, "beyond the 0 VGPRs"});
  check_rules(target, rules);
}

TEST_CASE("an instruction that is unknown, or that the simulator lacks, is an error when a wave reaches it") {
  check_rules(EACH_TARGET, {
                               {{"s_nop 0; .long 0xffffffff"}, "0xffffffff is not an instruction of this GPU"},
                               {{"s_branch 1; .long 0xffffffff"}, ""},
                               {{"s_code_end"}, "it ran into what is not code"},
                               {{"v_mullit_f32 v0, v1, v2, v3"},
                                "the simulator cannot execute this instruction, at `v_mullit_f32 v0, v1, v2, v3`"},
                               {{"ds_read_b32 v1, v0 gds"}, "cannot execute this instruction with gds"},
                               {{"s_getreg_b32 s10, hwreg(HW_REG_TRAPSTS)"}, "does not have hardware register 3"},
                               {{"s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1"}, "FP16_OVFL"},
                               {{"s_sethalt 1"}, "the wave halts"},
                               {{"s_trap 2"}, "it trapped, at `s_trap 2`"},
                           });
}

TEST_CASE("LDS out of range is an error") {
  check_rules(EACH_TARGET,
              {
                  {{"ds_write_b32 v0, v0 offset:252"}, ""},
                  {{"ds_write_b32 v0, v0 offset:253"}, "LDS offset 253 is out of range: the workgroup has 256 bytes"},
                  {{"v_lshlrev_b32 v0, 4, v30; ds_add_u32 v0, v0"}, "thread (16, 0, 0)"},
                  {{"ds_write2_b32 v0, v0, v0 offset1:64"}, "LDS offset 256 is out of range"},
                  {{"s_mov_b32 m0, 256; ds_append v1"}, "LDS offset 256 is out of range"},
                  {{"ds_read_b32 v1, v0 offset:1020"}, ""},
                  {{"ds_read_b64 v[1:2], v0 offset:1020"}, "LDS offset 1020 is out of range"},
                  {{"v_mov_b32 v0, -4; ds_read_b32 v1, v0"}, "is out of range"},
                  {{"v_mov_b32 v0, -4; ds_read_b32 v1, v0 offset:4"}, ""},
                  {{pointer_to("shared") + "flat_store_byte v[4:5], v0 offset:256"}, "LDS offset 256 is out of range"},
              });
}

TEST_CASE("scratch out of range, or not set up, is an error") {
  const std::string beyond = "scratch offset 64 is out of range: each work-item has 64 bytes";
  const u32 wave_size = GENERATE(32, 64);
  check_rules(
      {"gfx1100", wave_size},
      {
          {{"scratch_store_b32 off, v0, off offset:60", true}, ""},
          {{"scratch_store_b8 off, v0, off offset:64", true}, beyond},
          {{pointer_to("private") + "flat_load_b32 v1, v[4:5] offset:64", true}, beyond},
          {{pointer_to("private") + "flat_atomic_add_u64 v[4:5], v[0:1]", true}, "drops a 64-bit atomic on scratch"},
          {{"scratch_load_b32 v1, off, off"}, "each work-item has 0 bytes"},
          {{"s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s0", true}, "is read-only"},
      });
  check_rules(
      {"gfx1030", wave_size},
      {
          {{"buffer_store_dword v0, off, s[0:3], s9 offset:60", true}, ""},
          {{"buffer_store_dword v0, off, s[0:3], s9 offset:64", true}, beyond},
          {{cuvee::format("s_add_u32 s9, s9, {}; buffer_load_dword v0, off, s[0:3], s9", 64 * wave_size), true},
           beyond},
          {{"s_mov_b64 s[0:1], 0; s_mov_b64 s[2:3], 0; buffer_store_dword v0, off, s[0:3], 0"}, "resource is empty"},
          {{"buffer_load_dword v0, off, s[0:3], 0"}, "scratch"},
          {{"buffer_store_dword v0, off, s[0:3], 0", true}, "is not this wave's"},
          {{pointer_to("private") + "flat_load_dword v1, v[4:5]", true}, "FLAT_SCRATCH has not been set"},
      },
      2);
}

TEST_CASE("a misaligned atomic is an error") {
  check_rules(EACH_TARGET, {
                               {{"global_atomic_add_x2 v31, v[0:1], s[100:101] offset:8"}, ""},
                               {{"global_atomic_add_x2 v31, v[0:1], s[100:101] offset:4"}, "is not aligned"},
                               {{"ds_add_u32 v0, v0 offset:2"}, "is not aligned"},
                           });
}

TEST_CASE("WMMA needs every lane, and its factors repeated in each 16") {
  const std::string multiply = "v_wmma_f32_16x16x16_f16 v[16:23], v[0:7], v[8:15], v[16:23]";
  check_rules({"gfx1100", 32},
              {
                  {{"v_and_b32 v9, 15, v30;" + multiply}, ""},
                  {{"v_mov_b32 v9, v30;" + multiply}, "lanes 16 to 31 of v9 do not repeat lanes 0 to 15"},
                  {{"s_mov_b32 exec_lo, 0xffff;" + multiply}, "some lanes are inactive"},
              });
}

}  // namespace cuvee::sim::test
