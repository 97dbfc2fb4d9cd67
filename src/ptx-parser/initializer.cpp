// Evaluates a variable's initialiser into bytes and relocations.
#include <bit>
#include <span>

#include "ptx-parser/bounds.h"
#include "ptx-parser/constant.h"
#include "ptx-parser/declaration.h"

namespace cuvee::ptx {
namespace {

class InitializerParser {
 public:
  InitializerParser(Scanner& scanner, Module::State& module, const SymbolFinder& find, Variable& variable)
      : scanner_(scanner), module_(module), find_(find), variable_(variable), width_(byte_size(variable.type)) {}

  // Returns the size of the whole, which for x[] depends on the number of elements.
  uint64_t parse(std::span<const uint64_t> dimensions, uint64_t offset) {
    if (dimensions.empty()) {
      parse_scalar(offset);
      return width_;
    }
    uint64_t stride = width_;
    for (uint64_t dimension : dimensions.subspan(1)) stride *= dimension;
    const uint64_t limit = dimensions[0] > 0 ? dimensions[0] : kMaxVariableSize / stride;
    uint64_t count = 0;
    scanner_.expect('{');
    if (scanner_.peek() != '}') {
      do {
        if (count == limit) scanner_.error(scanner_.place(), "{} has too many initial values", variable_.name);
        parse(dimensions.subspan(1), offset + stride * count++);
      } while (scanner_.accept(','));
    }
    scanner_.expect('}');
    return stride * (dimensions[0] > 0 ? dimensions[0] : count);
  }

  void parse_fields() {
    scanner_.expect('{');
    do {
      Variable::Field& field = variable_.fields.emplace_back(Variable::Field{scanner_.name()});
      scanner_.expect('=');
      const char* end = scanner_.position();
      while (continues_name(*end)) ++end;
      field.value = {scanner_.position(), end};
      if (field.value.empty()) scanner_.unexpected("a value");
      scanner_.skip(field.value);
    } while (scanner_.accept(','));
    scanner_.expect('}');
  }

 private:
  bool at_address() const { return starts_name(scanner_.peek()) && scanner_.peek_name() != "WARP_SZ"; }

  void parse_scalar(uint64_t offset) {
    const Place place = scanner_.place();
    if (at_address()) {
      if (is_float(variable_.type) || width_ < 4 || width_ > 8) {
        scanner_.error(place, "a .{} cannot hold an address", name_of(variable_.type));
      }
      parse_address({.offset = offset, .size = static_cast<uint8_t>(width_)});
      return;
    }
    const Constant constant = parse_constant(scanner_);
    if (scanner_.accept('(')) {
      parse_masked(place, constant.bits, offset);
      scanner_.expect(')');
      return;
    }
    Type type = variable_.type;
    if (is_float(constant.type) && type == Type::b32) type = Type::f32;
    if (is_float(constant.type) && type == Type::b64) type = Type::f64;
    const auto bits = convert(constant, type);
    if (!bits) scanner_.error(place, "this value does not suit type .{}", name_of(variable_.type));
    store(offset, *bits);
  }

  void parse_masked(Place place, uint64_t mask, uint64_t offset) {
    const int shift = std::countr_zero(mask);
    if (mask == 0 || shift % 8 != 0 || mask >> shift != 0xff) scanner_.error(place, "a mask must select one byte");
    if (at_address()) {
      parse_address({.offset = offset, .size = 1, .first_byte = static_cast<uint8_t>(shift / 8)});
    } else {
      store(offset, (parse_integer(scanner_) & mask) >> shift);
    }
  }

  void parse_address(Relocation relocation) {
    Place place = scanner_.place();
    std::string_view name = scanner_.name();
    if (name == "generic" && scanner_.accept('(')) {
      relocation.generic = true;
      place = scanner_.place();
      name = scanner_.name();
      scanner_.expect(')');
    }
    if (scanner_.accept('+')) relocation.addend = parse_integer(scanner_);
    store(relocation.offset, 0);

    const Referent symbol = find_(name, place);
    if (symbol.function) {
      module_.function_references.push_back({&variable_, name, relocation});
    } else if (!symbol.variable) {
      scanner_.error(place, "{} is not declared", name);
    } else if (symbol.variable->space != Space::global && symbol.variable->space != Space::constant) {
      scanner_.error(place, "an initialiser can only hold the address of a .global or .const variable");
    } else {
      relocation.target = symbol.variable;
      variable_.relocations.push_back(relocation);
    }
  }

  // Values come in the order of their offsets.
  void store(uint64_t offset, uint64_t bits) {
    std::string& bytes = variable_.initializer;
    if (offset > bytes.size()) {
      module_.initializer_padding += offset - bytes.size();
      if (module_.initializer_padding > kMaxInitializerPadding) {
        scanner_.error(scanner_.place(), "initialisers may leave out at most {} bytes before a value",
                       kMaxInitializerPadding);
      }
      bytes.resize(offset);
    }
    for (unsigned byte = 0; byte < width_; ++byte, bits >>= 8) bytes.push_back(static_cast<char>(bits));
  }

  Scanner& scanner_;
  Module::State& module_;
  const SymbolFinder& find_;
  Variable& variable_;
  unsigned width_;
};

}  // namespace

void parse_initializer(Scanner& scanner, Module::State& module, const std::vector<uint64_t>& dimensions,
                       const SymbolFinder& find, Variable& variable) {
  const Place place = scanner.place();
  if (scanner.accept('=')) {
    if (variable.is_extern()) scanner.error(place, "an .extern variable cannot have an initialiser");
    if (variable.space != Space::global && variable.space != Space::constant) {
      scanner.error(place, "a variable in .{} cannot have an initialiser", name_of(variable.space));
    }
    InitializerParser parser(scanner, module, find, variable);
    if (is_opaque(variable.type)) {
      parser.parse_fields();
    } else {
      std::vector<uint64_t> nesting = dimensions;
      if (variable.vector_width > 1) nesting.push_back(variable.vector_width);
      variable.size = parser.parse(nesting, 0);
      variable.is_unsized = false;
    }
  }
  if (variable.is_unsized && !variable.is_extern()) {
    scanner.error(variable.place, "{} needs a size, an initialiser or .extern", variable.name);
  }
}

}  // namespace cuvee::ptx
