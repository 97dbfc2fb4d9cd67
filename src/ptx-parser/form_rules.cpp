// What follows from a form's modifiers: its operands, and whether the modifiers go together.
#include <string>

#include "ptx-parser/form_table.h"
#include "ptx-parser/lookup.h"
#include "support/error.h"

namespace cuvee::ptx {
namespace {

using Shape = OperandRule::Shape;
using Selectors = OperandRule::Selectors;

struct Flag {
  std::string_view word;
  bool OperandRule::* member;
};

constexpr Flag kFlags[] = {
    {"out", &OperandRule::written},          {"optional", &OperandRule::optional},
    {"const", &OperandRule::constant},       {"minus", &OperandRule::negatable},
    {"wider", &OperandRule::wider},          {"sink", &OperandRule::sink},
    {"symbol", &OperandRule::symbol},        {"special", &OperandRule::special},
    {"packed", &OperandRule::packed},        {"or_predicate", &OperandRule::or_predicate},
    {"part!", &OperandRule::needs_selector}, {"|pred!", &OperandRule::needs_second},
};

Type twice_as_wide(Type type) {
  if (bit_size(type) == 16) return is_signed(type) ? Type::s32 : Type::u32;
  return is_signed(type) ? Type::s64 : Type::u64;
}

uint8_t dimension_count(const Form& form) {
  if (form.which({Mod::geom_1d, Mod::geom_a1d})) return 1;
  return form.which({Mod::geom_3d, Mod::geom_cube, Mod::geom_acube}) ? 4 : 2;
}

uint8_t coordinate_count(const Form& form) {
  if (form.has(Mod::geom_1d)) return 1;
  return form.which({Mod::geom_2d, Mod::geom_a1d}) ? 2 : 4;
}

Type element_type(char matrix, const Form& form) {
  if (form.types.size() == 1) return form.type();
  // A wmma.mma on halves names only the types of D and C.
  if (form.types.size() == 2) return matrix == 'D' ? form.type(0) : matrix == 'C' ? form.type(1) : Type::f16;
  return form.type(matrix == 'D' ? 0 : matrix - 'A' + 1);
}

void describe_fragment(char matrix, const Form& form, OperandRule& rule) {
  const auto [m, n, k] = form.shape;
  const Type element = element_type(matrix, form);
  const bool is_factor = matrix == 'A' || matrix == 'B';
  const bool is_padded = element == Type::e2m1 && form.which({Mod::kind_f8f6f4, Mod::kind_mxf8f6f4});
  unsigned bits = (matrix == 'A' ? m * k : matrix == 'B' ? k * n : m * n) * (is_padded ? 8 : bit_size(element));
  if (matrix == 'A' && form.which({Mod::sp, Mod::sp_ordered_metadata})) bits /= 2;
  // With halves, a warp computes four products of this shape.
  if (form.has(Mod::m8n8k4) && element != Type::f64) bits *= 4;

  rule.type = element == Type::f32 || element == Type::s32 || element == Type::f64 ? element : Type::b32;
  rule.count = bits / 32 / bit_size(rule.type);
  if (form.opcode != Opcode::mma && is_factor && element == Type::f16) rule.count = 8;
}

bool read_subject(std::string_view word, const Form& form, OperandRule& rule) {
  if (word == "address") {
    rule.shape = Shape::address;
  } else if (word == "label") {
    rule.shape = Shape::label;
  } else if (word == "targets") {
    rule.shape = Shape::branch_targets;
  } else if (word == "2T") {
    rule.type = twice_as_wide(form.type());
  } else if (word[0] == 'T') {
    rule.type = form.type(word.size() == 1 ? 0 : word[1] - '0');
  } else if (word.size() == 1) {
    describe_fragment(word[0], form, rule);
  } else if (word == "fragment") {
    describe_fragment(form.has(Mod::a) ? 'A' : form.has(Mod::b) ? 'B' : 'C', form, rule);
  } else if (auto type = find_type(word)) {
    rule.type = *type;
  } else {
    return false;
  }
  return true;
}

bool read_count(std::string_view word, const Form& form, OperandRule& rule) {
  if (word == "vec") {
    rule.count = form.vector_width > 1 ? form.vector_width : 0;
  } else if (word == "num") {
    rule.count = (form.has(Mod::x4) ? 4 : form.has(Mod::x2) ? 2 : 1) * (form.has(Mod::m16n16) ? 2 : 1);
  } else if (word == "coords") {
    rule.count = coordinate_count(form);
  } else if (word == "dims") {
    rule.count = dimension_count(form);
  } else if (word[0] == 'x') {
    rule.count = word[1] - '0';
  } else {
    return false;
  }
  return true;
}

bool read_qualifier(std::string_view word, const Form& form, OperandRule& rule) {
  bool known = false;
  for (const Flag& flag : kFlags) {
    if (flag.word == word) known = rule.*flag.member = true;
  }
  if (word.starts_with("|pred")) {
    rule.second = Type::pred;
  } else if (word.starts_with("part")) {
    rule.selectors = Selectors::part;
  } else if (word == "halves") {
    rule.selectors = Selectors::halves;
  } else if (word == "bytes") {
    rule.selectors = Selectors::bytes;
  } else if (word == "image") {
    rule.shape = Shape::image;
  } else if (word.starts_with("max:")) {
    rule.maximum = std::stoi(std::string(word.substr(4)));
  } else if (word.starts_with("in:")) {
    for (std::string_view value : split(word.substr(3), '|')) rule.values.push_back(std::stoi(std::string(value)));
  } else if (word.starts_with("if:")) {
    bool present = false;
    for (std::string_view mod : split(word.substr(3), '|')) present |= form.has(find_mod(mod).value());
    if (!present) rule.shape = Shape::absent;
  } else {
    return known;
  }
  return true;
}

}  // namespace

std::vector<OperandRule> operand_rules(std::string_view text, const Form& form) {
  std::vector<OperandRule> rules;
  for (std::string_view operand : split(text, ',')) {
    OperandRule& rule = rules.emplace_back();
    for (std::string_view word : split(operand, ' ')) {
      if (!read_subject(word, form, rule) && !read_count(word, form, rule) && !read_qualifier(word, form, rule)) {
        fail(ErrorKind::internal, "the operands of {} hold the unknown word {}", form.row->syntax, word);
      }
    }
    if (rule.type == Type::pred && !rule.written) rule.negatable = true;
    if (rule.shape == Shape::absent) rule.optional = true;
  }
  return rules;
}

bool obeys_restrictions(const Form& form) {
  if (form.has(Mod::scale_vec_2X) && form.type(4) == Type::ue4m3) return false;
  const bool may_be_global = form.space() == Space::generic || form.space() == Space::global;
  const bool is_ld_or_st = form.opcode == Opcode::ld || form.opcode == Opcode::st;
  const unsigned element_bits = bit_size(form.type());
  const unsigned bits = form.vector_width * element_bits;
  const bool is_widest = bits == 256 && (element_bits == 32 || element_bits == 64);
  if (form.vector_width > 1 && bits > 128 && !(is_ld_or_st && is_widest && may_be_global)) return false;
  if (form.opcode == Opcode::atom || form.opcode == Opcode::red) return may_be_global || !form.has(Mod::L2_cache_hint);
  if (!is_ld_or_st) return true;

  if (!is_widest && form.which({Mod::L2_evict_normal, Mod::L2_evict_first, Mod::L2_evict_last})) return false;
  return may_be_global ||
         !form.which({Mod::L2_cache_hint, Mod::L2_64B, Mod::L2_128B, Mod::L2_256B, Mod::L1_evict_normal,
                      Mod::L1_evict_unchanged, Mod::L1_evict_first, Mod::L1_evict_last, Mod::L1_no_allocate});
}

}  // namespace cuvee::ptx
