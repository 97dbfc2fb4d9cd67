// Speed: the common forms become the instructions that AMD's manuals have for them, and nothing more.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <sstream>

#include "ptx-to-llvm/instruction_case.h"
#include "support/format.h"

namespace cuvee::test {
namespace {

using Catch::Matchers::ContainsSubstring;

struct Selection {
  std::string_view sequence;
  std::string_view on_gfx1030;
  std::string_view on_gfx1100 = on_gfx1030;
};

constexpr Selection kSelections[] = {
    {"mad.wide.u32 a b c", "v_mad_u64_u32"},
    {"mul.hi.s32 a b", "v_mul_hi_i32"},
    {"mad24.lo.u32 a b c", "v_mad_u32_u24"},
    {"sad.u32 a b c", "v_sad_u32"},
    {"add.sat.s32 a b", "v_add_nc_i32"},
    {"add.s16x2 a b", "v_pk_add_u16"},
    {"dp4a.s32.s32 a b c", "v_dot4c_i32_i8", "v_dot4_i32_iu8"},
    {"dp4a.u32.u32 a b c", "v_dot4_u32_u8", "v_dot4_i32_iu8"},
    {"vabsdiff4.u32.u32.u32.add a b c", "v_sad_u8"},
    {"and.b32 b 31; shr.u32 a t0", "v_lshrrev_b32"},
    {"shf.l.wrap.b32 a a 7", "v_alignbit_b32"},
    {"shf.r.wrap.b32 a b c", "v_alignbit_b32"},
    {"bfe.u32 a 4 9", "v_bfe_u32"},
    {"bfe.s32 a 4 9", "v_bfe_i32"},
    {"bfi.b32 a b 4 9", "v_lshlrev_b32 v_bfi_b32"},
    {"bfind.shiftamt.u32 a", "v_ffbh_u32", "v_clz_i32_u32"},
    {"lop3.b32 a b c 0xca", "v_bfi_b32"},
    {"lop3.b32 a b c 0x96", "v_xor3_b32"},
    {"lop3.b32 a b c 0xe8", "v_xor_b32 v_bfi_b32"},
    {"prmt.b32 a b 0x5140", "v_perm_b32"},
    {"prmt.b32 a 0 0x9991", "v_bfe_i32"},
    {"and.b32 a 0x7f7f7f7f; prmt.b32 t0 0 0xba98; add.u32 t1 t0", "v_and_b32"},
    {"prmt.b32 a 0 0x7771; cvt.rn.f32.u32 t0", "v_cvt_f32_ubyte1"},
    {"mul.f32 a b; add.f32 t0 c", "v_fmac_f32"},
    {"mul.ftz.f32 a b; add.ftz.f32 t0 c", "v_fmac_f32"},
    {"mul.f32 a b; add.f32 t0 c; sub.f32 t0 t1", "v_fmac_f32 v_fma_f32"},
    {"mul.f32 a b; add.f32 t0 c; max.f32 t0 t1", "v_mul_f32 v_add_f32 v_max_f32"},
    {"mul.rn.f32 a b; add.f32 t0 c", "v_mul_f32 v_add_f32"},
    {"mul.f32 a b; add.rn.f32 t0 c", "v_mul_f32 v_add_f32"},
    {"mul.rn.f64 a b; add.rn.f64 t0 c", "v_mul_f64 v_add_f64"},
    {"mul.rn.f16x2 a b; add.rn.f16x2 t0 c", "v_pk_mul_f16 v_pk_add_f16"},
    {"mul.f16x2 a b; add.f16x2 t0 c", "v_pk_fma_f16"},
    {"fma.rn.sat.f32 a b c", "v_fma_f32"},
    {"max.f32 a b", "v_max_f32"},
    {"abs.ftz.f32 a; max.ftz.f32 t0 b", "v_max_f32"},
    {"max.ftz.f32 a b; max.ftz.f32 t0 c", "v_max3_f32"},
    {"neg.ftz.f32 a; mul.ftz.f32 t0 b", "v_mul_f32"},
    {"cvt.f32.f16 a; fma.rn.ftz.f32 t0 b c", "v_fma_mix_f32"},
    {"mul.ftz.f32 a b; cvt.rn.f16.f32 t0", "v_fma_mixlo_f16"},
    {"div.approx.ftz.f32 a b", "v_rcp_f32 v_mul_f32"},
    {"ex2.approx.ftz.f32 a; add.f32 t0 b", "v_exp_f32 v_add_f32"},
    {"rsqrt.approx.ftz.f32 a", "v_rsq_f32"},
    {"cvt.rzi.s32.f32 a", "v_cvt_i32_f32"},
    {"cvt.rni.u32.f32 a", "v_rndne_f32 v_cvt_u32_f32"},
    {"cvt.rz.f16x2.f32 a b", "v_cvt_pkrtz_f16_f32", "v_cvt_pk_rtz_f16_f32"},
};

// The vector instructions between a kernel's first load and its end, without the suffixes for their encodings.
std::string vector_work(const std::string& assembly, const std::string& kernel) {
  const std::size_t start = assembly.find("global_load", assembly.find("\n" + kernel + ":"));
  std::istringstream words(assembly.substr(start, assembly.find("s_endpgm", start) - start));
  std::string work;
  for (std::string word; words >> word;) {
    if (word.ends_with("_e32") || word.ends_with("_e64")) word.resize(word.size() - 4);
    if (word.starts_with("v_")) work += (work.empty() ? "" : " ") + word;
  }
  return work;
}

std::string assembly_of(std::string_view gpu, const std::string& ptx) {
  const Compiled compiled = compile(gpu, ptx);
  INFO(compiled.text);
  REQUIRE(compiled.succeeded);
  return compiled.text;
}

// With `p` pointing at the thread's own memory, and r0 to r7 loaded from there and stored again.
std::string kernel_around(std::string_view body) {
  return module_text(cuvee::format(R"(.entry k(.param .u64 data) {{
.reg .b16 h; .reg .b32 t, r<8>; .reg .b64 p; .reg .pred q;
ld.param.u64 p, [data]; mov.u32 t, %tid.x; mad.wide.u32 p, t, 32, p;
ld.global.v4.b32 {{r0, r1, r2, r3}}, [p]; ld.global.v4.b32 {{r4, r5, r6, r7}}, [p+16];
{}
st.global.v4.b32 [p], {{r0, r1, r2, r3}};
}})",
                                   body));
}

}  // namespace

