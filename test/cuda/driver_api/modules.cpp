#include <algorithm>
#include <cstring>
#include <fstream>

#include "harness.h"

namespace {

const std::string kHead = ".version 7.0\n.target sm_70\n.address_size 64\n";

int attribute_of(CUfunction function, CUfunction_attribute attribute) {
  int value = -2;
  CHECK_OK(cuFuncGetAttribute(&value, attribute, function));
  return value;
}

CUdeviceptr variable(CUmodule module, const char* name) {
  CUdeviceptr address = 0;
  REQUIRE_OK(cuModuleGetGlobal(&address, nullptr, module, name));
  return address;
}

}  // namespace

TEST("modules", "each load of a module has its own variables, with their initial values") {
  CUmodule modules[2];
  std::string image = contents_of(built_file("kernels.fatbin"));
  REQUIRE_OK(cuModuleLoadData(&modules[0], image.data()));
  REQUIRE_OK(cuModuleLoadFatBinary(&modules[1], image.data()));
  image.assign(image.size(), '\0');
  CUfunction function = nullptr;
  REQUIRE_OK(cuModuleGetFunction(&function, modules[0], "use_variables"));
  const CUdeviceptr result = device_int();
  CHECK_OK(launch(function, {}, nullptr, result));
  CHECK(read_int(result) == 35);
  CHECK_OK(cuMemsetD32(variable(modules[0], "table") + 8, 1000, 1));
  CHECK_OK(launch(function, {}, nullptr, result));
  CHECK(read_int(variable(modules[0], "counter")) == 1035);
  CHECK(*reinterpret_cast<int*>(variable(modules[0], "shared_with_host")) == 9);
  CHECK(read_int(variable(modules[1], "counter")) == 5);

  size_t size = 0;
  CHECK_OK(cuModuleGetGlobal(nullptr, &size, modules[1], "blank"));
  CHECK(read_bytes(variable(modules[1], "blank"), size) == Bytes(3 << 20));
  CHECK_STATUS(cuModuleGetGlobal(nullptr, &size, modules[1], "missing"), CUDA_ERROR_NOT_FOUND);
  CHECK_STATUS(cuModuleGetFunction(&function, modules[1], "missing"), CUDA_ERROR_NOT_FOUND);
  CHECK_STATUS(cuMemFree(variable(modules[1], "counter")), CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuModuleUnload(modules[0]));
}

TEST("modules", "launching one kernel loads no other") {
  CUmoduleLoadingMode mode = CU_MODULE_EAGER_LOADING;
  CHECK_OK(cuModuleGetLoadingMode(&mode));
  unsigned count = 0;
  CHECK_OK(cuModuleGetFunctionCount(&count, kernels()));
  std::vector<CUfunction> functions(count);
  CHECK_OK(cuModuleEnumerateFunctions(functions.data(), count, kernels()));
  CHECK(std::ranges::count(functions, kernel("store")) == 1);
  CHECK_OK(launch("nothing", nullptr));
  const auto loaded = std::ranges::count_if(functions, [](CUfunction function) {
    CUfunctionLoadingState state{};
    CHECK_OK(cuFuncIsLoaded(&state, function));
    return state == CU_FUNCTION_LOADING_STATE_LOADED;
  });
  CHECK(mode == CU_MODULE_EAGER_LOADING ? loaded == count : loaded <= 2);
  CHECK_OK(cuFuncLoad(kernel("bounded")));
}

TEST("many-kernels", "one kernel of a thousand is launched") {
  std::string ptx = kHead;
  for (int index = 0; index < 1000; ++index) {
    const std::string number = std::to_string(index);
    ptx.append(".entry k").append(number).append("(.param .u64 to) { .reg .b64 %to; ld.param.u64 %to, [to];");
    ptx.append("st.u32 [%to], ").append(number).append("; }\n");
  }
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  int* number = pinned_int();
  REQUIRE_OK(cuModuleLoadData(&module, ptx.c_str()));
  REQUIRE_OK(cuModuleGetFunction(&function, module, "k777"));
  CHECK_OK(launch(function, {}, nullptr, number));
  CHECK(cuCtxSynchronize() == CUDA_SUCCESS && *number == 777);
}

