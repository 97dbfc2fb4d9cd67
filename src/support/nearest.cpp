#include "support/nearest.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <vector>

namespace cuvee {
namespace {

// Not std::tolower, which follows the locale of the user's program.
std::string in_lower_case(std::string_view word) {
  std::string result(word);
  for (char& letter : result) letter += letter >= 'A' && letter <= 'Z' ? 'a' - 'A' : 0;
  return result;
}

std::string essence(std::string_view word, std::string_view stem) {
  std::string result = in_lower_case(word);
  if (result.starts_with(in_lower_case(stem))) result.erase(0, stem.size());
  return result.erase(0, result.find_first_not_of('-'));
}

// Each adds, drops or changes a letter, or swaps two neighbours.
std::size_t keystrokes(std::string_view from, std::string_view to) {
  std::vector<std::size_t> two_up(to.size() + 1), above(to.size() + 1), row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= from.size(); ++i) {
    two_up.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (from[i - 1] != to[j - 1] ? 1 : 0)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        row[j] = std::min(row[j], two_up[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> nearest(std::string_view word, std::span<const std::string> choices, std::string_view stem) {
  constexpr std::size_t kMostKeystrokes = 3;
  constexpr std::size_t kShortestStart = 3;
  const std::string typed = essence(word, stem);
  const std::size_t allowed = std::min((typed.size() + 1) / 3, kMostKeystrokes);
  std::optional<std::string> best;
  std::tuple<std::size_t, std::size_t> best_rank;
  for (const std::string& choice : choices) {
    const std::string meant = essence(choice, stem);
    const std::size_t shorter = std::min(typed.size(), meant.size());
    const std::size_t gap = std::max(typed.size(), meant.size()) - shorter;
    const std::size_t common = std::ranges::mismatch(typed, meant).in1 - typed.begin();
    const bool one_starts_other = common == shorter && shorter >= kShortestStart;
    const std::size_t distance = gap > allowed ? gap : keystrokes(typed, meant);
    if (distance > allowed && !one_starts_other) continue;
    // People get the start of a word right more often than its end.
    const std::tuple rank(distance, typed.size() - common);
    if (best && best_rank <= rank) continue;
    best = choice;
    best_rank = rank;
  }
  return best;
}

std::string did_you_mean(std::string_view word, std::span<const std::string> choices, std::string_view stem) {
  const std::optional<std::string> choice = nearest(word, choices, stem);
  return choice ? " Did you mean " + *choice + "?" : "";
}

}  // namespace cuvee
