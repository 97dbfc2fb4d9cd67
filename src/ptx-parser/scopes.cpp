#include "ptx-parser/scopes.h"

#include "ptx-parser/scanner.h"

namespace cuvee::ptx {

void Scopes::close() {
  while (entries_.size() > starts_.back()) {
    const Entry& entry = entries_.back();
    Names& names = entry.range ? ranges_ : names_;
    if (entry.shadowed == kNone) {
      names.erase(entry.name);
    } else {
      names[entry.name] = entry.shadowed;
    }
    entries_.pop_back();
  }
  starts_.pop_back();
}

bool Scopes::declare(std::string_view name, Meaning meaning) { return add({name, meaning}); }

bool Scopes::declare_registers(const Variable& variable, std::optional<uint32_t> range) {
  return add({variable.name, {OperandKind::reg, kNone, variable.vector_width}, variable.type, range});
}

bool Scopes::add(Entry entry) {
  auto [innermost, is_new] = (entry.range ? ranges_ : names_).try_emplace(entry.name, entries_.size());
  if (!is_new) {
    if (innermost->second >= starts_.back()) return false;
    entry.shadowed = innermost->second;
    innermost->second = entries_.size();
  }
  entries_.push_back(std::move(entry));
  return true;
}

uint32_t Scopes::allocate(const Entry& entry, std::string_view name) {
  const uint32_t first = registers_.size();
  for (uint32_t element = 0; element < entry.meaning.vector_width; ++element) registers_.push_back({name, entry.type});
  return first;
}

Meaning Scopes::find(std::string_view name) {
  const auto exact = names_.find(name);
  const uint32_t named = exact == names_.end() ? kNone : exact->second;

  constexpr size_t kMostDigits = 9;
  uint32_t number = 0;
  size_t length = name.size();
  for (uint32_t scale = 1; is_digit(name[length - 1]) && name.size() - length < kMostDigits; scale *= 10) {
    number += (name[--length] - '0') * scale;
  }
  const auto prefix = length < name.size() ? ranges_.find(name.substr(0, length)) : ranges_.end();
  uint32_t ranged = prefix == ranges_.end() ? kNone : prefix->second;
  while (ranged != kNone && number >= *entries_[ranged].range) ranged = entries_[ranged].shadowed;

  if (ranged != kNone && (named == kNone || ranged > named)) {
    Entry& entry = entries_[ranged];
    if (number >= entry.allocated.size()) entry.allocated.resize(number + 1, kNone);
    if (entry.allocated[number] == kNone) entry.allocated[number] = allocate(entry, name);
    return {OperandKind::reg, entry.allocated[number], entry.meaning.vector_width};
  }
  if (named == kNone) return {};
  Entry& entry = entries_[named];
  if (entry.meaning.index == kNone) entry.meaning.index = allocate(entry, name);
  return entry.meaning;
}

std::optional<uint32_t> Scopes::find_label_in_innermost(std::string_view name) const {
  const auto found = names_.find(name);
  if (found == names_.end() || found->second < starts_.back()) return std::nullopt;
  const Meaning& meaning = entries_[found->second].meaning;
  return meaning.kind == OperandKind::label ? std::optional(meaning.index) : std::nullopt;
}

}  // namespace cuvee::ptx
