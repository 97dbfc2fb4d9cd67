#include "ptx-parser/names.h"

#include <functional>
#include <map>
#include <string>
#include <unordered_map>

#include "ptx-parser/lookup.h"

namespace cuvee::ptx {
namespace {

#define NAMED(name) #name,
#define SPELT(name, spelling) spelling,
constexpr std::string_view kOpcodeNames[] = {CUVEE_PTX_OPCODES(NAMED, SPELT)};
constexpr std::string_view kModNames[] = {CUVEE_PTX_MODS(NAMED, SPELT)};
constexpr std::string_view kSpaceNames[] = {"generic", "reg", "const", "global", "local", "param", "shared"};
static_assert(kModCount <= 256 && kOpcodeCount <= 256, "the enums have one byte");

struct SpecialInfo {
  std::string_view name;
  Type type;
  unsigned count;
};
#define SPECIAL(name, type, count) {#name, Type::type, count},
constexpr SpecialInfo kSpecials[] = {CUVEE_PTX_SPECIALS(SPECIAL)};

template <class Enum, unsigned kFirst, unsigned kEnd>
std::optional<Enum> find(std::string_view word) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, uint8_t> names;
    for (unsigned value = kFirst; value < kEnd; ++value) names.emplace(name_of(static_cast<Enum>(value)), value);
    return names;
  }();
  auto found = by_name.find(word);
  if (found == by_name.end()) return std::nullopt;
  return static_cast<Enum>(found->second);
}

std::map<std::string, SpecialName, std::less<>> spell_specials() {
  std::map<std::string, SpecialName, std::less<>> names;
  for (unsigned index = 0; index < kSpecialCount; ++index) {
    const auto special = static_cast<Special>(index);
    const SpecialInfo& info = kSpecials[index];
    if (info.count == 1 || info.count == 4) {
      names.emplace(info.name, SpecialName{special, 0, info.count == 4});
      continue;
    }
    for (unsigned number = 0; number < info.count; ++number) {
      const std::string digits = std::to_string(number);
      const std::string name = special == Special::pm_64 ? "pm" + digits + "_64" : std::string(info.name) + digits;
      names.emplace(name, SpecialName{special, number, false});
    }
  }
  return names;
}

}  // namespace

std::string_view name_of(Space space) { return kSpaceNames[static_cast<unsigned>(space)]; }
std::string_view name_of(Opcode opcode) { return kOpcodeNames[static_cast<unsigned>(opcode)]; }
std::string_view name_of(Mod mod) { return kModNames[static_cast<unsigned>(mod)]; }
std::string_view name_of(Special special) { return kSpecials[static_cast<unsigned>(special)].name; }
Type type_of(Special special) { return kSpecials[static_cast<unsigned>(special)].type; }

std::optional<Type> find_type(std::string_view word) { return find<Type, 1, kTypeCount>(word); }
std::optional<Mod> find_mod(std::string_view word) { return find<Mod, 0, kModCount>(word); }
std::optional<Opcode> find_opcode(std::string_view words) { return find<Opcode, 0, kOpcodeCount>(words); }

std::optional<Space> find_space(std::string_view word) {
  if (word == "shared::cta" || word == "shared::cluster") return Space::shared;
  if (word == "param::entry" || word == "param::func") return Space::param;
  return find<Space, 1, std::size(kSpaceNames)>(word);
}

std::optional<SpecialName> find_special(std::string_view name) {
  static const auto names = spell_specials();
  auto found = names.find(name);
  if (found == names.end()) return std::nullopt;
  return found->second;
}

}  // namespace cuvee::ptx
