// Reads PTX's tokens straight from the text. The parser says what it expects, so there is no list of tokens.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "ptx-parser/module.h"
#include "support/error.h"

namespace cuvee::ptx {

inline constexpr std::array<bool, 256> kNameCharacters = [] {
  std::array<bool, 256> table{};
  for (int c = 0; c < 256; ++c) {
    table[c] = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '$';
  }
  return table;
}();

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool continues_name(char c) { return kNameCharacters[static_cast<unsigned char>(c)]; }
inline bool starts_name(char c) { return c == '%' || (continues_name(c) && !is_digit(c)); }
inline bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

// Between calls it stands at the first character of a token, or at the NUL that ends the text.
class Scanner {
 public:
  Scanner(const Module::State& module, Place start);

  Place place() const { return {static_cast<uint32_t>(at_ - text_)}; }
  const char* position() const { return at_; }
  char peek() const { return *at_; }
  bool looking_at(std::string_view text) const;

  // Goes to the first token at or after `position`.
  void move_to(const char* position) {
    at_ = position;
    while (is_space(*at_)) ++at_;
    if (*at_ == '/' || *at_ == '#') skip_comments();
  }

  bool accept(char c) {
    if (*at_ != c) return false;
    move_to(at_ + 1);
    return true;
  }

  void expect(char c) {
    if (!accept(c)) unexpected(c);
  }

  // These are empty if the next token is something else. A directive comes without its dot.
  std::string_view peek_name() const {
    const char* end = at_;
    if (starts_name(*end)) ++end;
    while (end != at_ && continues_name(*end)) ++end;
    return {at_, end};
  }
  std::string_view peek_directive() const;

  // Moves past what one of the above returned.
  void skip(std::string_view token) { move_to(token.data() + token.size()); }

  bool accept_name(std::string_view name);
  bool accept_directive(std::string_view name);
  std::string_view name();
  std::string_view string();  // without its quotes; escapes are kept

  template <class... Args>
  [[noreturn]] void error(Place place, std::format_string<const Args&...> pattern, const Args&... args) const {
    reject(place, cuvee::format(pattern, args...));
  }
  [[noreturn]] void unexpected(std::string_view wanted) const;

 private:
  void skip_comments();
  [[noreturn]] void unexpected(char wanted) const;
  [[noreturn]] void reject(Place place, const std::string& message) const;

  const Module::State& module_;
  const char* text_;
  const char* at_ = nullptr;
};

// Each takes the first character of its token and returns the one after it, or null if it has no end.
const char* end_of_comment(const char* slash);
const char* end_of_string(const char* quote);
inline bool starts_comment(const char* text) { return text[0] == '/' && (text[1] == '/' || text[1] == '*'); }

}  // namespace cuvee::ptx
