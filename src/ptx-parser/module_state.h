// What a Module holds, for the parsers that fill it.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ptx-parser/module.h"

namespace cuvee::ptx {

struct ModuleSymbol {
  Place declared;
  Variable* variable = nullptr;
  Function* function = nullptr;
};

// An initialiser's use of a function's address. It is filled in last, because an .alias may still follow.
struct FunctionReference {
  Variable* holder = nullptr;
  std::string_view name;
  Relocation bytes;
};

struct Definition {
  std::string_view text;  // from the opening brace to the closing one
  std::unique_ptr<Body> body;
  bool declares = false;  // it may add symbols to the module, and cannot be parsed again
  std::optional<std::vector<const Function*>> callees;
};

struct Module::State {
  std::string text;
  std::string name;
  Version version;
  Target target;
  unsigned address_size = 32;

  std::deque<Variable> variables;
  std::deque<Function> functions;
  std::unordered_map<std::string_view, ModuleSymbol> symbols;
  std::map<uint32_t, std::string_view> files;
  std::vector<FunctionReference> function_references;
  uint64_t device_functions = 0;  // how many of the functions are not kernels
  uint64_t initializer_padding = 0;
  bool is_open = true;  // until the constructor returns, and the lists above are fixed

  // Guards the rest, which grows as bodies are parsed.
  std::mutex mutex;
  std::deque<Definition> definitions;  // of each function
  std::unordered_map<std::string_view, std::vector<Form>> forms;
  std::deque<std::string> made_names;
  std::optional<std::vector<const Function*>> address_taken;

  // Names that the text does not hold in one piece.
  std::string_view keep(std::string made) { return made_names.emplace_back(std::move(made)); }

  // A name is known from its first declaration on.
  const ModuleSymbol* find(std::string_view symbol, Place use) const {
    auto found = symbols.find(symbol);
    return found != symbols.end() && found->second.declared.offset <= use.offset ? &found->second : nullptr;
  }

  Place place_of(std::string_view part) const { return {static_cast<uint32_t>(part.data() - text.data())}; }
  Location locate(Place place) const;
  std::string describe(Place place, std::string_view message) const;

 private:
  mutable std::once_flag lines_indexed_;
  mutable std::vector<uint32_t> line_starts_;
};

// module_parser.cpp
void parse_module(Module::State& module);

// body_parser.cpp
std::unique_ptr<Body> parse_body(Module::State& module, const Function& function);

}  // namespace cuvee::ptx
