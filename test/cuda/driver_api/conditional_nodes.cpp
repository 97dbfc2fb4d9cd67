#include "graphs.h"

namespace {

struct Conditional {
  CUgraphNode node = nullptr;
  CUgraph* bodies = nullptr;
};

CUgraphConditionalHandle new_condition(CUgraph graph, unsigned value = 0, unsigned flags = 0) {
  CUgraphConditionalHandle condition = 0;
  REQUIRE_OK(cuGraphConditionalHandleCreate(&condition, graph, current_context(), value, flags));
  return condition;
}

CUgraphNodeParams parameters_of(CUgraphConditionalHandle condition, CUgraphConditionalNodeType type, unsigned size) {
  CUgraphNodeParams any{CU_GRAPH_NODE_TYPE_CONDITIONAL};
  any.conditional = {condition, type, size, nullptr, current_context()};
  return any;
}

Conditional add_conditional(CUgraph graph, const Nodes& after, CUgraphConditionalHandle condition,
                            CUgraphConditionalNodeType type, unsigned size = 1) {
  CUgraphNodeParams any = parameters_of(condition, type, size);
  CUgraphNode node = nullptr;
  REQUIRE_OK(cuGraphAddNode(&node, graph, after.data(), nullptr, after.size(), &any));
  return {node, any.conditional.phGraph_out};
}

CUgraphNode add_setter(CUgraph graph, const Nodes& after, const char* name, CUgraphConditionalHandle condition,
                       int* value) {
  void* pointers[] = {&condition, &value};
  const CUDA_KERNEL_NODE_PARAMS description{kernel(name), 1, 1, 1, 1, 1, 1, 0, pointers};
  CUgraphNode node = nullptr;
  REQUIRE_OK(cuGraphAddKernelNode(&node, graph, after.data(), after.size(), &description));
  return node;
}

// Appends `digit` for as many rounds as there are, and then a 9.
CUgraph new_loop(int* number, int digit, int* rounds, CUgraphNode* inner = nullptr) {
  CUgraph graph = new_graph();
  const auto condition = new_condition(graph, 1, CU_GRAPH_COND_ASSIGN_DEFAULT);
  const auto [loop, bodies] = add_conditional(graph, {}, condition, CU_GRAPH_COND_TYPE_WHILE);
  CUgraphNode append = add_append(bodies[0], {}, number, digit);
  add_setter(bodies[0], {append}, "count_down", condition, rounds);
  add_append(graph, {loop}, number, 9);
  if (inner != nullptr) *inner = append;
  return graph;
}

}  // namespace

TEST("conditionals", "a kernel chooses the body of an if, an if with an else, and a switch") {
  int *number = pinned_int(), *choice = pinned_int();
  struct Case {
    CUgraphConditionalNodeType type;
    unsigned size;
    std::vector<int> results;  // for each value from zero
  };
  for (const auto& [type, size, results] :
       {Case{CU_GRAPH_COND_TYPE_IF, 1, {9, 19, 19}}, Case{CU_GRAPH_COND_TYPE_IF, 2, {29, 19, 19}},
        Case{CU_GRAPH_COND_TYPE_SWITCH, 3, {19, 29, 39, 9}}}) {
    CUgraph graph = new_graph();
    const auto condition = new_condition(graph);
    CUgraphNode setter = add_setter(graph, {}, "set_condition", condition, choice);
    const auto [node, bodies] = add_conditional(graph, {setter}, condition, type, size);
    for (unsigned body = 0; body < size; ++body) add_append(bodies[body], {}, number, static_cast<int>(body) + 1);
    add_append(graph, {node}, number, 9);
    CUgraphNodeType node_type{};
    CHECK(cuGraphNodeGetType(node, &node_type) == CUDA_SUCCESS && node_type == CU_GRAPH_NODE_TYPE_CONDITIONAL);
    CUgraphExec exec = instantiate(graph);
    CHECK_OK(cuGraphDestroy(graph));
    for (*choice = 0; *choice < std::ssize(results); ++*choice) CHECK(result_of(exec, number) == results[*choice]);
    CHECK_OK(cuGraphExecDestroy(exec));
  }
}

