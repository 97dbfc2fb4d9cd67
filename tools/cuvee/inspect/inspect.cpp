#include "cuvee/inspect/inspect.h"

#include <algorithm>

#include "cuvee/inspect/inspection.h"
#include "cuvee/machine_gpus.h"
#include "cuvee/words.h"
#include "cuvee/workers.h"
#include "jit/cores.h"
#include "support/installation.h"

namespace cuvee::commands {
namespace inspection {
namespace {

const GpuTarget& choose_target(const std::string& name) {
  if (!name.empty()) return gpu_target(name);
  const std::vector<const GpuTarget*> own = machine_gpus();
  return own.empty() ? gpu_target("gfx1100") : *own.front();
}

// The libraries that a file may open are C strings among its data.
void find_named_libraries(Inspection& inspection, const CudaFile& file) {
  constexpr std::size_t kLongestName = 64;
  for (const std::string_view data : file.constants()) {
    for (std::size_t dot = 0; (dot = data.find(".so", dot)) != std::string_view::npos; ++dot) {
      const std::size_t first = dot - std::min(dot, kLongestName);
      const std::size_t start = data.substr(first, dot - first).rfind("lib");
      if (start == std::string_view::npos) continue;
      std::string_view name = data.substr(first + start, 2 * kLongestName);
      name = name.substr(0, name.find_first_not_of("0123456789.", dot - first - start + std::strlen(".so")));
      while (name.ends_with('.')) name.remove_suffix(1);
      const NvidiaLibrary* known = find_nvidia_library(name);
      if (known == nullptr || std::ranges::any_of(name, [](char c) { return c <= ' ' || c == '%'; })) continue;
      const bool is_itself = known == find_nvidia_library(inspection.file().linkage().soname);
      if (!is_itself && std::ranges::count(inspection.libraries, known, &Library::known) == 0) {
        inspection.libraries.push_back({std::string(name), known});
      }
    }
  }
}

// NVIDIA's libraries are judged by what is known of them, since cuvee steers them to their kernels with PTX.
void find_modules_and_libraries(Inspection& inspection) {
  std::vector<const CudaFile*> own_files = {&inspection.file()};
  for (const NeededLibrary& library : inspection.loaded.libraries()) {
    if (const NvidiaLibrary* known = find_nvidia_library(library.name)) {
      inspection.libraries.push_back({library.name, known, library.file, true});
    } else if (library.file != nullptr) {
      own_files.push_back(library.file);
    }
  }
  for (const CudaFile* file : own_files) {
    std::vector<FoundModule> modules = file->modules();
    if (file == &inspection.file() || !modules.empty()) find_named_libraries(inspection, *file);
    for (FoundModule& module : modules) inspection.modules.push_back({file, std::move(module)});
  }
}

// As much as takes a few seconds.
Check bearable_check(const Inspection& inspection) {
  constexpr std::uint64_t kMostToTranslate = 2 << 20;
  std::uint64_t size = 0;
  for (const Module& module : inspection.modules) size += module.found.image.unpacked_size();
  return size <= kMostToTranslate ? Check::translate : Check::forms;
}

}  // namespace

Inspection::Inspection(const InspectOptions& options)
    : loaded(options.input, true), target(&choose_target(options.architecture)) {
  find_modules_and_libraries(*this);
  const bool is_nvidias = find_nvidia_library(file().linkage().soname) != nullptr;
  const bool lacks_a_library = std::ranges::count(loaded.libraries(), nullptr, &NeededLibrary::file) != 0;
  if (modules.empty() && libraries.empty() && !is_nvidias && !lacks_a_library) {
    fail(ErrorKind::invalid_image,
         "{} holds no CUDA code, and links no library that does. If it opens a plug-in or a Python package, inspect "
         "that library.",
         options.input.string());
  }
  check = options.check.value_or(bearable_check(*this));
  const AdoptWorkers adopt_workers;
  jit::WorkerPool pool(installed_file("cuvee-worker"), jit::available_cores());
  if (!options.lists_all) leave_largest_cubins_unread(*this);
  read_kernels(*this, pool);
  check_kernels(*this, pool);
  find_missing_calls(*this);
  verdict = judge(*this);
}

std::size_t Inspection::count(State state) const {
  std::size_t total = 0;
  for (const Module& module : modules) total += std::ranges::count(module.kernels, state, &Kernel::state);
  return total;
}

std::size_t Inspection::count_kernels() const {
  std::size_t total = 0;
  for (const Module& module : modules) total += module.kernels.size();
  return total;
}

}  // namespace inspection

int inspect(const InspectOptions& options) {
  using namespace inspection;
  const Inspection found(options);
  options.as_json ? write_to_stdout(as_json(found)) : print(as_text(found, options.lists_all));
  return found.verdict.runs == Runs::no ? kDoesNotRun : found.verdict.runs == Runs::partly ? kRunsPartly : 0;
}

}  // namespace cuvee::commands
