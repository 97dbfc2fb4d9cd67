// The options of bench.

#include <charconv>

#include "cuvee/bench/bench.h"
#include "cuvee/command_line.h"

namespace cuvee::commands {
namespace {

constexpr const char* kDefaultTimeline = "cuvee-timeline.json";

constexpr const char* kUsage = R"(Usage: cuvee bench [OPTIONS] -- PROGRAM [ARGS...]
       cuvee bench [OPTIONS] FILE --kernel NAME --grid X[,Y,Z] --block X[,Y,Z] [--arg ARG]...
       cuvee bench --show FILE
       cuvee bench --compare OLD NEW [--fail-above PERCENT])";

constexpr const char* kFooter =
    R"(An ARG is TYPE=VALUE, or a buffer, TYPE:COUNT[=FILL]. Join a structure's fields with commas.
A TYPE is i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32 or f64. A COUNT may end in K, M or G.
A FILL is a number (0 by default), index, random, random:LIMIT or @FILE.

On the simulator the figures are counts of instructions, not times.
The exit status is the program's, or else 1 if nothing was measured or a limit was exceeded.

Examples:
  cuvee bench -o before.json -- ./saxpy 4096
  cuvee bench saxpy.ptx --kernel saxpy --grid 16 --block 256 -a i32=4096 -a f32=2 -a f32:4K=random -a f32:4K
  cuvee bench --compare before.json after.json --fail-above 5)";

std::array<std::uint32_t, 3> parse_sizes(const CLI::Option& option) {
  std::array<std::uint32_t, 3> sizes{1, 1, 1};
  const std::vector<std::string> words = CLI::detail::split(option.as<std::string>(), ',');
  bool valid = words.size() <= sizes.size();
  for (std::size_t i = 0; valid && i < words.size(); ++i) {
    const char* end = words[i].data() + words[i].size();
    const auto [stop, error] = std::from_chars(words[i].data(), end, sizes[i]);
    valid = error == std::errc() && stop == end && sizes[i] != 0;
  }
  if (!valid) throw CLI::ValidationError(option.get_name(), "give one to three sizes, as in 256 or 16,16");
  return sizes;
}

// CLI11 leaves what it does not know, then the -- and all that follows.
std::vector<std::string> program_after_separator(const CLI::App& command) {
  std::vector<std::string> words = command.remaining();
  if (words.empty()) return words;
  if (words.front() != "--")
    throw CLI::ValidationError(words.front(), "this word is one too many. Put -- before a program");
  if (words.size() == 1) throw CLI::RequiredError("PROGRAM");
  words.erase(words.begin());
  return words;
}

struct Values {
  bench::Options options;
  bench::KernelRun run;
  std::string saved;
  std::pair<std::string, std::string> compared;
  std::optional<double> limit;
};

// Returns --kernel, which the others need.
CLI::Option* add_kernel_options(CLI::App& command, bench::KernelRun& run) {
  CLI::Option* kernel =
      command.add_option("--kernel", run.kernel, "Its name, as in the source or the PTX")->type_name("NAME");
  for (CLI::Option* option : {
           command.add_option("--grid", "The number of blocks")->type_name("X[,Y,Z]"),
           command.add_option("--block", "The number of threads in a block")->type_name("X[,Y,Z]"),
           command.add_option("-a,--arg", run.arguments, "The next argument")->type_name("ARG"),
           command.add_option("--shared", run.shared, "Dynamic shared memory for a block")->type_name("BYTES"),
           command.add_flag("--cooperative", run.cooperative, "Launch it so that the grid can synchronise"),
           command.add_option("--warmup", run.warmup, "Launches that do not count: 5, or 0 on the simulator")
               ->type_name("N"),
           command.add_option("--repeats", run.repeats, "Launches that count: 20, or 3 on the simulator")
               ->type_name("N"),
           command.add_flag("--reset", run.reset, "Fill the buffers again before each launch"),
           command
               .add_option("--save-buffer", run.saved_buffers, "Write the Nth buffer, from 1, after the last launch")
               ->type_name("N=OUT"),
       }) {
    option->needs(kernel)->allow_extra_args(false)->group("One kernel");
  }
  return kernel->group("One kernel");
}

}  // namespace

