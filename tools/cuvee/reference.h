#pragma once

#include <string>

#include "cuvee/command_line.h"

// What the build makes from the definition of the command line, with the hidden command `cuvee reference KIND`.
namespace cuvee::commands {

std::string man_page(const CLI::App& app);
std::string bash_completion(const CLI::App& app);
std::string zsh_completion(const CLI::App& app);
std::string fish_completion(const CLI::App& app);

// A command with those under it, each after its parent.
std::vector<const CLI::App*> all_commands(const CLI::App& command);

// Such as "cuvee cache info".
std::string full_name(const CLI::App& command, std::string_view separator = " ");

// Of its value, such as ARCH or ll|asm|hsaco. Empty for a flag.
std::string value_name(const CLI::Option& option);

}  // namespace cuvee::commands
