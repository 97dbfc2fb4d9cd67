#include "ptx-parser/declaration.h"

#include <algorithm>
#include <bit>

#include "ptx-parser/bounds.h"
#include "ptx-parser/constant.h"
#include "ptx-parser/lookup.h"
#include "ptx-parser/skim.h"

namespace cuvee::ptx {
namespace {

bool is_fundamental(Type type) {
  if (type == Type::u16x2 || type == Type::s16x2) return false;
  if (is_float(type)) return type == Type::f16 || type == Type::f16x2 || type == Type::f32 || type == Type::f64;
  if (is_bits(type)) return type == bits_type(bit_size(type));
  return type == Type::pred || bit_size(type) >= 8;
}

uint32_t parse_alignment(Scanner& scanner) {
  const Place place = scanner.place();
  const uint64_t alignment = parse_count(scanner, "an alignment", kMaxAlignment);
  if (!std::has_single_bit(alignment)) scanner.error(place, "an alignment must be a power of two");
  return alignment;
}

// After .attribute. Says whether .managed was among them.
bool parse_attributes(Scanner& scanner) {
  bool is_managed = false;
  scanner.expect('(');
  do {
    if (scanner.accept_directive("managed")) {
      is_managed = true;
    } else if (scanner.accept_directive("unified")) {
      scanner.expect('(');
      parse_integer(scanner);
      scanner.expect(',');
      parse_integer(scanner);
      scanner.expect(')');
    } else {
      scanner.unexpected(".managed or .unified");
    }
  } while (scanner.accept(','));
  scanner.expect(')');
  return is_managed;
}

Variable::Pointee parse_pointee(Scanner& scanner) {
  Variable::Pointee pointee;
  const std::string_view word = scanner.peek_directive();
  if (auto space = find_space(word); space && space != Space::reg && space != Space::param) {
    pointee.space = *space;
    scanner.skip(word);
  }
  if (scanner.accept_directive("align")) pointee.alignment = parse_alignment(scanner);
  return pointee;
}

void check_variable_type(const Scanner& scanner, const Variable& variable) {
  const Place place = variable.place;
  if (!is_fundamental(variable.type)) scanner.error(place, "a variable cannot have type .{}", name_of(variable.type));
  if (variable.type == Type::pred && variable.space != Space::reg)
    scanner.error(place, "a predicate must be a register");
  if (variable.vector_width > 1 && (variable.type == Type::pred || variable.size > 16)) {
    scanner.error(place, "a vector holds at most 128 bits, and no predicates");
  }
  if (variable.is_managed && variable.space != Space::global) scanner.error(place, "only .global can be .managed");
  if (is_opaque(variable.type) && variable.space != Space::global && variable.space != Space::param) {
    scanner.error(place, "a .{} must be in .global or .param", name_of(variable.type));
  }
}

std::vector<Variable> parse_parameters(Scanner& scanner, Variable::Owner owner, bool is_kernel) {
  std::vector<Variable> parameters;
  if (!scanner.accept('(') || scanner.accept(')')) return parameters;
  do {
    const Declarator declarator = parse_declarator(scanner, parse_variable_type(scanner, Linkage::internal));
    Variable& parameter = parameters.emplace_back(declarator.variable);
    parameter.owner = owner;
    parameter.index = parameters.size() - 1;
    if (declarator.range) scanner.error(parameter.place, "a parameter cannot be a range of names");
    if (parameter.space != Space::param && (is_kernel || parameter.space != Space::reg)) {
      scanner.error(parameter.place, "this parameter cannot be in .{}", name_of(parameter.space));
    }
    if (parameter.is_unsized && (is_kernel || owner == Variable::Owner::result || scanner.peek() != ')')) {
      scanner.error(parameter.place, "only the last parameter of a device function may have no size");
    }
  } while (scanner.accept(','));
  scanner.expect(')');
  return parameters;
}

Dimensions parse_dimensions(Scanner& scanner) {
  Dimensions dimensions = {1, 1, 1};
  const Place place = scanner.place();
  size_t count = 0;
  do {
    dimensions[count++] = parse_count(scanner, "a dimension");
  } while (count < dimensions.size() && scanner.accept(','));
  if (std::ranges::count(dimensions, 0U) > 0) scanner.error(place, "a dimension cannot be 0");
  return dimensions;
}

bool parse_tuning(Scanner& scanner, Tuning& tuning) {
  if (scanner.accept_directive("maxntid")) {
    tuning.maxntid = parse_dimensions(scanner);
  } else if (scanner.accept_directive("reqntid")) {
    tuning.reqntid = parse_dimensions(scanner);
  } else if (scanner.accept_directive("reqnctapercluster")) {
    tuning.reqnctapercluster = parse_dimensions(scanner);
  } else if (scanner.accept_directive("minnctapersm") || scanner.accept_directive("maxnctapersm")) {
    tuning.minnctapersm = parse_count(scanner, "a number of blocks");
  } else if (scanner.accept_directive("maxnreg")) {
    tuning.maxnreg = parse_count(scanner, "a number of registers");
  } else if (scanner.accept_directive("maxclusterrank")) {
    tuning.maxclusterrank = parse_count(scanner, "a number of blocks");
  } else if (scanner.accept_directive("explicitcluster")) {
    tuning.explicitcluster = true;
  } else if (scanner.accept_directive("blocksareclusters")) {
    tuning.blocksareclusters = true;
  } else {
    return false;
  }
  return true;
}

// Gives a kernel's parameters their offsets, and a device function's their registers.
void lay_out(const Scanner& scanner, Function& function) {
  uint32_t registers = 0;
  for (auto* list : {&function.returns, &function.params}) {
    for (Variable& variable : *list) {
      if (variable.space != Space::reg) continue;
      variable.first_register = registers;
      registers += variable.vector_width;
    }
  }
  if (!function.is_kernel) return;
  for (Variable& parameter : function.params) {
    const uint64_t offset = (function.param_size + parameter.alignment - 1) & ~(parameter.alignment - 1);
    if (offset + parameter.size > kMaxKernelParamSize) {
      scanner.error(parameter.place, "a kernel's parameters may have at most {} bytes", kMaxKernelParamSize);
    }
    parameter.offset = offset;
    function.param_size = offset + parameter.size;
  }
}

}  // namespace

bool same_layout(const Signature& a, const Signature& b) {
  const auto same = [](const Variable& x, const Variable& y) { return x.size == y.size && x.space == y.space; };
  return std::ranges::equal(a.returns, b.returns, same) && std::ranges::equal(a.params, b.params, same);
}

Linkage parse_linkage(Scanner& scanner) {
  if (scanner.accept_directive("visible")) return Linkage::visible;
  if (scanner.accept_directive("extern")) return Linkage::external;
  if (scanner.accept_directive("weak")) return Linkage::weak;
  return scanner.accept_directive("common") ? Linkage::common : Linkage::internal;
}

Variable parse_variable_type(Scanner& scanner, Linkage linkage) {
  Variable variable{.place = scanner.place(), .space = Space::generic, .linkage = linkage};
  for (std::string_view word = scanner.peek_directive(); !word.empty(); word = scanner.peek_directive()) {
    const Place place = scanner.place();
    scanner.skip(word);
    if (auto space = find_space(word); space && variable.space == Space::generic) {
      variable.space = *space;
    } else if (auto type = find_type(word); type && variable.type == Type::none) {
      variable.type = *type;
    } else if (word == "align") {
      variable.alignment = parse_alignment(scanner);
    } else if (word == "v2" || word == "v4") {
      variable.vector_width = word[1] - '0';
    } else if (word == "attribute") {
      variable.is_managed |= parse_attributes(scanner);
    } else if (word == "ptr" && variable.space == Space::param) {
      variable.pointee = parse_pointee(scanner);
    } else {
      scanner.error(place, "unexpected .{}", word);
    }
  }
  if (variable.space == Space::generic) scanner.unexpected("a declaration with a state space");
  if (variable.type == Type::none) scanner.unexpected("a type");
  variable.size = uint64_t{byte_size(variable.type)} * variable.vector_width;
  variable.alignment = std::max<uint32_t>(variable.alignment, variable.size);
  check_variable_type(scanner, variable);
  return variable;
}

Declarator parse_declarator(Scanner& scanner, const Variable& type) {
  Declarator declarator{type};
  Variable& variable = declarator.variable;
  variable.place = scanner.place();
  variable.name = scanner.name();
  if (scanner.accept('<')) {
    declarator.range = parse_count(scanner, "the number of names", kMaxRegisters);
    scanner.expect('>');
    return declarator;
  }
  while (scanner.accept('[')) {
    const uint64_t count = scanner.peek() == ']' ? 0 : parse_integer(scanner);
    if (count == 0 && variable.is_array) scanner.error(variable.place, "only the first dimension may be left out");
    if (count > kMaxVariableSize / variable.size || declarator.dimensions.size() == kMaxNesting) {
      scanner.error(variable.place, "a variable may have at most {} bytes and {} dimensions", kMaxVariableSize,
                    kMaxNesting);
    }
    scanner.expect(']');
    variable.is_array = true;
    variable.is_unsized |= count == 0;
    variable.size *= std::max<uint64_t>(count, 1);
    declarator.dimensions.push_back(count);
  }
  if (variable.is_unsized) variable.size = 0;
  if (variable.is_array && variable.space == Space::reg) scanner.error(variable.place, "a register cannot be an array");
  return declarator;
}

std::vector<Variable> expand(Scanner& scanner, Module::State& module, const Declarator& declarator,
                             uint64_t& generated) {
  if (!declarator.range) return {declarator.variable};
  generated += *declarator.range;
  if (generated > kMaxGeneratedNames) {
    scanner.error(declarator.variable.place, "ranges may stand for at most {} names", kMaxGeneratedNames);
  }
  if (scanner.peek() == '=') scanner.error(scanner.place(), "a range of names cannot have an initialiser");
  std::vector<Variable> variables(*declarator.range, declarator.variable);
  for (size_t number = 0; number < variables.size(); ++number) {
    variables[number].name = module.keep(cuvee::format("{}{}", declarator.variable.name, number));
  }
  return variables;
}

std::string_view parse_signature(Scanner& scanner, bool is_kernel, Signature& signature, Tuning* tuning) {
  if (!is_kernel) signature.returns = parse_parameters(scanner, Variable::Owner::result, false);
  const std::string_view name = scanner.name();
  signature.params = parse_parameters(scanner, Variable::Owner::parameter, is_kernel);
  for (;;) {
    const Place place = scanner.place();
    if (!is_kernel && scanner.accept_directive("noreturn")) {
      if (!signature.returns.empty()) scanner.error(place, "a .noreturn function cannot have results");
      signature.is_noreturn = true;
    } else if (scanner.accept_directive("abi_preserve") || scanner.accept_directive("abi_preserve_control")) {
      parse_count(scanner, "a number of registers");
    } else if (tuning && scanner.accept_directive("pragma")) {
      parse_pragma(scanner);
    } else if (!is_kernel || !parse_tuning(scanner, *tuning)) {
      return name;
    }
  }
}

void parse_function(Scanner& scanner, Module::State& module, Place start, Linkage linkage, bool is_kernel,
                    bool may_define) {
  if (scanner.accept_directive("attribute")) parse_attributes(scanner);
  Function function;
  function.name = parse_signature(scanner, is_kernel, function, &function.tuning);
  function.place = module.place_of(function.name);
  function.linkage = linkage;
  function.is_kernel = is_kernel;
  function.has_body = may_define && scanner.peek() == '{';
  lay_out(scanner, function);
  if (function.tuning.maxntid && function.tuning.reqntid) {
    scanner.error(function.place, "a kernel cannot have both .maxntid and .reqntid");
  }

  std::string_view body;
  if (function.has_body) {
    if (linkage == Linkage::external) scanner.error(function.place, "an .extern function cannot have a body");
    body = skip_block(scanner);
    function.text = {module.text.data() + start.offset, body.data() + body.size()};
  } else if (!scanner.accept(';') && scanner.peek() != '.' && scanner.peek() != 0) {
    scanner.unexpected("a body or ';'");
  }

  auto [entry, is_new] = module.symbols.try_emplace(function.name, ModuleSymbol{function.place});
  Function*& known = entry->second.function;
  if (is_new) {
    known = &module.functions.emplace_back();
    known->index = module.definitions.size();
    module.definitions.emplace_back();
    // Leaving kernels out of a module, as a dump does, moves no other function.
    known->address = is_kernel ? uint64_t{known->index} * 32 + 16 : ++module.device_functions * 32;
  } else if (!known || (known->has_body && function.has_body)) {
    scanner.error(function.place, "{} is already defined", function.name);
  } else if (known->is_kernel != is_kernel || !same_layout(*known, function)) {
    scanner.error(function.place, "{} was declared differently before", function.name);
  } else if (!function.has_body) {
    return;
  }
  function.index = known->index;
  function.address = known->address;
  module.definitions[function.index].text = body;
  *known = std::move(function);
}

bool parse_pragma(Scanner& scanner) {
  bool nounroll = false;
  do {
    nounroll |= scanner.string() == "nounroll";
  } while (scanner.accept(','));
  scanner.expect(';');
  return nounroll;
}

SourceLine parse_source_line(Scanner& scanner) {
  const auto parse_place = [&] {
    SourceLine line;
    line.file = parse_count(scanner, "a file number");
    line.line = parse_count(scanner, "a line");
    line.column = parse_count(scanner, "a column");
    return line;
  };
  const SourceLine line = parse_place();
  while (scanner.accept(',')) {
    if (scanner.accept_name("inlined_at")) {
      parse_place();
    } else if (scanner.accept_name("function_name")) {
      scanner.accept('.');  // of a section's name
      scanner.name();
      if (scanner.accept('+')) parse_count(scanner, "an offset");
    } else {
      scanner.unexpected("function_name or inlined_at");
    }
  }
  return line;
}

std::pair<uint32_t, std::string_view> parse_file(Scanner& scanner) {
  const uint32_t number = parse_count(scanner, "a file number");
  std::string_view name = scanner.string();
  // LLVM may write the folder and the name apart.
  if (scanner.peek() == '"') name = scanner.string();
  while (scanner.accept(',')) parse_count(scanner, "a time or a size", UINT64_MAX);
  return {number, name};
}

}  // namespace cuvee::ptx
