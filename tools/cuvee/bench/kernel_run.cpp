#include "cuvee/bench/kernel_run.h"

#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>

#include "cuvee/bench/report.h"
#include "cuvee/commands.h"
#include "cuvee/cuda_file.h"
#include "cuvee/kernel_names.h"
#include "cuvee/words.h"
#include "jit/compiler.h"
#include "support/demangle.h"
#include "support/error.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/settings.h"

namespace cuvee::bench {
namespace {

// A failure that the driver has explained to the user.
struct Explained {};

class Driver {
 public:
  Driver() : library_(dlopen(installed_file("libcuda.so.1").c_str(), RTLD_NOW)) {
    if (library_ == nullptr) fail(ErrorKind::not_found, "cannot load {}. Install cuvee again.", dlerror());
  }

  template <class Function>
  Function* find(const char* name) const {
    void* function = dlsym(library_, name);
    if (function == nullptr) fail(ErrorKind::not_found, "{}. Install cuvee again.", dlerror());
    return reinterpret_cast<Function*>(function);
  }

  void check(CUresult result, std::string_view action) const {
    if (result == CUDA_SUCCESS) return;
    if (result == CUDA_ERROR_NOT_SUPPORTED || result == CUDA_ERROR_INVALID_PTX ||
        result == CUDA_ERROR_NO_BINARY_FOR_GPU || (result == CUDA_ERROR_NO_DEVICE && !settings().visible_devices)) {
      throw Explained();
    }
    const char* reason = "unknown error";
    find<decltype(cuGetErrorString)>("cuGetErrorString")(result, &reason);
    fail(ErrorKind::system, "cannot {}: {}.{}", action, reason,
         result == CUDA_ERROR_ILLEGAL_ADDRESS ? " Check the order of the arguments and the sizes of the buffers." : "");
  }

