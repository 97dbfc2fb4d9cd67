// cuvee compiles a kernel for the blocks and the memory that it is launched with. None of that may show in a result.
// driver_api_test.py checks which variants these tests make it compile, by the kernels' names.

#include <array>

#include "harness.h"

namespace {

using Block = std::array<unsigned, 3>;

CUfunction kernel_in(const char* name, const std::string& text) {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  REQUIRE_OK(cuModuleLoadData(&module, (".version 7.0\n.target sm_70\n.address_size 64\n" + text).c_str()));
  REQUIRE_OK(cuModuleGetFunction(&function, module, name));
  return function;
}

// Each thread writes its place and its block's size, a number to each ten bits.
CUfunction shape_kernel(const std::string& name, const std::string& bounds = "") {
  return kernel_in(name.c_str(), ".entry " + name + "(.param .u64 to) " + bounds + R"({
    .reg .b32 %t<3>, %n<3>, %i, %place, %size; .reg .b64 %to;
    mov.u32 %t0, %tid.x; mov.u32 %t1, %tid.y; mov.u32 %t2, %tid.z;
    mov.u32 %n0, %ntid.x; mov.u32 %n1, %ntid.y; mov.u32 %n2, %ntid.z;
    mad.lo.u32 %i, %t2, %n1, %t1; mad.lo.u32 %i, %i, %n0, %t0;
    mad.lo.u32 %place, %t2, 1024, %t1; mad.lo.u32 %place, %place, 1024, %t0;
    mad.lo.u32 %size, %n2, 1024, %n1; mad.lo.u32 %size, %size, 1024, %n0;
    ld.param.u64 %to, [to]; mad.wide.u32 %to, %i, 8, %to;
    st.v2.u32 [%to], {%place, %size};
  })");
}

void check_shape(CUfunction function, Block block) {
  const auto [width, height, depth] = block;
  std::vector<unsigned> expected;
  for (unsigned i = 0; i < width * height * depth; ++i) {
    expected.push_back((i / width / height * 1024 + i / width % height) * 1024 + i % width);
    expected.push_back((depth * 1024 + height) * 1024 + width);
  }
  std::vector<unsigned> found(expected.size());
  CUdeviceptr to = allocate(found.size() * 4);
  void* parameters[] = {&to};
  CHECK_OK(cuLaunchKernel(function, 1, 1, 1, width, height, depth, 0, nullptr, parameters, nullptr));
  CHECK_OK(cuMemcpyDtoH(found.data(), to, found.size() * 4));
  CHECK(check::same(found, expected));
}

std::vector<int> answers_about(CUfunction function) {
  std::vector<int> answers(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
  for (std::size_t i = 0; i < answers.size(); ++i) {
    CHECK_OK(cuFuncGetAttribute(&answers[i], static_cast<CUfunction_attribute>(i), function));
  }
  for (const int threads : {32, 128}) {
    CHECK_OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&answers.emplace_back(), function, threads, 0));
  }
  return answers;
}

// Each of 64 threads ors its bit into a word that a struct points at, adds to a float, and raises a module's variable.
const char* const kAtomics = R"(
  .global .s32 highest;
  .global .attribute(.managed) .s32 highest_managed;
  .entry NAME(.param .u32 unused, .param .align 8 .b8 pair[16]) {
    .reg .b32 %t; .reg .b64 %bits, %sum, %bit;
    mov.u32 %t, %tid.x;
    ld.param.u64 %bits, [pair]; ld.param.u64 %sum, [pair+8];
    shl.b64 %bit, 1, %t;
    red.or.b64 [%bits+8], %bit;
    cvta.to.global.u64 %sum, %sum;
    red.global.add.f32 [%sum], 0.5;
    red.global.max.s32 [highest], %t;
    red.global.max.s32 [highest_managed], %t;
  })";

CUfunction atomics_kernel(const char* name) {
  std::string text = kAtomics;
  return kernel_in(name, text.replace(text.find("NAME"), 4, name));
}

struct Totals {
  float sum;
  unsigned long long bits;
};

CUdeviceptr zeroed(bool on_host) {
  CUdeviceptr address = 0;
  REQUIRE_OK(on_host ? cuMemAllocManaged(&address, sizeof(Totals), CU_MEM_ATTACH_GLOBAL)
                     : cuMemAlloc(&address, sizeof(Totals)));
  REQUIRE_OK(cuMemsetD8(address, 0, sizeof(Totals)));
  return address;
}

void check_totals(std::array<CUdeviceptr, 2> pair) {
  Totals first{}, second{};
  CHECK_OK(cuMemcpyDtoH(&first, pair[0], sizeof first));
  CHECK_OK(cuMemcpyDtoH(&second, pair[1], sizeof second));
  CHECK(first.bits == ~0ULL && second.sum == 32);
}

}  // namespace