void add_bench(CLI::App& app, int& status) {
  CLI::App* command = app.add_subcommand("bench", "Measure a program's kernels, or one kernel from a file");
  command->usage(kUsage)->footer(kFooter)->prefix_command(CLI::PrefixCommandMode::SeparatorOnly);
  command->allow_extras();
  const auto values = std::make_shared<Values>();
  bench::Options& options = values->options;
  CLI::Option* file =
      command->add_option("FILE", values->run.file, "A program, a library, PTX, a fatbinary or a code object")
          ->type_name("");
  CLI::Option* sim = command->add_option("--sim", options.simulated_gpus, "Use simulated GPUs, such as gfx1100");
  CLI::Option* output =
      command->add_option("-o,--output", options.output, "Save the result as JSON; - is standard output");
  CLI::Option* timeline = command->add_option(
      "--timeline", options.timeline, std::string("Write the timeline here; a program's goes to ") + kDefaultTimeline);
  CLI::Option* no_timeline = command->add_flag("--no-timeline", "Write no timeline")->excludes(timeline);
  sim->type_name("ARCH");
  output->type_name("OUT");
  timeline->type_name("OUT");
  CLI::Option* kernel = add_kernel_options(*command, values->run)->needs(file);

  CLI::Option* show = command->add_option("--show", values->saved, "Print one");
  CLI::Option* compare = command->add_option("--compare", values->compared, "Compare an old one with a new one");
  for (CLI::Option* option : {show->type_name("FILE"), compare->type_name("FILE FILE")->excludes(show)}) {
    option->group("Saved results")->excludes(file, sim, output, timeline, no_timeline);
  }
  command->add_option("--fail-above", values->limit, "Exit with 1 if a kernel's figure has grown by more than this")
      ->type_name("PERCENT")
      ->transform([](const std::string& text) { return text.ends_with('%') ? text.substr(0, text.size() - 1) : text; })
      ->needs(compare)
      ->group("Saved results");
  // The usage says what goes with what, and CLI11's lists of it would drown the help.
  for (CLI::Option* option : command->get_options()) option->option_text(option->get_type_name() + " ");

  command->callback([=, &status] {
    const std::vector<std::string> program = program_after_separator(*command);
    const bool has_file = *file || *show || *compare;
    if (*file && !*kernel && program.empty()) {
      throw CLI::ValidationError(
          values->run.file.string(),
          "write -- before a program to run it, or add --kernel NAME to launch one of a file's kernels");
    }
    if (has_file == !program.empty()) {
      throw CLI::ValidationError("give one of: -- PROGRAM, FILE --kernel NAME, --show and --compare");
    }
    if (values->limit && !(*values->limit >= 0)) throw CLI::ValidationError("--fail-above", "give 0 or more");
    if (*show) {
      status = bench::show(values->saved);
    } else if (*compare) {
      status = bench::compare(values->compared.first, values->compared.second, values->limit);
    } else if (*kernel) {
      for (const auto& [name, sizes] : {std::pair("--grid", &values->run.grid), {"--block", &values->run.block}}) {
        if (command->count(name) == 0) throw CLI::RequiredError(name);
        *sizes = parse_sizes(*command->get_option(name));
      }
      if (values->run.repeats == 0U) throw CLI::ValidationError("--repeats", "give 1 or more");
      status = bench::measure_kernel(values->run, values->options);
    } else {
      if (!*timeline && !*no_timeline) values->options.timeline = kDefaultTimeline;
      status = bench::measure_program(program, values->options);
    }
  });
}

}  // namespace cuvee::commands
