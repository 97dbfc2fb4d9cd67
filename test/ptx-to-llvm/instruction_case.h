// One use of an instruction form, and the kernel that runs many of them on every sample.
#pragma once

#include <optional>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "ptx-parser/module.h"

namespace cuvee::test {

struct OperandChoice {
  ptx::Type type = ptx::Type::none;
  std::optional<std::uint64_t> constant;
  bool negated = false;
  ptx::Selector selector;
};

struct Case {
  ptx::Form form;
  std::vector<OperandChoice> operands;  // the destination first
  bool second_result = false;           // d|p

  bool has(ptx::Mod mod) const { return form.has(mod); }
  bool reads_carry() const;
  bool has_flag() const { return second_result || has(ptx::Mod::cc); }

  // For messages, with the sources called a, b, c and so on.
  std::string describe() const;
};

// Chooses negations and selectors at random and, if asked, makes one or more sources constants.
Case make_case(const ptx::Form& form, bool with_constants, std::mt19937_64& random);

// The sources of a case for one sample, at their operands' positions. Position 0 holds the carry flag.
using Sources = std::array<std::uint64_t, 6>;
std::vector<Sources> sources_of(const Case& use);

// The kernel `batch(inputs, outputs)`, with a thread for each sample. Each output is a row of a result and a flag for
// each case. `extra` is PTX to put at the end.
struct Batch {
  Batch(std::span<const Case* const> cases, std::string_view extra = "");

  std::string ptx;
  std::vector<std::uint64_t> inputs;
};

}  // namespace cuvee::test