TEST("modules", "a load and a link fill in the info log and the time") {
  std::string ptx = kHead + ".visible .entry chatty() { ret; }";
  char info[2000] = "";
  CUjit_option options[] = {CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, CU_JIT_LOG_VERBOSE,
                            CU_JIT_WALL_TIME};
  const auto check_log = [&](auto load) {
    void* values[] = {info, (void*)sizeof info, (void*)1, (void*)-1};
    load(values);
    float milliseconds = -1;
    std::memcpy(&milliseconds, static_cast<void*>(&values[3]), sizeof milliseconds);
    CHECK(std::strstr(info, "chatty") != nullptr && address_of(values[1]) - std::strlen(info) <= 1 &&
          milliseconds >= 0);
    info[0] = '\0';
  };
  check_log([&](void** values) {
    CUmodule module = nullptr;
    CHECK_OK(cuModuleLoadDataEx(&module, ptx.c_str(), 4, options, values));
  });
  check_log([&](void** values) {
    CUlinkState link = nullptr;
    void* output = nullptr;
    REQUIRE_OK(cuLinkCreate(4, options, values, &link));
    CHECK_OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx.data(), ptx.size() + 1, "chat", 0, nullptr, nullptr));
    CHECK_OK(cuLinkComplete(link, &output, nullptr));
    CHECK_OK(cuLinkDestroy(link));
  });
}

