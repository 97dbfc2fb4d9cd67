
#include "graphs.h"

namespace {

Nodes nodes_of(CUgraph graph) {
  size_t count = 0;
  CHECK_OK(cuGraphGetNodes(graph, nullptr, &count));
  Nodes nodes(count);
  CHECK_OK(cuGraphGetNodes(graph, nodes.data(), &count));
  return nodes;
}

CUgraphNodeType type_of(CUgraphNode node) {
  CUgraphNodeType type{};
  CHECK_OK(cuGraphNodeGetType(node, &type));
  return type;
}

CUDA_MEMCPY3D int_copy(CUdeviceptr to, CUdeviceptr from) {
  return {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
          .srcDevice = from,
          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
          .dstDevice = to,
          .WidthInBytes = 4,
          .Height = 1,
          .Depth = 1};
}

void append_eight(void* number) { *static_cast<int*>(number) = *static_cast<int*>(number) * 10 + 8; }
void append_nine(void* number) { *static_cast<int*>(number) = *static_cast<int*>(number) * 10 + 9; }

CUstreamCaptureStatus status_of(CUstream stream) {
  CUstreamCaptureStatus status{};
  CHECK_OK(cuStreamIsCapturing(stream, &status));
  return status;
}

}  // namespace

TEST("graphs", "nodes run in the order of their edges, as they were when the graph was instantiated") {
  int* number = pinned_int();
  CUgraph graph = new_graph();
  CUgraphNode third = add_append(graph, {}, number, 3), first = add_append(graph, {}, number, 1);
  CUgraphNode second = add_append(graph, {first}, number, 2), doomed = add_append(graph, {second}, number, 7);
  CHECK_OK(cuGraphAddDependencies(graph, &second, &third, nullptr, 1));
  CHECK_STATUS(OLD(cuGraphAddDependencies, 10000)(graph, &second, &third, 1), CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuGraphDestroyNode(doomed));
  CUgraphExec exec = instantiate(graph);

  CUgraphNode from[3], to[3];
  size_t count = 3;
  CHECK_OK(cuGraphGetRootNodes(graph, from, &count));
  CHECK(count == 1 && from[0] == first && from[1] == nullptr);
  CHECK_OK(cuGraphNodeGetDependencies(third, from, nullptr, &count));
  CHECK_OK(cuGraphNodeGetDependentNodes(first, to, nullptr, &count));
  CHECK(from[0] == second && to[0] == second);
  CHECK_OK(OLD(cuGraphNodeGetDependencies, 10000)(second, from, &count));
  CHECK_OK(OLD(cuGraphNodeGetDependentNodes, 10000)(second, to, &count));
  CHECK(from[0] == first && to[0] == third);
  CHECK_OK(OLD(cuGraphGetEdges, 10000)(graph, nullptr, nullptr, &count));
  CHECK(count == 2);
  CHECK_OK(cuGraphDebugDotPrint(graph, "graph.dot", 0));
  CHECK(contents_of("graph.dot").find("append_digit") != std::string::npos);

  CHECK_OK(cuGraphAddDependencies(graph, &third, &first, nullptr, 1));
  CUgraphExec other = nullptr;
  CHECK_STATUS(reinterpret_cast<CUresult (*)(CUgraphExec*, CUgraph, CUgraphNode*, char*, size_t)>(
                   look_up("cuGraphInstantiate", 11000))(&other, graph, nullptr, nullptr, 0),
               CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuGraphRemoveDependencies(graph, &second, &third, nullptr, 1));
  CHECK(result_of(instantiate(graph), number) == 312);
  CHECK_OK(OLD(cuGraphRemoveDependencies, 10000)(graph, &first, &second, 1));
  CHECK_OK(cuGraphGetEdges(graph, from, to, nullptr, &count));
  CHECK(count == 1 && from[0] == third && to[0] == first);
  CHECK_OK(cuGraphDestroy(graph));
  CHECK_OK(cuGraphUpload(exec, nullptr));
  CHECK(result_of(exec, number) == 123 && result_of(exec, number) == 123);
  CHECK_OK(cuGraphExecDestroy(exec));
}

