#include "cuvee/words.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "support/error.h"
#include "support/text.h"

namespace cuvee::commands {

std::string counted(std::size_t count, std::string_view noun) {
  return cuvee::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string listed(std::span<const std::string> items, std::size_t most) {
  std::string list;
  for (const std::string& item : items.first(std::min(items.size(), most))) list += (list.empty() ? "" : ", ") + item;
  return items.size() > most ? cuvee::format("{} and {} more", list, items.size() - most) : list;
}

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("+,-./:=@_").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

void write_to_stdout(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size() || std::fflush(stdout) != 0) {
    fail(ErrorKind::system, "cannot write to standard output: {}", std::strerror(errno));
  }
}

void print(std::string_view text) { write_to_stdout(without_control_codes(text)); }

}  // namespace cuvee::commands
