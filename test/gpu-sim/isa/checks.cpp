#include "checks.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>

#include "support/format.h"

namespace cuvee::sim::test {

void check_examples(const Target& target, const std::vector<Example>& examples) {
  const std::string prelude =
      "v_readfirstlane_b32 s10, v0; v_readfirstlane_b32 s11, v1; v_readfirstlane_b32 s12, v2;"
      "v_readfirstlane_b32 s13, v3;";
  std::vector<Snippet> codes;
  codes.reserve(examples.size());
  for (const Example& example : examples) codes.push_back({prelude + example.code, false, example.directives});
  Snippets snippets(target, codes);

  for (std::size_t i = 0; i < examples.size(); ++i) {
    const Example& example = examples[i];
    INFO(cuvee::format("{} wave{}: {}", target.gpu, target.wave_size, example.code));
    Registers before = {};
    std::ranges::copy(example.before, before.begin());
    // A full wave and a partial one.
    const std::vector<Registers> lanes = snippets.results(i, std::vector(target.wave_size + 5, before));
    CHECK(std::vector(lanes[0].begin(), lanes[0].begin() + example.after.size()) == example.after);
    CHECK(std::ranges::count(lanes, lanes[0]) == std::ssize(lanes));
  }
}

void check_lanes(const Target& target, const std::vector<LaneExample>& examples) {
  std::vector<Snippet> codes;
  codes.reserve(examples.size());
  for (const LaneExample& example : examples) codes.push_back({example.code, example.scratch});
  Snippets snippets(target, codes);
  std::vector<Registers> before(target.wave_size);
  for (u32 lane = 0; lane < before.size(); ++lane) before[lane] = {lane + 100, kOld, 4 * lane};

  for (std::size_t i = 0; i < examples.size(); ++i) {
    INFO(cuvee::format("{} wave{}: {}", target.gpu, target.wave_size, examples[i].code));
    std::vector<u32> actual, expected;
    for (const Registers& registers : snippets.results(i, before)) {
      expected.push_back(examples[i].expected(actual.size()));
      actual.push_back(registers[1]);
    }
    CHECK(actual == expected);
  }
}

void check_rules(const Target& target, const std::vector<Rule>& rules, u32 waves) {
  std::vector<Snippet> codes;
  codes.reserve(rules.size());
  for (const Rule& rule : rules) codes.push_back(rule.snippet);
  Snippets snippets(target, codes);
  for (std::size_t i = 0; i < rules.size(); ++i) {
    INFO(cuvee::format("{} wave{}: {}", target.gpu, target.wave_size, codes[i].code));
    std::vector<Registers> work_items(waves * target.wave_size);
    const Outcome outcome = snippets.run(i, work_items);
    CHECK(outcome.completed == rules[i].message.empty());
    if (outcome.completed) continue;
    CHECK_THAT(outcome.message, Catch::Matchers::ContainsSubstring(rules[i].message));
    CHECK_THAT(outcome.message, Catch::Matchers::ContainsSubstring(cuvee::format("kernel snippet{}", i)));
  }
}

}  // namespace cuvee::sim::test