TEST("graphs", "a kernel node's parameters can be read, set, and switched off") {
  int* number = pinned_int();
  CUgraph graph = new_graph();
  CUgraphNode first = add_append(graph, {}, number, 1), second = nullptr;
  using Old = CUDA_KERNEL_NODE_PARAMS_v1;
  CHECK_OK(OLD(cuGraphAddKernelNode, 10000)(&second, graph, &first, 1, Append<Old>(number, 0)));
  CHECK_OK(cuGraphKernelNodeSetParams(first, Append(number, 2)));
  CHECK_OK(OLD(cuGraphKernelNodeSetParams, 10000)(second, Append<Old>(number, 3)));
  CUDA_KERNEL_NODE_PARAMS read{};
  Old read_old{};
  CHECK_OK(cuGraphKernelNodeGetParams(first, &read));
  CHECK_OK(OLD(cuGraphKernelNodeGetParams, 10000)(second, &read_old));
  CHECK(read.func == kernel("append_digit") && *static_cast<int*>(read.kernelParams[1]) == 2);
  CHECK(*static_cast<int*>(read_old.kernelParams[1]) == 3);
  CUkernelNodeAttrValue value{.priority = -1};
  CHECK_OK(cuGraphKernelNodeSetAttribute(first, CU_LAUNCH_ATTRIBUTE_PRIORITY, &value));
  CHECK_OK(cuGraphKernelNodeCopyAttributes(second, first));
  value = {};
  CHECK_OK(cuGraphKernelNodeGetAttribute(second, CU_LAUNCH_ATTRIBUTE_PRIORITY, &value));
  CHECK(value.priority == -1);

  CUgraphExec exec = instantiate(graph);
  KernelGate gate(nullptr);
  CHECK_OK(cuGraphLaunch(exec, nullptr));
  CHECK_OK(cuGraphExecKernelNodeSetParams(exec, first, Append(number, 4)));
  CHECK_OK(OLD(cuGraphExecKernelNodeSetParams, 10010)(exec, second, Append<Old>(number, 5)));
  CHECK_OK(cuGraphLaunch(exec, new_stream()));
  gate.open();
  CHECK_OK(cuCtxSynchronize());
  CHECK(*number == 2345);
  unsigned enabled = 1;
  CHECK_OK(cuGraphNodeSetEnabled(exec, first, 0));
  CHECK_OK(cuGraphNodeGetEnabled(exec, first, &enabled));
  CHECK(enabled == 0 && result_of(exec, number) == 5);
}

TEST("graphs", "fill, copy and host nodes work on pageable memory when the graph runs") {
  const CUdeviceptr device = device_int();
  int number = 0, other = 0;
  CUgraph graph = new_graph();
  CUgraphNode fill_node = nullptr, copy_node = nullptr, host_node = nullptr;
  CUDA_MEMSET_NODE_PARAMS fill{device, 0, 1, 4, 1, 1};
  CUDA_MEMCPY3D copy = int_copy(address_of(&other), device);
  CUDA_HOST_NODE_PARAMS host{append_nine, &other};
  CHECK_OK(cuGraphAddMemsetNode(&fill_node, graph, nullptr, 0, &fill, current_context()));
  CHECK_OK(cuGraphAddMemcpyNode(&copy_node, graph, &fill_node, 1, &copy, current_context()));
  CHECK_OK(cuGraphAddHostNode(&host_node, graph, &copy_node, 1, &host));
  fill.value = 2, copy.dstDevice = address_of(&number), host.userData = &number;
  CHECK_OK(cuGraphMemsetNodeSetParams(fill_node, &fill));
  CHECK_OK(cuGraphMemcpyNodeSetParams(copy_node, &copy));
  CHECK_OK(cuGraphHostNodeSetParams(host_node, &host));
  CHECK_STATUS(cuGraphHostNodeSetParams(copy_node, &host), CUDA_ERROR_INVALID_VALUE);
  CUgraphExec exec = instantiate(graph);
  CHECK(result_of(exec, &number) == 29 && other == 0);

  fill = {}, copy = int_copy(0, 0), host = {};
  CHECK_OK(cuGraphMemsetNodeGetParams(fill_node, &fill));
  CHECK_OK(cuGraphMemcpyNodeGetParams(copy_node, &copy));
  CHECK_OK(cuGraphHostNodeGetParams(host_node, &host));
  fill.value += 1, copy.dstDevice = address_of(&other), host = {append_eight, &other};
  CHECK_OK(cuGraphExecMemsetNodeSetParams(exec, fill_node, &fill, current_context()));
  CHECK_OK(cuGraphExecMemcpyNodeSetParams(exec, copy_node, &copy, current_context()));
  CHECK_OK(cuGraphExecHostNodeSetParams(exec, host_node, &host));
  CHECK(result_of(exec, &other) == 38);
}

