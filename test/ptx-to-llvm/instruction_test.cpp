// Runs the forms of the parser's table on each GPU, with variable and constant operands and in each denormal mode
// that a kernel may give them, and compares every result with the manual's.
//
// CUVEE_TEST_FORMS=all runs every form of the largest rows too. Any other value runs the forms whose spelling begins
// with it, with more constants, and with operands that are the same in all lanes.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>
#include <cstdlib>

#include "ptx-parser/example.h"
#include "ptx-to-llvm/check_cases.h"
#include "support/format.h"

namespace cuvee::test {
namespace {

using ptx::Mod;
using ptx::Opcode;
using ptx::Type;

constexpr std::size_t kFormsPerRow = 96;

// What the message must name, if cuvee refuses the form.
std::string_view refusal_of(const ptx::Form& form) {
  if (form.has(Mod::oob)) return "tensor maps";
  if (form.has(Mod::rs)) return "stochastic rounding";
  return std::ranges::count(form.types, Type::s2f6x2) ? "the type .s2f6x2" : "";
}

// These take another path for each kind of constant.
unsigned constant_variants(const ptx::Form& form) {
  switch (form.opcode) {
    case Opcode::bfe:
    case Opcode::bfi:
    case Opcode::bmsk:
    case Opcode::szext:
    case Opcode::shl:
    case Opcode::shr:
    case Opcode::shf:
    case Opcode::prmt: return 12;
    default: return form.row->family == kInteger.name || form.opcode == Opcode::fma ? 3 : 1;
  }
}

bool is_thorough() {
  const char* setting = std::getenv("CUVEE_TEST_FORMS");
  return setting != nullptr && std::string_view(setting) != "all";
}

std::vector<Case> choose_cases(const Family& family) {
  const char* setting = std::getenv("CUVEE_TEST_FORMS");
  const std::string_view prefix = is_thorough() ? setting : "";
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::vector<Case> cases;
  for (const ptx::FormRow& row : ptx::form_table()) {
    if (row.family != family.name) continue;
    for (const ptx::Form& form : ptx::enumerate_forms(row, setting ? SIZE_MAX : kFormsPerRow)) {
      if (!refusal_of(form).empty() || !form.spelling.starts_with(prefix)) continue;
      const unsigned variants = constant_variants(form) * (is_thorough() ? 4 : 1);
      for (unsigned variant = 0; variant <= variants; ++variant) cases.push_back(make_case(form, variant > 0, random));
    }
  }
  return cases;
}

void check(const Family& family) {
  const std::vector<Case> cases = choose_cases(family);
  const bool thorough = is_thorough();
  REQUIRE((thorough || !cases.empty()));
  check_each(cases);
  if (thorough || family.name == kInteger.name || family.name == kLogic.name) check_each(cases, Threads::uniform);
}

void check_texts(const std::vector<std::string>& texts) {
  std::vector<Sequence> sequences;
  sequences.reserve(texts.size());
  for (const std::string& text : texts) sequences.push_back(parse_sequence(text));
  test::check(sequences);
}

}  // namespace

TEST_CASE("integer arithmetic gives the manual's results", "[forms][integer]") { check(kInteger); }
TEST_CASE("logic, shifts and permutes give the manual's results", "[forms][logic]") { check(kLogic); }
TEST_CASE("f32 and f64 arithmetic gives the host's results", "[forms][float]") { check(kFloat); }
TEST_CASE("f16 and bf16 arithmetic gives the host's results", "[forms][half]") { check(kHalf); }
TEST_CASE("comparisons and selections give the manual's results", "[forms][compare]") { check(kCompare); }
TEST_CASE("conversions give the results of the host and of CUDA's headers", "[forms][convert]") { check(kConvert); }
TEST_CASE("video instructions give the manual's results", "[forms][video]") { check(kVideo); }

TEST_CASE("lop3 computes every truth table", "[constants]") {
  std::vector<std::string> texts;
  texts.reserve(256);
  for (unsigned table = 0; table < 256; ++table) texts.push_back(cuvee::format("lop3.b32 a b c {}", table));
  check_texts(texts);
}

TEST_CASE("prmt with a constant selector moves fields, zeros and signs", "[constants]") {
  std::vector<std::string> texts;
  for (const int selector :
       {0x7770, 0x7771, 0x4443, 0x8880, 0x9991, 0xaaa2, 0xbbb3, 0xccc4, 0x9910, 0xbb32, 0xaa21, 0x4410,    0x7732,
        0x4321, 0x3210, 0x7654, 0x5410, 0x7632, 0x0123, 0xba98, 0xfdb9, 0x3340, 0x0004, 0x1054, 0x7fff3120}) {
    for (const char* sources : {"a b", "0 b", "a 0", "a 0x80ff0001"})
      texts.push_back(cuvee::format("prmt.b32 {} {}", sources, selector));
  }
  check_texts(texts);
}

TEST_CASE("an operation that changes no number still flushes under .ftz", "[constants]") {
  check_texts({"add.ftz.f32 a 0x80000000", "sub.ftz.f32 a 0", "sub.ftz.f32 0x80000000 b", "mul.ftz.f32 a 0x3f800000",
               "mul.ftz.f32 0xbf800000 b", "div.rn.ftz.f32 a 0x3f800000", "div.approx.ftz.f32 a 0x3f800000",
               "div.full.ftz.f32 a 0x3f800000", "fma.rn.ftz.f32 a 0x3f800000 0x80000000",
               "fma.rn.ftz.f32 0x80000000 0x40400000 c", "min.ftz.f32 a 0x7f800000", "max.ftz.f32 a 0x7fffffff",
               "max.ftz.f32 a a", "max.ftz.NaN.f32 a 0xff800000"});
}

TEST_CASE("a directed fma with a constant addend rounds once", "[constants]") {
  std::vector<std::string> texts;
  for (const char* rounding : {"rz", "rm", "rp"}) {
    for (const char* addend : {"0x4b400001", "0x3f800000", "0xbf7fffff", "0x2b800001", "0xd37fffff"}) {
      texts.push_back(cuvee::format("fma.{}.f32 a b {}", rounding, addend));
      texts.push_back(cuvee::format("fma.{}.ftz.f32 a b {}", rounding, addend));
    }
    texts.push_back(cuvee::format("fma.{}.f64 a b 0x3ff0000000000001", rounding));
  }
  check_texts(texts);
}

TEST_CASE("each arithmetic form that does not run is refused by name", "[refused]") {
  std::string kernels;
  std::vector<std::string> messages;
  for (const ptx::FormRow& row : ptx::form_table()) {
    if (row.family != kHalf.name && row.family != kConvert.name) continue;
    for (const ptx::Form& form : ptx::enumerate_forms(row)) {
      if (refusal_of(form).empty()) continue;
      kernels += ptx::example_kernel(cuvee::format("k{}", messages.size()), ptx::example_instruction(form, false));
      messages.push_back(cuvee::format("cannot translate {}: {}", form.spelling, refusal_of(form)));
    }
  }
  const Compiled compiled = compile(kGpus.back(), module_text(kernels));
  CHECK(!compiled.succeeded);
  for (const std::string& message : messages) CHECK_THAT(compiled.text, Catch::Matchers::ContainsSubstring(message));
}

}  // namespace cuvee::test
