#include "cuvee/inspect/skim_forms.h"

#include <algorithm>
#include <array>

namespace cuvee::commands::inspection {
namespace {

constexpr auto kInWords = [] {
  std::array<bool, 256> table{};
  for (const unsigned char c : std::string_view("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_$%."))
    table[c] = true;
  return table;
}();

std::string_view take(std::string_view& text, std::size_t size) {
  const std::string_view taken = text.substr(0, size);
  text.remove_prefix(taken.size());
  return taken;
}

// Two colons are part of a modifier, and one ends a label.
std::string_view take_word(std::string_view& text) {
  std::size_t size = 0;
  for (;; size += 2) {
    while (size < text.size() && kInWords[static_cast<unsigned char>(text[size])]) ++size;
    if (!text.substr(size).starts_with("::")) return take(text, size);
  }
}

bool skip_comment(std::string_view& text) {
  if (text.starts_with("//")) return take(text, text.find('\n')), true;
  if (text.starts_with("/*")) return take(text, text.find("*/")), true;
  return false;
}

}  // namespace

void skim_forms(std::string_view function, const std::function<void(std::string_view, std::string_view)>& visit) {
  std::string_view text = function;
  take(text, text.find('{'));
  while (!text.empty()) {
    if (text.front() == '@') {
      take(text, text.find_first_not_of("@! \t"));
      take_word(text);
    } else if (kInWords[static_cast<unsigned char>(text.front())]) {
      const std::string_view word = take_word(text);
      while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
      if (text.starts_with(':')) continue;
      const std::string_view rest = take(text, text.find(word == ".loc" ? '\n' : ';'));
      if (word.front() != '.') visit(word, rest);
    } else if (text.front() != '/' || !skip_comment(text)) {
      text.remove_prefix(1);
    }
  }
}

void skim_words(std::string_view operands, const std::function<void(std::string_view)>& visit) {
  while (!operands.empty()) {
    if (const std::string_view word = take_word(operands); !word.empty()) {
      visit(word);
    } else if (!skip_comment(operands)) {
      operands.remove_prefix(1);
    }
  }
}

}  // namespace cuvee::commands::inspection
