#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "cuvee/commands.h"
#include "cuvee/cuda_file.h"
#include "cuvee/kernel_names.h"
#include "cuvee/words.h"
#include "cuvee/workers.h"
#include "fatbin/elf_file.h"
#include "jit/cores.h"
#include "jit/progress.h"
#include "jit/worker_pool.h"
#include "support/error.h"
#include "support/files.h"
#include "support/gpu_target.h"
#include "support/installation.h"
#include "support/log.h"
#include "support/settings.h"

namespace cuvee::commands {
namespace {

using jit::Image;
using jit::Task;

bool is_host_elf(std::string_view bytes) {
  Elf64_Ehdr header{};
  if (!bytes.starts_with(ELFMAG) || bytes.size() < sizeof header) return false;
  std::memcpy(&header, bytes.data(), sizeof header);
  return header.e_machine != EM_CUDA && header.e_machine != EM_AMDGPU;
}

// The modules of the file that have PTX. There is at least one.
std::vector<Image> read_modules(const CompileOptions& options, std::string bytes) {
  const std::string name = options.input;
  const int capability = settings().compute_capability;
  std::vector<Image> modules;
  if (is_host_elf(bytes)) {
    const fatbin::ElfFile file(options.input);
    for (const fatbin::Wrapper& found : file.modules()) {
      const Image module = Image::borrow(found, name, capability);
      modules.push_back(module.kind() == jit::ImageKind::ptx ? module.with_own_bytes() : module);
    }
    if (modules.empty()) fail(ErrorKind::invalid_image, "{} holds no CUDA code.", name);
  } else {
    modules.push_back(Image::from_bytes(std::move(bytes), name, capability));
  }
  if (modules.front().kind() == jit::ImageKind::code_object) {
    fail(ErrorKind::invalid_image, "{} is an AMDGPU code object already.", name);
  }
  Image::link(modules).require_code(options.kernel);
  std::erase_if(modules, [](const Image& module) { return module.kind() != jit::ImageKind::ptx; });
  return modules;
}

void write_output(const std::filesystem::path& path, std::string_view bytes) {
  path == "-" ? write_to_stdout(bytes) : write_file(path, bytes);
}

class Compilation {
 public:
  explicit Compilation(const CompileOptions& options)
      : options_(options), pool_(installed_file("cuvee-worker"), jit::available_cores()) {}

  int assemble(std::string text) {
    if (options_.emit != jit::Output::code_object || !options_.kernel.empty() || options_.facts.knows_block()) {
      fail(ErrorKind::invalid_argument, "{} is assembly, which can only be made into a code object, as a whole.",
           options_.input.string());
    }
    jit::Request request = request_for(Task::assemble);
    request.origin = options_.input;
    request.inputs.push_back(std::move(text));
    write_output(options_.output, pool_.run(std::move(request)).body);
    return 0;
  }

  int translate(const std::vector<Image>& modules) {
    if (!options_.kernel.empty()) return translate_one(modules);
    const Image* chosen = &modules.front();
    std::vector<std::string> kernels;
    for (const Image& module : modules) {
      std::vector<std::string> more = kernels_of(module);
      if (more.empty()) continue;
      if (!kernels.empty()) {
        fail(ErrorKind::invalid_argument, "{} holds several modules. Choose a kernel, as in --kernel {}",
             options_.input.string(), kernels.front());
      }
      chosen = &module;
      kernels = std::move(more);
    }
    return translate(*chosen, kernels);
  }

 private:
  jit::Request request_for(Task task) const {
    return {.task = task,
            .kernel = options_.kernel,
            .target = options_.architecture,
            .lanes = settings().lanes,
            .facts = options_.facts,
            .output = options_.emit};
  }

  std::vector<std::string> kernels_of(const Image& module) {
    auto description = jit::decode<jit::ModuleDescription>(pool_.run({.task = Task::describe}, &module).body);
    std::vector<std::string> names;
    names.reserve(description.kernels.size());
    for (jit::KernelDescription& kernel : description.kernels) names.push_back(std::move(kernel.name));
    return names;
  }

  int translate_one(const std::vector<Image>& modules) {
    std::vector<std::string> names;
    std::vector<const Image*> homes;
    for (const Image& module : modules) {
      std::ranges::move(kernels_of(module), std::back_inserter(names));
      homes.resize(names.size(), &module);
    }
    const std::size_t chosen = choose_kernel(options_.kernel, names, options_.input);
    return translate(*homes[chosen], {names[chosen]});
  }

  // A kernel that fails is reported and left out, and the others are still written.
  int translate(const Image& module, const std::vector<std::string>& kernels) {
    struct Outcome {
      std::string piece;
      std::string error;
    };
    std::vector<Outcome> outcomes(kernels.size());
    jit::Progress progress(STDERR_FILENO);
    on_all_cores(kernels.size(), [&](std::size_t index) {
      jit::Request request = request_for(Task::compile_piece);
      request.kernel = kernels[index];
      try {
        const jit::Progress::Wait wait(progress);
        outcomes[index].piece = pool_.run(std::move(request), &module).body;
      } catch (const std::exception& error) {
        outcomes[index].error = cuvee::format("cannot compile kernel {}: {}", kernels[index], error.what());
      }
    });

    jit::Request request = request_for(Task::join);
    for (Outcome& outcome : outcomes) {
      if (outcome.error.empty()) {
        request.inputs.push_back(std::move(outcome.piece));
      } else {
        log::error("{}", outcome.error);
      }
    }
    const std::size_t failures = kernels.size() - request.inputs.size();
    if (failures > 0 && kernels.size() > 1) log::error("{} of {} kernels failed.", failures, kernels.size());
    if (failures == 0 || !request.inputs.empty()) {
      write_output(options_.output, pool_.run(std::move(request), &module).body);
    }
    return failures == 0 ? 0 : kFailure;
  }

  const CompileOptions& options_;
  AdoptWorkers adopt_workers_;
  jit::WorkerPool pool_;
};

}  // namespace

int compile(const CompileOptions& options) {
  gpu_target(options.architecture);
  std::error_code one_is_missing;
  if (equivalent(options.input, options.output, one_is_missing)) {
    fail(ErrorKind::invalid_argument, "the output would overwrite {}. Give -o another file.", options.input.string());
  }
  require_existing(options.input);
  std::string bytes = jit::read_module_file(options.input);
  if (is_assembly(options.input, bytes)) return Compilation(options).assemble(std::move(bytes));
  refuse_other_text(options.input, bytes);
  return Compilation(options).translate(read_modules(options, std::move(bytes)));
}

}  // namespace cuvee::commands
