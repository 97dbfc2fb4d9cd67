#include "ptx-to-llvm/harness.h"

#include <catch2/catch_test_macros.hpp>
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <random>

#include "ptx-parser/form_table.h"
#include "ptx-to-llvm/driver_calls.h"
#include "ptx-to-llvm/ledger.h"
#include "support/files.h"
#include "support/format.h"

namespace cuvee::test {
namespace {

namespace fs = std::filesystem;

struct ScratchFolder {
  ScratchFolder() {
    std::string pattern = fs::temp_directory_path() / "cuvee-test-XXXXXX";
    if (!mkdtemp(pattern.data())) throw std::runtime_error("cannot make " + pattern);
    path = pattern;
  }
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
  fs::path path;
};

const fs::path& scratch_folder() {
  static const ScratchFolder folder;
  return folder.path;
}

fs::path product(std::string_view name) { return own_folder() / ".." / ".." / name; }

const char* card() { return std::getenv("CUVEE_TEST_CARD"); }

bool used_a_gpu = false;

std::vector<std::string_view> chosen_gpus() {
  if (card() != nullptr) return {card()};
  const char* setting = std::getenv("CUVEE_TEST_GPUS");
  const auto names = ptx::split(setting != nullptr ? setting : "gfx1030,gfx1100", ',');
  return {names.begin(), names.end()};
}

const std::vector<std::string_view>& simulated_gpus() {
  static const std::vector<std::string_view> all = [] {
    std::vector<std::string_view> gpus = kGpus;
    for (const std::string_view gpu :
         {"gfx906", "gfx908", "gfx90a", "gfx942", "gfx1010", "gfx1030", "gfx1100", "gfx1201"}) {
      if (std::ranges::count(gpus, gpu) == 0) gpus.push_back(gpu);
    }
    return gpus;
  }();
  return all;
}

unsigned long share() {
  const char* setting = std::getenv("CUVEE_TEST_SHARE");
  return setting != nullptr ? std::max(std::stoul(setting), 1UL) : 1;
}

void simulate_gpus() {
  std::string names;
  for (const std::string_view gpu : simulated_gpus()) names.append(names.empty() ? "" : ",").append(gpu);
  setenv("CUVEE_SIM", names.c_str(), 1);
  setenv("CUVEE_CACHE_DIR", (scratch_folder() / "cache").c_str(), 1);
  unsetenv("CUDA_VISIBLE_DEVICES");
}

void* open_driver() {
  if (card() == nullptr) simulate_gpus();
  void* library = dlopen(card() != nullptr ? "libcuda.so.1" : product("libcuda.so.1").c_str(), RTLD_NOW);
  if (!library) throw DriverError(dlerror());
  return library;
}

struct DeviceCopy {
  DeviceCopy() = default;
  DeviceCopy(const DeviceCopy&) = delete;
  ~DeviceCopy() {
    if (address) find_in_driver<decltype(cuMemFree)>("cuMemFree_v2")(address);
  }
  CUdeviceptr address = 0;
};

}  // namespace

const std::vector<std::string_view> kGpus = chosen_gpus();  // NOLINT(bugprone-throwing-static-initialization)

std::vector<std::string_view> card_or(std::vector<std::string_view> gpus) {
  if (card() != nullptr) return {card()};
  return gpus;
}

void skip_without(std::string_view gpu) {
  if (card() != nullptr && gpu != card()) SKIP("this is for " << gpu);
}

bool has_used_a_gpu() { return used_a_gpu; }

bool is_sampled() { return share() > 1; }

bool takes_next_case() {
  static std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  return random() % share() == 0;
}

void* driver_symbol(const char* symbol) {
  static void* const library = open_driver();
  void* address = dlsym(library, symbol);
  if (!address) throw DriverError(dlerror());
  return address;
}

void check_call(const char* call, CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* name = "an unknown error";
  find_in_driver<decltype(cuGetErrorName)>("cuGetErrorName")(result, &name);
  throw DriverError(cuvee::format("{} returned {}", call, name));
}

CUcontext context_of(std::string_view gpu) {
  skip_without(gpu);
  used_a_gpu = true;
  static std::vector<CUcontext> contexts(simulated_gpus().size());
  const int ordinal = std::ranges::find(simulated_gpus(), gpu) - simulated_gpus().begin();
  CUcontext& context = contexts.at(ordinal);
  if (!context) {
    CUdevice device = 0;
    DRIVER(cuInit, 0);
    DRIVER(cuDeviceGet, &device, ordinal);
    DRIVER(cuDevicePrimaryCtxRetain, &context, device);
  }
  return context;
}

std::string module_text(std::string_view body) {
  return cuvee::format(".version 9.0\n.target sm_120a\n.address_size 64\n{}\n", body);
}

Program::Program(std::string_view gpu, const std::string& ptx)
    : gpu_(gpu), module_ptx_(ptx), context_(context_of(gpu)) {
  CUmodule module = nullptr;
  DRIVER(cuCtxSetCurrent, static_cast<CUcontext>(context_));
  DRIVER(cuModuleLoadData, &module, ptx.c_str());
  module_ = module;
}

Program::~Program() {
  find_in_driver<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent")(static_cast<CUcontext>(context_));
  find_in_driver<decltype(cuModuleUnload)>("cuModuleUnload")(static_cast<CUmodule>(module_));
}

void Program::run(const std::string& kernel, const Launch& launch, std::initializer_list<Argument> arguments) const {
  CUfunction function = nullptr;
  DRIVER(cuCtxSetCurrent, static_cast<CUcontext>(context_));
  DRIVER(cuModuleGetFunction, &function, static_cast<CUmodule>(module_), kernel.c_str());

  std::vector<DeviceCopy> copies(arguments.size());
  std::vector<void*> parameters;
  for (const Argument& argument : arguments) {
    CUdeviceptr& address = copies[parameters.size()].address;
    parameters.push_back(argument.by_value ? const_cast<void*>(argument.source) : &address);
    if (argument.by_value) continue;
    DRIVER(cuMemAlloc, &address, argument.size);
    DRIVER(cuMemcpyHtoD, address, argument.source, argument.size);
  }

  const auto& [grid, block, shared_bytes] = launch;
  DRIVER(cuLaunchKernel, function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes, nullptr,
         parameters.data(), nullptr);
  DRIVER(cuStreamSynchronize, nullptr);
  note_run(gpu_, module_ptx_, kernel);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Argument& argument = arguments.begin()[i];
    if (argument.destination) DRIVER(cuMemcpyDtoH, argument.destination, copies[i].address, argument.size);
  }
}

Compiled compile(std::string_view gpu, const std::string& ptx, std::string_view emit) {
  const fs::path input = scratch_folder() / "module.ptx", output = scratch_folder() / "output";
  write_file(input, ptx);
  // The shell takes the paths from variables, so it reads no character of theirs.
  setenv("CUVEE_TEST_COMMAND", product("cuvee").c_str(), 0);
  setenv("INPUT", input.c_str(), 1);
  setenv("OUTPUT", output.c_str(), 1);
  const std::string command =
      cuvee::format(R"("$CUVEE_TEST_COMMAND" compile "$INPUT" --arch {} --emit {} -o - >"$OUTPUT" 2>&1)", gpu, emit);
  const bool succeeded = std::system(command.c_str()) == 0;  // NOLINT(bugprone-command-processor)
  return {succeeded, read_file(output)};
}

}  // namespace cuvee::test
