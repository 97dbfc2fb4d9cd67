// ptxas judges what is valid.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <sstream>

#include "ptx-parser/example.h"
#include "ptx-parser/form_table.h"
#include "ptx-parser/module.h"
#include "ptx-parser/ptxas.h"
#include "support/error.h"
#include "support/files.h"

namespace cuvee::ptx {
namespace {

Verdict ask_cuvee(const std::string& text) {
  try {
    Module(text).check();
    return {true, ""};
  } catch (const Error& error) {
    REQUIRE(error.kind() == ErrorKind::invalid_ptx);
    return {false, error.what()};
  }
}

// ptxas's complaint about each statement, or nothing. It goes on after most errors.
std::vector<std::string> complaints(const std::vector<std::string>& statements, std::string_view target) {
  std::string text;
  for (const std::string& statement : statements) text += statement + "\n";
  // A last, wrong statement shows that ptxas read them all, and spares it from generating code.
  text += "add.u32 pred_0, pred_0, pred_0;";
  const bool is_too_old = target.size() == 5 && target < "sm_75";
  std::istringstream messages(ask_ptxas(example_module(text, target), is_too_old ? "sm_75" : target).messages);
  std::vector<std::string> found(statements.size() + 1);
  for (std::string line; std::getline(messages, line);) {
    const bool is_fatal = line.find("; fatal") != std::string::npos;
    if (!is_fatal && line.find("; error") == std::string::npos) continue;
    const size_t number = std::stoul(line.substr(line.find(", line ") + 7));
    if (number < kFirstExampleLine) continue;
    const size_t index = number - kFirstExampleLine;
    found.at(index) = line;
    if (is_fatal) {
      std::ranges::move(complaints({statements.begin() + index + 1, statements.end()}, target), &found.at(index + 1));
      found.pop_back();
      return found;
    }
  }
  INFO(messages.str().substr(messages.str().size() - std::min<size_t>(messages.str().size(), 500)));
  REQUIRE_FALSE(found.back().empty());
  found.pop_back();
  return found;
}

// CUDA 13.0's ptxas knows PTX 9.0. These forms came with 9.1, or had gone by 6.4.
bool is_of_another_version(const Form& form) {
  if (form.has(Mod::volatile_)) return form.space() == Space::local;
  if (form.opcode == Opcode::shfl || form.opcode == Opcode::vote) return !form.has(Mod::sync);
  if (name_of(form.opcode).starts_with("wmma")) return !form.has(Mod::aligned);
  if (form.has(Mod::scale_vec_4X)) return form.type(4) == Type::ue8m0;
  if (form.opcode != Opcode::cvt) return false;
  const bool narrows_halves = name_of(form.type(0)).starts_with('e') && name_of(form.type(1)).ends_with("f16x2");
  return (narrows_halves && form.row->min_target >= 100) || std::ranges::count(form.types, Type::s2f6x2) > 0;
}

std::vector<Form> sample_forms(size_t per_row) {
  std::vector<Form> forms;
  for (const FormRow& row : form_table()) {
    if (row.unchecked) continue;
    for (Form& form : enumerate_forms(row, per_row)) {
      if (!is_of_another_version(form)) forms.push_back(std::move(form));
    }
  }
  return forms;
}

TEST_CASE("ptxas and cuvee accept the forms of every row") {
  std::vector<std::string> statements;
  std::string all;
  for (const Form& form : sample_forms(100)) {
    statements.push_back(example_instruction(form, statements.size() % 2 == 0));
    all += statements.back() + "\n";
  }
  CHECK(ask_cuvee(example_module(all, "sm_120a")).messages.empty());

  // No one GPU has everything.
  const std::vector<std::string> first = complaints(statements, "sm_120a"), second = complaints(statements, "sm_100a");
  for (size_t index = 0; index < statements.size(); ++index) {
    if (!first[index].empty() && !second[index].empty()) FAIL_CHECK(statements[index] << "\n" << first[index]);
  }
}

TEST_CASE("a form that cuvee finds too new for the target is too new for ptxas") {
  const unsigned sm = GENERATE(50U, 53U, 60U, 61U, 70U, 72U, 75U, 80U, 86U, 89U, 90U);
  const std::string target = cuvee::format("sm_{}", sm);
  static const std::vector<Form> forms = sample_forms(4);
  std::vector<std::string> statements;
  for (const Form& form : forms) {
    if (form.row->min_target > sm) statements.push_back(example_instruction(form, false));
  }
  CHECK_FALSE(ask_cuvee(example_module(statements.at(0), target)).is_valid);
  const std::vector<std::string> found = complaints(statements, target);
  for (size_t index = 0; index < statements.size(); ++index) {
    if (found[index].empty()) FAIL_CHECK(target << " allows " << statements[index]);
  }
}

TEST_CASE("modifiers in another order spell the same form") {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (const Form& form : sample_forms(4)) {
    // Each modifier whose place has no meaning moves to the end, or stays.
    std::string kept(name_of(form.opcode)), moved;
    for (std::string_view word : split(std::string_view(form.spelling).substr(kept.size()), '.')) {
      const bool is_mod = std::ranges::any_of(form.mods, [&](Mod mod) { return name_of(mod) == word; });
      const bool is_free = is_mod && word != "row" && word != "col" && word.find("::") == std::string_view::npos;
      (is_free && random() % 2 == 0 ? moved : kept).append(".").append(word);
    }
    const std::vector<Form> found = find_forms(kept + moved);
    if (found.empty() || found[0].spelling != form.spelling) FAIL_CHECK(kept + moved << " is not " << form.spelling);
  }
  CHECK(find_forms("ldmatrix.sync.aligned.x4.trans.m8n8.shared.b16").at(0).spelling ==
        "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16");
}

constexpr std::string_view kDeclarations =
    ".reg .pred p, q; .reg .u16 u16; .reg .u32 u32; .reg .s32 s32; .reg .u64 u64; .reg .b16 b16; .reg .b32 b32; "
    ".reg .b64 b64; .reg .f16 f16; .reg .f16x2 h2; .reg .f32 f32; .reg .f64 f64; .reg .v2 .u32 v2; .reg .v4 .f32 v4; "
    ".shared .u32 s[8]; .local .u32 l[8];";

constexpr std::string_view kStatements = R"(
add.f32 f32, f32, 1; add.u32 u32, u32, 1.0; mov.b32 b32, 1.0; mov.b32 b32, 0f3f800000; mov.b64 b64, 0f3f800000;
mov.b64 b64, 1.0; mov.u32 b32, 0f3f800000; mov.f64 f64, 0f3f800000; add.f16 f16, f16, 1.0; add.u16 u16, 0x12345, 1;
add.f16x2 h2, b32, b32; add.f16x2 h2, f32, b32; add.u32 h2, s32, b32; add.bf16 b16, f16, b16; add.u16x2 b32, u32, b32;
add.u32 u32, u32, u64; add.f32 f32, u32, f32; add.u32 u32, u32; add.u32 u32, u32, u32, u32; add.u32 1, u32, u32;
add.ftz.ftz.f32 f32, f32, f32; add.rn.rz.f32 f32, f32, f32; add.ftz.f64 f64, f64, f64; add .u32 u32, u32, WARP_SZ;
add.u32 u32, nothing, 1; add.u32 u32, b32_8, 1; add.u32 u32, b32_07, 1; add.u32 _, u32, 1; add.u32 {u32}, u32, 1;
add.u32 u32, %tid.x, 1; add.u32 u32, s, 1; add.u32 u32, u32+1, 1; add.u32 v2.x, v2.g, 1; add.u32 u32, v2, 1;
mul.u32 u32, u32, u32; mul.wide.u32 u64, u32, u32; mul.wide.u32 u32, u32, u32; mad.f32 f32, f32, f32, f32;
popc.b64 u32, u64; popc.b64 u64, u64; shl.b64 u64, u64, u32; shl.b64 u64, u64, u64; bfe.u32 u32, u32, 300, 1;
lop3.b32 b32, b32, b32, b32, 0x80; lop3.b32 b32, b32, b32, b32, u32; and.pred p, !q, 1; and.b32 b32, !b32, 1;
cvt.f32.f16 f32, b32; cvt.f32.bf16 f32, b32; cvt.rn.f16.f32 b32, f32; cvt.rn.f16.f32 f32, f32; cvt.f16.f32 f16, f32;
cvt.rn.f32.f32 f32, f32; cvt.rn.f64.f32 f64, f32; cvt.sat.s32.s16 s32, b16; cvt.s32.f32 s32, f32;
cvt.u64.u32 u64, %tid.x; cvt.rn.f32.u32 f32, %tid.x; cvt.u16.u8 u64, u32; cvt.u64.u32 u32, u32;
mov.u16 u16, %tid.x; mov.u16 u16, %laneid; mov.u32 u32, %gridid; mov.u64 u64, %tid.x; mov.f32 f32, %envreg1;
mov.u32 u32, %envreg31; mov.u32 u32, %envreg32; mov.u64 u64, %pm7_64; mov.v4.u32 {u32, u32, b32, s32}, %tid;
mov.u32 u32, s+4; mov.f32 f32, s; mov.u64 u64, s[1]; mov.u64 u64, s[u32]; mov.u64 u64, callee; mov.pred p, !q;
mov.b64 {b32, _}, b64; mov.b64 {_, _}, b64; mov.b64 b64, {1, 2}; mov.b64 b64, {%tid.x, b32}; mov.b64 b64, v2;
mov.u64 b64, {b32, b32}; mov.b64 {b32, b32}, {b32, b32}; mov.b64 b64, {b16, b16}; mov.b32 b32, {b32};
mov.f16 f16, f16; mov.v2.u32 v2, {1, 2}; selp.u32 u32, 1, 2, !p; selp.u32 u32, 1, 2, u32;
setp.eq.u32 _|p, u32, 1; setp.eq.u32 p|_, u32, 1; setp.lo.s32 p, u32, 1; setp.lt.b32 p, u32, 1; setp.ltu.s32 p, 1, 1;
setp.eq.and.u32 p, u32, 1; setp.eq.u32 p, u32, 1, q; setp.eq.f16 p|q, f16, f16;
shfl.sync.up.b32 _|p, b32, 1, 1, 1; shfl.sync.up.b32 f32|p, f32, 1, 1, -1; shfl.sync.up.b32 b32, b32, 1, 1;
elect.sync _|p, -1; bar.sync 16; bar.sync u32, 64; bar.arrive 1; bar.red.popc.u32 u32, 0, !p; @u32 ret; @!p ret;
ld.u32 _, [u64]; ld.v2.u32 {u32, _}, [u64]; st.v2.u32 [u64], {u32, _}; ld.v2.u32 {u32, u64}, [u64];
ld.v2.f32 {u32, u32}, [u64]; ld.v2.u32 {f32, f32}, [u64]; ld.u32 { u32 }, [ u64 + 0 ]; ld.f32 b64, [u64];
ld.f32 f64, [u64]; ld.u8 u64, [u64]; ld.u64 u32, [u64]; ld.v4.u32 v2, [u64]; ld.v4.f32 v4, [u64]; ld.u32 u32, u64;
ld.shared.u32 u32, [f32]; ld.shared.u32 u32, [s32+-4]; ld.shared.u32 u32, [s+4*2]; ld.shared.u32 u32, [4];
ld.local.u32 u32, [4]; ld.u32 u32, [s]; ld.global.u32 u32, [s]; ld.local.u32 u32, l[u32+1]; ld.u32 u32, [u64].unified;
ld.global.u32 u32, [u64], u64; ld.global.L2::cache_hint.u32 u32, [u64]; ld.shared.L2::128B.u32 u32, [s];
ld.relaxed.u32 u32, [u64]; ld.shared.nc.u32 u32, [s]; ld.shared.v4.b64 {b64, b64, b64, b64}, [s];
st.const.u32 [u64], 1; st.u32 [u64], %tid.x; st.u64 [u64], s; st.f32 [u64], 1; st.v2.f32 [u64], {1, 2};
atom.add.u32 _, [u64], 1; atom.add.s64 u64, [u64], 1; atom.local.add.u32 u32, [l], 1; atom.cas.b32 u32, [u64], 1;
cvta.shared.u64 u64, s; cvta.local.u64 u64, s; cvta.shared.u64 u64, u32; cvta.to.shared.u64 u64, s;
cp.async.ca.shared.global [s], [u64], 4, !p; cp.async.cg.shared.global [s], [u64], 4;
cp.async.ca.shared.global [u64], [s], 4; cp.async.wait_group u32;
vadd.u32.u32.u32.add u32.h0, u32, u32, u32; vadd.u32.u32.u32 u32.h0, u32.b3, 1, u32; vadd.u32.u32.u32 u32, 1, 1, 1;
vset4.u32.u32.eq u32.b31, u32.b0000, u32.b7654, u32; vadd2.u32.u32.u32 u32.h01, u32, u32, u32;
vmad.s32.s32.s32 u32, -u32.b1, u32, u32; vmad.u32.u32.u32.po u32, -u32, u32, u32;
ldmatrix.sync.aligned.m8n8.x1.b16 b32, [u64]; ldmatrix.sync.aligned.m8n8.x2.b16 {b32}, [u64];
mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 v4, {b32, 0}, {b32}, {f32, f32, f32, 0f00000000};
mma.sync.aligned.m16n8k8.col.row.f32.f16.f16.f32 v4, {b32, b32}, {b32}, v4;
tex.1d.v4.f32.s32 v4, [u64, s32]; tex.2d.v4.f32.s32 v4, [u64, {f32, f32}]; tex.2d.v4.f32.f32 v4, [u64, {f32}];
tex.2d.v4.f32.f32 v4|p, [u64, {f32, f32}], f32; tex.a2d.v4.f32.f32 v4, [u64, {u32, f32, f32, f32}];
suld.b.1d.b8.trap {b16}, [u64, {s32}]; brx.idx u32, targets; call callee, (); call callee, (u32); call (u32), callee;
wgmma.fence.sync.aligned; multimem.st.relaxed.gpu.b32 [u64], b32;
)";

constexpr std::string_view kStatementsOfSm100 = R"(
st.global.v4.b64 [u64], {b64, _, _, b64}; st.v8.f32 [u64], {_, f32, _, _, _, _, _, _}; st.v4.b64 [u64], {_, _, _, _};
st.global.v4.b64 [u64], {1, _, _, 2}; st.global.v4.b32 [u64], {b32, _, _, b32}; st.global.v2.b64 [u64], {_, b64};
st.volatile.global.v4.b64 [u64], {b64, _, _, b64}; st.release.gpu.v4.b64 [u64], {b64, _, _, b64}; mov.b64 b64, {b32, _};
)";

