#include "gpu-sim/isa/statement.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "gpu-sim/isa/floats.h"
#include "gpu-sim/isa/interpreter.h"

namespace cuvee::sim::isa {
namespace {

constexpr std::string_view kFlags[] = {"glc", "slc", "dlc",   "scc",        "sc0",
                                       "sc1", "nt",  "clamp", "offen",      "idxen",
                                       "gds", "lds", "tfe",   "row_mirror", "row_half_mirror"};

struct NamedRegister {
  std::string_view name;
  u8 index, count;
};
constexpr NamedRegister kNamedRegisters[] = {
    {"vcc", kVcc, 2},
    {"vcc_lo", kVcc, 1},
    {"vcc_hi", kVcc + 1, 1},
    {"exec", kExec, 2},
    {"exec_lo", kExec, 1},
    {"exec_hi", kExec + 1, 1},
    {"m0", kM0, 1},
    {"src_scc", kScc, 1},
    {"flat_scratch", kFlatScratch, 2},
    {"flat_scratch_lo", kFlatScratch, 1},
    {"flat_scratch_hi", kFlatScratch + 1, 1},
};

struct NamedConstant {
  std::string_view name;
  u64 value;
};
constexpr NamedConstant kNamedConstants[] = {
    {"null", 0},
    {"src_shared_base", kLdsAperture},
    {"src_shared_limit", kLdsAperture + 0xffffffff},
    {"src_private_base", kScratchAperture},
    {"src_private_limit", kScratchAperture + 0xffffffff},
};

bool strip_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool strip_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

bool strip_around(std::string_view& text, std::string_view prefix, std::string_view suffix) {
  return strip_prefix(text, prefix) && strip_suffix(text, suffix);
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

i64 parse_integer(std::string_view text) {
  std::string_view digits = text;
  const bool negative = strip_prefix(digits, "-");
  const int base = strip_prefix(digits, "0x") ? 16 : 10;
  u64 value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc() || end != digits.end()) throw Unsupported{std::string(text)};
  return static_cast<i64>(negative ? -value : value);
}

// An inline constant such as 0.5 takes the format of the operand. Integer operands get single precision.
u64 float_constant(std::string_view text, Type type) {
  constexpr u64 kInverseTwoPi = 0x3fc45f306dc9c882;
  double value = 0;
  std::from_chars(text.begin(), text.end(), value);
  if (text.starts_with("0.159")) value = std::bit_cast<double>(kInverseTwoPi);
  const auto single = static_cast<float>(value);
  if (is_64_bit(type)) return bits_of(value);
  if (type == Type::f16 || type == Type::pair_f16) return Half(single).bits;
  if (type == Type::bf16) return bits_of(single) >> 16;
  if (type == Type::pair_bf16) return pack(bits_of(single) >> 16, bits_of(single) >> 16);
  return bits_of(single);
}

u64 parse_constant(std::string_view text, Type type) {
  if (text.find('.') != std::string_view::npos) return float_constant(text, type);
  const auto value = static_cast<u64>(parse_integer(text));
  const bool is_literal = text.starts_with("0x") && value <= 0xffffffff;
  if (is_literal && type == Type::f64) return value << 32;
  if (is_literal && type == Type::i64) return i64{static_cast<i32>(value)};
  return value;
}

// v7, a3, s[4:5] or ttmp2.
bool parse_register(std::string_view text, Operand& operand) {
  u32 base = 0;
  operand.kind = Operand::Kind::sgpr;
  if (strip_prefix(text, "v")) {
    operand.kind = Operand::Kind::vgpr;
  } else if (strip_prefix(text, "a")) {
    operand.kind = Operand::Kind::vgpr;
    base = kFirstAgpr;
  } else if (strip_prefix(text, "ttmp")) {
    base = kFirstTrapTemporary;
  } else if (!strip_prefix(text, "s")) {
    return false;
  }
  if (strip_suffix(text, ".h")) operand.part = Part::high;
  strip_suffix(text, ".l");
  strip_around(text, "[", "]");
  if (text.empty() || !is_digit(text[0])) return false;
  const std::size_t colon = text.find(':');
  const i64 first = parse_integer(text.substr(0, colon));
  const i64 last = colon == std::string_view::npos ? first : parse_integer(text.substr(colon + 1));
  operand.index = base + first;
  operand.count = last - first + 1;
  if (operand.is_vgpr() && last >= kFirstAgpr) throw Unsupported{"a register beyond the last"};
  return true;
}

Operand parse_operand(std::string_view text, Type type) {
  Operand operand{.type = type};
  if (text == "off") return operand;
  operand.sign_extend = strip_around(text, "sext(", ")");
  const bool negative_number = text.size() > 1 && text[0] == '-' && is_digit(text[1]);
  operand.neg = strip_around(text, "neg(", ")") || (!negative_number && strip_prefix(text, "-"));
  operand.abs = strip_around(text, "|", "|");
  // A literal whose value an inline constant could have held, such as the high half of a relocation.
  strip_around(text, "lit(", ")");

  if (const auto* named = std::ranges::find(kNamedRegisters, text, &NamedRegister::name);
      named != std::end(kNamedRegisters)) {
    operand.kind = Operand::Kind::sgpr;
    operand.index = named->index;
    operand.count = named->count;
  } else if (!parse_register(text, operand)) {
    const auto* constant = std::ranges::find(kNamedConstants, text, &NamedConstant::name);
    operand.kind = Operand::Kind::constant;
    operand.is_inline = !text.starts_with("0x");
    operand.value = constant != std::end(kNamedConstants) ? constant->value : parse_constant(text, type);
  }
  return operand;
}

}  // namespace

Statement::Statement(std::string_view text) {
  mnemonic_ = text.substr(0, text.find(' '));
  text.remove_prefix(mnemonic_.size());
  for (const std::string_view suffix : {"_dpp", "_sdwa", "_e32", "_e64"}) strip_suffix(mnemonic_, suffix);

  std::size_t start = 0;
  int depth = 0;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    const char c = i < text.size() ? text[i] : ' ';
    if (c == '(' || c == '[') ++depth;
    if (c == ')' || c == ']') --depth;
    if (depth != 0 || (c != ' ' && c != ',')) continue;
    if (i > start) add_token(text.substr(start, i - start));
    start = i + 1;
  }
}

