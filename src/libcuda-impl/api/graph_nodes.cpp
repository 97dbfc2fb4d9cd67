// Each kind of node has four calls: to add one, to read and to set its parameters, and to set them in an executable
// graph.

#include "libcuda-impl/api/graphs.h"
#include "libcuda-impl/api/launch.h"
#include "libcuda-impl/api/transfers.h"
#include "libcuda-impl/core/condition.h"
#include "libcuda-impl/core/event.h"
#include "libcuda-impl/core/function.h"
#include "libcuda-impl/core/graph_exec.h"
#include "libcuda-impl/core/graph_resources.h"
#include "libcuda-impl/core/memory_operations.h"
#include "support/error.h"

namespace cuvee::api {
namespace {

template <class Description>
Work kernel_work(const Description& d) {
  std::shared_ptr<Function> function;
  if constexpr (requires { d.kern; }) {
    CUfunction handle = d.func != nullptr ? d.func : reinterpret_cast<CUfunction>(d.kern);
    function = function_from(handle, Kernel::find(handle) ? context_from(d.ctx).get() : nullptr);
  } else {
    function = function_from(d.func);
  }
  const LaunchShape shape{
      {d.gridDimX, d.gridDimY, d.gridDimZ}, {d.blockDimX, d.blockDimY, d.blockDimZ}, d.sharedMemBytes};
  const Parameters parameters = parameters_from(d.kernelParams, d.extra);
  return KernelWork{{function, shape, function->check(shape, parameters).pack(parameters)}};
}

Work copy_work(const CUDA_MEMCPY3D& description) {
  const Copy copy = copy_from(description);
  check(copy);
  return CopyWork{copy, description};
}

template <class Description>
Work fill_work(const Description& d) {
  require((d.elementSize == 1 || d.elementSize == 2 || d.elementSize == 4) && d.width <= SIZE_MAX / d.elementSize);
  const Fill fill{{d.dst, d.pitch, 0, true}, {d.width * d.elementSize, d.height}, d.value, d.elementSize};
  check(fill);
  return FillWork{fill};
}

template <class Description>
Work host_work(const Description& d) {
  require(d.fn != nullptr);
  return HostWork{d.fn, d.userData};
}

Work child_work(CUgraph handle, CUgraphChildGraphNodeOwnership ownership = CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE) {
  const auto graph = Graph::get(handle);
  require(graph->owner != Graph::Owner::node);
  if (ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE) {
    require(graph->owner == Graph::Owner::program && !graph->being_captured);
    return ChildWork{graph};
  }
  require(ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE);
  require(!graph->is_unique(), CUDA_ERROR_NOT_SUPPORTED);
  const auto copy = graph->clone();
  copy->owner = Graph::Owner::node_as_copy;
  return ChildWork{copy};
}

Work conditional_work(const CUDA_CONDITIONAL_NODE_PARAMS& d) {
  constexpr unsigned kMostBodies[] = {2, 1, 1 << 16};  // of an if, a while and a switch
  require(d.type >= CU_GRAPH_COND_TYPE_IF && d.type <= CU_GRAPH_COND_TYPE_SWITCH && d.size - 1 < kMostBodies[d.type]);
  ConditionalWork work{Condition::get(d.handle), d.type};
  require(work.condition->context() == context_from(d.ctx)->handle());
  while (work.bodies.size() < d.size) work.bodies.push_back(std::make_shared<Graph>());
  return work;
}

template <class Description>
Work allocate_work(Description& d) {
  const Device& device = device_for(d.poolProps.location, d.poolProps.allocType);
  require(d.poolProps.handleTypes == CU_MEM_HANDLE_TYPE_NONE, CUDA_ERROR_NOT_SUPPORTED);
  require_own_access(device, array(d.accessDescs, d.accessDescCount));
  const auto memory = GraphMemory::create(device, d.bytesize);
  d.dptr = memory->allocation().address;
  return AllocateWork{memory};
}

template <class Description>
Work operations_work(const Description& d) {
  const std::span<const CUstreamBatchMemOpParams> operations = array(d.paramArray, d.count);
  require(d.flags == 0);
  check(operations);
  return MemoryOperationsWork{d.ctx, {operations.begin(), operations.end()}};
}

Work any_work(CUgraphNodeParams& d) {
  switch (d.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: return kernel_work(d.kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY: return copy_work(d.memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET: return fill_work(d.memset);
    case CU_GRAPH_NODE_TYPE_HOST: return host_work(d.host);
    case CU_GRAPH_NODE_TYPE_EMPTY: return EmptyWork{};
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT: return WaitWork{Event::get(d.eventWait.event)};
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD: return RecordWork{Event::get(d.eventRecord.event)};
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC: return allocate_work(d.alloc);
    case CU_GRAPH_NODE_TYPE_MEM_FREE: return FreeWork{GraphMemory::at(d.free.dptr)};
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP: return operations_work(d.memOp);
    case CU_GRAPH_NODE_TYPE_GRAPH: return child_work(d.graph.graph, d.graph.ownership);
    case CU_GRAPH_NODE_TYPE_CONDITIONAL: return conditional_work(d.conditional);
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT: fail(ErrorKind::unsupported, "cuvee does not support external semaphores.");
  }
  refuse(CUDA_ERROR_INVALID_VALUE);
}

Work replacement_work(CUgraphNodeParams& d) {
  require(d.type != CU_GRAPH_NODE_TYPE_MEM_ALLOC && d.type != CU_GRAPH_NODE_TYPE_MEM_FREE &&
              d.type != CU_GRAPH_NODE_TYPE_CONDITIONAL,
          CUDA_ERROR_NOT_SUPPORTED);
  return any_work(d);
}

void add(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count, Work work,
         const CUgraphEdgeData* data = nullptr) {
  CUgraphNode& result = out(node);
  result = Graph::get(graph)->add(std::move(work), edges_from(after, data, count)).handle();
}

// The node's graph keeps it alive.
template <class Kind>
Kind& work_of(CUgraphNode node) {
  return deref(std::get_if<Kind>(&Node::get(node)->work()));
}

void set(CUgraphNode node, Work work) { Node::get(node)->set_work(std::move(work)); }

void set(CUgraphExec exec, CUgraphNode node, Work work) {
  GraphExec::get(exec)->set_work(*Node::get(node), std::move(work));
}

template <class Description>
void describe_kernel(CUgraphNode node, Description& d) {
  KernelLaunch& launch = work_of<KernelWork>(node).launch;
  std::vector<void*>& pointers = Node::get(node)->parameter_pointers;
  const std::vector<jit::Parameter>& parameters = launch.function->kernel().description().parameters;
  pointers.resize(parameters.size());
  for (std::size_t i = 0; i < parameters.size(); ++i) pointers[i] = launch.parameters.data() + parameters[i].offset;
  const auto& [grid, block, dynamic_shared, cooperative] = launch.shape;
  d = {launch.function->handle(),
       grid[0],
       grid[1],
       grid[2],
       block[0],
       block[1],
       block[2],
       dynamic_shared,
       pointers.data()};
  if constexpr (requires { d.kern; }) {
    d.kern = launch.function->kernel().handle();
    d.ctx = launch.function->module().context().handle();
  }
}

}  // namespace

void cuGraphAddKernelNode_v2(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                             const CUDA_KERNEL_NODE_PARAMS* kernel) {
  add(node, graph, after, count, kernel_work(deref(kernel)));
}

void cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* kernel) {
  describe_kernel(node, out(kernel));
}

void cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* kernel) {
  set(node, kernel_work(deref(kernel)));
}

void cuGraphExecKernelNodeSetParams_v2(CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* kernel) {
  set(exec, node, kernel_work(deref(kernel)));
}

void cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                          const CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  add(node, graph, after, count, kernel_work(deref(kernel)));
}

void cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  describe_kernel(node, out(kernel));
}

void cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  set(node, kernel_work(deref(kernel)));
}

void cuGraphExecKernelNodeSetParams(CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  set(exec, node, kernel_work(deref(kernel)));
}

void cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID id, CUkernelNodeAttrValue* value) {
  const KernelWork& work = work_of<KernelWork>(node);
  const bool is_shape = id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE || id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
  out(value) = is_shape ? CUkernelNodeAttrValue{} : work.hints.get(id);
  if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) value->cooperative = work.launch.shape.cooperative ? 1 : 0;
}

void cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID id, const CUkernelNodeAttrValue* value) {
  KernelWork changed = work_of<KernelWork>(node);
  apply_attribute(id, deref(value), changed.launch.shape, changed.hints);
  changed.launch.function->check(changed.launch.shape, {.packed = changed.launch.parameters});
  work_of<KernelWork>(node).launch.shape = changed.launch.shape;
  work_of<KernelWork>(node).hints = changed.hints;
}

void cuGraphKernelNodeCopyAttributes(CUgraphNode to, CUgraphNode from) {
  CUkernelNodeAttrValue cooperative{};
  api::cuGraphKernelNodeGetAttribute(from, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &cooperative);
  api::cuGraphKernelNodeSetAttribute(to, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &cooperative);
  work_of<KernelWork>(to).hints = work_of<KernelWork>(from).hints;
}

void cuGraphAddMemcpyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                          const CUDA_MEMCPY3D* copy, CUcontext) {
  add(node, graph, after, count, copy_work(deref(copy)));
}

void cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* copy) {
  out(copy) = work_of<CopyWork>(node).description;
}

void cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D* copy) { set(node, copy_work(deref(copy))); }

void cuGraphExecMemcpyNodeSetParams(CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D* copy, CUcontext) {
  set(exec, node, copy_work(deref(copy)));
}

void cuGraphAddMemsetNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                          const CUDA_MEMSET_NODE_PARAMS* fill, CUcontext) {
  add(node, graph, after, count, fill_work(deref(fill)));
}

void cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* fill) {
  const auto& [to, extent, value, element_size] = work_of<FillWork>(node).fill;
  out(fill) = {to.address,   to.pitch, static_cast<unsigned>(value), element_size, extent.width / element_size,
               extent.height};
}

void cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* fill) {
  set(node, fill_work(deref(fill)));
}

