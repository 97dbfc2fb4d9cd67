#pragma once

// Three ways to say what a snippet must do: the same in all lanes, something else in each, or break a rule.

#include <bit>
#include <functional>

#include "snippets.h"

namespace cuvee::sim::test {

inline u32 f(float value) { return std::bit_cast<u32>(value); }
inline u32 h(float low, float high = 0) {
  return std::bit_cast<u16>(static_cast<half>(low)) | u32{std::bit_cast<u16>(static_cast<half>(high))} << 16;
}

constexpr u32 kQuietNan = 0x7fc00000, kSignallingNan = 0x7f800001;

// A scalar instruction's result in s10 and s11, and SCC, go to v0, v1 and v2.
inline std::string scalar(const std::string& code) {
  return code + "; v_mov_b32 v0, s10; v_mov_b32 v1, s11; s_cselect_b32 s10, 1, 0; v_mov_b32 v2, s10";
}

enum Only { kBoth, kRdna2, kRdna3, kRdna3Wave32 };

// Every lane has the same inputs. SGPRs s10 to s13 start as v0 to v3.
struct Example {
  std::string code;
  std::vector<u32> before, after;  // from v0 on
  Only only = kBoth;
  std::string directives;
};
void check_examples(const Target& target, const std::vector<Example>& examples);

// What v1 starts as.
constexpr u32 kOld = 999;
inline u32 from(u32 lane) { return lane + 100; }

// Lane i has from(i) in v0, and 4 * i in v2.
struct LaneExample {
  std::string code;
  std::function<u32(u32)> expected;  // v1 of each lane
  bool scratch = false;
};
void check_lanes(const Target& target, const std::vector<LaneExample>& examples);

struct Rule {
  Snippet snippet;
  std::string message;  // a part of it; empty if the code is correct
};
void check_rules(const Target& target, const std::vector<Rule>& rules, u32 waves = 1);

}  // namespace cuvee::sim::test