TEST("conditionals", "a loop starts from its default at each launch, and a change affects only later launches") {
  int *number = pinned_int(), *rounds = pinned_int(3);
  CUgraphNode inner = nullptr;
  CUgraphExec exec = instantiate(new_loop(number, 1, rounds, &inner));
  CHECK(result_of(exec, number) == 1119);

  *number = 0, *rounds = 2;
  CUstream stream = new_stream();
  KernelGate gate(stream);
  CHECK_OK(cuGraphLaunch(exec, stream));
  CHECK_OK(cuGraphExecKernelNodeSetParams(exec, inner, Append(number, 2)));
  CHECK_OK(cuGraphLaunch(exec, stream));
  CUgraphExecUpdateResultInfo info{};
  CHECK_OK(cuGraphExecUpdate(exec, new_loop(number, 3, rounds), &info));
  CHECK_OK(cuGraphLaunch(exec, stream));
  CHECK_OK(cuGraphExecDestroy(exec));
  gate.open();
  CHECK_OK(cuStreamSynchronize(stream));
  CHECK(*number == 1192939);
}

TEST("conditionals", "a body can be captured, and can hold another conditional node") {
  int *number = pinned_int(), *rounds = pinned_int(3), *seen = pinned_int();
  CUgraph graph = new_graph();
  const auto again = new_condition(graph, 1, CU_GRAPH_COND_ASSIGN_DEFAULT);
  CUgraph body = add_conditional(graph, {}, again, CU_GRAPH_COND_TYPE_WHILE).bodies[0];
  const auto which = new_condition(body);
  const auto [choice, cases] = add_conditional(body, {add_setter(body, {}, "set_condition", which, rounds)}, which,
                                               CU_GRAPH_COND_TYPE_SWITCH, 3);
  add_append(cases[1], {}, number, 7);
  add_append(cases[2], {}, number, 8);

  CUstream stream = new_stream();
  REQUIRE_OK(cuStreamBeginCaptureToGraph(stream, body, &choice, nullptr, 1, CU_STREAM_CAPTURE_MODE_RELAXED));
  CHECK_OK(cuMemcpyAsync(address_of(seen), address_of(rounds), sizeof(int), stream));
  CHECK_OK(launch("count_down", stream, again, rounds));
  REQUIRE_OK(cuStreamEndCapture(stream, &body));
  CHECK(result_of(instantiate(graph), number) == 87 && *seen == 1);
  CHECK_STATUS(cuGraphDestroy(body), CUDA_ERROR_INVALID_VALUE);
}

TEST("conditionals", "what the manual rules out is refused") {
  CUgraph graph = new_loop(pinned_int(), 1, pinned_int()), other = new_graph(), clone = nullptr;
  CUgraphNode node = nullptr;
  CUgraphExec first = instantiate(graph), second = nullptr;
  CHECK(cuGraphInstantiate(&second, graph, 0) != CUDA_SUCCESS);
  CHECK_OK(cuGraphExecDestroy(first));
  CHECK_OK(cuGraphInstantiate(&second, graph, 0));
  CHECK(cuGraphClone(&clone, graph) != CUDA_SUCCESS);
  CHECK(cuGraphAddChildGraphNode(&node, other, nullptr, 0, graph) != CUDA_SUCCESS);

  CUgraphConditionalHandle condition = 0;
  CHECK_STATUS(cuGraphConditionalHandleCreate(&condition, other, current_context(), 0, 2), CUDA_ERROR_INVALID_VALUE);
  condition = new_condition(other);
  for (CUgraphNodeParams wrong :
       {parameters_of(condition, CU_GRAPH_COND_TYPE_WHILE, 2), parameters_of(condition, CU_GRAPH_COND_TYPE_IF, 3),
        parameters_of(condition, CU_GRAPH_COND_TYPE_SWITCH, 0), parameters_of(0, CU_GRAPH_COND_TYPE_IF, 1)}) {
    CHECK_STATUS(cuGraphAddNode(&node, other, nullptr, nullptr, 0, &wrong), CUDA_ERROR_INVALID_VALUE);
  }
  CUgraph body = add_conditional(other, {}, condition, CU_GRAPH_COND_TYPE_IF).bodies[0];
  const CUDA_HOST_NODE_PARAMS call{[](void*) {}};
  CHECK(cuGraphAddHostNode(&node, body, nullptr, 0, &call) != CUDA_SUCCESS ||
        cuGraphInstantiate(&first, other, 0) != CUDA_SUCCESS);
}