TEST("graphs", "children and clones are copies, and an update needs the same shape") {
  int* number = pinned_int();
  CUgraph graph = new_graph(), child = new_graph(), embedded = nullptr, clone = nullptr;
  CUgraphNode inner = add_append(child, {}, number, 1), child_node = nullptr, empty = nullptr, cloned = nullptr;
  CHECK_OK(cuGraphAddChildGraphNode(&child_node, graph, nullptr, 0, child));
  CHECK_OK(cuGraphAddEmptyNode(&empty, graph, &child_node, 1));
  CUgraphNode last = add_append(graph, {empty}, number, 2);
  CHECK_OK(cuGraphKernelNodeSetParams(inner, Append(number, 7)));
  CUgraphExec exec = nullptr;
  CUDA_GRAPH_INSTANTIATE_PARAMS how{CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD};
  CHECK_OK(cuGraphInstantiateWithParams(&exec, graph, &how));
  CHECK(how.result_out == CUDA_GRAPH_INSTANTIATE_SUCCESS && result_of(exec, number) == 12);
  CHECK_OK(cuGraphExecChildGraphNodeSetParams(exec, child_node, child));
  CHECK(result_of(exec, number) == 72);

  CHECK_OK(cuGraphClone(&clone, graph));
  CHECK_OK(cuGraphNodeFindInClone(&cloned, child_node, clone));
  CHECK_OK(cuGraphChildGraphNodeGetGraph(cloned, &embedded));
  CHECK_OK(cuGraphKernelNodeSetParams(nodes_of(embedded).at(0), Append(number, 5)));
  CUgraphExecUpdateResultInfo info{};
  CHECK_OK(cuGraphExecUpdate(exec, clone, &info));
  CHECK(result_of(exec, number) == 52 && result_of(instantiate(graph), number) == 12);
  add_append(graph, {last}, number, 3);
  CHECK_STATUS(OLD(cuGraphExecUpdate, 10020)(exec, graph, &info.errorNode, &info.result),
               CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  CHECK(info.result == CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED && result_of(exec, number) == 52);
}

TEST("graphs", "a child that is moved keeps its handles and its allocation, and belongs to its parent") {
  int* number = pinned_int();
  CUgraph parent = new_graph(), child = new_graph(), owned = nullptr;
  CUDA_MEM_ALLOC_NODE_PARAMS request{{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE}}, nullptr, 0, 4};
  CUgraphNode allocation = nullptr, release = nullptr, node = nullptr;
  REQUIRE_OK(cuGraphAddMemAllocNode(&allocation, child, nullptr, 0, &request));
  CUgraphNode append = add_append(child, {allocation}, number, 1);
  REQUIRE_OK(cuGraphAddMemFreeNode(&release, child, &append, 1, request.dptr));
  CUgraphNodeParams any{CU_GRAPH_NODE_TYPE_GRAPH};
  any.graph = {child, CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE};
  CHECK(cuGraphAddNode(&node, child, nullptr, nullptr, 0, &any) != CUDA_SUCCESS);
  REQUIRE_OK(cuGraphAddNode(&node, parent, nullptr, nullptr, 0, &any));
  CHECK(cuGraphChildGraphNodeGetGraph(node, &owned) == CUDA_SUCCESS && owned == child);
  CUgraphExec exec = nullptr;
  CHECK(cuGraphDestroy(child) != CUDA_SUCCESS && cuGraphInstantiate(&exec, child, 0) != CUDA_SUCCESS);
  CHECK_OK(cuGraphKernelNodeSetParams(append, Append(number, 2)));
  CHECK(result_of(instantiate(parent), number) == 2);
  CHECK(cuGraphInstantiate(&exec, parent, 0) != CUDA_SUCCESS);
}

