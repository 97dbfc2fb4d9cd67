// Speed: common shapes of PTX become the instructions that AMD's manuals have for them. test/cuda checks the results.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "ptx-to-llvm/passes/ir_harness.h"
#include "support/format.h"

namespace cuvee::test {
namespace {

using Catch::Matchers::ContainsSubstring;

// A block of 64 threads, with %t for the thread's x, and the parameters in %base and %n.
std::string code_of(const std::string& body, std::string_view gpu = "gfx1100") {
  return assembly(R"(
    .extern .shared .align 4 .b8 table[];
    .entry k(.param .u64 base, .param .u32 n) .reqntid 64, 1, 1 {
      .reg .b64 %base, %d<4>; .reg .b32 %t, %n, %r<8>; .reg .b16 %h<2>; .reg .pred %p;
      ld.param.u64 %base, [base]; ld.param.u32 %n, [n]; mov.u32 %t, %tid.x;
    )" + body + "ret; }",
                  gpu);
}

const std::string kOwnAddress = "mul.wide.u32 %d0, %t, 16; add.u64 %d0, %base, %d0;";

TEST_CASE("a row's start and a thread's column are a scalar base and a 32-bit offset") {
  CHECK_THAT(code_of(R"(mov.u32 %r0, %ctaid.x; mul.wide.u32 %d0, %r0, %n; cvt.u64.u32 %d1, %t; add.u64 %d0, %d0, %d1;
                        shl.b64 %d0, %d0, 2; add.u64 %d0, %base, %d0; st.global.u32 [%d0], %t;)"),
             !ContainsSubstring("v_add_co") && !ContainsSubstring("v_lshlrev_b64"));
}

TEST_CASE("a loop that strides by the block advances a pointer, and extends no index") {
  CHECK_THAT(code_of(R"(mov.u32 %r0, %t; setp.ge.s32 %p, %r0, %n; @%p bra done;
                  next: mul.wide.s32 %d0, %r0, 4; add.u64 %d0, %base, %d0; st.global.u32 [%d0], %t;
                        add.s32 %r0, %r0, 64; setp.lt.s32 %p, %r0, %n; @%p bra next;
                  done:)"),
             !ContainsSubstring("v_lshlrev_b64") && !ContainsSubstring("v_ashrrev"));
}

TEST_CASE("neighbouring words of shared memory are one access, also through a pointer that a loop advances") {
  CHECK_THAT(code_of(R"(.shared .align 4 .b8 tile[4096]; mov.u32 %r0, tile; mov.u32 %r1, 0; mad.lo.u32 %r5, %t, 4, %r0;
                        st.shared.u32 [%r5], %t; bar.sync 0; add.u32 %r0, %r0, 8;
                  next: ld.shared.u32 %r2, [%r0+-8]; ld.shared.u32 %r3, [%r0+-4]; mad.lo.u32 %r1, %r1, %r2, %r3;
                        ld.shared.u32 %r2, [%r0]; ld.shared.u32 %r3, [%r0+4]; mad.lo.u32 %r1, %r1, %r2, %r3;
                        add.u32 %r0, %r0, 16; setp.ne.u32 %p, %r1, %n; @%p bra next;
                        st.global.u32 [%base], %r0;)"),
             ContainsSubstring("ds_load_b128"));
}

TEST_CASE("a small local array that a loop fills through a pointer needs no scratch") {
  CHECK_THAT(code_of(R"(.local .align 4 .b8 words[72]; mov.u64 %d1, words; mov.u64 %d2, %d1; mov.u32 %r0, 0;
                  next: mul.lo.u32 %r1, %r0, %t; st.local.u32 [%d2], %r1; add.u64 %d2, %d2, 4;
                        add.u32 %r0, %r0, 1; setp.lt.u32 %p, %r0, %n; @%p bra next;
                        mul.wide.u32 %d2, %t, 4; add.u64 %d2, %d1, %d2; ld.local.u32 %r1, [%d2];
                        st.global.u32 [%base], %r1;)"),
             ContainsSubstring(".private_segment_fixed_size: 0\n"));
}

TEST_CASE("a struct that is copied by a loop of words is moved in wide pieces") {
  CHECK_THAT(code_of(kOwnAddress + R"(.local .align 16 .b8 copy[256]; mov.u64 %d1, copy; mov.u32 %r0, 0;
                  next: ld.global.u32 %r1, [%d0]; st.local.u32 [%d1], %r1; add.u64 %d0, %d0, 4; add.u64 %d1, %d1, 4;
                        add.u32 %r0, %r0, 1; setp.lt.u32 %p, %r0, 64; @%p bra next;
                        mul.wide.u32 %d2, %t, 4; sub.u64 %d1, %d1, %d2; ld.local.u32 %r1, [%d1+-4];
                        st.global.u32 [%d0], %r1;)"),
             ContainsSubstring("global_load_b128") && !ContainsSubstring("s_cbranch"));
}

TEST_CASE("a look-up by a byte and the thread's number in dynamic shared memory needs no scaling") {
  const std::string look_up =
      R"(shr.u32 %r1, %r0, 12; and.b32 %r1, %r1, 0xff00; or.b32 %r1, %r1, %t; shl.b32 %r1, %r1, 2;
                                 mov.u32 %r2, table; add.u32 %r1, %r2, %r1; ld.shared.u32 %r0, [%r1];)";
  CHECK_THAT(code_of(kOwnAddress + "ld.global.u32 %r0, [%d0];" + look_up + look_up + "st.global.u32 [%d0], %r0;"),
             ContainsSubstring("v_and_or_b32") && !ContainsSubstring("v_lshl_add") && !ContainsSubstring("v_add_nc"));
}

