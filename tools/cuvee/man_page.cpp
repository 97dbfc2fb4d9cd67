#include <sstream>

#include "cuvee/reference.h"
#include "support/format.h"
#include "support/variables.h"

namespace cuvee::commands {
namespace {

// So that an example can be copied from the page, each character stays the one that it is.
std::string escaped(std::string_view text) {
  std::string result = text.starts_with('.') ? "\\&" : "";
  for (const char c : text) {
    switch (c) {
      case '\\': result += "\\e"; break;
      case '-': result += "\\-"; break;
      case '\'': result += "\\(aq"; break;
      case '"': result += "\\(dq"; break;
      case '`': result += "\\(ga"; break;
      case '~': result += "\\(ti"; break;
      case '\n': result += "\n\\&"; break;
      default: result += c;
    }
  }
  return result;
}

std::string heading_of(const CLI::Option& option) {
  const std::string flags = escaped(CLI::detail::join(flags_of(option), ", "));
  const std::string value =
      escaped(value_name(option) + (option.get_positional() && option.get_allow_extra_args() ? "..." : ""));
  if (flags.empty()) return cuvee::format("\\fI{}\\fR", value);
  return cuvee::format("\\fB{}\\fR{}", flags, value.empty() ? "" : cuvee::format(" \\fI{}\\fR", value));
}

std::string synopsis_of(const CLI::App& command) {
  constexpr std::string_view kUsage = "Usage: ";
  if (const std::string usage = command.get_usage(); !usage.empty()) {
    std::string lines;
    std::istringstream text(usage.substr(usage.starts_with(kUsage) ? kUsage.size() : 0));
    for (std::string line; std::getline(text >> std::ws, line);) lines += escaped(line) + "\n.br\n";
    return lines;
  }
  std::string words = full_name(command);
  bool has_optional = false;
  for (const CLI::Option* option : options_of(command)) {
    if (option->get_positional()) {
      const std::string name = option->get_name() + (option->get_allow_extra_args() ? "..." : "");
      words += option->get_required() ? " " + name : " [" + name + "]";
    } else if (option->get_required()) {
      words += cuvee::format(" {} {}", flags_of(*option).front(), value_name(*option));
    } else {
      has_optional |= option != command.get_help_ptr();
    }
  }
  return escaped(words + (has_optional ? " [OPTIONS]" : "")) + "\n.br\n";
}

std::string options_text(const CLI::App& command) {
  std::string text;
  for (const CLI::Option* option : options_of(command)) {
    if (option == command.get_help_ptr() && command.get_parent() != nullptr) continue;
    text += cuvee::format(".TP\n{}\n{}\n", heading_of(*option), escaped(option->get_description()));
  }
  return text;
}

std::string footer_text(const CLI::App& command) {
  std::istringstream lines(command.get_footer());
  std::string text;
  bool starts_paragraph = true;
  for (std::string line; std::getline(lines, line);) {
    if (std::exchange(starts_paragraph, line.empty()) && !line.empty()) text += ".PP\n";
    if (line.starts_with(' ') || line.starts_with("Example")) {
      text += cuvee::format(".nf\n{}\n.fi\n", escaped(line));
    } else if (!line.empty()) {
      text += escaped(line) + "\n";
    }
  }
  return text;
}

}  // namespace

std::string man_page(const CLI::App& app) {
  std::string synopsis, commands, variables;
  for (const CLI::App* command : all_commands(app)) {
    if (commands_of(*command).empty() || command->get_require_subcommand_min() == 0) synopsis += synopsis_of(*command);
    if (command == &app) continue;
    commands += cuvee::format(".SS \"{}\"\n{}.\n{}{}", full_name(*command), escaped(command->get_description()),
                              options_text(*command), footer_text(*command));
  }
  for (const EnvironmentVariable& variable : environment_variables()) {
    variables += cuvee::format(".TP\n.B {}\n{}\n", variable.name, escaped(variable.meaning));
  }
  return cuvee::format(
      ".TH CUVEE 1 \"\" \"{}\"\n.nh\n.ad l\n"
      ".SH NAME\ncuvee \\- {}\n"
      ".SH SYNOPSIS\n{}"
      ".SH OPTIONS\n{}"
      ".SH COMMANDS\n{}"
      ".SH ENVIRONMENT\n{}"
      ".SH \"EXIT STATUS\"\nUnless a command says otherwise: 0 for success, 2 for a mistake on the command line, and 1 "
      "for any other failure.\n",
      app.version(), escaped(app.get_description()), synopsis, options_text(app), commands, variables);
}

}  // namespace cuvee::commands