TEST("graphs", "an update cannot make a kernel cooperative") {
  CUgraph graph = new_graph();
  CUgraphNode node = add_append(graph, {}, pinned_int(), 1);
  CUgraphExec exec = instantiate(graph);
  const CUkernelNodeAttrValue yes{.cooperative = 1};
  CHECK_OK(cuGraphKernelNodeSetAttribute(node, CU_KERNEL_NODE_ATTRIBUTE_COOPERATIVE, &yes));
  CUgraphExecUpdateResultInfo info{};
  CHECK_STATUS(cuGraphExecUpdate(exec, graph, &info), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  CHECK(info.errorNode == node);
}

TEST("graphs", "event and memory-operation nodes order a graph with other streams") {
  int *number = pinned_int(), *flag = pinned_int();
  CUevent unused = new_event(), before = new_event(), after = new_event(), found = nullptr;
  CUgraph graph = new_graph();
  CUgraphNode wait = nullptr, record = nullptr, write = nullptr;
  CUstreamBatchMemOpParams operation{.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, address_of(flag), {1}}};
  CUDA_BATCH_MEM_OP_NODE_PARAMS batch{current_context(), 1, &operation}, read{};
  CHECK_OK(cuGraphAddEventWaitNode(&wait, graph, nullptr, 0, after));
  CUgraphNode append = add_append(graph, {wait}, number, 2);
  CHECK_OK(cuGraphAddBatchMemOpNode(&write, graph, &append, 1, &batch));
  CHECK_OK(cuGraphAddEventRecordNode(&record, graph, &write, 1, before));
  CHECK_OK(cuGraphEventWaitNodeSetEvent(wait, unused));
  CHECK_OK(cuGraphEventRecordNodeSetEvent(record, unused));
  CHECK(cuGraphEventWaitNodeGetEvent(wait, &found) == CUDA_SUCCESS && found == unused);
  CHECK(cuGraphEventRecordNodeGetEvent(record, &found) == CUDA_SUCCESS && found == unused);
  operation.writeValue.value = 2;
  CHECK_OK(cuGraphBatchMemOpNodeSetParams(write, &batch));
  CHECK_OK(cuGraphBatchMemOpNodeGetParams(write, &read));
  CHECK(read.count == 1 && read.paramArray[0].writeValue.value == 2);

  CUgraphExec exec = instantiate(graph);
  operation.writeValue.value = 3;
  CHECK_OK(cuGraphExecBatchMemOpNodeSetParams(exec, write, &batch));
  CHECK_OK(cuGraphExecEventWaitNodeSetEvent(exec, wait, before));
  CHECK_OK(cuGraphExecEventRecordNodeSetEvent(exec, record, after));
  CUstream other = new_stream();
  KernelGate gate(other);
  CHECK_OK(launch("append_digit", other, number, 1));
  CHECK_OK(cuEventRecord(before, other));
  CHECK_OK(cuGraphLaunch(exec, new_stream()));
  CHECK_STATUS(cuEventQuery(after), CUDA_ERROR_NOT_READY);
  gate.open();
  CHECK_OK(cuEventSynchronize(after));
  CHECK(*number == 12 && *flag == 3);
}

TEST("graphs", "the generic calls make and change nodes, also for a kernel of another context") {
  int* number = pinned_int();
  CUcontext other = nullptr;
  Append<CUDA_KERNEL_NODE_PARAMS_v3> append(number, 1);
  CUgraphNodeParams kernel_node{CU_GRAPH_NODE_TYPE_KERNEL}, host_node{CU_GRAPH_NODE_TYPE_HOST};
  kernel_node.kernel = append.description;
  host_node.host = {append_nine, number};
  REQUIRE_OK(cuCtxCreate(&other, nullptr, 0, 0));
  CUgraph graph = new_graph();
  CUgraphNode first = nullptr, second = nullptr;
  CHECK_OK(cuGraphAddNode(&first, graph, nullptr, nullptr, 0, &host_node));
  CHECK_OK(OLD(cuGraphAddNode, 12020)(&second, graph, &first, 1, &kernel_node));
  CHECK(type_of(first) == CU_GRAPH_NODE_TYPE_HOST && type_of(second) == CU_GRAPH_NODE_TYPE_KERNEL);
  host_node.host.fn = append_eight;
  CHECK_OK(cuGraphNodeSetParams(first, &host_node));
  CUgraphExec exec = instantiate(graph);
  append.digit = 2;
  CHECK_OK(cuGraphExecNodeSetParams(exec, second, &kernel_node));
  CHECK(result_of(exec, number) == 82);
  CHECK_OK(cuCtxDestroy(other));
}

