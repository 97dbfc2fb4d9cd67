// Declarations and directives that occur both at a module's top level and in bodies.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "ptx-parser/module.h"
#include "ptx-parser/module_state.h"
#include "ptx-parser/scanner.h"

namespace cuvee::ptx {

struct Declarator {
  Variable variable;
  std::vector<uint64_t> dimensions;  // the first is 0 in x[]
  std::optional<uint32_t> range;     // N in x<N>
};

// Internal, if there is no linking directive.
Linkage parse_linkage(Scanner& scanner);

// From the state space to the type: what the names of one declaration share.
Variable parse_variable_type(Scanner& scanner, Linkage linkage);

// A name and its dimensions.
Declarator parse_declarator(Scanner& scanner, const Variable& type);

// The variables that a declarator stands for: one, or those of x<N>, which are counted in `generated`.
std::vector<Variable> expand(Scanner& scanner, Module::State& module, const Declarator& declarator,
                             uint64_t& generated);

struct Referent {
  const Variable* variable = nullptr;
  const Function* function = nullptr;
};
using SymbolFinder = std::function<Referent(std::string_view name, Place use)>;

// Parses `= value` if it follows, and checks that the variable then has a size, if it needs one.
void parse_initializer(Scanner& scanner, Module::State& module, const std::vector<uint64_t>& dimensions,
                       const SymbolFinder& find, Variable& variable);

// `(results) name (parameters)` and the directives that follow. `tuning` is null for a prototype.
std::string_view parse_signature(Scanner& scanner, bool is_kernel, Signature& signature, Tuning* tuning);

// Whether a call that suits one suits the other.
bool same_layout(const Signature& a, const Signature& b);

// After .entry or .func. It adds the function to the module, and skips its body if it has one.
void parse_function(Scanner& scanner, Module::State& module, Place start, Linkage linkage, bool is_kernel,
                    bool may_define);

// After .pragma. Says whether "nounroll" was among the strings.
bool parse_pragma(Scanner& scanner);

// After .loc.
SourceLine parse_source_line(Scanner& scanner);

// After .file.
std::pair<uint32_t, std::string_view> parse_file(Scanner& scanner);

}  // namespace cuvee::ptx
