// Runs one side of the kernel benchmark for kernels.py, and prints JSON.
//
//   kernels                                                 each kernel's source, and the GPU
//   kernels FOLDER SUFFIX SCALE REPEATS KERNEL...           the results of these, from the modules FOLDER/SOURCE.SUFFIX
//
// `cuvee doctor --selftest` calls it with --list-parts and --part KERNEL. The PTX then lies beside it.

#include <nlohmann/json.hpp>

#include <filesystem>
#include <iostream>

#include "case.h"
#include "support/files.h"
#include "support/gpu_target.h"

namespace {

using bench::check;
using nlohmann::json;

std::string source_of(const bench::Benchmark& benchmark) { return std::filesystem::path(benchmark.file).stem(); }

int attribute(CUdevice_attribute which) {
  int value = 0;
  check(cuDeviceGetAttribute(&value, which, 0), "reading an attribute");
  return value;
}

json describe() {
  char name[256] = {};
  check(cuDeviceGetName(name, sizeof name, 0), "reading the GPU's name");
  json result = {{"name", name},
                 {"lds_per_processor", attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)},
                 {"threads_per_processor", attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)}};
  for (const cuvee::GpuTarget& target : cuvee::gpu_targets()) {
    result["targets"][std::string(target.name)] = {{"wave_size", target.wave_size},
                                                   {"vgprs_per_simd", target.vgprs_per_simd},
                                                   {"vgpr_granule", target.vgpr_granule},
                                                   {"max_waves_per_simd", target.max_waves_per_simd}};
  }
  for (const bench::Benchmark& benchmark : bench::benchmarks())
    result["sources"][benchmark.kernel] = source_of(benchmark);
  return result;
}

json run(const bench::Benchmark& benchmark, const std::filesystem::path& file, int scale, int repeats) {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  check(cuModuleLoad(&module, file.c_str()), file.c_str());
  check(cuModuleGetFunction(&function, module, benchmark.kernel), benchmark.kernel);
  bench::Case c(module, function, scale, repeats);
  benchmark.run(c);
  const bench::Shape& shape = c.shape();
  return {{"compared", c.compared()},
          {"wrong", c.wrong()},
          {"threads", shape.block.x * shape.block.y * shape.block.z},
          {"dynamic_shared", shape.dynamic_shared},
          {"milliseconds", c.milliseconds()}};
}

json run_all(const std::vector<std::string>& arguments) {
  const std::filesystem::path folder = arguments.at(0);
  const int scale = std::stoi(arguments.at(2));
  const int repeats = std::stoi(arguments.at(3));
  json results;
  for (const bench::Benchmark& benchmark : bench::benchmarks()) {
    if (std::find(arguments.begin() + 4, arguments.end(), benchmark.kernel) == arguments.end()) continue;
    try {
      results[benchmark.kernel] = run(benchmark, folder / (source_of(benchmark) + arguments[1]), scale, repeats);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(std::string(benchmark.kernel) + ": " + error.what());
    }
  }
  return results;
}

int run_part(std::string_view kernel) {
  constexpr int kFullScale = 256, kRepeats = 5;
  const char* share = std::getenv("CUVEE_TEST_SHARE");
  const int scale = std::max(kFullScale / (share != nullptr ? std::stoi(share) : 1), 1);
  const auto benchmark = std::ranges::find(bench::benchmarks(), kernel, &bench::Benchmark::kernel);
  if (benchmark == bench::benchmarks().end()) throw std::runtime_error("there is no such kernel");
  const json result = run(*benchmark, cuvee::own_folder() / (source_of(*benchmark) + ".ptx"), scale, kRepeats);
  std::vector<float> times = result["milliseconds"];
  std::ranges::sort(times);
  std::printf("result: %.4f ms (%.4f to %.4f) at scale %d; ", times[kRepeats / 2], times.front(), times.back(), scale);
  std::cout << result["wrong"] << " of " << result["compared"] << " values wrong\n";
  return result["compared"] > 0 && result["wrong"] == 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view first = argc > 1 ? argv[1] : "";
  if (first == "--list-parts") {
    for (const bench::Benchmark& benchmark : bench::benchmarks()) std::cout << benchmark.kernel << '\n';
    return 0;
  }
  CUcontext context = nullptr;
  check(cuInit(0), "cuInit");
  check(cuDevicePrimaryCtxRetain(&context, 0), "making a context");
  check(cuCtxSetCurrent(context), "making a context");
  if (first == "--part" && argc == 3) return run_part(argv[2]);
  std::cout << (argc == 1 ? describe() : run_all({argv + 1, argv + argc})) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "bench: " << error.what() << '\n';
  return 1;
}
