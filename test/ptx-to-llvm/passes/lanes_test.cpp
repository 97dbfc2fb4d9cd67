#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "ptx-to-llvm/passes/ir_harness.h"
#include "support/format.h"

using Catch::Matchers::ContainsSubstring;
using namespace cuvee::test;

namespace {

std::string kernel(const std::string& body) {
  return R"(.entry k(.param .u64 memory) {
    .reg .b64 %rd; .reg .b32 %t, %r<4>; .reg .pred %p<2>;
    ld.param.u64 %rd, [memory]; mov.u32 %t, %tid.x;
  )" + body +
         "\n}";
}

bool takes_turns(const std::string& body, std::string_view gpu = "gfx1100") {
  return translated(kernel(body), gpu).find("gather:") != std::string::npos;
}

bool is_checked(const std::string& body) {
  return translated(kernel(body)).find("fail_missed_meeting") != std::string::npos;
}

std::string shuffles_on_both_sides_of(const std::string& test) {
  return test + R"(
    @%p0 bra other;
    shfl.sync.idx.b32 %r0, %t, 1, 31, -1; st.global.b32 [%rd], %r0; ret;
  other:
    shfl.sync.idx.b32 %r0, 5, 0, 31, -1; st.global.b32 [%rd+4], %r0;)";
}

}  // namespace

TEST_CASE("a value differs between lanes after a merge that follows another") {
  const std::string start = "ld.global.u32 %r1, [%rd]; and.b32 %r2, %t, 1; mov.u32 %r3, 1; setp.eq.u32 %p0, %r2, 0;";
  const std::string rest = R"(
    first: st.global.u32 [%rd+8], %r1; setp.ne.u32 %p1, %r1, 0; @%p1 bra last;
    middle: st.global.u32 [%rd+12], %r1; add.u32 %r3, %r1, 7;
    last: setp.eq.u32 %p0, %r3, 1;)";
  CHECK(takes_turns(shuffles_on_both_sides_of(start + "@%p0 bra middle;" + rest)));
  CHECK(takes_turns(shuffles_on_both_sides_of(start + "@!%p0 bra first; bra middle;" + rest)));
}

TEST_CASE("what follows a call that never returns is dropped") {
  const std::string loop = R"(call die;
    again: ld.global.u32 %r0, [%rd]; setp.lt.u32 %p0, %r0, %t; @%p0 bra next; bar.sync 0; ret;
    next: ld.global.u32 %r0, [%rd+4]; setp.lt.u32 %p0, %r0, 9; @%p0 bra again;)";
  CHECK(translated(".func die() { trap; }" + kernel(loop), "gfx90a").find("barrier") == std::string::npos);
}

TEST_CASE("a spin loop yields to a scheduler, which keeps the values that live across it") {
  const std::string ir = after_pass(Pass::interleave_lanes, R"(
    define amdgpu_kernel void @k(ptr addrspace(1) %lock) {
    entry:
      %thread = call i32 @llvm.amdgcn.workitem.id.x()
      br label %spin
    spin:
      %held = atomicrmw xchg ptr addrspace(1) %lock, i32 1 acquire
      %free = icmp eq i32 %held, 0
      br i1 %free, label %critical, label %spin
    critical:
      store atomic i32 %thread, ptr addrspace(1) %lock release, align 4
      ret void
    })");
  CHECK_THAT(ir, ContainsSubstring("br i1 %free, label %critical, label %spin.turn"));
  CHECK_THAT(ir, ContainsSubstring("label %gather") && ContainsSubstring("[ %thread, "));
}

