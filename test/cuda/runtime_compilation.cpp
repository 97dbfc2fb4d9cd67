// Asks NVRTC and nvJitLink for cubins, and runs them. The files that it links lie beside it.

#include <cuda.h>
#include <nvJitLink.h>
#include <nvrtc.h>

#include <filesystem>
#include <fstream>
#include <numeric>
#include <string>

#include "check.h"

namespace {

using Options = std::vector<const char*>;

const std::string kKernel = R"(
  extern __device__ int offset;
  extern "C" __device__ int transform(int);
  extern "C" __global__ void apply(int* values) { values[threadIdx.x] = transform(values[threadIdx.x]) + offset; })";
const std::string kLibrary = R"(
  __device__ int offset = 5;
  extern "C" __device__ int transform(int value) { return value * value; })";
const std::string kWhole = kLibrary + R"(
  extern "C" __global__ void apply(int* values) { values[threadIdx.x] = transform(values[threadIdx.x]) + offset; })";

std::string built_file(const char* suffix) {
  return std::filesystem::read_symlink("/proc/self/exe").string() + "_library" + suffix;
}

template <class Handle, class Size, class Get>
std::string fetch(Handle handle, Size get_size, Get get) {
  std::size_t size = 0;
  REQUIRE_OK(get_size(handle, &size));
  std::string bytes(size, '\0');
  if (size != 0) REQUIRE_OK(get(handle, bytes.data()));
  return bytes;
}

struct Program {
  Program(const std::string& source, const Options& options) {
    REQUIRE_OK(nvrtcCreateProgram(&handle, source.c_str(), "source.cu", 0, nullptr, nullptr));
    status = nvrtcCompileProgram(handle, options.size(), options.data());
  }
  ~Program() { CHECK_OK(nvrtcDestroyProgram(&handle)); }

  std::string cubin() const { return fetch(handle, nvrtcGetCUBINSize, nvrtcGetCUBIN); }
  std::string ptx() const { return fetch(handle, nvrtcGetPTXSize, nvrtcGetPTX); }
  std::string lto_ir() const { return fetch(handle, nvrtcGetLTOIRSize, nvrtcGetLTOIR); }
  std::string log() const { return fetch(handle, nvrtcGetProgramLogSize, nvrtcGetProgramLog); }

  nvrtcProgram handle = nullptr;
  nvrtcResult status;
};

struct Input {
  nvJitLinkInputType type;
  std::string bytes;  // or a file's name
};

struct Linker {
  explicit Linker(Options options) {
    options.push_back("-arch=sm_86");
    REQUIRE_OK(nvJitLinkCreate(&handle, options.size(), options.data()));
  }
  ~Linker() { CHECK_OK(nvJitLinkDestroy(&handle)); }

  int add(const Input& input) const {
    return nvJitLinkAddData(handle, input.type, input.bytes.data(), input.bytes.size(), "input");
  }
  std::string cubin() const {
    REQUIRE_OK(nvJitLinkComplete(handle));
    return fetch(handle, nvJitLinkGetLinkedCubinSize, nvJitLinkGetLinkedCubin);
  }
  std::string log() const { return fetch(handle, nvJitLinkGetErrorLogSize, nvJitLinkGetErrorLog); }

  nvJitLinkHandle handle = nullptr;
};

std::string linked(const Options& options, const Input& first, const Input& second) {
  const Linker linker(options);
  REQUIRE_OK(linker.add(first));
  REQUIRE_OK(linker.add(second));
  return linker.cubin();
}

bool computes(CUmodule module) {
  std::vector<int> values(32);
  std::iota(values.begin(), values.end(), -7);
  std::vector<int> expected = values;
  for (int& value : expected) value = value * value + 5;
  const std::size_t size = values.size() * sizeof(int);
  CUfunction apply = nullptr;
  CUdeviceptr memory = 0;
  void* arguments[] = {&memory};
  REQUIRE_OK(cuModuleGetFunction(&apply, module, "apply"));
  REQUIRE_OK(cuMemAlloc(&memory, size));
  REQUIRE_OK(cuMemcpyHtoD(memory, values.data(), size));
  REQUIRE_OK(cuLaunchKernel(apply, 1, 1, 1, values.size(), 1, 1, 0, nullptr, arguments, nullptr));
  REQUIRE_OK(cuMemcpyDtoH(values.data(), memory, size));
  REQUIRE_OK(cuMemFree(memory));
  REQUIRE_OK(cuModuleUnload(module));
  return check::same(values, expected);
}

bool computes(const std::string& image) {
  CUmodule module = nullptr;
  return CHECK_OK(cuModuleLoadData(&module, image.data())) && computes(module);
}

void a_cubin_runs_however_the_architecture_is_spelt() {
  for (const Options& options : {Options{"-arch=sm_86"}, Options{"-DNAME=sm_86", "--gpu-architecture", "sm_80"}}) {
    const Program program(kWhole, options);
    CHECK(computes(program.cubin()));
    CHECK(computes(program.ptx()));
  }
}

void a_cubin_can_be_kept_in_a_file() {
  std::ofstream("kept.cubin") << Program(kWhole, {"--gpu-architecture=sm_86", "-G"}).cubin();
  CUmodule module = nullptr;
  REQUIRE_OK(cuModuleLoad(&module, "kept.cubin"));
  CHECK(computes(module));
}

// As Triton makes them.
void a_cubin_from_ptxas_with_line_numbers_runs() {
  std::ifstream file(built_file(".cubin"));
  CHECK(computes(std::string(std::istreambuf_iterator<char>(file), {})));
}

