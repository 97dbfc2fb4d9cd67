// The rules here follow ptxas, which accepts somewhat more than the manual says.
#include <algorithm>

#include "ptx-parser/body_parser.h"

namespace cuvee::ptx {
namespace {

using Shape = OperandRule::Shape;
using Selectors = OperandRule::Selectors;

bool is_plain_integer(Type type) { return is_integer(type) && type != Type::u16x2 && type != Type::s16x2; }

bool register_suits(Type declared, const OperandRule& rule, bool in_vector) {
  const Type expected = rule.type;
  if (declared == expected) return true;
  const bool may_be_wider = rule.wider && !(is_float(expected) && is_float(declared));
  if (bit_size(declared) != bit_size(expected) && !(may_be_wider && bit_size(declared) > bit_size(expected))) {
    return false;
  }
  if (is_bits(declared) || is_bits(expected)) return true;
  if (is_plain_integer(expected)) return is_integer(declared) || declared == Type::f16x2;
  return in_vector && is_integer(declared);
}

bool selector_suits(const Selector& selector, const OperandRule& rule) {
  if (selector.bits == 0) return true;
  const auto parts = std::span(selector.parts).first(selector.count);
  const unsigned lanes = 32 / selector.bits;
  const unsigned highest = std::ranges::max(parts);
  if (rule.selectors == Selectors::part) return selector.count == 1 && highest < lanes;
  if (rule.selectors != (selector.bits == 8 ? Selectors::bytes : Selectors::halves)) return false;
  // A source picks each lane from two registers, and a result lists the lanes that it writes.
  if (!rule.written) return selector.count == lanes && highest < 2 * lanes;
  return highest < lanes && std::ranges::adjacent_find(parts, std::greater_equal()) == parts.end();
}

}  // namespace

std::span<Operand> BodyParser::check_operands() {
  const std::vector<OperandRule>& rules = form_->operands;
  const std::span<Operand> operands = allocate(rules.size());
  size_t spare = operands_.size() - std::ranges::count(rules, false, &OperandRule::optional);
  size_t next = 0;
  address_count_ = 0;
  for (size_t index = 0; index < rules.size(); ++index) {
    const OperandRule& rule = rules[index];
    if (rule.optional) {
      if (spare == 0 || rule.shape == Shape::absent) continue;
      // A texture's depth reference may follow without its offset.
      if (rule.count > 0 && spare == 1 && !operands_[next].operand.is(OperandKind::vector)) continue;
      --spare;
    }
    operands[index] = check(operands_[next++], rule);
  }
  if (form_->opcode == Opcode::mov && form_->vector_width == 1 && operands[0].is(OperandKind::vector) &&
      operands[1].is(OperandKind::vector)) {
    scanner_.error(operands_[1].place, "{} either packs or unpacks", form_->spelling);
  }
  return operands;
}

Operand BodyParser::check(const Parsed& parsed, const OperandRule& rule) {
  if (rule.shape == Shape::address) return check_address(parsed);
  if (rule.shape == Shape::image) return check_image(parsed, rule);
  if (rule.shape == Shape::branch_targets) {
    if (!parsed.operand.is(OperandKind::branch_targets)) scanner_.error(parsed.place, "expected .branchtargets");
    return parsed.operand;
  }
  if (!parsed.operand.is(OperandKind::pair)) {
    if (rule.needs_second) scanner_.error(parsed.place, "{} has two results, as in d|p", form_->spelling);
    return check_value(parsed, rule);
  }
  if (rule.second == Type::none) scanner_.error(parsed.place, "{} takes no pair here", form_->spelling);
  const std::span<Operand> elements = allocate(2);
  elements[0] = check_value(parts_of(parsed)[0], rule);
  elements[1] = check_scalar(parts_of(parsed)[1], {.type = rule.second, .written = true, .sink = true}, false);
  return {.kind = OperandKind::pair, .type = rule.type, .written = true, .elements = elements};
}

Operand BodyParser::check_value(const Parsed& parsed, const OperandRule& rule) {
  if (!parsed.operand.is(OperandKind::vector)) {
    if (rule.count == 0 || (rule.sink && parsed.operand.is(OperandKind::sink)))
      return check_scalar(parsed, rule, false);
    scanner_.error(parsed.place, "{} expects a vector of {} here", form_->spelling, unsigned{rule.count});
  }
  // Triton writes a lone value in braces.
  if (rule.count == 0 && parsed.part_count == 1 && (rule.packed || (rule.wider && form_->opcode != Opcode::cvt))) {
    return check_scalar(parts_of(parsed)[0], rule, true);
  }
  if (!rule.packed) return check_vector(parsed, rule);
  const Type part = bits_type(bit_size(rule.type) / parsed.part_count);
  if ((parsed.part_count != 2 && parsed.part_count != 4) || part == Type::none) {
    scanner_.error(parsed.place, "a .{} cannot be made of {} parts", name_of(rule.type), parsed.part_count);
  }
  const auto count = static_cast<uint8_t>(parsed.part_count);
  Operand vector = check_vector(parsed, {.type = part, .count = count, .written = rule.written});
  vector.type = rule.type;
  return vector;
}

Operand BodyParser::check_vector(const Parsed& parsed, const OperandRule& rule) {
  if (rule.count == 0 || parsed.operand.negated)
    scanner_.error(parsed.place, "{} takes no vector here", form_->spelling);
  if (parsed.part_count != rule.count) {
    scanner_.error(parsed.place, "{} expects a vector of {} here", form_->spelling, unsigned{rule.count});
  }
  const std::span<Operand> elements = allocate(rule.count);
  OperandRule part_rule = rule;
  part_rule.sink = form_->opcode == Opcode::st && rule.count * bit_size(rule.type) == 256;
  unsigned register_bits = 0;
  for (size_t index = 0; index < elements.size(); ++index) {
    const Parsed& part = parts_of(parsed)[index];
    elements[index] = check_scalar(part, part_rule, true);
    if (!part.operand.is(OperandKind::reg)) continue;
    if (register_bits != 0 && register_bits != bit_size(part.operand.type)) {
      scanner_.error(part.place, "the registers of a vector must have one size");
    }
    register_bits = bit_size(part.operand.type);
  }
  if (std::ranges::all_of(elements, [](const Operand& element) { return element.is(OperandKind::sink); })) {
    scanner_.error(parsed.place, "a vector needs at least one element that is not _");
  }
  return {.kind = OperandKind::vector, .type = rule.type, .written = rule.written, .elements = elements};
}

Operand BodyParser::check_scalar(const Parsed& parsed, const OperandRule& rule, bool in_vector) {
  Operand operand = parsed.operand;
  const bool is_result = operand.is(OperandKind::reg) || operand.is(OperandKind::sink);
  if (rule.written && !is_result) scanner_.error(parsed.place, "a result must be a register");
  if (rule.constant && !operand.is(OperandKind::immediate)) scanner_.error(parsed.place, "expected a constant");
  const bool is_predicate = rule.type == Type::pred || (rule.or_predicate && operand.type == Type::pred);
  if (operand.negated &&
      (!(rule.negatable || (rule.or_predicate && is_predicate)) || parsed.has_minus == is_predicate)) {
    scanner_.error(parsed.place, "{} cannot negate this operand", form_->spelling);
  }
  if (!selector_suits(operand.selector, rule)) {
    scanner_.error(parsed.place, "this operand's selector does not suit {}", form_->spelling);
  }

  switch (operand.kind) {
    case OperandKind::reg:
      if (!(is_predicate && operand.type == Type::pred) && !register_suits(operand.type, rule, in_vector)) {
        scanner_.error(parsed.place, "{} expects .{} here, but this register is .{}", form_->spelling,
                       name_of(rule.type), name_of(operand.type));
      }
      break;
    case OperandKind::immediate:
      // ptxas lets a plain 0 start the sums of a matrix product.
      if (!in_vector || operand.bits != 0) operand.bits = check_constant(parsed, rule);
      break;
    case OperandKind::special: check_special(parsed, rule, in_vector); break;
    case OperandKind::variable:
    case OperandKind::function: check_symbol(parsed, rule); break;
    case OperandKind::sink:
      if (!rule.sink && !(rule.written && in_vector))
        scanner_.error(parsed.place, "{} takes no _ here", form_->spelling);
      break;
    default: scanner_.error(parsed.place, "{} expects a .{} value here", form_->spelling, name_of(rule.type));
  }
  operand.type = is_predicate ? Type::pred : rule.type;
  operand.written = rule.written;
  return operand;
}

uint64_t BodyParser::check_constant(const Parsed& parsed, const OperandRule& rule) const {
  const Constant constant{parsed.operand.type, parsed.operand.bits};
  const auto bits = convert(constant, rule.type);
  if (!bits) {
    scanner_.error(parsed.place, "{} expects .{} here, which this constant is not", form_->spelling,
                   name_of(rule.type));
  }
  const bool is_listed = rule.values.empty() || std::ranges::count(rule.values, static_cast<int64_t>(*bits)) > 0;
  if (!is_listed || (rule.maximum && *bits > *rule.maximum)) {
    scanner_.error(parsed.place, "{} cannot have the value {} here", form_->spelling, *bits);
  }
  return *bits;
}

void BodyParser::check_special(const Parsed& parsed, const OperandRule& rule, bool in_vector) const {
  const Operand& operand = parsed.operand;
  if (!rule.special && !(in_vector && form_->opcode == Opcode::mov) && rule.type != Type::pred) {
    scanner_.error(parsed.place, "{} cannot read a special register; use mov", form_->spelling);
  }
  // These were narrower in early versions, and can still be read so.
  const bool was_narrower = operand.special <= Special::nctaid || operand.special == Special::gridid;
  const bool is_narrower = rule.type != Type::pred && bit_size(rule.type) < bit_size(operand.type);
  if (bit_size(rule.type) != bit_size(operand.type) && !(is_narrower && (was_narrower || rule.wider))) {
    scanner_.error(parsed.place, "%{} is .{}, not .{}", name_of(operand.special), name_of(operand.type),
                   name_of(rule.type));
  }
}

void BodyParser::check_symbol(const Parsed& parsed, const OperandRule& rule) const {
  const Variable* variable = parsed.operand.variable;
  if (!rule.symbol || (!variable && form_->opcode != Opcode::mov)) {
    scanner_.error(parsed.place, "{} takes no address here; use mov", form_->spelling);
  }
  if (variable && !form_->spaces.empty() && variable->space != form_->space()) {
    scanner_.error(parsed.place, "{} is in .{}, which does not suit {}", variable->name, name_of(variable->space),
                   form_->spelling);
  }
}

Operand BodyParser::check_address(const Parsed& parsed) {
  if (!parsed.operand.is(OperandKind::address) && !parsed.is_indexed) {
    scanner_.error(parsed.place, "{} expects an address in brackets here", form_->spelling);
  }
  // A copy names a space for each of its first two addresses. An mbarrier that follows is in the first.
  const Space space = form_->space(address_count_ < form_->spaces.size() ? address_count_ : 0);
  ++address_count_;

  const Parsed& base = parsed.is_indexed ? parsed : parts_of(parsed)[0];
  const std::span<Operand> elements = allocate(1);
  elements[0] = base.operand;
  elements[0].offset = 0;
  if (const Variable* variable = base.operand.variable) {
    const bool has_window = variable->space != Space::param && variable->space != Space::constant;
    if (variable->space != space && !(space == Space::generic && has_window)) {
      scanner_.error(base.place, "{} is in .{}, which does not suit {}", variable->name, name_of(variable->space),
                     form_->spelling);
    }
    if (form_->opcode == Opcode::st && variable->owner == Variable::Owner::parameter) {
      scanner_.error(base.place, "the parameter {} cannot be written", variable->name);
    }
    if (form_->opcode == Opcode::ld && variable->owner == Variable::Owner::result) {
      scanner_.error(base.place, "the result {} cannot be read", variable->name);
    }
  } else if (base.operand.is(OperandKind::immediate)) {
    if (space != Space::local) scanner_.error(base.place, "only an address in .local can be a constant");
  } else {
    elements[0] = in_register(base);
    const Type type = elements[0].type;
    if (is_float(type) || bit_size(type) < 8 || bit_size(type) > 64) {
      scanner_.error(base.place, "a .{} register cannot hold an address", name_of(type));
    }
  }
  return {.kind = OperandKind::address, .offset = parsed.operand.offset, .elements = elements};
}

Operand BodyParser::check_image(const Parsed& parsed, const OperandRule& rule) {
  if (!parsed.operand.is(OperandKind::image) || parsed.part_count > 3) {
    scanner_.error(parsed.place, "{} expects [image, coordinates] here", form_->spelling);
  }
  const std::span<const Parsed> parts = parts_of(parsed);
  const std::span<Operand> elements = allocate(3);
  for (size_t index = 0; index + 1 < parts.size(); ++index) {
    const Variable* variable = parts[index].operand.variable;
    const bool is_named = variable && is_opaque(variable->type);
    elements[index] = is_named ? parts[index].operand : check_scalar(parts[index], {.type = Type::u64}, false);
  }

  // A layer or a sample comes first, and is an integer whatever the coordinates are. Four coordinates always do.
  const Parsed& last = parts.back();
  const std::span<const Parsed> written = last.operand.is(OperandKind::vector) ? parts_of(last) : std::span(&last, 1);
  if (written.size() != rule.count && written.size() != 4) {
    scanner_.error(last.place, "{} expects {} coordinates", form_->spelling, unsigned{rule.count});
  }
  const bool is_layered = form_->which({Mod::geom_a1d, Mod::geom_a2d, Mod::geom_acube}).has_value();
  const std::span<Operand> coordinates = allocate(rule.count);
  for (size_t index = 0; index < coordinates.size(); ++index) {
    coordinates[index] = check_scalar(written[index], {.type = is_layered && index == 0 ? Type::b32 : rule.type}, true);
  }
  elements[2] = {.kind = OperandKind::vector, .type = rule.type, .elements = coordinates};
  return {.kind = OperandKind::image, .type = rule.type, .elements = elements};
}

Operand BodyParser::check_arguments(const Parsed& list, const std::vector<Variable>& formals, bool written) {
  const std::span<const Parsed> actuals = parts_of(list);
  const bool omits_variadic = actuals.size() + 1 == formals.size() && formals.back().is_unsized;
  if (actuals.size() != formals.size() && !omits_variadic) {
    scanner_.error(list.place, "this call has {} {}, but the function has {}", actuals.size(),
                   written ? "results" : "arguments", formals.size());
  }
  const std::span<Operand> elements = allocate(actuals.size());
  for (size_t index = 0; index < actuals.size(); ++index) {
    const Parsed& actual = actuals[index];
    const Variable& formal = formals[index];
    const Variable* variable = actual.operand.variable;
    if (!variable && !formal.is_array) {
      const auto count = static_cast<uint8_t>(formal.vector_width > 1 ? formal.vector_width : 0);
      elements[index] = check_value(actual, {.type = formal.type, .count = count, .written = written, .sink = written});
      continue;
    }
    const bool is_own = variable && variable->space == Space::param && variable->owner == Variable::Owner::body;
    if (!is_own || actual.operand.offset != 0 || (variable->size != formal.size && !formal.is_unsized)) {
      scanner_.error(actual.place, "expected a .param variable of {} bytes, declared in this body", formal.size);
    }
    elements[index] = {.kind = OperandKind::variable, .type = formal.type, .written = written, .variable = variable};
  }
  return {.kind = OperandKind::list, .written = written, .elements = elements};
}

}  // namespace cuvee::ptx