TEST_CASE("lanes take turns where they can wait for each other") {
  CHECK(takes_turns(R"(
    spin: atom.global.cas.b32 %r0, [%rd], 0, 1; setp.ne.b32 %p0, %r0, 0; @%p0 bra spin;
    st.volatile.global.b32 [%rd], 0;)"));
  CHECK(takes_turns(shuffles_on_both_sides_of("setp.lt.u32 %p0, %t, 16;")));
}

TEST_CASE("a warp that looks back over earlier results leaves its loop as one") {
  const auto look_back = [](std::string_view bound) {
    return cuvee::format(R"(mov.u32 %r0, %laneid; not.b32 %r0, %r0; mov.u32 %r1, %ctaid.x; add.u32 %r1, %r1, %r0;
      again: ld.volatile.global.u32 %r2, [%rd]; setp.eq.u32 %p0, %r2, 0; vote.sync.any.pred %p0, %p0, -1; @%p0 bra again;
      shfl.sync.down.b32 %r2, %r2, 1, 31, -1; add.u32 %r1, %r1, -32; setp.gt.s32 %p1, %r1, {}; @%p1 bra again;
      st.volatile.global.u32 [%rd+4], %r2;)",
                         bound);
  };
  CHECK_FALSE(takes_turns(look_back("%r0")));
  CHECK(takes_turns(look_back("7")));
}

TEST_CASE("a scheduler carries only the values of its fullest stop") {
  // Each vector lives across one shuffle. All of them at once would not fit in the registers.
  std::string body = shuffles_on_both_sides_of("setp.lt.u32 %p0, %t, 16;");
  for (int word = 0; word < 60; ++word) {
    body += cuvee::format(
        "ld.volatile.global.v4.b32 {{%r0, %r1, %r2, %r3}}, [%rd]; shfl.sync.bfly.b32 %t, %t, 1, 31, -1;"
        "st.volatile.global.v4.b32 [%rd+{}], {{%r3, %r2, %r1, %r0}};",
        16 * word);
  }
  REQUIRE(takes_turns(body));
  CHECK_THAT(assembly(kernel(body), "gfx1100"), !ContainsSubstring("scratch_store"));
}

