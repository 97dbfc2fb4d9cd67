// From spellings, without a leading dot or percent sign, to what they name.
#pragma once

#include <optional>
#include <string_view>

#include "ptx-parser/names.h"

namespace cuvee::ptx {

std::optional<Type> find_type(std::string_view word);
std::optional<Mod> find_mod(std::string_view word);
std::optional<Opcode> find_opcode(std::string_view words);
std::optional<Space> find_space(std::string_view word);  // also with ::cta and the like

struct SpecialName {
  Special special{};
  unsigned number = 0;
  bool is_vector = false;
};
std::optional<SpecialName> find_special(std::string_view name);

}  // namespace cuvee::ptx
