// Parses a module's top level.
#include <charconv>
#include <cstring>

#include "ptx-parser/constant.h"
#include "ptx-parser/declaration.h"
#include "ptx-parser/module_state.h"
#include "ptx-parser/skim.h"

namespace cuvee::ptx {
namespace {

class ModuleParser {
 public:
  explicit ModuleParser(Module::State& module) : module_(module), scanner_(module, {}) {}

  void parse() {
    parse_version();
    if (!scanner_.accept_directive("target")) scanner_.unexpected(".target");
    parse_target();
    while (scanner_.peek() != 0) parse_statement();
    parse_bodies_that_declare();
    fill_in_function_addresses();
    module_.is_open = false;
  }

 private:
  // Any version will do: whatever a newer one adds is refused where it is used.
  void parse_version() {
    if (!scanner_.accept_directive("version")) scanner_.unexpected(".version");
    const char* end = module_.text.data() + module_.text.size();
    auto result = std::from_chars(scanner_.position(), end, module_.version.major);
    const bool has_major = result.ec == std::errc() && *result.ptr == '.';
    if (has_major) result = std::from_chars(result.ptr + 1, end, module_.version.minor);
    if (!has_major || result.ec != std::errc()) scanner_.unexpected("a version such as 8.0");
    scanner_.move_to(result.ptr);
    // Before there was .address_size, addresses were as wide as the host's.
    if (module_.version.major * 10 + module_.version.minor < 23) module_.address_size = 64;
  }

  void parse_target() {
    Target& target = module_.target;
    const Place start = scanner_.place();
    do {
      const Place place = scanner_.place();
      const std::string_view name = scanner_.name();
      if (name == "debug") {
        target.debug = true;
      } else if (name == "texmode_independent" || name == "texmode_unified") {
        target.texmode_independent = name == "texmode_independent";
      } else if (name != "map_f64_to_f32" && !read_architecture(name)) {
        scanner_.error(place, "unknown target {}", name);
      }
    } while (scanner_.accept(','));
    if (target.sm == 0) scanner_.error(start, "the target needs an architecture such as sm_75");
  }

  bool read_architecture(std::string_view name) {
    if (!name.starts_with("sm_") && !name.starts_with("compute_")) return false;
    const char* end = name.data() + name.size();
    const auto result = std::from_chars(name.data() + name.find('_') + 1, end, module_.target.sm);
    const std::string_view suffix(result.ptr, end);
    module_.target.suffix = suffix.empty() ? '\0' : suffix[0];
    return result.ec == std::errc() && (suffix.empty() || suffix == "a" || suffix == "f");
  }

  void parse_statement() {
    const Place place = scanner_.place();
    if (scanner_.looking_at("@@DWARF")) {
      scanner_.move_to(strchrnul(scanner_.position(), '\n'));
    } else if (scanner_.accept_directive("target")) {
      parse_target();
    } else if (scanner_.accept_directive("address_size")) {
      module_.address_size = parse_count(scanner_, "an address size");
      if (module_.address_size != 32 && module_.address_size != 64)
        scanner_.error(place, "addresses have 32 or 64 bits");
    } else if (scanner_.accept_directive("file")) {
      module_.files.insert(parse_file(scanner_));
    } else if (scanner_.accept_directive("loc")) {
      parse_source_line(scanner_);
    } else if (scanner_.accept_directive("section")) {
      scanner_.accept('.');
      scanner_.name();
      skip_block(scanner_);
    } else if (scanner_.accept_directive("pragma")) {
      parse_pragma(scanner_);
    } else if (scanner_.accept_directive("alias")) {
      parse_alias();
    } else {
      const Linkage linkage = parse_linkage(scanner_);
      const bool is_kernel = scanner_.accept_directive("entry");
      if (is_kernel || scanner_.accept_directive("func")) {
        parse_function(scanner_, module_, place, linkage, is_kernel, /*may_define=*/true);
      } else {
        parse_variables(linkage);
      }
    }
  }

  ModuleSymbol& parse_device_function_name() {
    const Place place = scanner_.place();
    const std::string_view name = scanner_.name();
    auto found = module_.symbols.find(name);
    if (found == module_.symbols.end() || !found->second.function || found->second.function->is_kernel) {
      scanner_.error(place, "{} is not a device function", name);
    }
    return found->second;
  }

  void parse_alias() {
    const Place place = scanner_.place();
    ModuleSymbol& alias = parse_device_function_name();
    scanner_.expect(',');
    Function* target = parse_device_function_name().function;
    scanner_.expect(';');
    if (alias.function->has_body || !same_layout(*alias.function, *target)) {
      scanner_.error(place, "an alias has no body, and the parameters of its target");
    }
    alias.function = target;
  }

  void parse_variables(Linkage linkage) {
    const Variable type = parse_variable_type(scanner_, linkage);
    if (type.space == Space::reg || type.space == Space::local || type.space == Space::param) {
      scanner_.error(type.place, "a variable in .{} must be declared in a function", name_of(type.space));
    }
    if (linkage == Linkage::common && type.space != Space::global) {
      scanner_.error(type.place, "only .global can be .common");
    }
    const SymbolFinder find = [this](std::string_view name, Place use) {
      const ModuleSymbol* symbol = module_.find(name, use);
      return symbol ? Referent{symbol->variable, symbol->function} : Referent();
    };
    do {
      const Declarator declarator = parse_declarator(scanner_, type);
      for (Variable& variable : expand(scanner_, module_, declarator, generated_names_)) {
        parse_initializer(scanner_, module_, declarator.dimensions, find, declare(variable));
      }
    } while (scanner_.accept(','));
    scanner_.expect(';');
  }

  // Returns the variable that an initialiser belongs to.
  Variable& declare(Variable& variable) {
    auto [entry, is_new] = module_.symbols.try_emplace(variable.name, ModuleSymbol{variable.place});
    Variable*& known = entry->second.variable;
    if (is_new) {
      variable.index = module_.variables.size();
      known = &module_.variables.emplace_back(variable);
      return *known;
    }
    if (!known || (!known->is_extern() && !variable.is_extern())) {
      scanner_.error(variable.place, "{} is already defined", variable.name);
    }
    const bool sizes_differ = known->size != variable.size && !known->is_unsized && !variable.is_unsized;
    if (known->space != variable.space || sizes_differ) {
      scanner_.error(variable.place, "{} was declared differently before", variable.name);
    }
    if (variable.is_extern()) return variable;
    variable.index = known->index;
    *known = variable;
    return *known;
  }

  // The lists of variables and functions must be whole before anyone sees them.
  void parse_bodies_that_declare() {
    for (size_t index = 0; index < module_.functions.size(); ++index) {
      Definition& definition = module_.definitions[index];
      if (!definition.text.empty() && may_declare_module_symbols(definition.text)) {
        definition.declares = true;
        definition.body = parse_body(module_, module_.functions[index]);
      }
    }
  }

  void fill_in_function_addresses() {
    for (const auto& [holder, name, bytes] : module_.function_references) {
      const uint64_t address = module_.symbols.at(name).function->address + bytes.addend;
      for (unsigned byte = 0; byte < bytes.size; ++byte) {
        holder->initializer[bytes.offset + byte] = static_cast<char>(address >> (8 * (bytes.first_byte + byte)));
      }
    }
  }

  Module::State& module_;
  Scanner scanner_;
  uint64_t generated_names_ = 0;
};

}  // namespace

void parse_module(Module::State& module) { ModuleParser(module).parse(); }

}  // namespace cuvee::ptx
