#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/launch_facts.h"

namespace cuvee {

// Such as 256x1x1-vram. Empty for the code that suits every launch.
std::string variant_name(const LaunchFacts& facts);

std::optional<LaunchFacts> parse_variant_name(std::string_view name);

}  // namespace cuvee
