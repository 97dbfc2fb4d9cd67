#include "support/text.h"

#include <algorithm>
#include <bit>

#include "support/format.h"

namespace cuvee {
namespace {

// Of the character at the start, or zero if that is none to show.
std::size_t shown_length(std::string_view text) {
  const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(text[index]); };
  if (byte(0) < 0x80) return (byte(0) >= ' ' && byte(0) != 0x7f) || byte(0) == '\n' || byte(0) == '\t' ? 1 : 0;
  const std::size_t length = std::countl_one(byte(0));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = byte(0) & 0x7f >> length;
  for (std::size_t index = 1; index < length; ++index) {
    if (byte(index) >> 6 != 2) return 0;
    code = code << 6 | (byte(index) & 0x3f);
  }
  // Below these are the second block of control codes, and characters that have a shorter form.
  constexpr char32_t kLowest[] = {0xa0, 0x800, 0x10000};
  return code >= kLowest[length - 2] ? length : 0;
}

}  // namespace

std::string without_control_codes(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = shown_length(text);
    result += length != 0 ? std::string(text.substr(0, length))
                          : cuvee::format("\\x{:02x}", static_cast<unsigned char>(text.front()) + 0U);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

}  // namespace cuvee
