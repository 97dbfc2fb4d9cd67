#pragma once

#include "harness.h"

using Nodes = std::vector<CUgraphNode>;

inline CUgraph new_graph() {
  CUgraph graph = nullptr;
  REQUIRE_OK(cuGraphCreate(&graph, 0));
  return graph;
}

inline CUgraphExec instantiate(CUgraph graph, unsigned long long flags = 0) {
  CUgraphExec exec = nullptr;
  REQUIRE_OK(cuGraphInstantiate(&exec, graph, flags));
  return exec;
}

// The parameters of a node that appends a digit to a number.
template <class Description = CUDA_KERNEL_NODE_PARAMS>
struct Append {
  Append(void* to, int value) : number(to), digit(value) {}
  Append(const Append&) = delete;
  operator const Description*() const { return &description; }

  void* number;
  int digit;
  void* pointers[2] = {&number, &digit};
  Description description{kernel("append_digit"), 1, 1, 1, 1, 1, 1, 0, pointers};
};

inline CUgraphNode add_append(CUgraph graph, const Nodes& after, int* number, int digit) {
  CUgraphNode node = nullptr;
  REQUIRE_OK(cuGraphAddKernelNode(&node, graph, after.data(), after.size(), Append(number, digit)));
  return node;
}

// Runs a graph that builds a number from zero.
inline int result_of(CUgraphExec exec, int* number) {
  *number = 0;
  CHECK_OK(cuGraphLaunch(exec, nullptr));
  CHECK_OK(cuStreamSynchronize(nullptr));
  return *number;
}
