// The text of the table of forms, and the notation that it is written in.
//
// Syntax is the manual's: "add|sub{.rnd}{.ftz}.f32". Braces hold what is optional, a bar separates choices, and a word
// is a modifier, a type, a state space or the name of a set of them. "..." ends a row that is not checked.
//
// Operands are separated by commas. Each is a list of words, exactly one of which says what it is:
//   T, T1, T2, T3    a value of the form's first, second... type; `2T` is twice as wide; or a type's own name
//   A, B, C, D       that fragment of a matrix; `fragment` is the one that a wmma.load or wmma.store names
//   address, label, targets
// The other words qualify it:
//   out              it is written                  optional       it may be left out
//   if:MOD           it comes with that modifier    const          it is a constant
//   in:1|2           a constant is one of these     max:N          a constant is at most N
//   vec              as many as .v2, .v4 or .v8     xN, num        N in braces; as many as .x1, .x2 or .x4
//   image            [image, coordinates]           coords, dims   as many as the geometry has, with or without a layer
//   |pred, |pred!    a predicate may or must follow minus          it may be negated
//   part, part!, halves, bytes                      the video selectors that it may (or should) have
//   wider, sink, symbol, special, packed, or_predicate             see OperandRule
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ptx-parser/form.h"

namespace cuvee::ptx {

struct RowText {
  std::string_view syntax;
  std::string_view operands;
  unsigned min_target = 0;
};

struct FamilyText {
  std::string_view name;
  std::span<const RowText> rows;
};

struct WordSet {
  std::string_view name;
  std::string_view words;
};

std::span<const FamilyText> family_texts();
std::span<const WordSet> word_sets();

// The manual's restrictions that cut across rows.
bool obeys_restrictions(const Form& form);

// Reads a row's operands for one of its forms.
std::vector<OperandRule> operand_rules(std::string_view text, const Form& form);

// Without empty parts.
std::vector<std::string_view> split(std::string_view text, char separator);

}  // namespace cuvee::ptx
