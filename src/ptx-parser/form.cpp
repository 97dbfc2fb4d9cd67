// Reads the table's notation, matches spellings against it, and enumerates it.
#include "ptx-parser/form.h"

#include <algorithm>
#include <charconv>
#include <deque>
#include <set>

#include "ptx-parser/form_table.h"
#include "ptx-parser/lookup.h"
#include "support/error.h"

namespace cuvee::ptx {
namespace {

using Words = std::vector<std::string_view>;

// A place for one modifier.
struct Slot {
  Words choices;
  bool optional = false;
};

// A row has one pattern, or two if it has an optional group of several words.
using Pattern = std::vector<Slot>;

struct Row {
  std::string_view operands;
  std::vector<Pattern> patterns;
};

void add_choices(std::string_view text, Words& choices) {
  for (std::string_view word : split(text, '|')) {
    auto set = std::ranges::find(word_sets(), word, &WordSet::name);
    if (set == word_sets().end()) {
      choices.push_back(word);
    } else {
      add_choices(set->words, choices);
    }
  }
}

std::vector<Pattern> read_patterns(std::string_view text) {
  std::vector<Pattern> patterns(1);
  while (!text.empty()) {
    const bool optional = text[0] == '{';
    const size_t end = std::min(text.find(optional ? '}' : '{'), text.size());
    const Words words = split(text.substr(optional, end - optional), '.');
    text.remove_prefix(end + optional);

    const bool is_group = optional && words.size() > 1;
    const std::vector<Pattern> without = is_group ? patterns : std::vector<Pattern>();
    for (std::string_view word : words) {
      Slot slot{.optional = optional && !is_group};
      add_choices(word, slot.choices);
      for (Pattern& pattern : patterns) pattern.push_back(slot);
    }
    patterns.insert(patterns.begin(), without.begin(), without.end());
  }
  return patterns;
}

// Removes the longest opcode from the front of `text`.
std::optional<Opcode> take_opcode(std::string_view& text) {
  constexpr size_t kLongestOpcode = 32;
  for (size_t end = std::min(text.size(), kLongestOpcode); end > 0; --end) {
    if (end < text.size() && text[end] != '.' && text[end] != '|' && text[end] != '{') continue;
    if (auto opcode = find_opcode(text.substr(0, end))) {
      text.remove_prefix(end);
      return opcode;
    }
  }
  return std::nullopt;
}

struct Table {
  std::vector<FormRow> rows;
  std::vector<Row> details;  // of each row
  std::deque<std::string> syntaxes;

  Table() {
    for (const FamilyText& family : family_texts()) {
      for (const RowText& text : family.rows) add(family.name, text);
    }
  }

  void add(std::string_view family, const RowText& text) {
    std::string_view rest = text.syntax;
    std::vector<Opcode> opcodes = {take_opcode(rest).value()};
    while (rest.starts_with('|')) {
      rest.remove_prefix(1);
      opcodes.push_back(take_opcode(rest).value());
    }
    const bool unchecked = rest == "...";
    const std::vector<Pattern> patterns = read_patterns(rest);
    for (Opcode opcode : opcodes) {
      const std::string& syntax = syntaxes.emplace_back(std::string(name_of(opcode)).append(rest));
      rows.push_back({opcode, family, syntax, text.min_target, unchecked});
      details.push_back({text.operands, patterns});
    }
  }

