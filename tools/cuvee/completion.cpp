#include "cuvee/reference.h"
#include "support/format.h"
#include "support/gpu_target.h"

namespace cuvee::commands {
namespace {

using Words = std::vector<std::string>;

std::string joined(const Words& words) { return CLI::detail::join(words, " "); }

// With `escape` before each of the `special` characters.
std::string escaped(std::string_view text, std::string_view special, std::string_view escape = "\\") {
  std::string result;
  for (const char c : text)
    result.append(special.find(c) != std::string_view::npos ? escape : "").push_back(c == '\n' ? ' ' : c);
  return result;
}

Words values_of(const CLI::Option& option) {
  Words values = choices_of(option);
  if (value_name(option) != "ARCH") return values;
  for (const GpuTarget& target : gpu_targets()) values.emplace_back(target.name);
  return values;
}

bool takes_file(const CLI::Option& option) {
  const std::string name = value_name(option);
  return name.starts_with("FILE") || name == "OUT" || name == "PATH" || name == "DIR";
}

bool takes_arguments(const CLI::App& command) {
  return command.get_prefix_command() || command.get_allow_extras() ||
         std::ranges::any_of(options_of(command), &CLI::Option::get_positional);
}

Words names_of(const std::vector<const CLI::App*>& commands) {
  Words names;
  for (const CLI::App* command : commands) names.push_back(command->get_name());
  return names;
}

constexpr std::string_view kBash = R"(# bash completion for cuvee. Where it offers nothing, bash offers files.
_cuvee() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} command=cuvee flags= words= i
  COMPREPLY=()
  [[ $before == = ]] && before=${{COMP_WORDS[COMP_CWORD - 2]}}
  [[ $word == = ]] && word=
  for ((i = 1; i < COMP_CWORD; i++)); do
    case "$command ${{COMP_WORDS[i]}}" in
      {}) command+=" ${{COMP_WORDS[i]}}" ;;
      *' --') return ;;
    esac
  done
  case "$command $before" in
{}    *)
      case $command in
{}      esac
      [[ $word == -* ]] && words=$flags
      ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -o bashdefault -F _cuvee cuvee
)";

std::string zsh_quoted(std::string_view text) {
  std::string result = "'";
  for (const char c : text) result += c == '\'' ? "'\\''" : std::string(1, c);
  return result + "'";
}

std::string zsh_function(const CLI::App& command) {
  Words specs;
  for (const CLI::Option* option : options_of(command)) {
    const Words values = values_of(*option);
    const std::string action = !values.empty()                                   ? "(" + joined(values) + ")"
                               : takes_file(*option) || option->get_positional() ? "_files"
                                                                                 : " ";
    const std::string value =
        value_name(*option).empty() ? "" : cuvee::format(":{}:{}", escaped(value_name(*option), ":"), action);
    if (option->get_positional()) specs.push_back((option->get_allow_extra_args() ? "*" : "") + value);
    for (const std::string& flag : flags_of(*option)) {
      const char* glue = value.empty() ? "" : flag.starts_with("--") ? "=" : "+";
      specs.push_back(cuvee::format("{}{}[{}]{}", flag, glue, escaped(option->get_description(), "[]:\\"), value));
    }
  }
  Words below;
  for (const CLI::App* choice : commands_of(command)) {
    below.push_back(cuvee::format("{}\\:\"{}\"", choice->get_name(), escaped(choice->get_description(), "\"`$:\\")));
  }
  if (!below.empty()) {
    specs.push_back("1:command:((" + joined(below) + "))");
    specs.emplace_back("*::argument:->below");
  } else if (command.get_prefix_command()) {
    specs.emplace_back("*::program:_normal");
  }
  std::string text =
      cuvee::format("_{}() {{\n  local context state state_descr line\n  local -A opt_args\n  _arguments -S",
                    full_name(command, "_"));
  for (const std::string& spec : specs) text += " \\\n    " + zsh_quoted(spec);
  if (!below.empty()) {
    text += cuvee::format(
        "\n  [[ $state == below ]] || return\n  if (($+functions[_{0}_$words[1]])); then _{0}_$words[1]; else _files; "
        "fi",
        full_name(command, "_"));
  }
  return text + "\n}\n\n";
}

std::string fish_quoted(std::string_view text) { return "'" + escaped(text, "'\\") + "'"; }

std::string fish_lines(const CLI::App& command) {
  Words tests;
  for (const CLI::App* step = &command; step->get_parent() != nullptr; step = step->get_parent()) {
    tests.push_back("__fish_seen_subcommand_from " + step->get_name());
  }
  const std::vector<const CLI::App*> below = commands_of(command);
  if (!below.empty()) tests.push_back("not __fish_seen_subcommand_from " + joined(names_of(below)));
  const std::string start = "complete -c cuvee -n " + fish_quoted(CLI::detail::join(tests, "; and "));
  std::string text = takes_arguments(command) ? "" : start + " -f\n";
  for (const CLI::App* choice : below)
    text += cuvee::format("{} -a {} -d {}\n", start, choice->get_name(), fish_quoted(choice->get_description()));
  for (const CLI::Option* option : options_of(command)) {
    if (option->get_positional()) continue;
    text += start;
    for (const std::string& name : option->get_snames()) text += " -s " + name;
    for (const std::string& name : option->get_lnames()) text += " -l " + name;
    if (!value_name(*option).empty())
      text += takes_file(*option) ? " -r -F" : " -x -a " + fish_quoted(joined(values_of(*option)));
    text += cuvee::format(" -d {}\n", fish_quoted(option->get_description()));
  }
  return text;
}

}  // namespace

std::string bash_completion(const CLI::App& app) {
  Words paths;
  std::string after_flag, elsewhere;
  for (const CLI::App* command : all_commands(app)) {
    const std::string name = full_name(*command);
    if (command != &app) paths.push_back("'" + name + "'");
    Words flags;
    for (const CLI::Option* option : options_of(*command)) {
      for (const std::string& flag : flags_of(*option)) {
        flags.push_back(flag);
        if (!value_name(*option).empty())
          after_flag += cuvee::format("    '{} {}') words='{}' ;;\n", name, flag, joined(values_of(*option)));
      }
    }
    elsewhere += cuvee::format("        '{}') flags='{}' words='{}' ;;\n", name, joined(flags),
                               joined(names_of(commands_of(*command))));
  }
  return cuvee::format(kBash, CLI::detail::join(paths, " | "), after_flag, elsewhere);
}

std::string zsh_completion(const CLI::App& app) {
  std::string text = "#compdef cuvee\n\n";
  for (const CLI::App* command : all_commands(app)) text += zsh_function(*command);
  return text + "_cuvee \"$@\"\n";
}

std::string fish_completion(const CLI::App& app) {
  std::string text = "# fish completion for cuvee\n";
  for (const CLI::App* command : all_commands(app)) text += fish_lines(*command);
  return text;
}

}  // namespace cuvee::commands
