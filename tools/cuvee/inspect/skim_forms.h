#pragma once

#include <functional>
#include <string_view>

namespace cuvee::commands::inspection {

// Calls `visit` for each instruction of a function, such as "add.f32" and " %f1, %f2, %f3". This is many times as fast
// as the parser, checks nothing, and may miss or mistake an instruction in text that no compiler would write.
void skim_forms(std::string_view function,
                const std::function<void(std::string_view form, std::string_view operands)>& visit);

// The same for the names and numbers in operands.
void skim_words(std::string_view operands, const std::function<void(std::string_view word)>& visit);

}  // namespace cuvee::commands::inspection