TEST("graphs", "a graph's allocation must be freed before the next launch, and can outlive the graph") {
  CUgraph graph = new_graph(), freeing = new_graph();
  CUDA_MEM_ALLOC_NODE_PARAMS request{
      .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}},
      .bytesize = 400},
      read{};
  CUgraphNode allocation = nullptr, fill_node = nullptr, free_node = nullptr;
  REQUIRE_OK(cuGraphAddMemAllocNode(&allocation, graph, nullptr, 0, &request));
  const CUDA_MEMSET_NODE_PARAMS fill{request.dptr, 0, 6, 4, 100, 1};
  CHECK_OK(cuGraphAddMemsetNode(&fill_node, graph, &allocation, 1, &fill, current_context()));
  CHECK_OK(cuGraphAddMemFreeNode(&free_node, freeing, nullptr, 0, request.dptr));
  CUdeviceptr freed = 0;
  CHECK_OK(cuGraphMemAllocNodeGetParams(allocation, &read));
  CHECK_OK(cuGraphMemFreeNodeGetParams(free_node, &freed));
  CHECK(read.dptr == request.dptr && read.bytesize == 400 && freed == request.dptr);

  CUgraphExec exec = instantiate(graph), free_exec = instantiate(freeing);
  CHECK_OK(cuGraphLaunch(exec, nullptr));
  CHECK_STATUS(cuGraphLaunch(exec, nullptr), CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuGraphLaunch(free_exec, nullptr));
  CHECK_OK(cuGraphLaunch(exec, nullptr));
  CHECK_OK(cuMemFreeAsync(request.dptr, nullptr));
  CHECK_OK(cuGraphExecDestroy(exec));
  exec = instantiate(graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
  cuuint64_t value = 0;
  CHECK_OK(cuGraphExecGetFlags(exec, &value));
  CHECK(value == CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
  for (int i = 0; i < 2; ++i) CHECK_OK(cuGraphLaunch(exec, nullptr));
  for (CUgraphExec each : {exec, free_exec}) CHECK_OK(cuGraphExecDestroy(each));
  for (CUgraph each : {graph, freeing}) CHECK_OK(cuGraphDestroy(each));
  CHECK(read_int(request.dptr + 396) == 6);
  value = 0;
  CHECK_OK(cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH, &value));
  CHECK_OK(cuDeviceGraphMemTrim(0));
  CHECK_OK(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT, &value));
  CHECK(value >= 400);
  CHECK_OK(cuMemFree(request.dptr));
}

