#pragma once

#include <string>

namespace cuvee {

// A kernel's name as its C++ source has it, with its parameters. Any other name stays as it is.
std::string demangle(const std::string& name);

// The same without its result and parameters, as in maths::scale<float>.
std::string short_name(const std::string& name);

}  // namespace cuvee
