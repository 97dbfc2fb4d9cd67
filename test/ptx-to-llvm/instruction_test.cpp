// Runs the forms of the parser's table on both GPUs, with variable and constant operands and in each denormal mode
// that a kernel may give them, and compares every result with the manual's.
//
// CUVEE_TEST_FORMS=all runs every form of the largest rows too, with more constants. Any other value runs, in that
// way, the forms whose spelling begins with it.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "ptx-to-llvm/denormals.h"
#include "ptx-to-llvm/harness.h"
#include "ptx-to-llvm/reference.h"
#include "ptx-to-llvm/samples.h"
#include "support/format.h"

namespace cuvee::test {
namespace {

using ptx::Mod;
using ptx::Opcode;
using ptx::Type;

constexpr std::size_t kFormsPerRow = 96;
constexpr std::size_t kCasesPerKernel = 64;

struct Family {
  std::string_view name;
  Reference reference;
};

constexpr Family kInteger{"Integer arithmetic", expect_integer}, kLogic{"Logic and shifts", expect_logic},
    kFloat{"Floating point", expect_float}, kHalf{"Half precision", expect_float},
    kCompare{"Comparison and selection", expect_comparison}, kConvert{"Conversion", expect_conversion},
    kVideo{"Video", expect_video};
constexpr Family kFamilies[] = {kInteger, kLogic, kFloat, kHalf, kCompare, kConvert, kVideo};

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

std::vector<Case> choose_cases(const Family& family) {
  const char* setting = std::getenv("CUVEE_TEST_FORMS");
  const std::string_view prefix = !setting || std::string_view(setting) == "all" ? "" : setting;
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::vector<Case> cases;
  for (const ptx::FormRow& row : ptx::form_table()) {
    if (row.family != family.name) continue;
    for (const ptx::Form& form : ptx::enumerate_forms(row, setting ? SIZE_MAX : kFormsPerRow)) {
      if (!refusal_of(form).empty() || !form.spelling.starts_with(prefix)) continue;
      const unsigned variants = constant_variants(form) * (setting ? 4 : 1);
      for (unsigned variant = 0; variant <= variants; ++variant) cases.push_back(make_case(form, variant > 0, random));
    }
  }
  return cases;
}

// Whether the translator would let a kernel with this case flush, and that could matter.
bool may_run_flushed(const Case& use) {
  if (std::ranges::none_of(use.form.types, ptx::is_float)) return false;
  const ptx::Module module(Batch(std::array{&use}).ptx);
  return std::ranges::none_of(module.body(*module.find_function("batch")).instructions, [](const auto& instruction) {
    return translate::f32_denormals(instruction) == translate::Denormals::keep;
  });
}

// The first wrong result of a case, or nothing.
std::string find_fault(const Case& use, Reference reference, std::span<const std::vector<std::uint64_t>> outputs,
                       std::size_t index) {
  const std::vector<Sources> sources = sources_of(use);
  const std::size_t row_size = outputs[0].size() / kSampleCount;
  for (std::size_t row = 0; row < kSampleCount; ++row) {
    const Sources& in = sources[row];
    const Expected expected = reference(use, in);
    for (std::size_t gpu = 0; gpu < kGpus.size(); ++gpu) {
      const std::uint64_t* result = &outputs[gpu][row * row_size + 2 * index];
      if (expected.accepts(use.operands[0].type, result[0]) && (!use.has_flag() || result[1] == expected.flag))
        continue;
      return cuvee::format("{} on {}: a={:#x} b={:#x} c={:#x} d={:#x} carry={} gave {:#x} with flag {}, not {}",
                           use.describe(), kGpus[gpu], in[1], in[2], in[3], in[4], in[0], result[0], result[1],
                           expected.describe());
    }
  }
  return "";
}

void check_in_mode(std::span<const Case* const> cases, Reference reference, bool flushing) {
  // One instruction, even with an unused result, decides the kernel's mode.
  const std::string_view decider = flushing ? "add.ftz.f32 %word, %word, %word;" : "add.f32 %word, %word, %word;";
  for (std::size_t first = 0; first < cases.size(); first += kCasesPerKernel) {
    const auto group = cases.subspan(first, std::min(kCasesPerKernel, cases.size() - first));
    const Batch batch(group, decider);
    INFO("in the kernel from " << group.front()->describe() << " to " << group.back()->describe());
    std::array<std::vector<std::uint64_t>, kGpus.size()> outputs;
    for (std::size_t gpu = 0; gpu < kGpus.size(); ++gpu) {
      outputs[gpu].resize(kSampleCount * 2 * group.size());
      const Program program(kGpus[gpu], batch.ptx);
      program.run("batch", {.grid = {kSampleCount / 256}, .block = {256}}, {batch.inputs, outputs[gpu]});
    }
    std::string faults;
    for (std::size_t i = 0; i < group.size(); ++i) {
      const std::string fault = find_fault(*group[i], reference, outputs, i);
      if (!fault.empty()) faults += (flushing ? "flushing: " : "keeping: ") + fault + "\n";
    }
    INFO(faults);
    CHECK(faults.empty());
  }
}

void check(const std::vector<Case>& cases, Reference reference) {
  std::vector<const Case*> all, flushable;
  for (const Case& use : cases) {
    all.push_back(&use);
    if (may_run_flushed(use)) flushable.push_back(&use);
  }
  check_in_mode(all, reference, false);
  check_in_mode(flushable, reference, true);
}

void check(const Family& family) {
  const std::vector<Case> cases = choose_cases(family);
  if (!std::getenv("CUVEE_TEST_FORMS")) REQUIRE(!cases.empty());
  check(cases, family.reference);
}

// The form with these sources constant, counted from 1.
Case with_constants(std::string_view spelling, std::initializer_list<std::pair<std::size_t, std::uint64_t>> constants) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  Case use = make_case(ptx::find_forms(spelling).at(0), false, random);
  for (const auto& [index, value] : constants) use.operands.at(index).constant = value;
  return use;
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
  std::vector<Case> cases;
  for (unsigned table = 0; table < 256; ++table) cases.push_back(with_constants("lop3.b32", {{4, table}}));
  check(cases, expect_logic);
}

TEST_CASE("prmt with a constant selector moves fields, zeros and signs", "[constants]") {
  std::vector<Case> cases;
  for (unsigned selector :
       {0x7770, 0x7771, 0x4443, 0x8880, 0x9991, 0xaaa2, 0xbbb3, 0xccc4, 0x9910, 0xbb32, 0xaa21, 0x4410,    0x7732,
        0x4321, 0x3210, 0x7654, 0x5410, 0x7632, 0x0123, 0xba98, 0xfdb9, 0x3340, 0x0004, 0x1054, 0x7fff3120}) {
    cases.push_back(with_constants("prmt.b32", {{3, selector}}));
    cases.push_back(with_constants("prmt.b32", {{1, 0}, {3, selector}}));
    cases.push_back(with_constants("prmt.b32", {{2, 0}, {3, selector}}));
    cases.push_back(with_constants("prmt.b32", {{2, 0x80ff0001}, {3, selector}}));
  }
  check(cases, expect_logic);
}

TEST_CASE("an operation that changes no number still flushes under .ftz", "[constants]") {
  constexpr std::uint64_t kOne = 0x3f800000, kSign = 0x80000000, kInfinity = 0x7f800000;
  check(
      {with_constants("add.ftz.f32", {{2, kSign}}), with_constants("sub.ftz.f32", {{2, 0}}),
       with_constants("sub.ftz.f32", {{1, kSign}}), with_constants("mul.ftz.f32", {{2, kOne}}),
       with_constants("mul.ftz.f32", {{1, kOne | kSign}}), with_constants("div.rn.ftz.f32", {{2, kOne}}),
       with_constants("div.approx.ftz.f32", {{2, kOne}}), with_constants("div.full.ftz.f32", {{2, kOne}}),
       with_constants("fma.rn.ftz.f32", {{2, kOne}, {3, kSign}}),
       with_constants("fma.rn.ftz.f32", {{1, kSign}, {2, kOne}}),
       with_constants("fma.rn.ftz.f32", {{1, kSign}, {2, 0x40400000}}), with_constants("min.ftz.f32", {{2, kInfinity}}),
       with_constants("max.ftz.f32", {{2, 0x7fffffff}}), with_constants("max.ftz.NaN.f32", {{2, kInfinity | kSign}})},
      expect_float);
}

TEST_CASE("a directed fma with a constant addend rounds once", "[constants]") {
  std::vector<Case> cases;
  for (const char* rounding : {"rz", "rm", "rp"}) {
    for (std::uint64_t addend : {0x4b400001U, 0x3f800000U, 0xbf7fffffU, 0x2b800001U, 0xd37fffffU}) {
      cases.push_back(with_constants(cuvee::format("fma.{}.f32", rounding), {{3, addend}}));
      cases.push_back(with_constants(cuvee::format("fma.{}.ftz.f32", rounding), {{3, addend}}));
    }
    cases.push_back(with_constants(cuvee::format("fma.{}.f64", rounding), {{3, 0x3ff0000000000001}}));
  }
  check(cases, expect_float);
}

TEST_CASE("no form of a tested opcode lies outside the tested families") {
  const auto is_tested = [](const ptx::FormRow& row) {
    return std::ranges::count(kFamilies, row.family, &Family::name) > 0;
  };
  std::set<Opcode> opcodes;
  for (const ptx::FormRow& row : ptx::form_table()) {
    if (is_tested(row)) opcodes.insert(row.opcode);
  }
  for (const ptx::FormRow& row : ptx::form_table()) {
    INFO(row.syntax);
    CHECK(is_tested(row) == opcodes.contains(row.opcode));
  }
}

TEST_CASE("each arithmetic form that does not run is refused by name", "[refused]") {
  std::string kernels;
  std::vector<std::string> messages;
  for (const ptx::FormRow& row : ptx::form_table()) {
    if (row.family != kHalf.name && row.family != kConvert.name) continue;
    for (const ptx::Form& form : ptx::enumerate_forms(row)) {
      if (refusal_of(form).empty()) continue;
      std::string operands;
      for (const ptx::OperandRule& rule : form.operands) {
        if (rule.shape == ptx::OperandRule::Shape::absent) continue;
        const std::string name = cuvee::format("%b{}", ptx::bit_size(rule.type));
        operands +=
            (operands.empty() ? " " : ", ") + (rule.count ? cuvee::format("{{{0}, {0}, {0}, {0}}}", name) : name);
      }
      kernels += cuvee::format(".entry k{}() {{ .reg .b16 %b16; .reg .b32 %b32; {}{}; }}\n", messages.size(),
                               form.spelling, operands);
      messages.push_back(cuvee::format("cannot translate {}: {}", form.spelling, refusal_of(form)));
    }
  }
  const Compiled compiled = compile(kGpus[1], module_text(kernels));
  CHECK(!compiled.succeeded);
  for (const std::string& message : messages) CHECK_THAT(compiled.text, Catch::Matchers::ContainsSubstring(message));
}

}  // namespace cuvee::test