TEST("graphs", "a user object lasts until the last launch that holds it has finished") {
  static std::atomic<int> destroyed;
  const auto destructor = [](void*) {
    ++destroyed;
    destroyed.notify_all();
  };
  CUuserObject object = nullptr;
  CUgraph graph = new_graph();
  add_append(graph, {}, pinned_int(), 1);
  REQUIRE_OK(cuUserObjectCreate(&object, nullptr, destructor, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  CHECK_OK(cuUserObjectRetain(object, 2));
  CHECK_OK(cuGraphRetainUserObject(graph, object, 2, CU_GRAPH_USER_OBJECT_MOVE));
  CHECK_OK(cuGraphReleaseUserObject(graph, object, 1));
  CHECK_OK(cuUserObjectRelease(object, 1));
  CUgraphExec exec = instantiate(graph);
  CHECK_OK(cuGraphDestroy(graph));
  KernelGate gate(nullptr);
  CHECK_OK(cuGraphLaunch(exec, nullptr));
  CHECK_OK(cuGraphExecDestroy(exec));
  CHECK(destroyed == 0);
  gate.open();
  destroyed.wait(0);
  CHECK(destroyed == 1);
}

TEST("capture", "a capture runs nothing, follows events into other streams, and replays") {
  CUstream origin = new_stream(), forked = new_stream();
  CUevent event = new_event(), outside = new_event();
  int *number = pinned_int(), *flag = pinned_int();
  int input = 0;
  CUdeviceptr temporary = 0;
  CHECK_OK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CHECK_OK(cuMemAllocAsync(&temporary, 8, origin));
  CHECK_OK(cuMemsetD32Async(temporary + 4, 0, 1, origin));
  CHECK_OK(cuMemcpyHtoDAsync(temporary, &input, 4, origin));
  CHECK_OK(cuEventRecord(event, origin));
  CHECK_OK(cuStreamWaitEvent(forked, event, 0));
  CHECK(status_of(forked) == CU_STREAM_CAPTURE_STATUS_ACTIVE);
  CHECK_OK(launch("append_digit", forked, temporary, 2));
  CHECK_OK(cuStreamWriteValue32(origin, address_of(flag), 4, 0));
  CHECK_OK(cuEventRecord(event, forked));
  CHECK_OK(cuStreamWaitEvent(origin, event, 0));
  CHECK_OK(cuMemcpyDtoHAsync(number, temporary, 4, origin));
  CHECK_OK(cuLaunchHostFunc(origin, append_nine, number));
  CHECK_OK(cuMemFreeAsync(temporary, origin));
  CHECK_OK(cuEventRecordWithFlags(outside, origin, CU_EVENT_RECORD_EXTERNAL));
  CUgraph graph = nullptr;
  REQUIRE_OK(cuStreamEndCapture(origin, &graph));
  CHECK_OK(cuCtxSynchronize());
  CHECK(*number == 0 && *flag == 0 && status_of(forked) == CU_STREAM_CAPTURE_STATUS_NONE);
  size_t edges = 0;
  CHECK_OK(cuGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges));
  CHECK(nodes_of(graph).size() == 9 && edges == 9);

  CUgraphExec exec = instantiate(graph);
  for (input = 1; input < 3; ++input) CHECK(result_of(exec, number) == input * 100 + 29 && *flag == 4);
}

TEST("capture", "a program can add nodes to a capture, and capture into its own graph") {
  CUstream stream = new_stream();
  int* number = pinned_int();
  CUgraph graph = new_graph(), found = nullptr;
  CUgraphNode first = add_append(graph, {}, number, 1);
  CHECK_OK(cuStreamBeginCaptureToGraph(stream, graph, &first, nullptr, 1, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  CHECK_OK(launch("append_digit", stream, number, 2));
  CUstreamCaptureStatus status{};
  cuuint64_t id = 0, same_id = 1;
  const CUgraphNode* last = nullptr;
  size_t count = 0;
  REQUIRE_OK(cuStreamGetCaptureInfo(stream, &status, &id, &found, &last, nullptr, &count));
  CHECK(found == graph && count == 1);
  CUgraphNode added = add_append(graph, {last[0]}, number, 3);
  CHECK_OK(cuStreamUpdateCaptureDependencies(stream, &added, nullptr, 1, CU_STREAM_SET_CAPTURE_DEPENDENCIES));
  CHECK_OK(OLD(cuStreamUpdateCaptureDependencies, 11030)(stream, &first, 1, CU_STREAM_ADD_CAPTURE_DEPENDENCIES));
  CHECK_OK(OLD(cuStreamGetCaptureInfo, 11030)(stream, &status, nullptr, nullptr, &last, &count));
  CHECK_OK(OLD(cuStreamGetCaptureInfo, 10010)(stream, &status, &same_id));
  CHECK(count == 2 && id == same_id);
  CHECK_OK(launch("append_digit", stream, number, 4));
  CHECK_OK(cuStreamEndCapture(stream, &found));
  CHECK(found == graph && result_of(instantiate(graph), number) == 1234);
}

TEST("capture", "what a capture forbids is an error, and invalidates it") {
  CUstream stream = new_stream(CU_STREAM_DEFAULT), other = new_stream();
  CUevent event = new_event();
  CUdeviceptr memory = 0;
  CUgraph graph = nullptr;
  CHECK_OK(cuFuncLoad(kernel("nothing")));
  const auto check_forbidden = [&](CUresult error, auto call) {
    CHECK_OK(reinterpret_cast<CUresult (*)(CUstream)>(look_up("cuStreamBeginCapture", 10000))(stream));
    CHECK_OK(cuEventRecord(event, stream));
    CHECK_STATUS(call(), error);
    CHECK(status_of(stream) == CU_STREAM_CAPTURE_STATUS_INVALIDATED);
    CHECK_STATUS(launch("nothing", stream), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    CHECK_STATUS(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    CHECK(graph == nullptr && status_of(stream) == CU_STREAM_CAPTURE_STATUS_NONE);
  };
  check_forbidden(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, [&] { return cuStreamSynchronize(stream); });
  check_forbidden(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, [&] { return cuCtxSynchronize(); });
  check_forbidden(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, [&] { return cuMemAlloc(&memory, 4); });
  check_forbidden(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, [&] { return launch("nothing", nullptr); });
  check_forbidden(CUDA_ERROR_CAPTURED_EVENT, [&] { return cuEventQuery(event); });
  CHECK_STATUS(cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);

  CHECK_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  CHECK_OK(cuThreadExchangeStreamCaptureMode(&mode));
  CHECK_OK(cuMemAlloc(&memory, 4));
  CHECK_OK(cuThreadExchangeStreamCaptureMode(&mode));
  CHECK_OK(cuEventRecord(event, stream));
  CHECK_OK(cuStreamWaitEvent(other, event, 0));
  CHECK_OK(launch("nothing", other));
  CHECK_STATUS(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  CHECK_OK(cuStreamSynchronize(other));
}
