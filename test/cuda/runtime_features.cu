// What NVIDIA's runtime builds on top of the driver's graphs, pools, attributes and contexts.
// It is compiled with a default stream for each thread.

#include "check.h"

__device__ int total = 3;
__managed__ int managed = 4;

__global__ void append_digit(int* number, int digit) { *number = *number * 10 + digit; }

__global__ void add_variables() { total += managed++; }

void captured_graph_is_read_changed_and_launched() {
  int* number = nullptr;
  int result = 0;
  cudaGraph_t graph = nullptr;
  REQUIRE_OK(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal));
  CHECK_OK(cudaMallocAsync(&number, sizeof(int), nullptr));
  CHECK_OK(cudaMemsetAsync(number, 0, sizeof(int)));
  append_digit<<<1, 1>>>(number, 1);
  append_digit<<<1, 1>>>(number, 2);
  CHECK_OK(cudaMemcpyAsync(&result, number, sizeof(int), cudaMemcpyDeviceToHost));
  CHECK_OK(cudaFreeAsync(number, nullptr));
  REQUIRE_OK(cudaStreamEndCapture(nullptr, &graph));
  cudaGraphExec_t exec = nullptr;
  REQUIRE_OK(cudaGraphInstantiate(&exec, graph));

  cudaGraphNode_t nodes[8];
  size_t count = 8;
  CHECK_OK(cudaGraphGetNodes(graph, nodes, &count));
  CHECK(count == 6);
  for (size_t i = 0; i < count; ++i) {
    cudaGraphNodeType type{};
    CHECK_OK(cudaGraphNodeGetType(nodes[i], &type));
    if (type == cudaGraphNodeTypeMemcpy) {
      cudaMemcpy3DParms copy{};
      CHECK_OK(cudaGraphMemcpyNodeGetParams(nodes[i], &copy));
      CHECK(copy.dstPtr.ptr == &result && copy.srcPtr.ptr == number && copy.extent.width == sizeof(int));
    } else if (type == cudaGraphNodeTypeKernel) {
      cudaKernelNodeParams kernel{};
      REQUIRE_OK(cudaGraphKernelNodeGetParams(nodes[i], &kernel));
      CHECK(kernel.func == reinterpret_cast<void*>(append_digit));
      int digit = *static_cast<int*>(kernel.kernelParams[1]) + 5;
      void* parameters[] = {&number, &digit};
      kernel.kernelParams = parameters;
      CHECK_OK(cudaGraphExecKernelNodeSetParams(exec, nodes[i], &kernel));
    }
  }
  CHECK_OK(cudaGraphLaunch(exec, nullptr));
  CHECK_OK(cudaStreamSynchronize(nullptr));
  CHECK(result == 67);
  CHECK_OK(cudaGraphExecDestroy(exec));
  CHECK_OK(cudaGraphDestroy(graph));
}

__global__ void go_on_below(cudaGraphConditionalHandle condition, const int* number, int limit) {
  cudaGraphSetConditional(condition, *number < limit);
}

void a_graph_loops_until_a_kernel_says_stop() {
  check::DeviceArray<int> number(std::vector{0});
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  cudaGraphExec_t exec = nullptr;
  cudaGraphNodeParams loop{cudaGraphNodeTypeConditional};
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  REQUIRE_OK(cudaGraphCreate(&graph, 0));
  REQUIRE_OK(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
  REQUIRE_OK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
  cudaGraph_t body = loop.conditional.phGraph_out[0];
  REQUIRE_OK(cudaStreamBeginCaptureToGraph(nullptr, body, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
  append_digit<<<1, 1>>>(number, 3);
  go_on_below<<<1, 1>>>(loop.conditional.handle, number, 1000);
  REQUIRE_OK(cudaStreamEndCapture(nullptr, nullptr));
  REQUIRE_OK(cudaGraphInstantiate(&exec, graph));
  CHECK_OK(cudaGraphLaunch(exec, nullptr));
  CHECK(number.read()[0] == 3333);
}

void pointers_tell_their_type() {
  const auto type_of = [](const void* pointer) {
    cudaPointerAttributes attributes{};
    CHECK_OK(cudaPointerGetAttributes(&attributes, pointer));
    return attributes.type;
  };
  int local = 0;
  void *pinned = nullptr, *pooled = nullptr;
  CHECK_OK(cudaMallocHost(&pinned, 4));
  CHECK_OK(cudaMallocAsync(&pooled, 4, nullptr));
  CHECK(type_of(&local) == cudaMemoryTypeUnregistered);
  CHECK(type_of(pinned) == cudaMemoryTypeHost);
  CHECK(type_of(pooled) == cudaMemoryTypeDevice);
  CHECK(type_of(check::DeviceArray<int>(1)) == cudaMemoryTypeDevice);
  CHECK(type_of(&managed) == cudaMemoryTypeManaged);
  CHECK_OK(cudaFree(pooled));
}

void launch_errors_are_not_sticky() {
  append_digit<<<1, 2000>>>(nullptr, 0);
  CHECK(cudaGetLastError() != cudaSuccess);
  check::DeviceArray<int> number(std::vector{1});
  const cudaLaunchConfig_t configuration{1, 1};
  CHECK_OK(cudaLaunchKernelEx(&configuration, append_digit, number, 2));
  CHECK(number.read()[0] == 12);
}

void reset_restores_variables() {
  for (int round = 0; round < 2; ++round) {
    managed = 10;
    add_variables<<<1, 1>>>();
    int value = 0;
    CHECK_OK(cudaMemcpyFromSymbol(&value, total, sizeof value));
    CHECK(value == 13 && managed == 11);
    CHECK_OK(cudaDeviceReset());
    CHECK_OK(cudaFree(nullptr));
  }
}

int main() {
  captured_graph_is_read_changed_and_launched();
  a_graph_loops_until_a_kernel_says_stop();
  pointers_tell_their_type();
  launch_errors_are_not_sticky();
  reset_restores_variables();
  return check::summary();
}