TEST("modules", "a library's kernel runs in each context, with that context's variables") {
  CUlibrary library = nullptr, owner = nullptr;
  REQUIRE_OK(
      cuLibraryLoadFromFile(&library, built_file("kernels.fatbin").c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  CUkernel use_variables = nullptr;
  REQUIRE_OK(cuLibraryGetKernel(&use_variables, library, "use_variables"));
  CHECK_OK(cuKernelGetLibrary(&owner, use_variables));
  CHECK(owner == library);
  CUdeviceptr managed = 0, counter = 0;
  CHECK_OK(cuLibraryGetManaged(&managed, nullptr, library, "shared_with_host"));
  void* unified = nullptr;
  CHECK_STATUS(cuLibraryGetUnifiedFunction(&unified, library, "missing"), CUDA_ERROR_NOT_FOUND);
  CHECK_STATUS(cuLibraryGetManaged(&counter, nullptr, library, "counter"), CUDA_ERROR_NOT_FOUND);
  for (int i = 0; i < 2; ++i) {
    CUcontext context = nullptr;
    REQUIRE_OK(cuCtxCreate(&context, nullptr, 0, 0));
    CHECK_OK(launch(reinterpret_cast<CUfunction>(use_variables), {}, nullptr, device_int()));
    CHECK_OK(cuLibraryGetGlobal(&counter, nullptr, library, "counter"));
    CHECK(read_int(counter) == 35);
    CHECK_OK(cuCtxDestroy(context));
  }
  CHECK(*reinterpret_cast<int*>(managed) == 9);

  CUmodule module = nullptr, functions_module = nullptr;
  CUfunction function = nullptr;
  CHECK_OK(cuLibraryGetModule(&module, library));
  CHECK_OK(cuKernelGetFunction(&function, use_variables));
  CHECK_OK(cuFuncGetModule(&functions_module, function));
  CHECK(functions_module == module);
  CHECK_STATUS(cuModuleUnload(module), CUDA_ERROR_NOT_PERMITTED);
  CHECK_OK(cuLibraryUnload(library));
}

TEST("modules", "a library's kernel tells its name and parameters, and keeps its attributes") {
  const std::string image = contents_of(built_file("kernels.fatbin"));
  CUlibrary library = nullptr;
  REQUIRE_OK(cuLibraryLoadData(&library, image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  unsigned count = 0;
  CHECK_OK(cuLibraryGetKernelCount(&count, library));
  std::vector<CUkernel> all(count);
  CHECK_OK(cuLibraryEnumerateKernels(all.data(), count, library));
  const auto found = std::ranges::find_if(all, [](CUkernel kernel) {
    const char* name = "";
    return CHECK_OK(cuKernelGetName(&name, kernel)) && std::strcmp(name, "use_shared") == 0;
  });
  if (!CHECK(found != all.end())) return;
  size_t offset = 0, size = 0;
  CHECK_OK(cuKernelGetParamInfo(*found, 1, &offset, &size));
  CHECK(offset == 8 && size == 4);
  int value = 0;
  CHECK_OK(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60000, *found, 0));
  CHECK_OK(cuKernelGetAttribute(&value, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, *found, 0));
  CHECK(value == 60000);
  CHECK_OK(cuKernelSetCacheConfig(*found, CU_FUNC_CACHE_PREFER_SHARED, 0));
  CHECK_OK(launch(reinterpret_cast<CUfunction>(*found), {1, 1, 60000}, nullptr, device_int(), 14999));
  CHECK_OK(cuLibraryUnload(library));
}

TEST("modules", "parameters arrive by pointers or in one buffer") {
  struct Mixed {
    char letter;
    double number;
    short small;
  };
  struct {
    char first;
    Mixed mixed;
    CUdeviceptr to;
  } packed{1, {20, 0.5, 300}, allocate(8)};
  CUfunction function = kernel("sum_mixed");
  size_t offset = 0, size = sizeof packed;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  double sum = 0;
  CHECK_OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
  CHECK_OK(cuMemcpyDtoH(&sum, packed.to, sizeof sum));
  CHECK(sum == 321.5);
  CHECK_OK(launch(function, {}, nullptr, char{2}, packed.mixed, packed.to));
  CHECK_OK(cuMemcpyDtoH(&sum, packed.to, sizeof sum));
  CHECK(sum == 322.5);
  CHECK_STATUS(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr), CUDA_ERROR_INVALID_VALUE);

  const char* name = "";
  CHECK_OK(cuFuncGetName(&name, function));
  CHECK(std::strcmp(name, "sum_mixed") == 0);
  CHECK_OK(cuFuncGetParamInfo(function, 1, &offset, &size));
  CHECK(offset == 8 && size == sizeof(Mixed));
  CHECK_STATUS(cuFuncGetParamInfo(function, 3, &offset, &size), CUDA_ERROR_INVALID_VALUE);
}

TEST("modules", "a launch has the shape that was asked for, or is refused") {
  CUdeviceptr to = device_bytes(Bytes(28));
  void* parameters[] = {&to};
  const auto report = [&](std::vector<unsigned> n) {
    return cuLaunchKernel(kernel("report_shape"), n[0], n[1], n[2], n[3], n[4], n[5], 0, nullptr, parameters, nullptr);
  };
  CHECK_STATUS(report({0, 1, 1, 1, 1, 1}), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(report({1, 65536, 1, 1, 1, 1}), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(report({1, 1, 1, 33, 32, 1}), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(report({1, 1, 1, 1, 1, 65}), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(launch(kernel("bounded"), {1, 65}, nullptr), CUDA_ERROR_INVALID_VALUE);
  CHECK(attribute_of(kernel("bounded"), CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) == 64);
  CHECK_OK(report({2, 3, 4, 7, 5, 3}));
  std::vector<unsigned> seen(7);
  CHECK_OK(cuMemcpyDtoH(seen.data(), to, 28));
  CHECK(check::same(seen, {2, 3, 4, 7, 5, 3, 24 * 105}));
}

TEST("modules", "more than 48 KiB of shared memory needs an opt-in, up to the device's limit") {
  CUfunction function = kernel("use_shared");
  const CUdeviceptr to = device_int();
  CHECK(attribute_of(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) == 1024);
  CHECK(attribute_of(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) == 47 << 10);
  const unsigned most = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) - 1024;
  CHECK_STATUS(launch(function, {1, 1, most}, nullptr, to, most / 4 - 1), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most + 1),
               CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most));
  CHECK_OK(cuFuncSetCacheConfig(function, CU_FUNC_CACHE_PREFER_SHARED));
  CHECK_OK(cuFuncSetSharedMemConfig(function, CU_SHARED_MEM_CONFIG_DEFAULT_BANK_SIZE));
  CHECK_OK(launch(function, {1, 1, most}, nullptr, to, most / 4 - 1));
  CHECK(read_int(to) == 321);
}

TEST("modules", "occupancy falls with shared memory, and the suggestions agree with it") {
  CUfunction function = kernel("use_shared");
  const auto blocks_with = [&](int threads, size_t shared) {
    int blocks = -1;
    CHECK_OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, threads, shared));
    return blocks;
  };
  // Vega and RDNA1 hold more than 2,048 threads, but ROCr has scratch for no more, so no more are promised.
  const int most = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  CHECK(blocks_with(256, 0) * 256 == std::min(most, 2048));
  CHECK(blocks_with(256, 40 << 10) > 0 && blocks_with(256, 40 << 10) < blocks_with(256, 0));
  CHECK(blocks_with(256, 1 << 20) == 0);
  int grid = 0, threads = 0, blocks = 0;
  CHECK_OK(cuOccupancyMaxPotentialBlockSize(&grid, &threads, function, nullptr, 0, 128));
  CHECK(threads == 128);
  CHECK(grid == blocks_with(128, 0) * device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
  const auto per_thread = [](int block) { return size_t{256} * block; };
  CHECK_OK(cuOccupancyMaxPotentialBlockSizeWithFlags(&grid, &threads, function, per_thread, 0, 0, 0));
  CHECK_OK(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, function, threads, per_thread(threads), 0));
  CHECK(blocks > 0);
  size_t shared = 0;
  CHECK_OK(cuOccupancyAvailableDynamicSMemPerBlock(&shared, function, 4, 64));
  CHECK(blocks_with(64, shared) == 4 && blocks_with(64, shared + 2048) < 4);
}

TEST("modules", "a kernel's attributes and occupancy follow what it really uses") {
  // All 200 values are live at once.
  std::string ptx = kHead + ".const .b8 table[48]; .entry hungry(.param .u64 at) { .reg .b32 %r<200>; .reg .b64 %at;" +
                    "ld.param.u64 %at, [at];";
  for (int index = 0; index < 200; ++index) ptx += "ld.volatile.u32 %r" + std::to_string(index) + ", [%at];";
  for (int index = 0; index < 200; ++index) ptx += "st.volatile.u32 [%at], %r" + std::to_string(index) + ";";
  CUmodule module = nullptr;
  CUfunction hungry = nullptr, modest = kernel("nothing");
  REQUIRE_OK(cuModuleLoadData(&module, (ptx + "}").c_str()));
  REQUIRE_OK(cuModuleGetFunction(&hungry, module, "hungry"));
  const int registers = attribute_of(hungry, CU_FUNC_ATTRIBUTE_NUM_REGS);
  CHECK(registers + attribute_of(hungry, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES) / 4 >= 200);
  CHECK(attribute_of(modest, CU_FUNC_ATTRIBUTE_NUM_REGS) < 16 &&
        attribute_of(modest, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES) == 0);
  CHECK(attribute_of(hungry, CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES) == 48);
  CHECK(attribute_of(hungry, CU_FUNC_ATTRIBUTE_PTX_VERSION) == 70);
  int few = 0, many = 0;
  CHECK_OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&few, hungry, 128, 0));
  CHECK_OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&many, modest, 128, 0));
  CHECK(few > 0 && few < many);
  CHECK(few * 128 * registers <= device_attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR));
}