void Statement::add_token(std::string_view token) {
  const std::size_t end = std::min(token.find_first_of(":(["), token.size());
  const std::string_view name = token.substr(0, end);
  std::string_view rest = token.substr(end);
  const bool wraps_operand = name == "neg" || name == "sext" || name.ends_with("lit");
  if (std::ranges::find(kFlags, token) != std::end(kFlags) || strip_prefix(rest, ":") ||
      (!wraps_operand && strip_around(rest, "(", ")"))) {
    modifiers_.push_back({name, rest});
  } else {
    operands_.push_back(token);
  }
}

std::string_view Statement::take_operand() {
  if (!has_operand()) throw Unsupported{"so few operands"};
  return operands_[next_operand_++];
}

Operand Statement::take_source(Type type) { return parse_operand(take_operand(), type); }

Operand Statement::take_dest(Type type) {
  const std::string_view text = take_operand();
  if (text == "null") return {.kind = Operand::Kind::sgpr, .type = type, .index = kDiscard, .count = 1};
  const Operand dest = parse_operand(text, type);
  const bool is_register = dest.is_vgpr() || (dest.kind == Operand::Kind::sgpr && dest.index < kScc);
  if (!is_register) throw Unsupported{std::string(text)};
  return dest;
}

std::optional<std::string_view> Statement::take(std::string_view name) {
  const auto found = std::ranges::find(modifiers_, name, &Modifier::name);
  if (found == modifiers_.end()) return std::nullopt;
  const std::string_view value = found->value;
  modifiers_.erase(found);
  return value;
}

std::optional<i64> Statement::take_number(std::string_view name) {
  const auto value = take(name);
  return value ? std::optional(parse_integer(*value)) : std::nullopt;
}

std::vector<u8> Statement::take_list(std::string_view name) {
  std::vector<u8> digits;
  for (const char c : take(name).value_or("")) {
    if (is_digit(c)) digits.push_back(c - '0');
  }
  return digits;
}

void Statement::expect_end() const {
  if (has_operand()) throw Unsupported{std::string(operands_[next_operand_])};
  if (!modifiers_.empty()) throw Unsupported{std::string(modifiers_.front().name)};
}

}  // namespace cuvee::sim::isa
