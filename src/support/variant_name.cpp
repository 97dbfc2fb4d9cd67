#include "support/variant_name.h"

#include <algorithm>
#include <charconv>

#include "support/format.h"

namespace cuvee {

std::string variant_name(const LaunchFacts& facts) {
  const auto [x, y, z] = facts.block;
  std::string name = facts.knows_block() ? cuvee::format("-{}x{}x{}", x, y, z) : "";
  if (facts.knows_block() && !facts.grid_is_short) name += "-long";
  if (facts.resident_waves != 0) name += cuvee::format("-{}waves", facts.resident_waves);
  if (facts.atomics_stay_on_gpu) name += "-vram";
  return name.erase(0, 1);
}

// Takes the numbers and the words, and accepts them if they give the same name again.
std::optional<LaunchFacts> parse_variant_name(std::string_view name) {
  constexpr std::uint32_t kMaxThreads = 1024;
  std::string_view rest = name;
  const auto next_number = [&] {
    std::uint32_t number = 0;
    rest.remove_prefix(std::min(rest.find_first_of("0123456789"), rest.size()));
    rest.remove_prefix(std::from_chars(rest.data(), rest.data() + rest.size(), number).ptr - rest.data());
    return std::min(number, kMaxThreads);
  };
  const auto has = [&](std::string_view word) { return name.find(word) != std::string_view::npos; };
  LaunchFacts facts{.grid_is_short = has("x") && !has("long"), .atomics_stay_on_gpu = has("vram")};
  if (has("x")) std::ranges::generate(facts.block, next_number);
  facts.resident_waves = next_number();
  const bool fits = !facts.knows_block() || threads_in(facts.block) - 1 < kMaxThreads;
  return fits && variant_name(facts) == name ? std::optional(facts) : std::nullopt;
}

}  // namespace cuvee