void cuGraphExecMemsetNodeSetParams(CUgraphExec exec, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* fill,
                                    CUcontext) {
  set(exec, node, fill_work(deref(fill)));
}

void cuGraphAddHostNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                        const CUDA_HOST_NODE_PARAMS* call) {
  add(node, graph, after, count, host_work(deref(call)));
}

void cuGraphHostNodeGetParams(CUgraphNode node, CUDA_HOST_NODE_PARAMS* call) {
  out(call) = {work_of<HostWork>(node).function, work_of<HostWork>(node).data};
}

void cuGraphHostNodeSetParams(CUgraphNode node, const CUDA_HOST_NODE_PARAMS* call) {
  set(node, host_work(deref(call)));
}

void cuGraphExecHostNodeSetParams(CUgraphExec exec, CUgraphNode node, const CUDA_HOST_NODE_PARAMS* call) {
  set(exec, node, host_work(deref(call)));
}

void cuGraphAddChildGraphNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count, CUgraph child) {
  add(node, graph, after, count, child_work(child));
}

void cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* child) {
  out(child) = work_of<ChildWork>(node).graph->handle();
}

void cuGraphExecChildGraphNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraph child) {
  set(exec, node, child_work(child));
}

void cuGraphAddEmptyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count) {
  add(node, graph, after, count, EmptyWork{});
}

void cuGraphAddEventRecordNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                               CUevent event) {
  add(node, graph, after, count, RecordWork{Event::get(event)});
}

void cuGraphEventRecordNodeGetEvent(CUgraphNode node, CUevent* event) {
  out(event) = work_of<RecordWork>(node).event->handle();
}

void cuGraphEventRecordNodeSetEvent(CUgraphNode node, CUevent event) { set(node, RecordWork{Event::get(event)}); }

void cuGraphExecEventRecordNodeSetEvent(CUgraphExec exec, CUgraphNode node, CUevent event) {
  set(exec, node, RecordWork{Event::get(event)});
}

void cuGraphAddEventWaitNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count, CUevent event) {
  add(node, graph, after, count, WaitWork{Event::get(event)});
}

void cuGraphEventWaitNodeGetEvent(CUgraphNode node, CUevent* event) {
  out(event) = work_of<WaitWork>(node).event->handle();
}

void cuGraphEventWaitNodeSetEvent(CUgraphNode node, CUevent event) { set(node, WaitWork{Event::get(event)}); }

void cuGraphExecEventWaitNodeSetEvent(CUgraphExec exec, CUgraphNode node, CUevent event) {
  set(exec, node, WaitWork{Event::get(event)});
}

void cuGraphAddBatchMemOpNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                              const CUDA_BATCH_MEM_OP_NODE_PARAMS* batch) {
  add(node, graph, after, count, operations_work(deref(batch)));
}

void cuGraphBatchMemOpNodeGetParams(CUgraphNode node, CUDA_BATCH_MEM_OP_NODE_PARAMS* batch) {
  auto& [context, operations] = work_of<MemoryOperationsWork>(node);
  out(batch) = {context, static_cast<unsigned>(operations.size()), operations.data()};
}

void cuGraphBatchMemOpNodeSetParams(CUgraphNode node, const CUDA_BATCH_MEM_OP_NODE_PARAMS* batch) {
  set(node, operations_work(deref(batch)));
}

void cuGraphExecBatchMemOpNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                        const CUDA_BATCH_MEM_OP_NODE_PARAMS* batch) {
  set(exec, node, operations_work(deref(batch)));
}

void cuGraphAddMemAllocNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                            CUDA_MEM_ALLOC_NODE_PARAMS* request) {
  add(node, graph, after, count, allocate_work(deref(request)));
}

void cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* request) {
  const Allocation& allocation = work_of<AllocateWork>(node).memory->allocation();
  const CUmemLocation location{CU_MEM_LOCATION_TYPE_DEVICE, allocation.device->ordinal()};
  out(request) = {.poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location},
                  .bytesize = allocation.size,
                  .dptr = allocation.address};
}

void cuGraphAddMemFreeNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                           CUdeviceptr address) {
  add(node, graph, after, count, FreeWork{GraphMemory::at(address)});
}

void cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr* address) {
  out(address) = work_of<FreeWork>(node).memory->allocation().address;
}

void cuGraphAddNode_v2(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, const CUgraphEdgeData* data,
                       size_t count, CUgraphNodeParams* any) {
  add(node, graph, after, count, any_work(deref(any)), data);
  if (any->type != CU_GRAPH_NODE_TYPE_CONDITIONAL) return;
  const auto added = Node::get(*node);
  for (const auto& body : graphs_in(added->work())) added->body_handles.push_back(body->handle());
  any->conditional.phGraph_out = added->body_handles.data();
}

void cuGraphAddNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count, CUgraphNodeParams* any) {
  api::cuGraphAddNode_v2(node, graph, after, nullptr, count, any);
}

void cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams* any) { set(node, replacement_work(deref(any))); }

void cuGraphExecNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraphNodeParams* any) {
  set(exec, node, replacement_work(deref(any)));
}

}  // namespace cuvee::api
