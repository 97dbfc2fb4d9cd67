#include <catch2/catch_test_macros.hpp>

#include "ptx-parser/module.h"

namespace cuvee::ptx {
namespace {

struct Parsed {
  explicit Parsed(const std::string& statements, const std::string& heading = ".entry k()")
      : module(".version 8.7\n.target sm_90a\n.address_size 64\n" + heading + "{" + statements + "}"),
        body(module.body(module.functions().back())) {}
  const Instruction& operator[](size_t index) const { return body.instructions.at(index); }

  Module module;
  const Body& body;
};

TEST_CASE("only the registers that are used get an index, and an inner name hides an outer one") {
  const Parsed parsed(
      ".reg .b32 %r<1000>; mov.b32 %r999, %r1; { .reg .f32 %r<2>; mov.b32 %r999, %r1; }"
      "{ .reg .u32 %r1; mov.b32 %r999, %r1; } mov.b32 %r999, %r1;");
  CHECK(parsed.body.registers.size() == 4);
  CHECK(parsed[1][0].index == parsed[0][0].index);
  CHECK(parsed.body.registers[parsed[1][1].index].type == Type::f32);
  CHECK(parsed.body.registers[parsed[2][1].index].type == Type::u32);
  CHECK(parsed[3][1].index == parsed[0][1].index);
}

TEST_CASE("the name of a function's .global variable does not depend on other functions") {
  const std::string statements = ".reg .b32 r; .global .u32 x; ld.u32 r, [x]; { .global .u32 x; ld.u32 r, [x]; }";
  const Parsed alone(statements);
  const Parsed second(statements, ".entry first() { .global .u32 x; }\n.entry k()");
  CHECK(alone.module.variables()[0].name == second.module.variables()[1].name);
  CHECK(alone.module.variables()[1].name == second.module.variables()[2].name);
  CHECK(second.module.variables()[0].name != second.module.variables()[1].name);
  CHECK(second.module.variables()[1].name != second.module.variables()[2].name);
}

TEST_CASE("a vector register is its scalar elements") {
  const Parsed parsed(".reg .v4 .f32 v; .reg .b64 p; ld.v4.f32 v, [p]; add.f32 v.x, v.w, v.g;");
  const std::span<const Operand> elements = parsed[0][0].elements;
  REQUIRE(elements.size() == 4);
  CHECK(elements[2].written);
  CHECK(parsed[1][0].index == elements[0].index);
  CHECK(parsed[1][1].index == elements[3].index);
  CHECK(parsed[1][2].index == elements[1].index);
}

TEST_CASE("a branch goes to the label of the nearest scope, even if that comes later") {
  const Parsed parsed("L: { bra L; L: exit; } { bra L; } Unused: ret;");
  CHECK(parsed.body.labels[parsed[0][0].index].position == 1);
  CHECK(parsed.body.labels[parsed[2][0].index].position == 0);
  CHECK(parsed.body.labels[0].is_target);
  CHECK_FALSE(parsed.body.labels[2].is_target);
}

TEST_CASE("a constant has the bits of the type that the form expects") {
  const Parsed parsed(
      ".reg .b16 h; .reg .b32 r; .reg .b64 d; .reg .pred p;"
      "add.s16 h, h, -1; add.f32 r, 1.5, 0d4000000000000000; mad.wide.s32 d, r, -2, -2; mov.pred p, 256;");
  CHECK(parsed[0][2].bits == 0xffff);
  CHECK(parsed[1][1].bits == 0x3fc00000);
  CHECK(parsed[1][2].bits == 0x40000000);
  CHECK(parsed[2][2].bits == 0xfffffffe);
  CHECK(parsed[2][3].bits == 0xfffffffffffffffe);
  CHECK(parsed[2][3].type == Type::s64);
  CHECK(parsed[3][1].bits == 1);
}

TEST_CASE("an instruction's modifiers are sorted out") {
  const Parsed parsed(
      ".reg .pred p; .reg .b32 r; .shared .u32 s[4];"
      "@!p ld.shared::cluster.acquire.u16.v2.gpu {r, _}, [s+-4];"
      "mma.sync.aligned.col.row.m8n8k4.f32.f16.f16.f16 {r,r,r,r,r,r,r,r}, {r,r}, {r,r}, {r,r,r,r};");
  const Instruction& load = parsed[0];
  CHECK(load.spelling() == "ld.acquire.gpu.shared::cluster.v2.u16");
  CHECK(load.guard->negated);
  CHECK(load.space() == Space::shared);
  CHECK(load.has(Mod::shared_cluster));
  CHECK(load.vector_width() == 2);
  CHECK(load[0].elements[1].is(OperandKind::sink));
  CHECK(load[1].base().variable->name == "s");
  CHECK(load[1].offset == -4);

  const Form& mma = *parsed[1].form;
  CHECK(mma.mods == std::vector{Mod::sync, Mod::aligned, Mod::m8n8k4, Mod::col, Mod::row});
  CHECK(mma.types == std::vector{Type::f32, Type::f16, Type::f16, Type::f16});
  CHECK(mma.shape.k == 4);
}

TEST_CASE("an operand keeps its position when optional ones before it are left out") {
  const Parsed parsed(
      ".reg .pred p; .reg .b32 r; .reg .b64 d; bar.red.popc.u32 r, 1, !p;"
      "cp.async.ca.shared.global.L2::cache_hint [r], [d], 4, d; cp.async.ca.shared.global [r], [d], 4, p;");
  CHECK_FALSE(parsed[0][2]);
  CHECK(parsed[0][3].negated);
  CHECK_FALSE(parsed[1][3]);
  CHECK(parsed[1][4].type == Type::b64);
  CHECK(parsed[2][3].type == Type::pred);
}

TEST_CASE("video selectors list their parts from the right") {
  const Parsed parsed(".reg .b32 r; vadd4.u32.u32.u32 r.b31, r.b7410, r, r;");
  CHECK(parsed[0][0].selector.count == 2);
  CHECK(parsed[0][1].selector.parts == std::array<uint8_t, 4>{0, 1, 4, 7});
  CHECK(parsed[0][2].selector.bits == 0);
}

TEST_CASE("arithmetic inside an operand becomes instructions") {
  const Parsed parsed(".reg .s32 i; .local .u64 a[4]; ld.local.u32 i, a[2]; mov.u32 i, i+3; ld.local.u32 i, a[i+1];");
  CHECK(parsed[0][1].offset == 16);
  CHECK(parsed[1].spelling() == "add.s32");
  CHECK(parsed[2][1].index == parsed[1][0].index);
  CHECK(parsed[3][1].offset == 8);
  CHECK(parsed[4].spelling() == "cvt.s64.s32");
  CHECK(parsed[5][2].bits == 8);
  CHECK(parsed[6][1].base().index == parsed[5][0].index);
  CHECK(parsed[6][1].offset == 0);
}

TEST_CASE("each call has its own .param variables and four operands") {
  const Parsed parsed(
      "{ .param .b32 a; .param .b32 b; call (b), f, (a); }"
      "{ .param .b32 a; P: .callprototype (.param .b32 _) _ (.param .b32 _); call (a), pointer, (7), P; }",
      ".extern .func (.param .b32 r) f(.param .b32 x); .func (.reg .v2 .b32 out) g(.reg .b64 pointer)");
  CHECK(parsed.body.variables.size() == 3);
  CHECK(parsed[0][1].function == parsed.module.find_function("f"));
  CHECK(parsed[0][2].elements[0].variable != parsed[1][0].elements[0].variable);
  CHECK_FALSE(parsed[0][3]);
  CHECK(parsed[1][1].index == parsed.module.find_function("g")->params[0].first_register);
  CHECK(parsed[1][1].index == 2);
  CHECK(parsed[1][2].elements[0].bits == 7);
  CHECK(parsed[1][3].is(OperandKind::prototype));
}

TEST_CASE("source lines and pragmas know their positions") {
  const Parsed parsed(
      ".loc 1 5 2\n exit; .loc 1 6 0\n .loc 2 7 1, function_name $L__info+4, inlined_at 1 6 0\n"
      ".pragma \"nounroll\"; ret;");
  REQUIRE(parsed.body.lines.size() == 2);
  CHECK(parsed.body.lines[1].position == 1);
  CHECK(parsed.body.lines[1].line == 7);
  CHECK(parsed.body.nounroll == std::vector<uint32_t>{1});
}

TEST_CASE("an instruction that cuvee does not run still parses, with its name") {
  const Parsed parsed(
      ".reg .b32 r; .reg .b64 d; wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {r, r}, d, d, 1, 1, 1, 0, 0; ret;");
  CHECK(parsed[0].opcode == Opcode::wgmma);
  CHECK(parsed[0].spelling() == "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16");
  CHECK(parsed[1].opcode == Opcode::ret);
}

}  // namespace
}  // namespace cuvee::ptx
