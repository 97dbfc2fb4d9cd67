#include "ptx-parser/module.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cstring>

namespace cuvee::ptx {
namespace {

Module parse(const std::string& text) {
  return Module(".version 8.7\n.target sm_90a, debug\n.address_size 64\n" + text);
}

template <class T>
std::vector<T> values(const Variable& variable) {
  std::vector<T> result(variable.size / sizeof(T));
  std::memcpy(result.data(), variable.initializer.data(), variable.initializer.size());
  return result;
}

TEST_CASE("a module knows its version and target") {
  const Module module = parse(".file 3 \"a.cu\"");
  CHECK(module.version().major == 8);
  CHECK(module.version().minor == 7);
  CHECK(module.target().sm == 90);
  CHECK(module.target().suffix == 'a');
  CHECK(module.target().debug);
  CHECK(module.address_size() == 64);
  CHECK(module.file_name(3) == "a.cu");
}

TEST_CASE("kernel parameters are aligned by their own alignment, not by what they point to") {
  const Module module = parse(
      ".entry k(.param .u8 a, .param .u64 .ptr .shared .align 32 b, .param .align 16 .b8 c[3], .param .u16 d)"
      " .reqntid 8, 4 .maxnreg 40 .explicitcluster {}");
  const Function& kernel = *module.find_function("k");
  CHECK(kernel.params[1].offset == 8);
  CHECK(kernel.params[1].pointee->space == Space::shared);
  CHECK(kernel.params[1].pointee->alignment == 32);
  CHECK(kernel.params[2].offset == 16);
  CHECK(kernel.params[2].is_array);
  CHECK(kernel.params[3].offset == 20);
  CHECK(kernel.param_size == 22);
  CHECK(kernel.tuning.reqntid == Dimensions{8, 4, 1});
  CHECK(kernel.tuning.maxnreg == 40U);
  CHECK(kernel.tuning.explicitcluster);
}

TEST_CASE("incomplete rows of an initialiser are filled with zeros") {
  const Module module = parse(".const .s16 x[][3] = {{1, -2}, {}, {3}}; .global .v2 .f32 v[2] = {{.5, -1e1}};");
  CHECK(values<int16_t>(*module.find_variable("x")) == std::vector<int16_t>{1, -2, 0, 0, 0, 0, 3, 0, 0});
  CHECK(values<float>(*module.find_variable("v")) == std::vector<float>{0.5F, -10.0F, 0, 0});
  CHECK(module.find_variable("v")->alignment == 8);
}

TEST_CASE("constant expressions follow the manual's rules") {
  const auto [expression, expected] = GENERATE(table<std::string, int64_t>({
      {"0x1F + 017 + 0b11 + WARP_SZ", 81},
      {"1 + 2 * 3 << 1 | 1", 15},
      {"10 - 3 - 2", 5},
      {"-7 / 2", -3},
      {"-8 / 2U", INT64_MAX - 3},
      {"-7 % 3", 0},
      {"-8 >> 1", -4},
      {"(.u64)-8 >> 62", 3},
      {"~0 < 0", 0},
      {"(.s64)~0 < 0", 1},
      {"0x8000000000000000 > 0", 1},
      {"(.s64)0x8000000000000000 / -1", INT64_MIN},
      {"!5 || 2 && 3", 1},
      {"1.5 * 2.0 == 3.0 ? 4 : 5", 4},
      {"0 ? 1 : 0 ? 2 : 3", 3},
  }));
  CAPTURE(expression);
  CHECK(values<int64_t>(parse(".global .s64 x = " + expression + ";").variables()[0])[0] == expected);
}

TEST_CASE("addresses in an initialiser become relocations") {
  const Module module = parse(
      ".const .u32 c[4]; .global .u64 p[] = {7, generic(c)+8, c};"
      ".global .u8 bytes[] = {0xff00(0x1234), 0xff0000(c+4)};");
  const Variable& pointers = *module.find_variable("p");
  REQUIRE(pointers.relocations.size() == 2);
  CHECK(pointers.relocations[0].offset == 8);
  CHECK(pointers.relocations[0].target == module.find_variable("c"));
  CHECK(pointers.relocations[0].addend == 8);
  CHECK(pointers.relocations[0].generic);
  CHECK_FALSE(pointers.relocations[1].generic);

  const Variable& bytes = *module.find_variable("bytes");
  CHECK(bytes.initializer[0] == 0x12);
  CHECK(bytes.relocations.at(0).size == 1);
  CHECK(bytes.relocations.at(0).first_byte == 2);
}

TEST_CASE("a function has one address, whatever name it is taken by") {
  const Module module = parse(
      ".func other(); .func f(); .func g() {} .global .u64 table[] = {other, f, g}; .func f() {} .alias other, f;");
  const uint64_t f = module.find_function("f")->address, g = module.find_function("g")->address;
  CHECK(module.find_function("other") == module.find_function("f"));
  CHECK(module.find_function("f")->has_body);
  CHECK(values<uint64_t>(*module.find_variable("table")) == std::vector<uint64_t>{f, f, g});
  CHECK(f != g);
  CHECK((f != 0 && f % 16 == 0));
}

TEST_CASE("a call, a comment or a string does not take a function's address") {
  const Module module = parse(
      ".func (.reg .b32 r) called() {} .func moved() {} .func stored() {} .global .u64 p = stored;"
      ".entry k() { .reg .b32 r; call (r), called; // , called\n .pragma \", called\"; mov.u32 r, /* */ moved; }");
  std::vector<std::string_view> names;
  for (const Function* function : module.address_taken()) names.push_back(function->name);
  CHECK(names == std::vector<std::string_view>{"moved", "stored"});
}

TEST_CASE("a function's reached size counts each body that it calls once") {
  const std::string leaf = "{ ret; }", middle = "{ call leaf; call.uni middle; call missing; }";
  const std::string top = "{ .reg .b32 r; call (r),\nmiddle; call leaf; mov.u32 r, named; }";
  const Module module = parse(".extern .func missing(); .func named() { ret; } .func leaf()" + leaf +
                              ".func (.reg .b32 r) middle()" + middle + ".entry k()" + top);
  CHECK(module.reached_size(*module.find_function("k")) == top.size() + middle.size() + leaf.size());
  CHECK(module.reached_size(*module.find_function("leaf")) == leaf.size());
}

TEST_CASE("a body's .global variables belong to the module, each with its own name") {
  const Module module = parse(".entry a() { .global .u32 x = 1; } .entry b() { .global .u32 x = 2; }");
  REQUIRE(module.variables().size() == 2);
  CHECK(values<uint32_t>(module.variables()[1])[0] == 2);
  CHECK(module.find_variable(module.variables()[0].name) == &module.variables()[0]);
  CHECK(module.find_variable(module.variables()[1].name) == &module.variables()[1]);
}

TEST_CASE("an invalid body spoils only its own function, and the error shows the place") {
  const Module module = parse(".entry good() { ret; }\n.entry bad() {\n\tadd.u32 %r1, 2, 3;\n}");
  CHECK(module.body(*module.find_function("good")).instructions.size() == 1);
  CHECK_THROWS_WITH(module.body(*module.find_function("bad")),
                    "module:6:10: %r1 is not declared\n   add.u32 %r1, 2, 3;\n           ^");
  CHECK_THROWS(module.check());
}

TEST_CASE("files as editors save them parse the same") {
  using namespace std::string_literals;
  const Module module(
      "\xef\xbb\xbf// caf\xc3\xa9\r\n.version\t7.0\r\n.target sm_70\r\n# 3 \"k.ptx\"\r\n"
      ".entry k()\r\n{\r\n\tret/**/;\r\n}// end\0\0\0"s);
  const Body& body = module.body(module.functions().at(0));
  const Location location = module.locate(body.instructions.at(0).place);
  CHECK(location.line == 7);
  CHECK(location.text == "\tret/**/;");
}

}  // namespace
}  // namespace cuvee::ptx
