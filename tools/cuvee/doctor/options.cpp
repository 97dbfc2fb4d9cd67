#include "cuvee/command_line.h"
#include "cuvee/doctor/doctor.h"

namespace cuvee::commands {

void add_doctor(CLI::App& app, int& status) {
  CLI::App* command = app.add_subcommand("doctor", "Check this machine, and say how to fix each problem");
  command->footer(
      "The exit status is 1 if there is a problem or a part of the selftest fails. Warnings do not count.\n"
      "The selftest uses the first GPU, which CUDA_VISIBLE_DEVICES chooses. Save your work before it:\n"
      "a GPU that hangs can take the desktop with it.\n\n"
      "Examples:\n"
      "  cuvee doctor\n"
      "  cuvee doctor --selftest\n"
      "  cuvee doctor --selftest --sim gfx1100 --sample 256 --only atomic");
  const auto options = std::make_shared<doctor::Options>();
  command->add_option("--sim", options->simulated_gpus, "Check simulated GPUs, such as gfx1100")->type_name("ARCH");
  CLI::Option* selftest = command->add_flag("--selftest", options->selftest,
                                            "Then test the GPU for a few minutes, and write a report for a bug");
  const CLI::Validator positive = CLI::Range(1, 1'000'000).description("");
  for (CLI::Option* option : {
           command->add_option("--report", options->report, "Where to write it (default: cuvee-selftest.txt)")
               ->type_name("OUT"),
           command->add_option("--only", options->only, "Only the parts whose name holds this text")->type_name("TEXT"),
           command
               ->add_option("--sample", options->sample,
                            "Only one in N of the instruction cases, and 1/N of the benchmark's data")
               ->type_name("N")
               ->check(positive),
           command->add_option("--timeout", options->timeout, "When a part counts as hung (default: 120)")
               ->type_name("SECONDS")
               ->check(positive),
       }) {
    option->needs(selftest);
  }
  command->callback([options, &status] { status = doctor::run(*options); });
}

}  // namespace cuvee::commands