TEST_CASE("the signs of bytes that were masked need no permutation") {
  const auto code_with = [](const std::string& mask) {
    return code_of(kOwnAddress + "ld.global.u32 %r0, [%d0]; and.b32 %r0, %r0, " + mask +
                   "; prmt.b32 %r0, %r0, 0, 0xba98; st.global.u32 [%d0], %r0;");
  };
  CHECK_THAT(code_with("0x7f7f7f7f"), !ContainsSubstring("v_perm_b32"));
  CHECK_THAT(code_with("0xffffffff"), ContainsSubstring("v_perm_b32"));
}

TEST_CASE("a very long block is scheduled in pieces") {
  const auto code_with = [](int steps) {
    std::string body = kOwnAddress + "ld.global.u32 %r0, [%d0];";
    for (int step = 0; step < steps; ++step) body += "fma.rn.f32 %r0, %r0, %r0, %n;";
    return code_of(body + "st.global.u32 [%d0], %r0;");
  };
  CHECK_THAT(code_with(100), !ContainsSubstring("sched_barrier"));
  CHECK_THAT(code_with(700), ContainsSubstring("sched_barrier"));
}

TEST_CASE("a 64-bit rotation is two v_alignbit_b32") {
  CHECK_THAT(code_of(kOwnAddress + R"(ld.global.u64 %d1, [%d0]; shl.b64 %d2, %d1, 14; shr.u64 %d3, %d1, 50;
                                      add.u64 %d1, %d2, %d3; st.global.u64 [%d0], %d1;)"),
             ContainsSubstring("v_alignbit_b32") && !ContainsSubstring("rev_b64"));
}

TEST_CASE("what a warp finds by its number in the grid is a scalar load") {
  CHECK_THAT(code_of(kOwnAddress + R"(mov.u32 %r0, %ctaid.x; mad.lo.u32 %r0, %r0, 64, %t; shr.u32 %r0, %r0, 5;
                                      mul.wide.u32 %d1, %r0, 4; add.u64 %d1, %base, %d1; ld.global.nc.u32 %r1, [%d1];
                                      st.global.u32 [%d0], %r1;)"),
             !ContainsSubstring("global_load"));
}

TEST_CASE("a load that follows another wave's store does not go through the scalar cache") {
  const auto code_with = [](const std::string& wait, const std::string& writer) {
    return assembly(R"(
      .global .u32 data[2]; .global .u32 flag;
      .entry k(.param .u64 out) {
        .reg .b64 %out; .reg .b32 %r<3>; .reg .pred %p;
        ld.param.u64 %out, [out]; mov.u32 %r0, %ctaid.x; setp.eq.u32 %p, %r0, 0; @%p bra writer;
        )" + wait + R"(ld.global.u32 %r2, [data+4]; add.u32 %r2, %r2, 1; st.global.u32 [%out], %r2; ret;
        writer: )" + writer +
                    "ret; }");
  };
  CHECK_THAT(code_with("membar.gl;", ""), ContainsSubstring("global_load_b32"));
  CHECK_THAT(code_with("bar.sync 0;", "st.global.u32 [data+4], 7; bar.sync 0;"), ContainsSubstring("global_load_b32"));
  CHECK_THAT(code_with("bar.sync 0;", ""), !ContainsSubstring("global_load_b32"));
}

