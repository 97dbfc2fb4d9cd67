#include "cuvee/reference.h"

#include <map>

#include "cuvee/words.h"

namespace cuvee::commands {

std::vector<const CLI::App*> all_commands(const CLI::App& command) {
  std::vector<const CLI::App*> all = {&command};
  for (const CLI::App* below : commands_of(command)) std::ranges::copy(all_commands(*below), std::back_inserter(all));
  return all;
}

std::string full_name(const CLI::App& command, std::string_view separator) {
  const CLI::App* parent = command.get_parent();
  return parent == nullptr ? command.get_name() : full_name(*parent, separator).append(separator) + command.get_name();
}

std::string value_name(const CLI::Option& option) {
  if (option.get_positional()) return option.get_name();
  if (option.get_items_expected_max() == 0) return "";
  if (const std::vector<std::string> choices = choices_of(option); !choices.empty())
    return CLI::detail::join(choices, "|");
  const std::string type = option.get_type_name();
  return type.empty() || type.front() == ':' ? "VALUE" : type.substr(0, type.find(':'));
}

void add_reference(CLI::App& app, int& /*status*/) {
  static const std::map<std::string, std::string (*)(const CLI::App&)> kWriters = {
      {"man", man_page}, {"bash", bash_completion}, {"zsh", zsh_completion}, {"fish", fish_completion}};
  CLI::App* command = app.add_subcommand("reference", "Write the man page, or a shell's completion")->group("");
  const CLI::Option* kind =
      command->add_option("KIND")->check(CLI::IsMember({"man", "bash", "zsh", "fish"}))->required();
  command->callback([&app, kind] { write_to_stdout(kWriters.at(kind->as<std::string>())(app)); });
}

}  // namespace cuvee::commands
