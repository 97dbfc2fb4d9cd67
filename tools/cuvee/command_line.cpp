#include "cuvee/command_line.h"

#include <algorithm>

#include "support/format.h"
#include "support/nearest.h"

namespace cuvee::commands {
namespace {

std::string refuse(const std::string& mistake, std::string_view word, const std::vector<std::string>& choices) {
  return mistake + "." + did_you_mean(word, choices);
}

// CLI11's own words for these are hard to follow.
std::string reword(const CLI::App& command, const CLI::ParseError& error) {
  const std::string text = error.what();
  if (dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr && !command.remaining().empty()) {
    const std::vector<std::string> extra = command.remaining();
    return cuvee::format("'{}' is one word too many.", extra.front() == "--" ? extra.back() : extra.front());
  }
  for (const CLI::Option* option : options_of(command)) {
    if (dynamic_cast<const CLI::ArgumentMismatch*>(&error) != nullptr && text.starts_with(option->get_name() + ":") &&
        text.ends_with(" missing")) {
      const std::string type = option->get_type_name();
      return cuvee::format("{} needs {} after it.", option->get_name(), type.substr(type.find(':') + 1));
    }
  }
  return text + ".";
}

// CLI11 reports what is missing before what it does not know, though the one is mostly the cause of the other.
std::string explain(const CLI::App& command, const CLI::ParseError& error) {
  const std::vector<std::string> unknown = command.remaining();
  if (!unknown.empty() && unknown.front().starts_with('-') && unknown.front() != "--") {
    const std::string flag = unknown.front().substr(0, unknown.front().find('='));
    std::vector<std::string> flags;
    for (const CLI::Option* option : options_of(command)) {
      for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
    }
    // Each names a GPU: the one to simulate, or the one to compile for.
    const std::string twin = flag == "--sim" ? "--arch" : flag == "--arch" ? "--sim" : "";
    return refuse(flag + " is not an option here", std::ranges::count(flags, twin) != 0 ? twin : flag, flags);
  }
  for (const CLI::Option* option : options_of(command)) {
    const std::vector<std::string> choices = choices_of(*option);
    for (const std::string& value : option->results()) {
      if (choices.empty() || std::ranges::count(choices, value) != 0) continue;
      const std::string list = CLI::detail::join(choices, ", ");
      return refuse(cuvee::format("'{}' is not one of {}'s values {}", value, option->get_name(), list), value,
                    choices);
    }
  }
  std::vector<std::string> names;
  for (const CLI::App* choice : commands_of(command)) names.push_back(choice->get_name());
  if (names.empty() || command.get_require_subcommand_min() == 0) return reword(command, error);
  const std::string list = CLI::detail::join(names, ", ");
  if (unknown.empty()) return cuvee::format("give one of the commands {}.", list);
  if (command.get_parent() == nullptr && unknown.front().find('/') != std::string::npos) {
    return cuvee::format("'{}' is not a command. Put `run` before a program.", unknown.front());
  }
  return refuse(cuvee::format("'{}' is not one of the commands {}", unknown.front(), list), unknown.front(), names);
}

}  // namespace

std::vector<const CLI::App*> commands_of(const CLI::App& command) {
  return command.get_subcommands([](const CLI::App* choice) { return !choice->get_group().empty(); });
}

std::vector<const CLI::Option*> options_of(const CLI::App& command) {
  return command.get_options([](const CLI::Option* option) { return !option->get_group().empty(); });
}

std::vector<std::string> flags_of(const CLI::Option& option) {
  std::vector<std::string> flags;
  for (const std::string& name : option.get_snames()) flags.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) flags.push_back("--" + name);
  return flags;
}

// CLI::IsMember shows them only in the type's name, as in TEXT:{ll,asm,hsaco}.
std::vector<std::string> choices_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const std::size_t brace = type.find('{');
  if (brace == std::string::npos || type.back() != '}') return {};
  return CLI::detail::split(type.substr(brace + 1, type.size() - brace - 2), ',');
}

std::string explain_mistake(const CLI::App& app, const CLI::ParseError& error) {
  const CLI::App* command = &app;
  std::string words = app.get_name();
  while (command->remaining().empty() && !command->get_subcommands().empty()) {
    command = command->get_subcommands().front();
    words += " " + command->get_name();
  }
  return cuvee::format("{} See `{} --help`.", explain(*command, error), words);
}

}  // namespace cuvee::commands
