#include "cuvee/words.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "support/demangle.h"
#include "support/error.h"
#include "support/nearest.h"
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

std::string advice_on_kernel(const std::string& name, std::span<const std::string> kernels) {
  // C++ mangles a name by adding to it, so people give the part that they wrote.
  std::vector<std::string> similar, written;
  for (const std::string& kernel : kernels) {
    const std::string whole = demangle(kernel);
    if (kernel.find(name) != std::string::npos || whole.find(name) != std::string::npos) similar.push_back(kernel);
    const std::string start =
        whole.substr(0, whole.find_first_of("(<", whole.rfind("namespace)", whole.find('<')) + 1));
    written.push_back(start.substr(start.find_last_of(": ") + 1));
  }
  if (!similar.empty()) return cuvee::format("It has {}.", listed(similar));
  if (const std::optional<std::string> meant = nearest(name, written)) {
    return cuvee::format("Did you mean {}?", kernels[std::ranges::find(written, *meant) - written.begin()]);
  }
  if (const std::optional<std::string> meant = nearest(name, kernels)) return cuvee::format("Did you mean {}?", *meant);
  return cuvee::format("It has {}.", kernels.empty() ? "none" : listed(kernels));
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
