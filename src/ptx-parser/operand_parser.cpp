#include <algorithm>

#include "ptx-parser/body_parser.h"
#include "ptx-parser/lookup.h"

namespace cuvee::ptx {
namespace {

Operand immediate(Constant constant) {
  return {.kind = OperandKind::immediate, .type = constant.type, .bits = constant.bits};
}

std::optional<uint32_t> component_of(std::string_view suffix) {
  const size_t found = std::string_view("xyzwrgba").find(suffix);
  if (suffix.size() != 1 || found == std::string_view::npos) return std::nullopt;
  return found % 4;
}

std::optional<Selector> selector_of(std::string_view suffix) {
  if (suffix.size() < 2 || suffix.size() > 5 || (suffix[0] != 'b' && suffix[0] != 'h')) return std::nullopt;
  Selector selector{.bits = static_cast<uint8_t>(suffix[0] == 'b' ? 8 : 16)};
  for (size_t index = suffix.size() - 1; index > 0; --index) {
    if (!is_digit(suffix[index])) return std::nullopt;
    selector.parts[selector.count++] = suffix[index] - '0';
  }
  return selector;
}

}  // namespace

BodyParser::Parsed BodyParser::parse_operand() {
  if (scanner_.peek() == '[') return parse_brackets();
  Parsed first = scanner_.accept('{') ? parse_list(OperandKind::vector, '}') : parse_value();
  if (!scanner_.accept('|')) return first;
  const size_t first_pending = pending_parts_.size();
  pending_parts_.push_back(first);
  pending_parts_.push_back(parse_value());
  return group(OperandKind::pair, first.place, first_pending);
}

BodyParser::Parsed BodyParser::parse_value() {
  const Place place = scanner_.place();
  const char* start = scanner_.position();
  const bool has_minus = scanner_.accept('-');
  const bool negated = has_minus || scanner_.accept('!');
  if (!starts_name(scanner_.peek()) || (scanner_.peek() == 'W' && scanner_.peek_name() == "WARP_SZ")) {
    scanner_.move_to(start);
    return {immediate(parse_constant(scanner_)), place};
  }
  Parsed parsed = parse_name();
  if (scanner_.peek() == '[') {
    parse_index(parsed);
  } else if (scanner_.accept('+')) {
    add_offset(parsed, parse_integer(scanner_));
  }
  parsed.operand.negated = negated;
  parsed.has_minus = has_minus;
  return parsed;
}

BodyParser::Parsed BodyParser::parse_name() {
  Parsed parsed{.place = scanner_.place()};
  Operand& operand = parsed.operand;
  const std::string_view name = scanner_.name();
  const Meaning meaning = scopes_.find(name);
  uint32_t vector_width = meaning.vector_width;
  if (meaning.kind != OperandKind::none) {
    operand.kind = meaning.kind;
    operand.index = meaning.index;
    operand.variable = meaning.variable;
    if (meaning.kind == OperandKind::reg) operand.type = body_->registers[meaning.index].type;
  } else if (name == "_") {
    operand.kind = OperandKind::sink;
  } else if (const ModuleSymbol* symbol = module_.find(name, parsed.place)) {
    operand.kind = symbol->variable ? OperandKind::variable : OperandKind::function;
    operand.variable = symbol->variable;
    operand.function = symbol->function;
  } else if (auto special = name[0] == '%' ? find_special(name.substr(1)) : std::nullopt) {
    operand.kind = OperandKind::special;
    operand.special = special->special;
    operand.type = type_of(special->special);
    operand.index = special->number;
    vector_width = special->is_vector ? 4 : 1;
  } else {
    scanner_.error(parsed.place, "{} is not declared", name);
  }
  if (vector_width > 1 || scanner_.peek() == '.') parse_suffix(parsed, vector_width);
  return parsed;
}

// Picks an element of a vector or a part of a register. A whole vector becomes the list of its elements.
void BodyParser::parse_suffix(Parsed& parsed, uint32_t vector_width) {
  std::string_view suffix = scanner_.peek_directive();
  if (vector_width > 1 && suffix.empty()) {
    const size_t first_pending = pending_parts_.size();
    for (uint32_t element = 0; element < vector_width; ++element, ++parsed.operand.index) {
      pending_parts_.push_back(parsed);
    }
    parsed = group(OperandKind::vector, parsed.place, first_pending);
    return;
  }
  if (vector_width > 1) {
    const auto component = component_of(suffix);
    if (!component || *component >= vector_width) scanner_.unexpected("an element of the vector");
    parsed.operand.index += *component;
    scanner_.skip(suffix);
    suffix = scanner_.peek_directive();
  }
  if (auto selector = selector_of(suffix)) {
    parsed.operand.selector = *selector;
    scanner_.skip(suffix);
  }
}

// array[constant] or array[register + constant], which count elements.
void BodyParser::parse_index(Parsed& parsed) {
  const Variable* array = parsed.operand.variable;
  if (!array || !array->is_array) scanner_.error(parsed.place, "only an array can be indexed");
  const uint64_t stride = uint64_t{byte_size(array->type)} * array->vector_width;
  scanner_.expect('[');
  std::optional<Operand> index;
  if (starts_name(scanner_.peek()) && scanner_.peek_name() != "WARP_SZ") index = in_register(parse_name());
  if (!index || scanner_.accept('+')) parsed.operand.offset = static_cast<int64_t>(parse_integer(scanner_) * stride);
  scanner_.expect(']');
  parsed.is_indexed = true;
  if (!index) return;

  if (is_float(index->type) || bit_size(index->type) < 8 || bit_size(index->type) > 64) {
    scanner_.error(parsed.place, "an index must be an integer");
  }
  const bool is_generic = form_->opcode != Opcode::mov && form_->spaces.empty();
  const std::string take_address = is_generic ? cuvee::format("cvta.{}.u64", name_of(array->space)) : "mov.u64";
  const Operand base = emit(take_address, Type::b64, {parsed.operand});
  const std::string widen = cuvee::format("cvt.s64.{}{}", is_unsigned(index->type) ? 'u' : 's', bit_size(index->type));
  parsed.operand =
      emit("mad.lo.s64", Type::b64, {emit(widen, Type::b64, {*index}), immediate({Type::s64, stride}), base});
  if (form_->opcode == Opcode::mov && bit_size(form_->type()) == 32) {
    parsed.operand = emit("cvt.u32.u64", Type::b32, {parsed.operand});
  }
}

void BodyParser::add_offset(Parsed& parsed, int64_t offset) {
  Operand& operand = parsed.operand;
  if (operand.is(OperandKind::variable)) {
    operand.offset = offset;
    return;
  }
  const unsigned bits = bit_size(operand.type);
  if (!operand.is(OperandKind::reg) || is_float(operand.type) || bits < 16 || bits > 64 || operand.selector.bits) {
    scanner_.error(parsed.place, "only a variable or an integer register can have an offset");
  }
  const Constant addend{Type::s64, *convert({Type::s64, static_cast<uint64_t>(offset)}, operand.type)};
  operand = emit(cuvee::format("add.s{}", bits), operand.type, {operand, immediate(addend)});
}

// A register with the type that it was declared with. A special register is copied to one.
Operand BodyParser::in_register(const Parsed& parsed) {
  const Operand& operand = parsed.operand;
  if (operand.selector.bits || (!operand.is(OperandKind::reg) && !operand.is(OperandKind::special))) {
    scanner_.error(parsed.place, "expected a register");
  }
  if (operand.is(OperandKind::reg)) return operand;
  return emit(cuvee::format("mov.{}", name_of(operand.type)), operand.type, {operand});
}

// After the opening bracket.
BodyParser::Parsed BodyParser::parse_list(OperandKind kind, char close) {
  const Place place = scanner_.place();
  const size_t first_pending = pending_parts_.size();
  if (kind == OperandKind::vector || scanner_.peek() != close) {
    do {
      const bool is_vector = kind == OperandKind::list && scanner_.accept('{');
      pending_parts_.push_back(is_vector ? parse_list(OperandKind::vector, '}') : parse_value());
    } while (scanner_.accept(','));
  }
  scanner_.expect(close);
  return group(kind, place, first_pending);
}

// An address, or an image with its coordinates.
BodyParser::Parsed BodyParser::parse_brackets() {
  const Place place = scanner_.place();
  const size_t first_pending = pending_parts_.size();
  scanner_.expect('[');
  const bool has_base = starts_name(scanner_.peek()) && scanner_.peek_name() != "WARP_SZ";
  pending_parts_.push_back(has_base ? parse_name() : Parsed{immediate({Type::u64, 0}), place});
  const int64_t offset = !has_base || scanner_.accept('+') ? parse_integer(scanner_) : 0;
  const bool is_image = offset == 0 && scanner_.peek() == ',';
  while (is_image && scanner_.accept(',')) {
    pending_parts_.push_back(scanner_.accept('{') ? parse_list(OperandKind::vector, '}') : parse_value());
  }
  scanner_.expect(']');
  if (form_->opcode == Opcode::ld) scanner_.accept_directive("unified");
  Parsed parsed = group(is_image ? OperandKind::image : OperandKind::address, place, first_pending);
  parsed.operand.offset = offset;
  return parsed;
}

// Makes one operand of the pending parts from `first_pending` on.
BodyParser::Parsed BodyParser::group(OperandKind kind, Place place, size_t first_pending) {
  Parsed parsed{.operand = {.kind = kind}, .place = place};
  parsed.first_part = parts_.size();
  parsed.part_count = pending_parts_.size() - first_pending;
  parts_.insert(parts_.end(), pending_parts_.end() - parsed.part_count, pending_parts_.end());
  pending_parts_.resize(first_pending);
  return parsed;
}

std::span<const BodyParser::Parsed> BodyParser::parts_of(const Parsed& parsed) const {
  return std::span(parts_).subspan(parsed.first_part, parsed.part_count);
}

}  // namespace cuvee::ptx
