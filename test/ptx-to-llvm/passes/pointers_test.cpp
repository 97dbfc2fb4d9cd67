#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "ptx-to-llvm/passes/ir_harness.h"

using Catch::Matchers::ContainsSubstring;
using namespace cuvee::test;

TEST_CASE("an address plus an index becomes pointer arithmetic, on whichever side the address is") {
  const std::string ir = after_pass(Pass::recover_pointers, R"(
    @tile = addrspace(3) global [64 x i8] poison
    define void @k(i32 %index) {
      %base = ptrtoint ptr addrspace(3) @tile to i32
      %sum = add i32 %index, %base
      %pointer = inttoptr i32 %sum to ptr addrspace(3)
      store i8 1, ptr addrspace(3) %pointer
      ret void
    })");
  CHECK_THAT(ir, ContainsSubstring("getelementptr i8, ptr addrspace(3) @tile, i32 %index"));
  CHECK_THAT(ir, !ContainsSubstring("inttoptr") && !ContainsSubstring("ptrtoint"));
}

TEST_CASE("a loop that steps an address carries a pointer, and no integer beside it") {
  const std::string ir = after_pass(Pass::recover_pointers, R"(
    define void @k(ptr addrspace(1) %array, i64 %end) {
    entry:
      %start = ptrtoint ptr addrspace(1) %array to i64
      br label %loop
    loop:
      %at = phi i64 [%start, %entry], [%next, %loop]
      %pointer = inttoptr i64 %at to ptr addrspace(1)
      store i32 0, ptr addrspace(1) %pointer
      %next = add i64 %at, 4
      %more = icmp ne i64 %next, %end
      br i1 %more, label %loop, label %done
    done:
      ret void
    })");
  CHECK_THAT(ir, ContainsSubstring("phi ptr addrspace(1) [ %array, %entry ]") && !ContainsSubstring("phi i64"));
}

TEST_CASE("an address that reaches another variable by their distance is based on neither") {
  const std::string ir = after_pass(Pass::recover_pointers, R"(
    @a = addrspace(3) global i32 poison
    @b = addrspace(3) global i32 poison
    define void @k() {
      %a = ptrtoint ptr addrspace(3) @a to i32
      %b = ptrtoint ptr addrspace(3) @b to i32
      %distance = sub i32 %b, %a
      %sum = add i32 %a, %distance
      %pointer = inttoptr i32 %sum to ptr addrspace(3)
      store i32 1, ptr addrspace(3) %pointer
      ret void
    })");
  CHECK_THAT(ir, ContainsSubstring("inttoptr i32 %sum") && !ContainsSubstring("getelementptr"));
}

TEST_CASE("or is an addition only within the variable's alignment") {
  const auto with_bits = [](const std::string& bits) {
    return after_pass(Pass::recover_pointers, R"(
      define void @k() {
        %array = alloca [64 x i8], align 8, addrspace(5)
        %base = ptrtoint ptr addrspace(5) %array to i32
        %sum = or i32 %base, )" + bits + R"(
        %pointer = inttoptr i32 %sum to ptr addrspace(5)
        store i32 1, ptr addrspace(5) %pointer
        ret void
      })");
  };
  CHECK_THAT(with_bits("4"), ContainsSubstring("getelementptr i8, ptr addrspace(5) %array, i32 4"));
  CHECK_THAT(with_bits("8"), !ContainsSubstring("getelementptr"));
}

TEST_CASE("a generic pointer from memory is global unless a shared address may have been stored") {
  const auto with = [](const std::string& use) {
    return after_pass(Pass::assume_global, R"(
      @tile = addrspace(3) global i32 poison
      define void @k(ptr addrspace(1) %slot) {
        %window = addrspacecast ptr addrspace(3) @tile to ptr
        )" + use + R"(
        %loaded = load i64, ptr addrspace(1) %slot
        %pointer = inttoptr i64 %loaded to ptr
        store i32 1, ptr %pointer
        ret void
      })");
  };
  const auto is_global = ContainsSubstring("inttoptr i64 %loaded to ptr addrspace(1)");
  CHECK_THAT(with("store i32 0, ptr %window"), is_global);
  CHECK_THAT(with("%address = ptrtoint ptr %window to i64\n store i64 %address, ptr addrspace(1) %slot"), !is_global);
}

TEST_CASE("a pointer kept on the stack, as under -G, leaves no scratch and no generic access") {
  const std::string code = assembly(R"(
    .func put(.param .b64 where, .param .b32 what) {
      .reg .b64 %rd; .reg .b32 %r;
      ld.param.b64 %rd, [where]; ld.param.b32 %r, [what]; st.b32 [%rd], %r;
    }
    .entry k(.param .u64 out) {
      .local .align 8 .b8 depot[16];
      .reg .b64 %SP, %rd<4>; .reg .b32 %r;
      mov.u64 %SP, depot; cvta.local.u64 %SP, %SP;
      ld.param.u64 %rd0, [out]; st.u64 [%SP], %rd0;
      add.u64 %rd1, %SP, 8;
      { .param .b64 a; .param .b32 b; st.param.b64 [a], %rd1; st.param.b32 [b], 7; call put, (a, b); }
      ld.u64 %rd2, [%SP]; ld.u32 %r, [%SP+8]; st.u32 [%rd2+4], %r;
    })");
  CHECK_THAT(code, ContainsSubstring("global_store_b32") && ContainsSubstring(".private_segment_fixed_size: 0"));
  CHECK_THAT(code, !ContainsSubstring("flat_store") && !ContainsSubstring("flat_load"));
}

TEST_CASE("a volatile access through a generic address finds its space, and stays volatile") {
  const std::string ptx = R"(.entry k(.param .u64 p) {
    .shared .align 16 .b8 tile[16]; .reg .b64 %global, %shared, %a, %b;
    ld.param.u64 %global, [p]; cvta.shared.u64 %shared, tile;
    ld.volatile.v2.u64 {%a, %b}, [%global]; st.volatile.v2.u64 [%shared], {%a, %b};
  })";
  CHECK_THAT(translated(ptx), ContainsSubstring("load volatile") && ContainsSubstring("store volatile"));
  CHECK_THAT(assembly(ptx), !ContainsSubstring("\tflat_"));
}
