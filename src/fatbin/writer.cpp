#include "fatbin/writer.h"

#include <charconv>
#include <cstring>

#include "fatbin/container.h"
#include "fatbin/layout.h"
#include "support/error.h"

namespace cuvee::fatbin {
namespace {

// What a PTX entry's header is followed by: the place and length of its options for ptxas, and then those, here none.
struct Options {
  std::uint32_t offset = sizeof(EntryHeader) + 2 * sizeof(std::uint32_t);
  std::uint32_t size = 0;
  char text[8] = {};
};

template <class T>
void append(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// Takes the next word of a module's head, which may have comments anywhere.
std::string_view take_word(std::string_view& text) {
  const auto skip_past = [&](std::string_view end) {
    const std::size_t found = text.find(end, 2);
    text.remove_prefix(found == std::string_view::npos ? text.size() : found + end.size());
  };
  for (;;) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (!text.starts_with("//") && !text.starts_with("/*")) break;
    skip_past(text[1] == '/' ? "\n" : "*/");
  }
  const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n,/"));
  text.remove_prefix(word.size());
  return word;
}

// Takes `prefix` and a number.
template <class T>
bool take(std::string_view& word, std::string_view prefix, T& number) {
  if (!word.starts_with(prefix)) return false;
  const auto [end, error] = std::from_chars(word.data() + prefix.size(), word.data() + word.size(), number);
  word.remove_prefix(end - word.data());
  return error == std::errc();
}

EntryHeader describe(std::string_view ptx) {
  EntryHeader header{
      .kind = static_cast<std::uint16_t>(EntryKind::ptx),
      .version = 0x101,
      .header_size = sizeof(EntryHeader) + sizeof(Options),
      .payload_size = (ptx.size() + 8) / 8 * 8,  // with at least one NUL
      .options_offset = sizeof(EntryHeader),
      .flags = kFor64BitLinux,
  };
  std::string_view version = take_word(ptx) == ".version" ? take_word(ptx) : "";
  std::string_view target = take_word(ptx) == ".target" ? take_word(ptx) : "";
  if (!take(version, "", header.major) || !take(version, ".", header.minor) ||
      !(take(target, "sm_", header.architecture) || take(target, "compute_", header.architecture))) {
    fail(ErrorKind::invalid_ptx, "the PTX does not start with .version and .target.");
  }
  header.flags |= target == "a" ? kArchitectureSpecific : target == "f" ? kFamilySpecific : 0;
  return header;
}

}  // namespace

std::string wrap_ptx(std::string_view ptx) {
  constexpr std::size_t kSpareZeros = 8;
  const EntryHeader entry = describe(ptx);
  Header header{.version = 1, .header_size = sizeof header, .entries_size = entry.header_size + entry.payload_size};
  std::memcpy(&header.magic, kMagic.data(), sizeof header.magic);
  std::string bytes;
  append(bytes, header);
  append(bytes, entry);
  append(bytes, Options{});
  bytes += ptx;
  bytes.resize(sizeof header + header.entries_size + kSpareZeros);
  return bytes;
}

}  // namespace cuvee::fatbin