TEST_CASE("lanes take turns only between the barriers around a hazard") {
  const std::string ir = translated(kernel(R"(
    shfl.sync.bfly.b32 %r1, %t, 4, 31, -1; bar.sync 0;
    spin: atom.global.cas.b32 %r0, [%rd], 0, 1; setp.ne.b32 %p0, %r0, 0; @%p0 bra spin;
    st.volatile.global.b32 [%rd], 0;
    bar.sync 0; st.global.b32 [%rd+4], %r1;)"));
  // A scheduler would hold the shuffle for any pattern, which needs ds_bpermute.
  CHECK_THAT(ir, ContainsSubstring("gather:") && ContainsSubstring("update.dpp") && !ContainsSubstring("bpermute"));
}

TEST_CASE("kernels whose lanes cannot block each other pay nothing") {
  SECTION("a compare-and-swap that is tried again with what it saw") {
    CHECK_FALSE(takes_turns(R"(
      ld.global.b32 %r0, [%rd];
      retry: mul.lo.u32 %r1, %r0, %t; atom.global.cas.b32 %r2, [%rd], %r0, %r1;
      setp.ne.b32 %p0, %r2, %r0; mov.b32 %r0, %r2; @%p0 bra retry;
      st.global.b32 [%rd+4], %r0;)"));
  }
  SECTION("one thread that waits for other blocks, and then a barrier") {
    CHECK_FALSE(takes_turns(R"(
      setp.ne.u32 %p1, %t, 0; @%p1 bra all;
      red.release.gpu.global.add.u32 [%rd], 1;
      spin: ld.acquire.gpu.global.u32 %r0, [%rd]; setp.lt.u32 %p0, %r0, 4; @%p0 bra spin;
      all: bar.sync 0; st.global.b32 [%rd+4], %t;)"));
  }
  SECTION("a whole warp that waits together") {
    CHECK_FALSE(takes_turns(R"(
      setp.gt.u32 %p1, %t, 31; @%p1 bra done;
      spin: ld.volatile.u32 %r0, [%rd]; setp.eq.u32 %p0, %r0, %t; vote.sync.any.pred %p0, %p0, -1; @%p0 bra spin;
      done: st.global.b32 [%rd+4], %t;)"));
  }
  SECTION("a search for a free slot that never comes back to one") {
    const auto search_with = [](const std::string& index) {
      return "mov.u32 %r1, 0; next: " + index + R"(;
        { .reg .b64 %slot; mad.wide.s32 %slot, %r2, 4, %rd; atom.global.cas.b32 %r0, [%slot], 0, %t; }
        add.u32 %r1, %r1, 1; setp.ne.b32 %p0, %r0, 0; @%p0 bra next;
        st.global.b32 [%rd], %r1;)";
    };
    CHECK_FALSE(takes_turns(search_with("shl.b32 %r2, %r1, 1")));
    CHECK(takes_turns(search_with("and.b32 %r2, %r1, 7")));
    CHECK(takes_turns(search_with("shl.b32 %r2, %r1, 31")));
  }
  SECTION("a walk along a list, after which lanes only print") {
    const std::string walk_and_print = kernel(R"(
      next: ld.volatile.global.u32 %r0, [%rd]; setp.ne.u32 %p0, %r0, %t; mad.wide.u32 %rd, %r0, 4, %rd; @%p0 bra next;
      call (%r1), vprintf, (%rd, %rd);)");
    CHECK_THAT(translated(".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a);" + walk_and_print),
               ContainsSubstring("vprintf") && !ContainsSubstring("gather:"));
  }
  SECTION("work drawn from a counter") {
    CHECK_FALSE(takes_turns(R"(
      next: atom.global.add.u32 %r0, [%rd], 1; setp.lt.u32 %p0, %r0, 100; @%p0 bra next;
      st.global.b32 [%rd+4], %r0;)"));
  }
  SECTION("a branch that whole warps take") {
    CHECK_FALSE(takes_turns(shuffles_on_both_sides_of("setp.lt.u32 %p0, %t, 64;")));
    CHECK_FALSE(takes_turns(shuffles_on_both_sides_of("shr.u32 %r1, %t, 5; setp.eq.u32 %p0, %r1, 2;")));
  }
  SECTION("a branch on the warp's number in the grid") {
    const auto in_blocks_of = [](const std::string& threads) {
      return shuffles_on_both_sides_of("mov.u32 %r1, %ctaid.x; " + threads +
                                       "; add.u32 %r1, %r1, %t; shr.u32 %r1, %r1, 5; setp.eq.u32 %p0, %r1, 2;");
    };
    CHECK_FALSE(takes_turns(in_blocks_of("shl.b32 %r1, %r1, 8")));
    CHECK_FALSE(takes_turns(in_blocks_of("mul.lo.u32 %r1, %r1, 96")));
    CHECK(takes_turns(in_blocks_of("mul.lo.u32 %r1, %r1, 48")));
  }
  SECTION("a branch on what a shuffle gave to all lanes alike") {
    CHECK_FALSE(takes_turns(shuffles_on_both_sides_of(
        "ld.global.b32 %r2, [%rd]; shfl.sync.idx.b32 %r1, %t, %r2, 31, -1; setp.eq.u32 %p0, %r1, 2;")));
    CHECK(takes_turns(shuffles_on_both_sides_of("shfl.sync.idx.b32 %r1, 7, %t, 31, -1; setp.eq.u32 %p0, %r1, 2;")));
  }
  SECTION("a branch that an aligned barrier shows to be taken by whole warps") {
    CHECK_FALSE(takes_turns(shuffles_on_both_sides_of("setp.lt.u32 %p0, %t, 16;") + "bar.sync 0;"));
  }
  SECTION("a block that waits for one mbarrier") {
    CHECK_FALSE(takes_turns(R"(.shared .b64 ready;
      spin: mbarrier.try_wait.parity.shared.b64 %p0, [ready], 0; @!%p0 bra spin;
      st.global.b32 [%rd], %t;)"));
  }
  SECTION("threads that leave early") {
    CHECK_FALSE(takes_turns(R"(
      setp.gt.u32 %p0, %t, 5; @%p0 bra go; ld.global.b32 %r0, [%rd]; setp.eq.b32 %p1, %r0, %t; @%p1 ret;
      go: shfl.sync.bfly.b32 %r0, %t, 1, 31, -1; shfl.sync.bfly.b32 %r0, %r0, 2, 31, -1; st.global.b32 [%rd], %r0;)"));
  }
}

TEST_CASE("the warps of a wave of 64 take turns only where one could wait for the other") {
  const std::string first_warp = "setp.lt.u32 %p0, %t, 32;", store = "st.global.b32 [%rd], %t;";
  const std::string spin = "spin: ld.volatile.global.b32 %r0, [%rd]; setp.eq.u32 %p1, %r0, 0; @%p1 bra spin;";
  const std::string waiting[] = {
      first_warp + "@%p0 bra other; bar.sync 0;" + store + "ret; other: bar.sync 0;",
      first_warp + "@%p0 bar.sync 0; bar.sync 0;",
      first_warp + "@%p0 bra other;" + spin + "ret; other:" + store,
      "bar.sync 1, 64;",
  };
  for (const std::string& body : waiting) {
    CAPTURE(body);
    CHECK(takes_turns(body, "gfx906"));
    CHECK_FALSE(takes_turns(body));
  }
  const std::string independent[] = {
      first_warp + "@%p0 shfl.sync.bfly.b32 %t, %t, 1, 31, -1; bar.sync 0;" + store,
      first_warp + "@%p0 bra stay;" + store + "ret; stay: bar.sync 0;",
      first_warp + "@%p0 bra done;" + spin + "done: bar.sync 0;" + store,
      "ld.global.b32 %r0, [%rd]; again: bar.sync 0; sub.u32 %r0, %r0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra again;"
      "bar.sync 0;" +
          store,
  };
  for (const std::string& body : independent) {
    CAPTURE(body);
    CHECK_FALSE(takes_turns(body, "gfx906"));
  }
}

TEST_CASE("a meeting is checked only if absent lanes could reach another of its kind") {
  const std::string under_a_test = R"(
    mul.lo.u32 %r0, %t, %t; setp.gt.u32 %p0, %r0, 50; mov.u32 %r1, %tid.y; setp.eq.u32 %p1, %r1, 0;
    @%p1 shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1;)";
  const std::string another = "shfl.sync.bfly.b32 %r0, %r0, 2, 31, -1; st.global.b32 [%rd], %r0;";
  CHECK(is_checked(under_a_test + another));
  CHECK_FALSE(takes_turns(under_a_test + another));
  CHECK_FALSE(is_checked(under_a_test + "bar.sync 0;" + another));
  CHECK_FALSE(is_checked(under_a_test + "vote.sync.ballot.b32 %r0, %p0, -1; st.global.b32 [%rd], %r0;"));
  CHECK_FALSE(is_checked(another + another));
}

TEST_CASE("a shuffle with a constant pattern does not go through shared memory") {
  for (const char* gpu : {"gfx1030", "gfx1100"}) {
    const std::string code = assembly(kernel(R"(
      mov.u32 %r3, 31;
      shfl.sync.bfly.b32 %r0, %t, 16, %r3, -1; shfl.sync.bfly.b32 %r1, %r0, 4, %r3, -1;
      st.global.b32 [%rd], %r1; shfl.sync.idx.b32 %r2, %r1, 3, %r3, -1; st.global.b32 [%rd+8], %r2;)"),
                                      gpu);
    CHECK_THAT(code, ContainsSubstring("v_permlanex16_b32") && ContainsSubstring("row_xmask:4") &&
                         ContainsSubstring("v_readlane_b32"));
    CHECK_THAT(code, !ContainsSubstring("ds_bpermute"));
  }
}