TEST("modules", "a block size that fits is suggested for a huge kernel with launch bounds, without loading it") {
  const std::string ptx =
      kHead + ".func huge() {" + std::string(1 << 20, ' ') + "ret; } .entry caller() .maxntid 512 { call huge; }";
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  REQUIRE_OK(cuModuleLoadData(&module, ptx.c_str()));
  REQUIRE_OK(cuModuleGetFunction(&function, module, "caller"));
  CUfunctionLoadingState before{}, after{};
  int grid = 0, threads = 0, blocks = 0;
  CHECK_OK(cuFuncIsLoaded(&before, function));
  CHECK_OK(cuOccupancyMaxPotentialBlockSize(&grid, &threads, function, nullptr, 0, 0));
  CHECK_OK(cuFuncIsLoaded(&after, function));
  CHECK(after == before);
  CHECK(threads >= 256 && threads <= 512 && threads % 32 == 0);
  CHECK_OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, threads, 0));
  CHECK(grid > 0 && grid <= blocks * device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
}

TEST("modules", "PTX for the first GPUs has addresses of 64 bits, a fused mad, and no denormals") {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  REQUIRE_OK(cuModuleLoadData(&module, R"(.version 1.4
    .target sm_10, map_f64_to_f32
    .entry old(.param .u64 to, .param .f32 a, .param .f32 tiny) {
      .reg .u64 %to; .reg .f32 %f<2>;
      ld.param.u64 %to, [to]; ld.param.f32 %f0, [a]; ld.param.f32 %f1, [tiny];
      mad.f32 %f0, %f0, %f0, -16785408.0;
      add.f32 %f1, %f1, %f1;
      st.global.v2.f32 [%to], {%f0, %f1};
    })"));
  REQUIRE_OK(cuModuleGetFunction(&function, module, "old"));
  const CUdeviceptr to = allocate(8);
  std::vector<float> results(2);
  CHECK_OK(launch(function, {}, nullptr, to, 4097.0F, 1e-40F));
  CHECK_OK(cuMemcpyDtoH(results.data(), to, 8));
  CHECK(check::same(results, {1, 0}));
}

TEST("nvcc-objects", "the linker takes object files and archives") {
  std::string caller = kHead + R"(
    .extern .func (.param .b32 result) triple(.param .b32 value);
    .visible .entry ask(.param .u64 to) {
      .reg .b32 %value; .reg .b64 %to;
      { .param .b32 result; .param .b32 value; st.param.b32 [value], 14; call (result), triple, (value);
        ld.param.b32 %value, [result]; }
      ld.param.u64 %to, [to];
      st.u32 [%to], %value;
    })";
  for (const auto& [type, file] : {std::pair{CU_JIT_INPUT_OBJECT, "linked.o"}, {CU_JIT_INPUT_LIBRARY, "linked.a"}}) {
    CUlinkState link = nullptr;
    void* output = nullptr;
    CUmodule module = nullptr;
    CUfunction ask = nullptr;
    REQUIRE_OK(cuLinkCreate(0, nullptr, nullptr, &link));
    CHECK_OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, caller.data(), caller.size() + 1, "caller", 0, nullptr, nullptr));
    CHECK_OK(cuLinkAddFile(link, type, built_file(file).c_str(), 0, nullptr, nullptr));
    REQUIRE_OK(cuLinkComplete(link, &output, nullptr));
    REQUIRE_OK(cuModuleLoadData(&module, output));
    REQUIRE_OK(cuModuleGetFunction(&ask, module, "ask"));
    const CUdeviceptr to = device_int();
    CHECK_OK(launch(ask, {}, nullptr, to));
    CHECK(read_int(to) == 42);
    CHECK_OK(cuLinkDestroy(link));
  }
}

