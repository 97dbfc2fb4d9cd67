// The options of inspect and precompile.

#include <algorithm>

#include "cuvee/command_line.h"
#include "cuvee/inspect/inspect.h"
#include "cuvee/precompile.h"
#include "support/variables.h"

namespace cuvee::commands {

void add_inspect(CLI::App& app, int& status) {
  CLI::App* command =
      app.add_subcommand("inspect", "Say what a file holds and whether it will run, without running it");
  command->footer(
      "The exit status is 0 if nothing was found in its way, 3 if a part of it will fail,\n"
      "4 if it will not run, and 1 if it cannot be read.\n"
      "\n"
      "Examples:\n"
      "  cuvee inspect ./saxpy\n"
      "  cuvee inspect libggml-cuda.so --check translate --json");
  const auto options = std::make_shared<InspectOptions>();
  command->add_option("FILE", options->input, "A program, a library, a fatbinary or PTX")->type_name("")->required();
  command->add_flag("--json", options->as_json, "Write everything as JSON");
  command->add_flag("--all", options->lists_all, "List every kernel with its whole name, however long that takes");
  const CLI::Option* check =
      command
          ->add_option("--check",
                       "Only list the kernels; or translate enough to meet each form; or translate or compile all. The "
                       "default goes by the file's size")
          ->check(CLI::IsMember(std::vector<std::string>(kCheckNames.begin(), kCheckNames.end())));
  command
      ->add_option("--arch", options->architecture,
                   "The GPU to check for. The default is this machine's, or else gfx1100")
      ->type_name("ARCH");
  command->callback([=, &status] {
    if (*check)
      options->check =
          static_cast<Check>(std::ranges::find(kCheckNames, check->as<std::string>()) - kCheckNames.begin());
    warn_of_mistaken_variables();
    status = inspect(*options);
  });
}

void add_precompile(CLI::App& app, int& status) {
  CLI::App* command = app.add_subcommand("precompile", "Fill the cache, so that a program has no kernel to wait for");
  command->footer(
      "After Ctrl-C, the same command goes on where it stopped. The code suits any launch.\n"
      "For faster code, run the program once and then this command again.\n"
      "The exit status is 1 if a kernel fails.\n"
      "\n"
      "Examples:\n"
      "  cuvee precompile ./saxpy\n"
      "  cuvee precompile /opt/app/lib --arch gfx1030,gfx1100 --no-libraries");
  const auto options = std::make_shared<PrecompileOptions>();
  command->add_option("PATH", options->paths, "Programs, libraries, fatbinaries, PTX, or folders of them")
      ->type_name("")
      ->required();
  command
      ->add_option("--arch", options->architectures,
                   "GPUs, with commas between them. The default is those of CUVEE_SIM, or else this machine's")
      ->type_name("ARCH")
      ->delimiter(',')
      ->allow_extra_args(false);
  command->add_flag("--no-libraries", options->without_libraries, "Leave out the libraries that they link");
  command->callback([=, &status] {
    warn_of_mistaken_variables();
    status = precompile(*options);
  });
}

}  // namespace cuvee::commands