 private:
  void* library_;
};

// cuda.h renames some functions to their newest versions, so the name is expanded before it is quoted.
#define CUVEE_QUOTE(name) #name
#define CUVEE_CALL(action, name, ...) driver.check(driver.find<decltype(name)>(CUVEE_QUOTE(name))(__VA_ARGS__), action)

std::pair<jit::Image, jit::KernelDescription> find_kernel(const commands::CudaFile& file, const std::string& name) {
  std::vector<commands::FoundModule> modules = file.modules();
  if (modules.empty()) {
    fail(ErrorKind::invalid_image, "{} holds no CUDA code. `cuvee inspect` shows which of its libraries do.",
         file.path().string());
  }
  const auto has_code = [](const auto& module) { return module.image.kind() != jit::ImageKind::nvidia_only; };
  if (std::ranges::none_of(modules, has_code)) modules.front().image.require_code();
  std::vector<std::pair<jit::Image, jit::KernelDescription>> kernels;
  std::vector<std::string> names;
  for (const commands::FoundModule& module : modules) {
    if (!has_code(module)) continue;
    try {
      for (jit::KernelDescription& kernel : jit::compiler().describe(module.image).kernels) {
        names.push_back(kernel.name);
        kernels.emplace_back(module.image, std::move(kernel));
      }
    } catch (const Error& error) {
      if (!module.is_guess || error.kind() != ErrorKind::invalid_ptx) throw;
    }
  }
  return std::move(kernels[commands::choose_kernel(name, names, file.path())]);
}

}  // namespace

KernelJob::KernelJob(KernelRun run) : run_(std::move(run)) {
  for (const std::string& text : run_.arguments) {
    for (const auto& pointer : arguments_.emplace_back(parse_argument(text)).pointers)
      buffers_.push_back(pointer.buffer);
  }
  for (const std::string& text : run_.saved_buffers) {
    std::size_t number = 0;
    const char* rest = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
    if (number - 1 >= buffers_.size() || rest[0] != '=' || rest[1] == '\0') {
      fail(ErrorKind::invalid_argument, "--save-buffer {}: write N=FILE, where N counts the {} buffers from 1.", text,
           buffers_.size());
    }
    saved_.push_back({number - 1, rest + 1});
  }
}

std::vector<std::filesystem::path> KernelJob::inputs() const {
  std::vector<std::filesystem::path> files{run_.file};
  for (const Buffer& buffer : buffers_) files.push_back(buffer.file);
  return files;
}

std::vector<std::filesystem::path> KernelJob::outputs() const {
  std::vector<std::filesystem::path> files(saved_.size());
  std::ranges::transform(saved_, files.begin(), &SavedBuffer::file);
  return files;
}

std::vector<std::string> KernelJob::words() const {
  std::vector<std::string> words{run_.file,        "--kernel", run_.kernel,      "--grid",
                                 sizes(run_.grid), "--block",  sizes(run_.block)};
  if (run_.shared != 0) words.insert(words.end(), {"--shared", std::to_string(run_.shared)});
  if (run_.cooperative) words.emplace_back("--cooperative");
  if (run_.reset) words.emplace_back("--reset");
  for (const std::string& argument : run_.arguments) words.insert(words.end(), {"-a", argument});
  return words;
}

int KernelJob::launch(std::uint64_t times) const {
  // No other kernel will be wanted.
  setenv("CUVEE_COMPILE_AHEAD", "0", 1);
  const commands::CudaFile file(run_.file);
  const auto [image, kernel] = find_kernel(file, run_.kernel);
  check_against(kernel);
  try {
    launch_on_gpu(file.kind() <= commands::FileKind::object ? image.to_bytes() : "", kernel.name, times);
    return 0;
  } catch (const Explained&) {
    return commands::kFailure;
  }
}

void KernelJob::check_against(const jit::KernelDescription& kernel) const {
  const std::string name = demangle(kernel.name);
  if (kernel.parameters.size() != arguments_.size()) {
    std::string list;
    for (const jit::Parameter& one : kernel.parameters)
      list += (list.empty() ? ", of " : ", ") + std::to_string(one.size);
    fail(ErrorKind::invalid_argument, "kernel {} has {}{}{}. Give an --arg for each, not {}.", name,
         commands::counted(kernel.parameters.size(), "parameter"), list, list.empty() ? "" : " bytes",
         arguments_.size());
  }
  for (std::size_t index = 0; index < arguments_.size(); ++index) {
    if (arguments_[index].bytes.size() == kernel.parameters[index].size) continue;
    fail(ErrorKind::invalid_argument, "parameter {} of kernel {} has {} bytes, but --arg {} has {}.", index + 1, name,
         kernel.parameters[index].size, run_.arguments[index], arguments_[index].bytes.size());
  }
  if (kernel.required_block[0] != 0 && kernel.required_block != run_.block) {
    fail(ErrorKind::invalid_argument, "kernel {} needs --block {}.", name, sizes(kernel.required_block));
  }
  if (std::ranges::max(run_.block) > kernel.most_threads() || threads_in(run_.block) > kernel.most_threads()) {
    fail(ErrorKind::invalid_argument, "--block {} is too large: kernel {} can have {} threads in a block.",
         sizes(run_.block), name, kernel.most_threads());
  }
}

void KernelJob::launch_on_gpu(const std::string& embedded, const std::string& kernel, std::uint64_t times) const {
  const Driver driver;
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  CUstream stream = nullptr;
  CUVEE_CALL("start CUDA", cuInit, 0);
  CUVEE_CALL("make a context", cuDevicePrimaryCtxRetain, &context, 0);
  CUVEE_CALL("make a context", cuCtxSetCurrent, context);
  CUVEE_CALL("make a stream", cuStreamCreate, &stream, CU_STREAM_DEFAULT);
  if (embedded.empty()) {
    CUVEE_CALL("load " + run_.file.string(), cuModuleLoad, &module, run_.file.c_str());
  } else {
    CUVEE_CALL("load " + run_.file.string(), cuModuleLoadData, &module, embedded.data());
  }
  CUVEE_CALL("find kernel " + kernel, cuModuleGetFunction, &function, module, kernel.c_str());
  CUVEE_CALL(cuvee::format("give a block {} bytes of shared memory", run_.shared), cuFuncSetAttribute, function,
             CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, static_cast<int>(run_.shared));

  std::vector<Argument> arguments = arguments_;
  std::vector<void*> parameters;
  std::vector<CUdeviceptr> addresses;
  std::vector<std::string> contents;
  for (Argument& argument : arguments) {
    for (const auto& [offset, buffer] : argument.pointers) {
      CUVEE_CALL(cuvee::format("allocate {} bytes", buffer.size()), cuMemAlloc, &addresses.emplace_back(),
                 buffer.size());
      std::memcpy(&argument.bytes[offset], &addresses.back(), sizeof(CUdeviceptr));
      contents.push_back(buffer.contents(addresses.size()));
    }
    parameters.push_back(argument.bytes.data());
  }

  // The launches follow each other with no wait, so that the GPU keeps its clocks up.
  CUlaunchAttribute cooperative{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = run_.cooperative}};
  const auto& [grid_x, grid_y, grid_z] = run_.grid;
  const auto& [block_x, block_y, block_z] = run_.block;
  const CUlaunchConfig shape{grid_x, grid_y, grid_z, block_x, block_y, block_z, run_.shared, stream, &cooperative, 1};
  const std::string running =
      cuvee::format("run kernel {} with --grid {} and --block {}", run_.kernel, sizes(run_.grid), sizes(run_.block));
  for (std::uint64_t round = 0; round < times; ++round) {
    for (std::size_t index = 0; index < contents.size() && (round == 0 || run_.reset); ++index) {
      CUVEE_CALL(running, cuMemcpyHtoD, addresses[index], contents[index].data(), contents[index].size());
    }
    CUVEE_CALL(running, cuLaunchKernelEx, &shape, function, parameters.data(), nullptr);
  }
  CUVEE_CALL(running, cuStreamSynchronize, stream);
  for (const auto& [index, file] : saved_) {
    CUVEE_CALL("read a buffer", cuMemcpyDtoH, contents[index].data(), addresses[index], contents[index].size());
    write_file(file, contents[index]);
  }
}

}  // namespace cuvee::bench