  const Row& details_of(const FormRow& row) const { return details[&row - rows.data()]; }
};

const Table& table() {
  static const Table instance;
  return instance;
}

// 0 if there is none.
unsigned number_after(char letter, std::string_view word) {
  unsigned number = 0;
  const size_t position = word.find(letter);
  if (position != std::string_view::npos)
    std::from_chars(word.data() + position + 1, word.data() + word.size(), number);
  return number;
}

void add_word(Form& form, std::string_view word) {
  form.spelling.append(".").append(word);
  const auto space = find_space(word);
  if (space) form.spaces.push_back(*space);
  if (auto mod = find_mod(word)) {
    form.mods.push_back(*mod);
    form.mod_set.set(static_cast<unsigned>(*mod));
    if (number_after('m', word) > 0 && word[0] == 'm') {
      form.shape = {number_after('m', word), number_after('n', word), number_after('k', word)};
    }
  } else if (auto type = find_type(word)) {
    form.types.push_back(*type);
  } else if (word == "v2" || word == "v4" || word == "v8") {
    form.vector_width = word[1] - '0';
  } else if (!space) {
    fail(ErrorKind::internal, "{} holds the unknown word {}", form.row->syntax, word);
  }
}

// `chosen` has a word for each slot of a pattern, which is empty if the slot is left out.
std::optional<Form> make_form(const FormRow& row, const Words& chosen) {
  Form form{.opcode = row.opcode, .row = &row, .spelling = std::string(name_of(row.opcode))};
  for (std::string_view word : chosen) {
    if (!word.empty()) add_word(form, word);
  }
  if (!obeys_restrictions(form)) return std::nullopt;
  form.operands = operand_rules(table().details_of(row).operands, form);
  return form;
}

// Modifiers may come in any order, but among types, among state spaces and among layouts the order has a meaning.
enum Sequence { kTypeSequence, kSpaceSequence, kLayoutSequence, kUnordered };

Sequence sequence_of(std::string_view word) {
  if (find_type(word)) return kTypeSequence;
  if (find_space(word)) return kSpaceSequence;
  return word == "row" || word == "col" ? kLayoutSequence : kUnordered;
}

std::optional<Words> match(const Pattern& pattern, const Words& words) {
  Words chosen(pattern.size());
  size_t next[kUnordered + 1] = {};
  for (std::string_view word : words) {
    const Sequence sequence = sequence_of(word);
    size_t slot = next[sequence];
    while (slot < pattern.size() && !(chosen[slot].empty() && std::ranges::count(pattern[slot].choices, word))) ++slot;
    if (slot == pattern.size()) return std::nullopt;
    chosen[slot] = word;
    if (sequence != kUnordered) next[sequence] = slot + 1;
  }
  for (size_t slot = 0; slot < pattern.size(); ++slot) {
    if (chosen[slot].empty() && !pattern[slot].optional) return std::nullopt;
  }
  return chosen;
}

size_t combination_count(const Pattern& pattern) {
  size_t count = 1;
  for (const Slot& slot : pattern) count *= slot.choices.size() + slot.optional;
  return count;
}

// The last slot changes fastest.
Words combination(const Pattern& pattern, size_t number) {
  Words chosen(pattern.size());
  for (size_t index = pattern.size(); index-- > 0;) {
    const Slot& slot = pattern[index];
    const size_t options = slot.choices.size() + slot.optional;
    const size_t option = number % options;
    number /= options;
    if (!slot.optional || option > 0) chosen[index] = slot.choices[option - slot.optional];
  }
  return chosen;
}

void enumerate(const FormRow& row, const Pattern& pattern, size_t limit, std::vector<Form>& forms) {
  const size_t count = combination_count(pattern);
  // A large prime stride visits every combination once, in an order that varies every slot from the start.
  const size_t stride = count <= limit ? 1 : 1000003;
  std::set<std::pair<size_t, std::string_view>> unused;
  for (size_t slot = 0; slot < pattern.size(); ++slot) {
    for (std::string_view word : pattern[slot].choices) unused.emplace(slot, word);
  }
  size_t made = 0;
  for (size_t step = 0; step < count && (made < limit || !unused.empty()); ++step) {
    const Words chosen = combination(pattern, step * stride % count);
    bool is_wanted = made < limit;
    for (size_t slot = 0; slot < chosen.size(); ++slot) is_wanted |= unused.contains({slot, chosen[slot]});
    auto form = is_wanted ? make_form(row, chosen) : std::nullopt;
    if (!form) continue;
    for (size_t slot = 0; slot < chosen.size(); ++slot) unused.erase({slot, chosen[slot]});
    forms.push_back(std::move(*form));
    ++made;
  }
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (end > 0) parts.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::span<const FormRow> form_table() { return table().rows; }

std::vector<Form> enumerate_forms(const FormRow& row, size_t limit) {
  std::vector<Form> forms;
  for (const Pattern& pattern : table().details_of(row).patterns) enumerate(row, pattern, limit, forms);
  return forms;
}

std::vector<Form> find_forms(std::string_view spelling) {
  std::vector<Form> forms;
  std::string_view modifiers = spelling;
  const auto opcode = take_opcode(modifiers);
  if (!opcode || modifiers.ends_with('.') || modifiers.find("..") != std::string_view::npos) return forms;
  const Words words = split(modifiers, '.');
  for (const FormRow& row : table().rows) {
    if (row.opcode != *opcode) continue;
    if (row.unchecked) return {Form{.opcode = row.opcode, .row = &row, .spelling = std::string(spelling)}};
    for (const Pattern& pattern : table().details_of(row).patterns) {
      const auto chosen = match(pattern, words);
      auto form = chosen ? make_form(row, *chosen) : std::nullopt;
      if (form) forms.push_back(std::move(*form));
    }
  }
  return forms;
}

}  // namespace cuvee::ptx
