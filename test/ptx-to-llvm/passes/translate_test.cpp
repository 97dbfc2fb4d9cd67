#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <format>

#include "ptx-to-llvm/passes/ir_harness.h"

using Catch::Matchers::ContainsSubstring;
using namespace cuvee::test;

TEST_CASE("a function with one caller is inlined, and one that calls itself is not") {
  const std::string ir = after_pass(Pass::inline_calls, R"(
    define internal void @once() {
      call void @itself()
      ret void
    }
    define internal void @itself() {
      call void @itself()
      ret void
    }
    define void @k() {
      call void @once()
      ret void
    })");
  CHECK_THAT(ir, !ContainsSubstring("@once") && ContainsSubstring("@k() {\n  call void @itself()"));
}

TEST_CASE("a huge function is inlined into a wrapper, but not into another large one") {
  const auto blocks = [](int count) {
    std::string text;
    for (int index = 0; index < count; ++index) text += std::format("br label %b{0}\nb{0}:\n", index);
    return text + "ret void\n}\n";
  };
  const auto with_caller_of = [&](int count) {
    return after_pass(Pass::inline_calls, "define internal void @huge() {\n" + blocks(1200) +
                                              "define void @k() {\ncall void @huge()\n" + blocks(count));
  };
  CHECK_THAT(with_caller_of(2), !ContainsSubstring("@huge"));
  CHECK_THAT(with_caller_of(100), ContainsSubstring("call void @huge()"));
}

TEST_CASE("what cannot be translated is refused with its place, its name and the reason") {
  CHECK_THROWS_WITH(translated(".entry k() {\n  wgmma.fence.sync.aligned;\n}"),
                    ContainsSubstring("test.ptx:5:3: cannot translate wgmma.fence.sync.aligned"));
  CHECK_THROWS_WITH(translated(".extern .func elsewhere();\n.entry k() { call elsewhere; }"),
                    ContainsSubstring("the function elsewhere is not defined"));
  CHECK_THROWS_WITH(translated(".entry k() .reqnctapercluster 2 { ret; }"),
                    ContainsSubstring("clusters of several blocks"));
  CHECK_THROWS_WITH(translated(".entry k() { fence.proxy.tensormap::generic.release.gpu; }"),
                    ContainsSubstring("does not implement .tensormap::generic"));
}

TEST_CASE("a kernel that cannot be translated does not stop another in its module") {
  CHECK_THAT(translated(".entry bad() { wgmma.fence.sync.aligned; }\n.entry k() { ret; }"),
             ContainsSubstring("void @k()"));
}

TEST_CASE("instructions may follow trap, exit and ret") {
  const std::string code = assembly(R"(.entry k(.param .u32 which) {
    .reg .b32 %r; .reg .pred %p;
    ld.param.u32 %r, [which]; setp.eq.u32 %p, %r, 1; @%p bra leave;
    trap; add.u32 %r, %r, 1;
  leave:
    exit; add.u32 %r, %r, 2; ret; bra leave;
  })");
  CHECK_THAT(code, ContainsSubstring("s_trap 2") && ContainsSubstring("s_endpgm"));
}

TEST_CASE("a store leaves alone the elements that are _") {
  const std::string code = assembly(R"(.entry k(.param .u64 to) {
    .reg .b64 %to;
    ld.param.u64 %to, [to]; st.global.v8.b32 [%to], {_, _, _, _, _, 7, _, _};
  })");
  CHECK_THAT(code, ContainsSubstring("global_store_b32") && ContainsSubstring("offset:20\n"));
  CHECK(code.find("global_store") == code.rfind("global_store"));
}

TEST_CASE("parameters keep their offsets, with or without .ptr") {
  const std::string code = assembly(R"(.entry k(.param .u8 a, .param .u64 .ptr .align 8 b, .param .align 16 .b8 c[3],
                                                .param .u64 .ptr .global .align 4 d) { ret; })");
  CHECK_THAT(code, ContainsSubstring(".offset:         8\n        .size:           8") &&
                       ContainsSubstring(".offset:         16\n        .size:           3") &&
                       ContainsSubstring(".offset:         24\n        .size:           8"));
}
