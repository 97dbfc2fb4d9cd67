// What the simulator cannot show, having no caches. The expected code is from the memory model in LLVM's AMDGPUUsage.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "ptx-to-llvm/passes/ir_harness.h"

namespace cuvee::test {
namespace {

using Catch::Matchers::ContainsSubstring;

// %at and %n are parameters, and %warp is the warp's number in its block.
std::string kernel(const std::string& body) {
  return R"(.entry k(.param .u64 at, .param .u32 n) .reqntid 32, 4, 1 {
    .reg .b64 %at, %d; .reg .b32 %n, %warp, %r; .reg .pred %p;
    ld.param.u64 %at, [at]; ld.param.u32 %n, [n]; mov.u32 %warp, %tid.y;)" +
         body + "ret; }";
}

// From the first `start` up to the next `end`.
std::string between(const std::string& code, const std::string& start, const std::string& end) {
  const std::size_t from = code.find(start), to = code.find(end, from);
  REQUIRE(to != std::string::npos);
  return code.substr(from, to - from);
}

TEST_CASE("a release waits for the L2 cache to be written back, also when no access is unfinished") {
  const std::string data = "st.volatile.global.u32 [%at+4], 7;";
  const std::string fenced = kernel(data + "membar.sys; st.volatile.global.u32 [%at], 1;");
  const std::string released = kernel(data + "st.release.gpu.global.u32 [%at], 1;");
  CHECK_THAT(between(assembly(fenced, "gfx90a"), "buffer_wbl2", "buffer_invl2"), ContainsSubstring("vmcnt(0)"));
  CHECK_THAT(between(assembly(released, "gfx942"), "buffer_wbl2", "global_store"), ContainsSubstring("vmcnt(0)"));
  CHECK_THAT(between(assembly(fenced, "gfx1201"), "global_wb", "global_inv"), ContainsSubstring("s_wait_storecnt 0x0"));
}

TEST_CASE("st.wt goes through to the host's memory") {
  const std::string store = kernel("st.global.wt.u32 [%at], %n;");
  CHECK_THAT(assembly(store, "gfx942"), ContainsSubstring(" sc0 sc1"));
  CHECK_THAT(assembly(store, "gfx1201"), ContainsSubstring("scope:SCOPE_SYS"));
}

const std::string kReader = "bar.sync 0; ld.global.u32 %r, [%at+64]; st.global.u32 [%at+68], %r;";

TEST_CASE("a load after a barrier avoids the scalar cache if a store further down can have run first") {
  const auto code_with = [](const std::string& end) {
    return assembly(kernel("setp.ne.u32 %p, %warp, 0; @%p bra others;" + kReader +
                           "others: setp.ne.u32 %p, %warp, %n; @%p ret; st.global.u32 [%at+64], 5;" + end));
  };
  CHECK_THAT(code_with("bar.sync 0;"), ContainsSubstring("global_load_b32"));
  CHECK_THAT(code_with(""), !ContainsSubstring("global_load_b32"));
}

TEST_CASE("a load after a barrier avoids the scalar cache if another branch stores through a generic address") {
  const std::string code = assembly(kernel("setp.eq.u32 %p, %warp, 0; @%p bra others;" + kReader + R"(ret;
    others: .shared .u32 word; cvta.shared.u64 %d, word; setp.eq.u32 %p, %n, 0; selp.b64 %d, %d, %at, %p;
    st.u32 [%d+64], 5; bar.sync 0;)"));
  CHECK_THAT(code, ContainsSubstring("flat_store_b32") && ContainsSubstring("global_load_b32"));
}

}  // namespace
}  // namespace cuvee::test