TEST_CASE("common forms select the best instructions", "[selection]") {
  const std::string_view gpu = GENERATE("gfx1030", "gfx1100");
  std::string kernels;
  for (const Selection& selection : kSelections) {
    std::string ptx = Batch(parse_sequence(selection.sequence), Threads::divergent).ptx;
    // With the result going where the sources came from, no address is computed after the first load.
    ptx.replace(ptx.find("[%out"), 5, "[%in");
    kernels += cuvee::format(".entry k{}{}", &selection - kSelections, ptx.substr(ptx.find('(')));
  }
  const std::string assembly = assembly_of(gpu, module_text(kernels));
  for (const Selection& selection : kSelections) {
    INFO(selection.sequence << " on " << gpu);
    CHECK(vector_work(assembly, cuvee::format("k{}", &selection - kSelections)) ==
          (gpu == "gfx1030" ? selection.on_gfx1030 : selection.on_gfx1100));
  }
}

TEST_CASE("a carry chain takes one instruction for each word", "[selection]") {
  const std::string_view gpu = GENERATE("gfx1030", "gfx1100");
  const std::string ptx =
      kernel_around("add.cc.u32 r0, r0, r4; addc.cc.u32 r1, r1, r5; addc.cc.u32 r2, r2, r6; addc.u32 r3, r3, r7;");
  CHECK(vector_work(assembly_of(gpu, ptx), "k") == "v_add_co_u32 v_add_co_ci_u32 v_add_co_ci_u32 v_add_co_ci_u32");
}

TEST_CASE("a kernel flushes denormals unless that would change a result", "[selection]") {
  const std::string fast_math = R"(
cvt.u16.u32 h, r1; cvt.f32.f16 r1, h; fma.rn.ftz.f32 r0, r0, r1, r2; cvt.rn.bf16.f32 h, r0; cvt.f32.bf16 r2, h;
cvt.rn.f16x2.f32 r3, r0, r4; cvt.rn.f32.s32 r5, r5; tanh.approx.f32 r5, r5; cvt.rni.f32.f32 r5, r5; abs.f32 r6, r6;
copysign.f32 r6, r5, r6; setp.gt.f32 q, r7, 0f3f800000; selp.f32 r1, r5, r6, q; red.global.add.f32 [p+16], r0;
mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {r0, r1, r2, r3}, {r4, r5}, {r6}, {r0, r1, r2, r3};)";
  CHECK_THAT(assembly_of("gfx1100", kernel_around(fast_math)), ContainsSubstring(".amdhsa_float_denorm_mode_32 0"));
  CHECK_THAT(assembly_of("gfx1100", kernel_around(fast_math + "add.f32 r0, r0, r1;")),
             ContainsSubstring(".amdhsa_float_denorm_mode_32 3"));
}

}  // namespace cuvee::test
