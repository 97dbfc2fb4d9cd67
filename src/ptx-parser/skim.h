// What can be learnt about bodies without parsing them.
#pragma once

#include <string_view>
#include <vector>

#include "ptx-parser/module.h"
#include "ptx-parser/scanner.h"

namespace cuvee::ptx {

// Moves from an opening brace past its closing one, and returns the text from the one to the other.
std::string_view skip_block(Scanner& scanner);

// False only if the body declares no function and no .global or .const variable.
bool may_declare_module_symbols(std::string_view body);

// The functions that a body calls by name, and any that a comment seems to call.
std::vector<const Function*> find_callees(const Module::State& module, std::string_view body);

std::vector<const Function*> find_address_taken(const Module::State& module);

}  // namespace cuvee::ptx