TEST_CASE("on a GPU of several dies, st.cg goes past the die's own cache") {
  const std::string kernel =
      ".entry k(.param .u64 to) { .reg .b64 %to; ld.param.u64 %to, [to]; st.global.cg.u64 [%to], %to; }";
  CHECK_THAT(assembly(kernel, "gfx942"), ContainsSubstring(" sc1"));
}

TEST_CASE("divisions by one number in two branches share its reciprocal") {
  const std::string code = code_of(kOwnAddress + R"(ld.global.v2.u32 {%r0, %r1}, [%d0];
      setp.eq.u32 %p, %r0, 0; @%p bra second; div.u32 %r0, %r0, %n; st.global.u32 [%d0], %r0;
      second: setp.eq.u32 %p, %r1, 0; @%p bra done; rem.u32 %r1, %r1, %n; st.global.u32 [%d0+8], %r1; done:)");
  CHECK_THAT(code, ContainsSubstring("v_rcp"));
  CHECK(code.find("v_rcp") == code.rfind("v_rcp"));
}

TEST_CASE("64-bit divisions by the grid's size, as nvcc writes them, share a reciprocal and compare only halves") {
  std::string steps = kOwnAddress;
  for (const int offset : {0, 8}) {
    steps += cuvee::format(R"(
        ld.global.u64 %d1, [%d0+{0}]; and.b64 %d2, %d1, 0xffffffff00000000; setp.eq.s64 %p, %d2, 0; @%p bra short{0};
        mov.u32 %r0, %nctaid.x; cvt.u64.u32 %d2, %r0; div.u64 %d1, %d1, %d2; bra done{0};
        short{0}: mov.u32 %r0, %nctaid.x; cvt.u32.u64 %r1, %d1; div.u32 %r1, %r1, %r0; cvt.u64.u32 %d1, %r1;
        done{0}: st.global.u64 [%d0+{0}], %d1;)",
                           offset);
  }
  const std::string code = code_of(steps);
  CHECK_THAT(code, ContainsSubstring("v_rcp_iflag") && !ContainsSubstring("t_u64"));
  CHECK(code.find("v_rcp_iflag") == code.rfind("v_rcp_iflag"));
}

TEST_CASE("a product of two f16 in f32 needs no conversions") {
  CHECK_THAT(code_of(kOwnAddress + R"(ld.global.v2.b16 {%h0, %h1}, [%d0]; cvt.f32.f16 %r0, %h0; cvt.f32.f16 %r1, %h1;
                                      mul.f32 %r0, %r0, %r1; st.global.b32 [%d0], %r0;)"),
             ContainsSubstring("v_fma_mix_f32") && !ContainsSubstring("v_cvt_f32_f16"));
}

TEST_CASE("shuffles by constants stay out of LDS, and a reduction's need no selection") {
  std::string steps = kOwnAddress + "ld.global.u32 %r0, [%d0];";
  for (int distance = 16; distance > 0; distance /= 2) {
    steps += "shfl.sync.down.b32 %r1, %r0, " + std::to_string(distance) + ", 31, -1; add.f32 %r0, %r0, %r1;";
  }
  CHECK_THAT(code_of(steps + "st.global.u32 [%d0], %r0;"), !ContainsSubstring("ds_bpermute"));
  CHECK_THAT(code_of(steps + "and.b32 %r2, %t, 31; setp.eq.u32 %p, %r2, 0; @%p st.global.u32 [%d0], %r0;"),
             !ContainsSubstring("ds_bpermute") && !ContainsSubstring("v_cndmask"));
}

TEST_CASE("on RDNA1 alone, a long row of accesses that can be skipped gets waits that end LLVM's search for hazards") {
  const auto row_of = [](int count) {
    std::string row = kOwnAddress;
    for (int i = 0; i < count; ++i) {
      row += cuvee::format("setp.gt.u32 %p, %n, {0}; @%p st.global.u32 [%d0+{0}], %t;", 8 * i);
    }
    return row;
  };
  const auto wait = ContainsSubstring("s_waitcnt_vscnt null, 0x0");
  CHECK_THAT(code_of(row_of(200), "gfx1010"), wait);
  CHECK_THAT(code_of(row_of(40), "gfx1010"), !wait);
  CHECK_THAT(code_of(row_of(200), "gfx1030"), !wait);
}

}  // namespace
}  // namespace cuvee::test