TEST("variants", "a kernel sees each block that it is launched with, and what is said of it never changes") {
  CUfunction function = shape_kernel("many_shapes");
  check_shape(function, {64, 1, 1});
  const std::vector<int> before = answers_about(function);
  for (const Block block : {Block{1, 64, 1}, {5, 3, 7}, {1024, 1, 1}, {2, 2, 2}, {64, 1, 1}, {33, 1, 9}}) {
    check_shape(function, block);
  }
  CHECK(check::same(answers_about(function), before));
}

TEST("variants", "a kernel that is asked about and then launched at its bound is compiled once") {
  CUfunction function = shape_kernel("bounded", ".maxntid 128");
  answers_about(function);
  check_shape(function, {32, 4, 1});
}

TEST("variants", "a kernel's largest block is known, and its shared memory can be raised, without compiling it") {
  CUfunction function = shape_kernel("never_launched", ".reqntid 8, 4");
  int threads = 0;
  CHECK_OK(cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function));
  CHECK(threads >= 32);
  CHECK_OK(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60000));
}

TEST("variants", "a cooperative grid of the promised size runs, though its own variant would take more registers") {
  // In a block of 1024 threads, the 200 values are never loaded.
  std::string text = R"(.entry uneven(.param .u64 at) {
    .reg .b32 %r<200>, %n; .reg .b64 %at; .reg .pred %p;
    ld.param.u64 %at, [at];
    mov.u32 %n, %ntid.x; setp.eq.u32 %p, %n, 1024; @%p bra meet;
    mov.u32 %n, %ctaid.x; setp.ne.u32 %p, %n, 0; @%p bra meet;)";
  for (int i = 0; i < 200; ++i) text += "ld.volatile.u32 %r" + std::to_string(i) + ", [%at+4];";
  for (int i = 0; i < 200; ++i) text += "st.volatile.u32 [%at+4], %r" + std::to_string(i) + ";";
  CUfunction function = kernel_in("uneven", text + R"(
    meet:
    mov.u32 %n, %tid.x; setp.ne.u32 %p, %n, 0; @%p bra wait;
    red.add.u32 [%at], 1; mov.u32 %n, %nctaid.x;
    again: ld.volatile.u32 %r0, [%at]; setp.ne.u32 %p, %r0, %n; @%p bra again;
    wait: bar.sync 0;
  })");
  int each = 0;
  CHECK_OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, function, 1024, 0));
  CHECK_OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, function, 256, 0));
  const int blocks = each * device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  CUdeviceptr at = device_bytes(Bytes(8));
  void* parameters[] = {&at};
  CHECK_OK(cuLaunchCooperativeKernel(function, blocks, 1, 1, 256, 1, 1, 0, nullptr, parameters));
  CHECK(read_int(at) == blocks);
}

TEST("variants", "atomics are right in device memory") {
  CUfunction function = atomics_kernel("device_atomics");
  const std::array pair{zeroed(false), zeroed(false)};
  CHECK_OK(launch(function, {1, 64}, nullptr, 0, pair));
  check_totals(pair);
  CUmodule module = nullptr;
  CHECK_OK(cuFuncGetModule(&module, function));
  for (const char* name : {"highest", "highest_managed"}) {
    CUdeviceptr variable = 0;
    CHECK_OK(cuModuleGetGlobal(&variable, nullptr, module, name));
    CHECK(read_int(variable) == 63);
  }
}

TEST("variants", "atomics are right when any of their pointers is to host memory, also in an updated graph") {
  CUfunction function = atomics_kernel("mixed_atomics");
  for (const int on_host : {0, 1, 2, 0}) {
    const std::array pair{zeroed(on_host == 1), zeroed(on_host == 2)};
    CHECK_OK(launch(function, {1, 64}, nullptr, 0, pair));
    check_totals(pair);
  }

  int unused = 0;
  std::array pair{zeroed(false), zeroed(false)};
  void* parameters[] = {&unused, &pair};
  const CUDA_KERNEL_NODE_PARAMS description{function, 1, 1, 1, 64, 1, 1, 0, parameters};
  CUgraph graph = nullptr;
  CUgraphNode node = nullptr;
  CUgraphExec exec = nullptr;
  REQUIRE_OK(cuGraphCreate(&graph, 0));
  REQUIRE_OK(cuGraphAddKernelNode(&node, graph, nullptr, 0, &description));
  REQUIRE_OK(cuGraphInstantiate(&exec, graph, 0));
  for (int round = 0; round < 2; ++round) {
    CHECK_OK(cuGraphLaunch(exec, nullptr));
    check_totals(pair);
    pair = {zeroed(true), zeroed(true)};
    CHECK_OK(cuGraphExecKernelNodeSetParams(exec, node, &description));
  }
  CHECK_OK(cuGraphExecDestroy(exec));
  CHECK_OK(cuGraphDestroy(graph));
}
