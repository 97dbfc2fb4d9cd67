// The definition of the command line. --help, the man page, the shells' completions and the advice on a mistyped word
// are all made from it:
//
//   a footer        is prose, and then examples: lines that start with "Example: " or "Examples:", or are indented
//   a type name     says what to complete: ARCH a GPU; FILE, OUT, PATH and DIR a file
//   CLI::IsMember   gives the words to complete and to suggest
//
// CLI11 is slow to compile, so a file that includes this only reads options, and leaves the work to another.
#pragma once

#include <CLI/CLI.hpp>

#include <string>
#include <vector>

// The commands, in the order of --help. `add_NAME` defines one, whose callback sets `status` or throws.
#define CUVEE_COMMANDS(X) \
  X(run)                  \
  X(inspect)              \
  X(precompile)           \
  X(compile)              \
  X(bench)                \
  X(doctor)               \
  X(cache)                \
  X(reference)

namespace cuvee::commands {

#define CUVEE_DECLARE_COMMAND(name) void add_##name(CLI::App& app, int& status);
CUVEE_COMMANDS(CUVEE_DECLARE_COMMAND)
#undef CUVEE_DECLARE_COMMAND

// Those that --help shows.
std::vector<const CLI::App*> commands_of(const CLI::App& command);
std::vector<const CLI::Option*> options_of(const CLI::App& command);

// Such as -o and --output. None for an argument.
std::vector<std::string> flags_of(const CLI::Option& option);

// The only values that it takes, if it has such a list.
std::vector<std::string> choices_of(const CLI::Option& option);

// One line, for a command line that `app` has refused.
std::string explain_mistake(const CLI::App& app, const CLI::ParseError& error);

}  // namespace cuvee::commands
