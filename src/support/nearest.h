#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace cuvee {

// The choice that `word` is most likely a slip for: one that is a few keystrokes away, or else one that it starts or
// that starts it. Case is ignored, and so is `stem`, with which all choices start. None if no choice is that near.
std::optional<std::string> nearest(std::string_view word, std::span<const std::string> choices,
                                   std::string_view stem = {});

// " Did you mean CHOICE?", or nothing. To follow a sentence.
std::string did_you_mean(std::string_view word, std::span<const std::string> choices, std::string_view stem = {});

}  // namespace cuvee