void there_is_no_cubin_unless_one_was_asked_for_and_made() {
  CHECK(Program(kWhole, {"-arch=compute_86"}).cubin().empty());
  CHECK(Program(kWhole, {"-arch=sm_86", "-dlto"}).cubin().empty());
  CHECK_STATUS(Program(kWhole, {"-arch=sm_7"}).status, NVRTC_ERROR_INVALID_OPTION);
  const Program broken("__global__ void broken() { missing(); }", {"-arch=sm_86"});
  CHECK_STATUS(broken.status, NVRTC_ERROR_COMPILATION);
  CHECK(broken.log().find("missing") != std::string::npos);
  std::size_t size = 0;
  CHECK_STATUS(nvrtcGetCUBINSize(nullptr, &size), NVRTC_ERROR_INVALID_PROGRAM);
}

void the_driver_links_cubins(std::string kernel, std::string library) {
  CUlinkState link = nullptr;
  void* image = nullptr;
  CUmodule module = nullptr;
  REQUIRE_OK(cuLinkCreate(0, nullptr, nullptr, &link));
  for (std::string* input : {&kernel, &library}) {
    REQUIRE_OK(cuLinkAddData(link, CU_JIT_INPUT_CUBIN, input->data(), input->size(), "input", 0, nullptr, nullptr));
  }
  REQUIRE_OK(cuLinkComplete(link, &image, nullptr));
  REQUIRE_OK(cuModuleLoadData(&module, image));
  CHECK(computes(module));
  REQUIRE_OK(cuLinkDestroy(link));
}

void files_are_linked(const Input& ptx, const Input& lto_ir) {
  const auto with_file = [](const Options& options, const Input& kernel, nvJitLinkInputType type, const char* suffix) {
    const Linker linker(options);
    REQUIRE_OK(linker.add(kernel));
    REQUIRE_OK(nvJitLinkAddFile(linker.handle, type, built_file(suffix).c_str()));
    return linker.cubin();
  };
  CHECK(computes(with_file({}, ptx, NVJITLINK_INPUT_OBJECT, ".o")));
  CHECK(computes(with_file({}, ptx, NVJITLINK_INPUT_LIBRARY, ".a")));
  CHECK(computes(with_file({"-lto"}, lto_ir, NVJITLINK_INPUT_FATBIN, ".fatbin")));
}

void a_program_that_asks_for_ptx_gets_ptx(const Input& kernel, const Input& library) {
  const Linker linker({"-lto", "-ptx"});
  REQUIRE_OK(linker.add(kernel));
  REQUIRE_OK(linker.add(library));
  REQUIRE_OK(nvJitLinkComplete(linker.handle));
  const std::string ptx = fetch(linker.handle, nvJitLinkGetLinkedPtxSize, nvJitLinkGetLinkedPtx);
  CHECK(ptx.find(".entry apply") < ptx.find('\0'));
}

void mistakes_are_reported(const Input& library, const Input& lto_ir) {
  const Linker twice({});
  CHECK(twice.add(library) != 0 || twice.add(library) != 0 || nvJitLinkComplete(twice.handle) != 0);
  CHECK(twice.log().find("transform") != std::string::npos || twice.log().find("offset") != std::string::npos);
  const Linker linker({});
  CHECK(linker.add({NVJITLINK_INPUT_PTX, "no PTX"}) != 0);
  CHECK(linker.add({NVJITLINK_INPUT_LIBRARY, "!<arch>\ncut short"}) != 0);
  CHECK(nvJitLinkAddFile(linker.handle, NVJITLINK_INPUT_PTX, "missing.ptx") != 0);
  CHECK_STATUS(linker.add(lto_ir), NVJITLINK_ERROR_LTO_NOT_ENABLED);
  CHECK(linker.log().find("-lto") != std::string::npos);
}

void every_mix_of_inputs_links() {
  const Program kernel(kKernel, {"-arch=sm_86", "-dc"});
  const Program library(kLibrary, {"-arch=sm_86", "-dc"});
  const Input kernels[] = {{NVJITLINK_INPUT_PTX, kernel.ptx()},
                           {NVJITLINK_INPUT_LTOIR, Program(kKernel, {"-arch=sm_86", "-dlto"}).lto_ir()}};
  const Input libraries[] = {{NVJITLINK_INPUT_CUBIN, library.cubin()},
                             {NVJITLINK_INPUT_ANY, Program(kLibrary, {"-arch=sm_86", "-dlto"}).lto_ir()}};
  CHECK(computes(linked({}, kernels[0], libraries[0])));
  CHECK(computes(linked({"-lto"}, kernels[0], libraries[1])));
  CHECK(computes(linked({"-lto"}, kernels[1], libraries[0])));
  CHECK(computes(linked({"-lto", "-split-compile-extended=2"}, kernels[1], libraries[1])));

  the_driver_links_cubins(kernel.cubin(), library.cubin());
  files_are_linked(kernels[0], kernels[1]);
  a_program_that_asks_for_ptx_gets_ptx(kernels[1], libraries[1]);
  mistakes_are_reported(libraries[0], kernels[1]);
}

}  // namespace

int main() {
  CUcontext context = nullptr;
  REQUIRE_OK(cuInit(0));
  REQUIRE_OK(cuDevicePrimaryCtxRetain(&context, 0));
  REQUIRE_OK(cuCtxSetCurrent(context));
  a_cubin_runs_however_the_architecture_is_spelt();
  a_cubin_can_be_kept_in_a_file();
  a_cubin_from_ptxas_with_line_numbers_runs();
  there_is_no_cubin_unless_one_was_asked_for_and_made();
  every_mix_of_inputs_links();
  return check::summary();
}
