#pragma once

#include <span>
#include <string>
#include <string_view>

// For what the commands print.
namespace cuvee::commands {

// "1 kernel", "2 kernels".
std::string counted(std::size_t count, std::string_view noun);

// "a, b and 3 more".
std::string listed(std::span<const std::string> items, std::size_t most = 5);

// In quotes if need be, for a command that the user is meant to copy.
std::string shell_word(const std::string& word);

// Throws if they cannot be written. The second is for text with names in it, and shows their control codes.
void write_to_stdout(std::string_view bytes);
void print(std::string_view text);

}  // namespace cuvee::commands
