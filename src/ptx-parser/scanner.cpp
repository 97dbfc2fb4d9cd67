#include "ptx-parser/scanner.h"

#include <cstring>

#include "ptx-parser/module_state.h"

namespace cuvee::ptx {
namespace {

// The C preprocessor leaves `# 12 "file"` and `#line 12` behind.
bool starts_line_marker(const char* text) {
  if (*text != '#') return false;
  text += 1 + std::strspn(text + 1, " \t");
  return is_digit(*text) || std::strncmp(text, "line", 4) == 0;
}

}  // namespace

const char* end_of_comment(const char* slash) {
  if (slash[1] == '/') return strchrnul(slash, '\n');
  const char* end = std::strstr(slash + 2, "*/");
  return end ? end + 2 : nullptr;
}

const char* end_of_string(const char* quote) {
  const char* end = quote + 1;
  while (*end != '"' && *end != '\n' && *end != 0) end += end[0] == '\\' && end[1] != 0 ? 2 : 1;
  return *end == '"' ? end + 1 : nullptr;
}

Scanner::Scanner(const Module::State& module, Place start) : module_(module), text_(module.text.c_str()) {
  move_to(text_ + start.offset);
}

void Scanner::skip_comments() {
  while (starts_comment(at_) || starts_line_marker(at_)) {
    const char* end = *at_ == '#' ? strchrnul(at_, '\n') : end_of_comment(at_);
    if (!end) error(place(), "this comment has no end");
    at_ = end;
    while (is_space(*at_)) ++at_;
  }
}

bool Scanner::looking_at(std::string_view text) const {
  size_t same = 0;
  while (same < text.size() && at_[same] == text[same]) ++same;
  return same == text.size();
}

std::string_view Scanner::peek_directive() const {
  if (*at_ != '.') return {};
  const char* end = at_ + 1;
  while (continues_name(*end) || (end[0] == ':' && end[1] == ':')) end += *end == ':' ? 2 : 1;
  return {at_ + 1, end};
}

bool Scanner::accept_name(std::string_view name) {
  const std::string_view next = peek_name();
  if (next == name) skip(next);
  return next == name;
}

bool Scanner::accept_directive(std::string_view name) {
  const std::string_view next = peek_directive();
  if (next == name) skip(next);
  return next == name;
}

std::string_view Scanner::name() {
  const std::string_view next = peek_name();
  if (next.empty() || next == "%") unexpected("a name");
  skip(next);
  return next;
}

std::string_view Scanner::string() {
  if (*at_ != '"') unexpected("a string");
  const char* end = end_of_string(at_);
  if (!end) error(place(), "this string has no end");
  const std::string_view content(at_ + 1, end - 1);
  move_to(end);
  return content;
}

void Scanner::unexpected(char wanted) const { unexpected(cuvee::format("'{}'", wanted)); }

void Scanner::unexpected(std::string_view wanted) const {
  const auto byte = static_cast<unsigned char>(*at_);
  if (byte == 0) error(place(), "expected {}, but the text ends", wanted);
  if (byte < ' ' || byte > '~') error(place(), "expected {}, found the byte {:#04x}", wanted, unsigned{byte});
  const char* end = at_ + 1;
  while ((*at_ == '.' || *at_ == '%' || continues_name(*at_)) && continues_name(*end)) ++end;
  error(place(), "expected {}, found '{}'", wanted, std::string_view(at_, end));
}

void Scanner::reject(Place place, const std::string& message) const {
  throw Error(ErrorKind::invalid_ptx, module_.describe(place, message));
}

}  // namespace cuvee::ptx