TEST("modules", "the stack and the heap have the sizes that the limits give them") {
  const CUdeviceptr to = device_int();
  CHECK_OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 16 << 10));
  CHECK_OK(launch("recurse", nullptr, to, 200));
  CHECK(read_int(to) == 200 * 201 / 2);
  CHECK_OK(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 16 << 20));
  CHECK_OK(launch("use_heap", nullptr, to, size_t{9} << 20));
  CHECK(read_int(to) == 1);
  CHECK_OK(launch("use_heap", nullptr, to, size_t{64} << 20));
  CHECK(read_int(to) == 0);
  CHECK_STATUS(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 1 << 20), CUDA_ERROR_INVALID_VALUE);
}

TEST("modules", "linked PTX loads from the linker's output, which outlives the linker") {
  std::string caller = kHead + R"(
    .extern .func (.param .b32 result) answer();
    .visible .entry ask(.param .u64 to) {
      .reg .b32 %value;
      .reg .b64 %to;
      { .param .b32 result; call (result), answer, (); ld.param.b32 %value, [result]; }
      ld.param.u64 %to, [to];
      st.u32 [%to], %value;
    })";
  std::ofstream("answer.ptx") << kHead
                              << ".visible .func (.param .b32 result) answer() { st.param.b32 [result], 42; ret; }";
  CUlinkState link = nullptr;
  REQUIRE_OK(cuLinkCreate(0, nullptr, nullptr, &link));
  CHECK_OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, caller.data(), caller.size() + 1, "caller", 0, nullptr, nullptr));
  CHECK_OK(cuLinkAddFile(link, CU_JIT_INPUT_PTX, "answer.ptx", 0, nullptr, nullptr));
  CHECK_STATUS(cuLinkAddFile(link, CU_JIT_INPUT_PTX, "missing.ptx", 0, nullptr, nullptr), CUDA_ERROR_FILE_NOT_FOUND);
  void* output = nullptr;
  size_t size = 0;
  REQUIRE_OK(cuLinkComplete(link, &output, &size));
  std::ofstream("linked.cubin") << std::string_view(static_cast<char*>(output), size);
  CUmodule modules[2];
  REQUIRE_OK(cuModuleLoadData(&modules[0], output));
  CHECK_OK(cuLinkDestroy(link));
  REQUIRE_OK(cuModuleLoad(&modules[1], "linked.cubin"));
  for (CUmodule module : modules) {
    CUfunction ask = nullptr;
    const CUdeviceptr to = device_int();
    REQUIRE_OK(cuModuleGetFunction(&ask, module, "ask"));
    CHECK_OK(launch(ask, {}, nullptr, to));
    CHECK(read_int(to) == 42);
  }
}

