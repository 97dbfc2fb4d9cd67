// The options of run, compile and cache.

#include <map>

#include "cuvee/command_line.h"
#include "cuvee/commands.h"
#include "support/variables.h"
#include "support/variant_name.h"

namespace cuvee::commands {
namespace {

const std::map<std::string, jit::Output> kOutputs = {
    {"ll", jit::Output::ir}, {"asm", jit::Output::assembly}, {"hsaco", jit::Output::code_object}};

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

}  // namespace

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
    if (options->simulated_gpus.find('/') != std::string::npos) {
      throw CLI::ValidationError("--sim", "give a GPU before the program, as in --sim gfx1100");
    }
    if (words.empty()) throw CLI::RequiredError("PROGRAM");
    status = run(*options);
  });
}

void add_compile(CLI::App& app, int& status) {
  CLI::App* command = app.add_subcommand("compile", "Compile PTX, a fatbinary or AMDGPU assembly for an AMD GPU");
  command->footer("Example: cuvee compile saxpy.ptx --arch gfx1100 --emit asm -o saxpy.s");
  const auto options = std::make_shared<CompileOptions>();
  command->add_option("FILE", options->input, "The file, or a program or library that nvcc built")
      ->type_name("")
      ->required();
  command->add_option("--arch", options->architecture, "The GPU, such as gfx1100")->type_name("ARCH")->required();
  command->add_option("--kernel", options->kernel, "Only this kernel, by its name in the source or the PTX")
      ->type_name("NAME");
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
    warn_of_mistaken_variables();
    status = compile(*options);
  });
}

void add_cache(CLI::App& app, int& status) {
  CLI::App* command = app.add_subcommand("cache", "Look at or empty the cache of compiled kernels");
  command->require_subcommand(1);
  command->preparse_callback([](std::size_t) { warn_of_mistaken_variables(); });
  command->add_subcommand("info", "Show its folder, size and limit")->callback([&status] { status = cache_info(); });
  command->add_subcommand("clear", "Remove all its entries")->callback([&status] { status = cache_clear(); });
}

}  // namespace cuvee::commands