TEST_CASE("ptxas and cuvee agree on which operands and modifiers suit an instruction") {
  const std::string_view target = GENERATE("sm_90a", "sm_100");
  std::vector<std::string> statements;
  for (std::string_view line : split(target == "sm_100" ? kStatementsOfSm100 : kStatements, '\n')) {
    for (std::string_view text : split(line, ';'))
      statements.push_back(cuvee::format("{{ {} {}; }}", kDeclarations, text));
  }
  const std::vector<std::string> found = complaints(statements, target);
  for (size_t index = 0; index < statements.size(); ++index) {
    const Verdict verdict = ask_cuvee(example_module(statements[index], target));
    CAPTURE(statements[index].substr(kDeclarations.size() + 2), found[index], verdict.messages);
    CHECK(verdict.is_valid == found[index].empty());
  }
}

constexpr std::string_view kModules = R"(
.global .f32 x = 1;
.global .u32 x = 1.0;
.global .b32 x = 1.0;
.global .f16 x = 1.0;
.global .f32 x = -0f3f800000;
.global .f32 x = 1 + 1.0;
.global .u32 x = 1 / 0;
.global .u64 x = 99999999999999999999999;
.global .u32 x = 09;
.global .u32 x[2][2] = {1, 2, 3, 4};
.global .u32 x[2] = {1, 2, 3};
.global .u32 x[2] = {};
.global .u32 x[2] = {1,};
.global .u32 x = {1};
.global .u32 x[];
.extern .shared .align 16 .b8 x[];
.shared .u32 x = 1;
.extern .global .u32 x = 1;
.global .u32 x; .global .u32 x;
.extern .global .u32 x; .visible .global .u32 x;
.common .global .align 8 .u64 x;
.global .attribute(.managed) .u32 x<3>;
.global .u64 a = b; .global .u32 b;
.shared .u32 s; .global .u64 a = s;
.global .u32 g; .global .u16 a = g;
.global .u32 g; .global .u8 a[] = {0xff00(generic(g)+4), 0xff(3)};
.global .u32 g; .global .u8 a = 0xf0(g);
.local .u32 x;
.global .bf16 x;
.global .pred x;
.global .v4 .u64 x;
.global .align 3 .u32 x;
.global .texref t = {filter_mode = nearest};
.entry k(.param .u64 .ptr .align 8 a, .param .u64 .ptr.global.align 16 b) {ret;}
.entry k(.param .u32 a, .param .u32 a) {ret;}
.entry k(.reg .u32 a) {ret;}
.entry k(.param .b8 a[40000]) {ret;}
.entry k(.param .u32 a) {st.param.u32 [a], 1;}
.entry k {}
.entry k() {ret;};
.entry k() {ret}
.entry k() {ret;
.entry k() {ret;} .entry k() {ret;}
.entry k() .maxntid 1, 1, 1 .minnctapersm 2 .maxnreg 32 .pragma "nounroll"; {ret;}
.entry k() .maxntid 1 .reqntid 1 {ret;}
.entry k() .noreturn {ret;}
.func f() .maxntid 32 {ret;}
.extern .func f() {ret;}
.extern .func f() .func g() {ret;}
.func f(.reg .b32 a); .func f(.param .b32 a) {ret;}
.func (.param .b32 a) f() {.reg .b32 r; ld.param.b32 r, [a];}
.func g(); .func f() {ret;} .alias g, f;
.func g() {ret;} .func f() {ret;} .alias g, f;
.entry k() {call f;} .func f() {ret;}
.entry j() {ret;} .entry k() {call j;}
.func f(.param .b32 a) {ret;} .entry k() {.param .b64 p; call f, (p);}
.func f(.param .b32 a) {ret;} .entry k() {.reg .f32 p; call f, (p);}
.func f(.param .b32 a) {ret;} .entry k(.param .b32 p) {call f, (p);}
.func f(.param .b32 a, .param .align 8 .b8 more[]) {ret;} .entry k() {call f, (1);}
.func f(.reg .b32 a) {ret;} .entry k() {call f, (%tid.x);}
.func (.reg .b32 a) f() {ret;} .entry k() {call (_), f;}
.entry k() {.reg .b64 r; P: .callprototype ()_ (); call r, (), P;}
.entry k() {.reg .b64 r; call r, ();}
.func f() {ret;} .global .u64 table[] = {f}; .entry k() {.reg .b64 r; call r, table;}
.entry k() {.reg .u32 a[4];}
.entry k() {.reg .u32 a<4>; .reg .u32 a<8>;}
.entry k() {.reg .u32 a<4>; { .reg .u32 a<2>; mov.u32 a3, 1; }}
.entry k() {{.reg .u32 a;} mov.u32 a, 1;}
.entry k() {.global .u32 a = 4; .extern .func f(); ret;}
.entry k() {bra L; {L: ret;}}
.entry k() {{bra L;} L: }
.entry k() {L: L: ret;}
.entry k() {.reg .b32 r; T: .branchtargets L<2>; brx.idx r, T; L0: L1: ret;}
.entry k() {.reg .b64 r; L: mov.u64 r, L;}
.entry k() {/* } */ .pragma "}"; ret;} // }
.entry k() {ret;} /* no end
#define A 1
.file 1 "a.cu", 1, 2 .entry k() {.loc 1 2 3 ret;}
.section .debug_macinfo { }
)";

TEST_CASE("ptxas and cuvee agree on which declarations and bodies are valid") {
  for (std::string_view line : split(kModules, '\n')) {
    const std::string text = cuvee::format(".version 9.0\n.target sm_90\n.address_size 64\n{}\n", line);
    const Verdict theirs = ask_ptxas(text, "sm_90"), ours = ask_cuvee(text);
    CAPTURE(line, theirs.messages, ours.messages);
    CHECK(ours.is_valid == theirs.is_valid);
  }
}

TEST_CASE("what nvcc and clang write is valid, with and without debug information") {
  const std::string name = GENERATE("nvcc", "nvcc_debug", "clang", "clang_debug");
  const char* folder = std::getenv("PRODUCED_PTX");
  const Module module(read_file((folder ? folder : own_folder()) / std::filesystem::path(name + ".ptx")), name);
  module.check();

  // The offsets are those of C++: int*, a struct aligned to 16, char, a function pointer.
  std::vector<uint32_t> offsets;
  for (const Variable& parameter : module.find_function("constructs")->params) offsets.push_back(parameter.offset);
  CHECK(offsets == std::vector<uint32_t>{0, 16, 48, 56});
  CHECK(module.find_variable("second")->relocations.at(0).addend == 4);
  CHECK(module.find_variable("unaligned")->relocations.size() == 8);
  REQUIRE(module.address_taken().size() == 1);
  CHECK(module.address_taken()[0]->name == "twice");
}

}  // namespace
}  // namespace cuvee::ptx
