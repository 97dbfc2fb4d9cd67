// The part of `./dev corpus` that needs cuvee's libraries. It is not installed.
//
//   cuvee-corpus extract LIBRARY FOLDER   writes each PTX module of the library as FOLDER/NUMBER.ptx
//   cuvee-corpus compile ARCH             reads lines of "KERNEL FILE", and answers each with a line of JSON
//
// A kernel is compiled for its likeliest launch.

#include <nlohmann/json.hpp>

#include <iostream>
#include <set>
#include <sstream>

#include "amdgpu-codegen/code_object.h"
#include "amdgpu-codegen/codegen.h"
#include "fatbin/elf_file.h"
#include "fatbin/unpack.h"
#include "fatbin/writer.h"
#include "gpu-sim/isa/interpreter.h"
#include "jit/worker_pool.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/log.h"
#include "support/settings.h"

namespace cuvee {
namespace {

void extract(const std::filesystem::path& library, const std::filesystem::path& folder) {
  const fatbin::ElfFile file(library);
  int count = 0;
  for (const std::string_view fatbinary : file.fatbinaries()) {
    for (const fatbin::Entry& entry : fatbin::read_entries(fatbinary)) {
      if (entry.kind != fatbin::EntryKind::ptx) continue;
      write_file(folder / cuvee::format("{:03}.ptx", ++count),
                 fatbin::unpack_text(entry.payload, entry.compression, entry.unpacked_size));
    }
  }
}

class Survey {
 public:
  explicit Survey(const GpuTarget& target) : generator_(target) {}

  nlohmann::json compile(const std::string& file, const std::string& kernel) {
    try {
      if (!image_ || image_->origin() != file) load(file);
      const jit::KernelDescription* description = description_.find_kernel(kernel);
      if (description == nullptr) fail(ErrorKind::not_found, "the module has no such kernel.");
      const jit::Reply survey = pool_.run({.task = jit::Task::survey, .kernel = kernel}, &*image_);
      const jit::Request request{
          .task = jit::Task::compile,
          .kernel = kernel,
          .target = std::string(generator_.target().name),
          .facts = jit::likely_facts(*description, jit::decode<jit::KernelSurvey>(survey.body)),
      };
      const jit::Reply reply = pool_.run(request, &*image_);
      nlohmann::json result = examine(jit::decode<jit::CompiledKernel>(reply.body));
      result["seconds"] = static_cast<double>(survey.cpu_microseconds + reply.cpu_microseconds) / 1e6;
      result["memory"] = reply.peak_memory;
      return result;
    } catch (const Error& error) {
      return {{"error", error.what()}};
    }
  }

 private:
  // As a fatbinary, since text would be checked whole.
  void load(const std::string& file) {
    image_.reset();
    const jit::Image image =
        jit::Image::from_bytes(fatbin::wrap_ptx(read_file(file)), file, settings().compute_capability);
    description_ = jit::decode<jit::ModuleDescription>(pool_.run({.task = jit::Task::describe}, &image).body);
    image_ = image;
  }

  nlohmann::json examine(const jit::CompiledKernel& kernel) {
    int instructions = 0;
    int flat = 0;
    int global = 0;
    std::istringstream listing(generator_.disassemble(kernel.code_object));
    for (std::string line; std::getline(listing, line);) {
      instructions += line.starts_with('\t');
      flat += line.starts_with("\tflat_");
      global += line.starts_with("\tglobal_");
    }
    std::set<std::string> unsupported;
    for (const codegen::FunctionCode& function : codegen::read_functions(kernel.code_object)) {
      const auto more = sim::unsupported_instructions(generator_.target(), kernel.layout.wave_size,
                                                      std::as_bytes(std::span(function.bytes)));
      unsupported.insert(more.begin(), more.end());
    }
    return {
        {"instructions", instructions},     {"flat_accesses", flat},
        {"global_accesses", global},        {"scratch", kernel.layout.private_segment_size},
        {"registers", kernel.layout.vgprs}, {"unsupported", unsupported},
    };
  }

  codegen::CodeGenerator generator_;
  jit::WorkerPool pool_{installed_file("cuvee-worker"), 1};
  std::optional<jit::Image> image_;
  jit::ModuleDescription description_;
};

void compile(std::string_view architecture) {
  Survey survey(gpu_target(architecture));
  for (std::string kernel, file; std::cin >> kernel >> std::ws && std::getline(std::cin, file);) {
    std::cout << survey.compile(file, kernel).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) << '\n'
              << std::flush;
  }
}

}  // namespace
}  // namespace cuvee

int main(int argc, char** argv) {
  const std::vector<std::string_view> words(argv + 1, argv + argc);
  try {
    if (words.size() == 3 && words[0] == "extract") {
      cuvee::extract(words[1], words[2]);
    } else if (words.size() == 2 && words[0] == "compile") {
      cuvee::compile(words[1]);
    } else {
      cuvee::log::error("this program is run by `./dev corpus`.");
      return 2;
    }
    return 0;
  } catch (const std::exception& error) {
    cuvee::log::error("{}", error.what());
    return 1;
  }
}
