#include <CLI/CLI.hpp>

#include <map>

#include "cuvee/commands.h"
#include "support/error.h"
#include "support/log.h"
#include "support/variant_name.h"

namespace cuvee::commands {
namespace {

const std::map<std::string, jit::Output> kOutputs = {
    {"ll", jit::Output::ir}, {"asm", jit::Output::assembly}, {"hsaco", jit::Output::code_object}};

void add_run(CLI::App& app, int& status) {
  CLI::App* command = app.add_subcommand("run", "Run a CUDA program on cuvee, and end with its exit status");
  command->usage("Usage: cuvee run [--sim ARCH] [--] PROGRAM [ARGS...]");
  command->footer("Example: cuvee run --sim gfx1100 ./saxpy 1024");
  const auto options = std::make_shared<RunOptions>();
  command->add_option("--sim", options->simulated_gpus, "Use simulated GPUs, such as gfx1100 or gfx1030,gfx1100")
      ->type_name("ARCH");
  // From the program's name on, every word is the program's.
  command->prefix_command();
  command->callback([command, options, &status] {
    std::vector<std::string>& words = options->command = command->remaining();
    if (!words.empty() && words.front() == "--") {
      words.erase(words.begin());
    } else if (!words.empty() && words.front().starts_with('-')) {
      throw CLI::ExtrasError({words.front()});
    }
    if (words.empty()) throw CLI::RequiredError("PROGRAM");
    status = run(*options);
  });
}

BlockSize parse_block(const std::string& text) {
  constexpr std::uint32_t kMaxThreads = 1024;
  BlockSize block{1, 1, 1};
  const std::vector<std::string> sizes = CLI::detail::split(text, ',');
  bool valid = sizes.size() <= block.size();
  for (std::size_t i = 0; valid && i < sizes.size(); ++i) {
    valid = CLI::detail::lexical_cast(sizes[i], block[i]) && block[i] - 1 < kMaxThreads;
  }
  if (!valid || threads_in(block) > kMaxThreads) {
    throw CLI::ValidationError("--block", "give a block of 1 to 1024 threads, as in 256 or 16,16");
  }
  return block;
}

void add_compile(CLI::App& app, int& status) {
  CLI::App* command = app.add_subcommand("compile", "Compile PTX, a fatbinary or AMDGPU assembly for an AMD GPU");
  command->footer("Example: cuvee compile saxpy.ptx --arch gfx1100 --emit asm -o saxpy.s");
  const auto options = std::make_shared<CompileOptions>();
  command->add_option("FILE", options->input, "The file, or a program or library that nvcc built")
      ->type_name("")
      ->required();
  command->add_option("--arch", options->architecture, "The GPU, such as gfx1100")->type_name("ARCH")->required();
  command->add_option("--kernel", options->kernel, "Only this kernel, by its name in the PTX")->type_name("NAME");
  CLI::Option* block =
      command->add_option("--block", "Only for blocks of this size, as a launch compiles it")->type_name("X[,Y,Z]");
  const CLI::Option* variant =
      command->add_option("--variant", "Exactly as one launch compiles it, such as 256x1x1-vram")
          ->type_name("NAME")
          ->excludes(block);
  const CLI::Option* emit = command->add_option("--emit", "LLVM IR, assembly, or a code object (the default)")
                                ->check(CLI::IsMember({"ll", "asm", "hsaco"}));
  const CLI::Option* unoptimized =
      command->add_flag("--unoptimized", "With --emit ll: the IR before LLVM optimises it");
  command->add_option("-o,--output", options->output, "Where to write; - is standard output")
      ->type_name("OUT")
      ->required();
  command->callback([=, &status] {
    if (*block) options->facts.block = parse_block(block->as<std::string>());
    if (*emit) options->emit = kOutputs.at(emit->as<std::string>());
    if (*variant) {
      const std::optional<LaunchFacts> facts = parse_variant_name(variant->as<std::string>());
      if (!facts) throw CLI::ValidationError("--variant", "give the end of a dump's name, as in 256x1x1-vram");
      // Nothing would check what it assumes, when a program loads the code object.
      if (options->emit == jit::Output::code_object) throw CLI::RequiresError("--variant", "--emit ll or asm");
      options->facts = *facts;
    }
    if (*unoptimized) {
      if (options->emit != jit::Output::ir) throw CLI::RequiresError("--unoptimized", "--emit ll");
      options->emit = jit::Output::unoptimized_ir;
    }
    status = compile(*options);
  });
}

void add_cache(CLI::App& app, int& status) {
  CLI::App* command = app.add_subcommand("cache", "Look at or empty the cache of compiled kernels");
  command->require_subcommand(1);
  command->add_subcommand("info", "Show its folder, size and limit")->callback([&status] { status = cache_info(); });
  command->add_subcommand("clear", "Remove all its entries")->callback([&status] { status = cache_clear(); });
}

// CLI11 would only say that a subcommand is required.
std::string explain(const CLI::App& command, const CLI::ParseError& error) {
  std::string choices;
  for (const CLI::App* choice : command.get_subcommands({}))
    choices += (choices.empty() ? "" : ", ") + choice->get_name();
  const std::vector<std::string> unknown = command.remaining();
  if (choices.empty() || (!unknown.empty() && unknown.front().starts_with('-'))) {
    const bool is_unknown_option = !unknown.empty() && unknown.front().starts_with('-') && unknown.front() != "--";
    return is_unknown_option ? cuvee::format("{} is not an option here", unknown.front()) : error.what();
  }
  if (unknown.empty()) return "give one of the commands " + choices;
  return cuvee::format("'{}' is not one of the commands {}", unknown.front(), choices);
}

int usage_error(const CLI::App& app, const CLI::ParseError& error) {
  const CLI::App* command = &app;
  std::string words = app.get_name();
  while (!command->get_subcommands().empty()) {
    command = command->get_subcommands().front();
    words += " " + command->get_name();
  }
  log::error("{}. See `{} --help`.", explain(*command, error), words);
  return kUsageError;
}

}  // namespace
}  // namespace cuvee::commands

int main(int argc, char** argv) {
  using namespace cuvee::commands;
  CLI::App app("Runs unmodified CUDA programs on AMD GPUs.", "cuvee");
  app.set_version_flag("--version", "cuvee " CUVEE_VERSION);
  app.require_subcommand(1);
  int status = 0;
  add_run(app, status);
  add_compile(app, status);
  add_cache(app, status);
  try {
    app.parse(argc, argv);
    return status;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return usage_error(app, error);
  } catch (const cuvee::Error& error) {
    cuvee::log::error("{}", error.what());
    return error.kind() == cuvee::ErrorKind::invalid_argument ? kUsageError : kFailure;
  } catch (const std::exception& error) {
    cuvee::log::error("{}", error.what());
    return kFailure;
  }
}
