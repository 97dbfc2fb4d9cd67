// The table of instruction forms, which drives parsing, checking, the instruction tests and docs/ptx.md.
#pragma once

#include <bitset>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ptx-parser/names.h"

namespace cuvee::ptx {

// A line of the manual's syntax. It stands for many forms.
struct FormRow {
  Opcode opcode{};
  std::string_view family;  // the manual's chapter
  std::string_view syntax;  // "add{.rnd}{.ftz}{.sat}.f32"
  unsigned min_target = 0;  // 80 if it needs sm_80

  // Of a family that cuvee does not run. Any modifiers and operands parse, and the form has only its spelling.
  bool unchecked = false;
};

// What a form takes in one place.
struct OperandRule {
  enum class Shape : uint8_t {
    value,    // a register or a constant, or `count` of them in braces
    address,  // [base + offset]
    image,    // [texture, {sampler,} coordinates]: `type` and `count` describe the coordinates
    label,
    branch_targets,
    absent,  // it goes with a modifier that this form lacks
  };
  enum class Selectors : uint8_t { none, part, halves, bytes };  // of the scalar, 2-way and 4-way video instructions

  Shape shape = Shape::value;
  Type type = Type::none;
  uint8_t count = 0;  // 0 for a scalar
  Selectors selectors = Selectors::none;
  Type second = Type::none;  // the type after the bar of a|b
  bool written = false;
  bool optional = false;
  bool needs_second = false;
  bool needs_selector = false;  // by the manual; without one, ptxas ignores the operand to merge with
  bool negatable = false;       // !p, or -a in vmad
  bool wider = false;           // the register may be wider than the type
  bool sink = false;            // _ will do
  bool constant = false;        // only a constant will do
  bool symbol = false;          // a variable's or a function's address will do
  bool special = false;         // a special register will do
  bool packed = false;          // a vector of equal parts will do: mov's packing and unpacking
  bool or_predicate = false;    // a predicate will do: cp.async's ignore-src

  // If there are any, a constant must be one of these.
  std::vector<int64_t> values;
  std::optional<uint32_t> maximum;  // of a constant
};

struct MatrixShape {
  unsigned m = 0, n = 0, k = 0;
};

// An opcode with all its modifiers.
struct Form {
  Opcode opcode{};
  const FormRow* row = nullptr;
  std::string spelling;  // canonical: "ld.global.v2.f32", with the modifiers in the manual's order

  // Each in the manual's order, however they were written.
  std::vector<Type> types;
  std::vector<Space> spaces;
  std::vector<Mod> mods;

  unsigned vector_width = 1;
  MatrixShape shape;
  std::bitset<kModCount> mod_set;
  std::vector<OperandRule> operands;  // empty for `call`, whose operands follow the callee

  bool has(Mod mod) const { return mod_set[static_cast<unsigned>(mod)]; }
  Type type(size_t index = 0) const { return index < types.size() ? types[index] : Type::none; }
  Space space(size_t index = 0) const { return index < spaces.size() ? spaces[index] : Space::generic; }

  // The first of `choices` that it has.
  std::optional<Mod> which(std::initializer_list<Mod> choices) const {
    for (Mod mod : choices) {
      if (has(mod)) return mod;
    }
    return std::nullopt;
  }
};

std::span<const FormRow> form_table();

// Every form of a row. Some rows of ld have tens of thousands: with a limit, an evenly spread sample that uses every
// modifier of the row at least once, and so may be a little longer than the limit.
std::vector<Form> enumerate_forms(const FormRow& row, size_t limit = SIZE_MAX);

// The forms that are spelt like this, with modifiers in any order. There are several if they differ in their operands.
std::vector<Form> find_forms(std::string_view spelling);

}  // namespace cuvee::ptx
