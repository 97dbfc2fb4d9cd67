#include "ptx-parser/skim.h"

#include <algorithm>
#include <cstring>

#include "ptx-parser/module_state.h"

namespace cuvee::ptx {
namespace {

// Outside a call, a function's name can only be the source of a mov, so it follows a comma.
void mark_named_functions(const Module::State& module, std::string_view body, std::vector<bool>& taken) {
  Scanner scanner(module, module.place_of(body));
  const char* end = body.data() + body.size();
  bool in_call = false;
  while (scanner.position() < end) {
    const std::string_view name = scanner.peek_name();
    if (!name.empty()) {
      in_call |= name == "call";
      scanner.skip(name);
    } else if (scanner.peek() == '"') {
      scanner.string();
    } else if (scanner.accept(',')) {
      const ModuleSymbol* symbol = in_call ? nullptr : module.find(scanner.peek_name(), scanner.place());
      if (symbol && symbol->function) taken[symbol->function->index] = true;
    } else {
      // A label ends in a colon, and may be named "call".
      if (scanner.peek() == ';' || scanner.peek() == ':') in_call = false;
      scanner.move_to(scanner.position() + 1);
    }
  }
}

}  // namespace

std::string_view skip_block(Scanner& scanner) {
  const Place start = scanner.place();
  const char* begin = scanner.position();
  if (*begin != '{') scanner.unexpected("'{'");
  const char* at = begin + 1;
  for (size_t depth = 1; depth > 0;) {
    at += std::strcspn(at, "{}/\"");
    if (*at == 0) scanner.error(start, "this brace is never closed");
    depth += (*at == '{') - (*at == '}');
    const char* next = *at == '"' ? end_of_string(at) : starts_comment(at) ? end_of_comment(at) : at + 1;
    if (!next) {
      // Reading the token reports what is wrong with it.
      scanner.move_to(at);
      scanner.string();
    }
    at = next;
  }
  scanner.move_to(at);
  return {begin, at};
}

bool may_declare_module_symbols(std::string_view body) {
  const char* end = body.data() + body.size();
  for (std::string_view directive : {".global", ".const", ".func"}) {
    const char* at = body.data();
    while ((at = static_cast<const char*>(memmem(at, end - at, directive.data(), directive.size())))) {
      const std::string_view before = body.substr(0, at - body.data());
      const bool follows_linkage = before.ends_with(".extern") || before.ends_with(".visible");
      if (!continues_name(before.back()) || follows_linkage) return true;
      at += directive.size();
    }
  }
  return false;
}

std::vector<const Function*> find_callees(const Module::State& module, std::string_view body) {
  constexpr std::string_view kCall = "call";
  std::vector<const Function*> callees;
  const char* end = body.data() + body.size();
  const char* at = body.data();
  while ((at = static_cast<const char*>(memmem(at, end - at, kCall.data(), kCall.size())))) {
    for (at += kCall.size(); at < end && *at != ';';) {
      const std::string_view name(at, std::find_if_not(at + 1, end, continues_name));
      const ModuleSymbol* symbol = starts_name(*at) ? module.find(name, module.place_of(name)) : nullptr;
      if (symbol && symbol->function) callees.push_back(symbol->function);
      at += starts_name(*at) ? name.size() : 1;
    }
  }
  return callees;
}

std::vector<const Function*> find_address_taken(const Module::State& module) {
  std::vector<const Function*> functions;
  if (std::ranges::all_of(module.functions, &Function::is_kernel)) return functions;
  std::vector<bool> taken(module.functions.size());
  for (const FunctionReference& reference : module.function_references) {
    taken[module.symbols.at(reference.name).function->index] = true;
  }
  for (const Definition& definition : module.definitions) {
    if (!definition.text.empty()) mark_named_functions(module, definition.text, taken);
  }
  for (const Function& function : module.functions) {
    if (taken[function.index] && !function.is_kernel) functions.push_back(&function);
  }
  return functions;
}

}  // namespace cuvee::ptx