TEST("bad-images", "the linker's log names a symbol that is defined twice") {
  std::string ptx = ".version 7.0\n.target sm_70\n.address_size 64\n.visible .global .u32 twice;\n";
  char errors[256] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {errors, (void*)sizeof errors};
  CUlinkState link = nullptr;
  REQUIRE_OK(cuLinkCreate(2, options, values, &link));
  for (int i = 0; i < 2; ++i)
    CHECK_OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx.data(), ptx.size(), nullptr, 0, nullptr, nullptr));
  void* output = nullptr;
  CHECK(cuLinkComplete(link, &output, nullptr) != CUDA_SUCCESS);
  CHECK(std::strstr(errors, "twice") != nullptr);
  CHECK_OK(cuLinkDestroy(link));
}

TEST("bad-images", "a bad image is refused, and the error log has the place") {
  CUmodule module = nullptr;
  CHECK_STATUS(cuModuleLoad(&module, "missing.ptx"), CUDA_ERROR_FILE_NOT_FOUND);
  CHECK_STATUS(cuModuleLoadData(&module, "neither this nor that"), CUDA_ERROR_INVALID_IMAGE);
  const std::string head = ".version 7.0\n.target sm_70\n.address_size 64\n.entry k() {\n";
  char info[8] = "stale", errors[256] = "stale";
  CUjit_option options[] = {CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
                            CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_MAX_REGISTERS};
  const auto load = [&](const std::string& body, size_t log_size) {
    void* values[] = {info, (void*)sizeof info, (void*)log_size, errors, (void*)32};
    const CUresult result = cuModuleLoadDataEx(&module, (head + body + "\n}").c_str(), 5, options, values);
    CHECK(address_of(values[2]) <= log_size && std::strlen(errors) < log_size);
    return result;
  };
  CHECK_OK(load("ret;", sizeof errors));
  CHECK(errors[0] == '\0');
  CHECK_STATUS(load("frobnicate;", sizeof errors), CUDA_ERROR_INVALID_PTX);
  CHECK(std::strstr(errors, "frobnicate") != nullptr && std::strchr(errors, '5') != nullptr);
  CHECK_STATUS(load("frobnicate;", 10), CUDA_ERROR_INVALID_PTX);
}

// What follows is cuvee's own: NVIDIA's driver loads no AMD code, and its grids can be longer.
TEST("amd", "a code object loads like PTX, unless it is for another GPU") {
  CUmodule module = nullptr;
  CHECK_STATUS(cuModuleLoad(&module, native_file(false).c_str()), CUDA_ERROR_NO_BINARY_FOR_GPU);
  REQUIRE_OK(cuModuleLoadData(&module, contents_of(native_file()).data()));
  CUfunction function = nullptr;
  REQUIRE_OK(cuModuleGetFunction(&function, module, "number_threads"));
  CHECK(read_int(variable(module, "offset")) == 100);
  CHECK_OK(cuMemsetD32(variable(module, "offset"), 1000, 1));
  const CUdeviceptr to = allocate(3 * 50 * 4);
  CHECK_OK(launch(function, {3, 50}, nullptr, to));
  CHECK(read_int(to) == 1000 && read_int(to + 149 * 4) == 1149);
}

TEST("amd", "a grid that AQL cannot express is refused, not cut short") {
  CHECK_STATUS(launch(kernel("nothing"), {1 << 22, 1024}, nullptr), CUDA_ERROR_INVALID_VALUE);
}

TEST("amd", "a cluster has one block") {
  CUfunction function = kernel("use_shared");
  CUlaunchAttribute size{.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value = {.clusterDim = {1, 1, 1}}};
  const CUlaunchConfig configuration{2, 1, 1, 64, 1, 1, 20000, nullptr, &size, 1};
  int blocks = 0, clusters = 0;
  CHECK(cuOccupancyMaxPotentialClusterSize(&blocks, function, &configuration) == CUDA_SUCCESS && blocks == 1);
  CHECK_OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, 64, 20000));
  CHECK_OK(cuOccupancyMaxActiveClusters(&clusters, function, &configuration));
  CHECK(clusters == blocks * device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
  size.value.clusterDim.x = 2;
  CHECK_STATUS(cuOccupancyMaxActiveClusters(&clusters, function, &configuration), CUDA_ERROR_INVALID_CLUSTER_SIZE);
  CHECK_STATUS(cuLaunchKernelEx(&configuration, kernel("nothing"), nullptr, nullptr), CUDA_ERROR_NOT_SUPPORTED);
}
