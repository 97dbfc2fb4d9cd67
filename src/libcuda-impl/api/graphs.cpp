// A graph's shape, its executable form, and its resources.

#include "libcuda-impl/api/graphs.h"

#include <algorithm>

#include "libcuda-impl/core/capture.h"
#include "libcuda-impl/core/condition.h"
#include "libcuda-impl/core/graph_exec.h"
#include "libcuda-impl/core/graph_resources.h"
#include "support/error.h"
#include "support/files.h"

namespace cuvee::api {
namespace {

// The array's spare places become null.
template <class T>
void store_list(const std::vector<T>& values, T* first, std::size_t capacity) {
  if (first == nullptr) return;
  std::fill_n(first, capacity, T{});
  std::copy_n(values.begin(), std::min(capacity, values.size()), first);
}

void store_edges(std::span<const Edge> edges, CUgraphNode* nodes, CUgraphEdgeData* data, size_t* count) {
  require(data == nullptr || nodes != nullptr);
  std::vector<CUgraphNode> handles;
  std::vector<CUgraphEdgeData> all_data;
  for (const Edge& edge : edges) {
    const bool is_plain = (edge.data.from_port | edge.data.to_port | edge.data.type) == 0;
    require(is_plain || nodes == nullptr || data != nullptr, CUDA_ERROR_LOSSY_QUERY);
    handles.push_back(edge.node->handle());
    all_data.push_back(edge.data);
  }
  store_list(handles, nodes, deref(count));
  store_list(all_data, data, *count);
  *count = nodes != nullptr ? std::min(*count, edges.size()) : edges.size();
}

void store_nodes(CUgraph graph, bool roots_only, CUgraphNode* nodes, size_t* count) {
  std::vector<Edge> found;
  for (const auto& node : Graph::get(graph)->nodes()) {
    if (!roots_only || node->dependencies().empty()) found.push_back({node.get()});
  }
  store_edges(found, nodes, nullptr, count);
}

}  // namespace

std::vector<Edge> edges_from(const CUgraphNode* nodes, const CUgraphEdgeData* data, std::size_t count) {
  std::vector<Edge> edges;
  for (CUgraphNode node : array(nodes, count)) {
    edges.push_back({Node::get(node).get(), data != nullptr ? data[edges.size()] : CUgraphEdgeData{}});
  }
  return edges;
}

void cuGraphCreate(CUgraph* graph, unsigned flags) {
  CUgraph& result = out(graph);
  require(flags == 0);
  result = std::make_shared<Graph>()->publish();
}

void cuGraphDestroy(CUgraph handle) {
  const auto graph = Graph::get(handle);
  require(graph->owner == Graph::Owner::program && !graph->being_captured);
  graph->retire_all();
}

void cuGraphClone(CUgraph* clone, CUgraph handle) {
  CUgraph& result = out(clone);
  const auto graph = Graph::get(handle);
  require(!graph->is_unique(), CUDA_ERROR_NOT_SUPPORTED);
  result = graph->clone()->publish_all();
}

void cuGraphNodeFindInClone(CUgraphNode* node, CUgraphNode original, CUgraph clone) {
  out(node) = deref(Graph::get(clone)->clone_of(*Node::get(original))).handle();
}

void cuGraphDestroyNode(CUgraphNode handle) {
  const auto node = Node::get(handle);
  node->graph().remove(*node);
}

void cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) { out(type) = type_of(Node::get(node)->work()); }

void cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) { store_nodes(graph, false, nodes, count); }

void cuGraphGetRootNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) { store_nodes(graph, true, nodes, count); }

void cuGraphGetEdges_v2(CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data, size_t* count) {
  require((from == nullptr) == (to == nullptr));
  std::vector<Edge> edges;
  std::vector<CUgraphNode> ends;
  for (const auto& node : Graph::get(graph)->nodes()) {
    std::ranges::copy(node->dependencies(), std::back_inserter(edges));
    ends.resize(edges.size(), node->handle());
  }
  store_list(ends, to, deref(count));
  store_edges(edges, from, data, count);
}

void cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, size_t* count) {
  api::cuGraphGetEdges_v2(graph, from, to, nullptr, count);
}

void cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode* nodes, CUgraphEdgeData* data, size_t* count) {
  store_edges(Node::get(node)->dependencies(), nodes, data, count);
}

void cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode* nodes, size_t* count) {
  api::cuGraphNodeGetDependencies_v2(node, nodes, nullptr, count);
}

void cuGraphNodeGetDependentNodes_v2(CUgraphNode node, CUgraphNode* nodes, CUgraphEdgeData* data, size_t* count) {
  store_edges(Node::get(node)->dependents(), nodes, data, count);
}

void cuGraphNodeGetDependentNodes(CUgraphNode node, CUgraphNode* nodes, size_t* count) {
  api::cuGraphNodeGetDependentNodes_v2(node, nodes, nullptr, count);
}

void cuGraphAddDependencies_v2(CUgraph handle, const CUgraphNode* from, const CUgraphNode* to,
                               const CUgraphEdgeData* data, size_t count) {
  const auto graph = Graph::get(handle);
  for (const Edge& edge : edges_from(from, data, count)) graph->connect(*Node::get(deref(to++)), edge);
}

void cuGraphAddDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to, size_t count) {
  api::cuGraphAddDependencies_v2(graph, from, to, nullptr, count);
}

void cuGraphRemoveDependencies_v2(CUgraph handle, const CUgraphNode* from, const CUgraphNode* to,
                                  const CUgraphEdgeData* data, size_t count) {
  const auto graph = Graph::get(handle);
  for (const Edge& edge : edges_from(from, data, count)) graph->disconnect(*Node::get(deref(to++)), *edge.node);
}

void cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to, size_t count) {
  api::cuGraphRemoveDependencies_v2(graph, from, to, nullptr, count);
}

void cuGraphConditionalHandleCreate(CUgraphConditionalHandle* handle, CUgraph graph, CUcontext context,
                                    unsigned default_value, unsigned flags) {
  CUgraphConditionalHandle& result = out(handle);
  require(flags <= CU_GRAPH_COND_ASSIGN_DEFAULT);
  const auto owner = Graph::get(graph);
  result =
      owner->conditions.emplace_back(Condition::create(context_from(context)->handle(), default_value, flags != 0))
          ->handle();
}

void cuGraphDebugDotPrint(CUgraph graph, const char* path, unsigned) {
  const std::string dot = Graph::get(graph)->to_dot();
  try {
    write_file(text(path), dot);
  } catch (const Error& error) {
    throw Error(ErrorKind::system, error.what());
  }
}

void cuGraphInstantiateWithFlags(CUgraphExec* exec, CUgraph graph, unsigned long long flags) {
  CUgraphExec& result = out(exec);
  if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) {
    fail(ErrorKind::unsupported, "cuvee does not support graphs that kernels launch.");
  }
  require((flags &
           ~(CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH | CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY)) == 0);
  result = std::make_shared<GraphExec>(*Graph::get(graph), flags)->publish();
}

void cuGraphInstantiateWithParams(CUgraphExec* exec, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
  deref(parameters).hErrNode_out = nullptr;
  parameters->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
  api::cuGraphInstantiateWithFlags(exec, graph, parameters->flags & ~CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD);
  parameters->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
}

void cuGraphInstantiate_v2(CUgraphExec* exec, CUgraph graph, CUgraphNode* error_node, char* log, size_t log_size) {
  store_if_wanted(error_node, nullptr);
  if (log_size != 0) store_if_wanted(log, '\0');
  api::cuGraphInstantiateWithFlags(exec, graph, 0);
}

void cuGraphExecDestroy(CUgraphExec exec) { GraphExec::get(exec)->destroy(); }

void cuGraphExecGetFlags(CUgraphExec exec, cuuint64_t* flags) { out(flags) = GraphExec::get(exec)->flags(); }

// Its kernels were loaded, and its memory allocated, when their nodes were made.
void cuGraphUpload(CUgraphExec exec, CUstream stream) {
  GraphExec::get(exec);
  capture::forbid(*stream_from(stream));
}

void cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
  const auto exec = GraphExec::get(handle);
  const auto stream = stream_from(stream_handle);
  capture::forbid(*stream);
  exec->launch(*stream);
}

CUresult cuGraphExecUpdate_v2(CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo* info) {
  CUgraphExecUpdateResultInfo& result = out(info);
  result = GraphExec::get(exec)->update(*Graph::get(graph));
  return result.result == CU_GRAPH_EXEC_UPDATE_SUCCESS ? CUDA_SUCCESS : CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
}

CUresult cuGraphExecUpdate(CUgraphExec exec, CUgraph graph, CUgraphNode* error_node, CUgraphExecUpdateResult* outcome) {
  CUgraphExecUpdateResultInfo info{};
  const CUresult result = api::cuGraphExecUpdate_v2(exec, graph, &info);
  store_if_wanted(error_node, info.errorNode);
  store_if_wanted(outcome, info.result);
  return result;
}

void cuGraphNodeSetEnabled(CUgraphExec exec, CUgraphNode node, unsigned enabled) {
  GraphExec::get(exec)->set_enabled(*Node::get(node), enabled != 0);
}

void cuGraphNodeGetEnabled(CUgraphExec exec, CUgraphNode node, unsigned* enabled) {
  out(enabled) = GraphExec::get(exec)->enabled(*Node::get(node)) ? 1 : 0;
}

void cuUserObjectCreate(CUuserObject* object, void* data, CUhostFn destructor, unsigned references, unsigned flags) {
  CUuserObject& result = out(object);
  require(destructor != nullptr && references != 0 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  result = std::make_shared<UserObject>(destructor, data, references)->publish();
}

void cuUserObjectRetain(CUuserObject object, unsigned count) {
  require(count != 0);
  UserObject::get(object)->retain(count);
}

void cuUserObjectRelease(CUuserObject object, unsigned count) {
  require(count != 0);
  UserObject::get(object)->release(count);
}

void cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags) {
  require(count != 0 && flags <= CU_GRAPH_USER_OBJECT_MOVE);
  Graph::get(graph)->retain(UserObject::get(object), count, flags == CU_GRAPH_USER_OBJECT_MOVE);
}

void cuGraphReleaseUserObject(CUgraph graph, CUuserObject object, unsigned count) {
  require(count != 0);
  Graph::get(graph)->release(UserObject::get(object), count);
}

// Graphs keep no memory in reserve: what is reserved is in use.
void cuDeviceGraphMemTrim(CUdevice device) { device_at(device); }

void cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void* value) {
  require(attribute >= CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT && attribute <= CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
  const GraphMemory::Usage usage = GraphMemory::usage(device_at(device));
  const bool highest = attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH || attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH;
  out(static_cast<cuuint64_t*>(value)) = highest ? usage.highest : usage.now;
}

void cuDeviceSetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void* value) {
  require(attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH || attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
  require(deref(static_cast<cuuint64_t*>(value)) == 0);
  GraphMemory::reset_highest_usage(device_at(device));
}

}  // namespace cuvee::api
