#include "libcuda-impl/core/work.h"

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/event.h"
#include "libcuda-impl/core/function.h"
#include "libcuda-impl/core/graph_resources.h"
#include "libcuda-impl/core/memory_operations.h"
#include "libcuda-impl/core/stream.h"

namespace cuvee::driver {
namespace {

// A graph can hold work of several contexts. That of another takes its turn on a stream of its own context.
template <class Action>
void run_in(Context& context, Stream& stream, Action action) {
  if (&context == &stream.context()) return action(stream);
  const std::shared_ptr<Stream> other = Stream::create(context.shared_from_this(), Stream::Kind::service);
  other->enqueue(WaitFence{stream.ordered_fence()});
  action(*other);
  stream.enqueue(WaitFence{other->fence()});
  other->destroy();
}

struct Runner {
  Stream& stream;

  void operator()(const KernelWork& work) const {
    const KernelLaunch& launch = work.launch;
    const Parameters parameters{.packed = launch.parameters};
    const KernelCode& code = launch.function->code_for(launch.shape, parameters);
    run_in(launch.function->module().context(), stream,
           [&](Stream& own) { own.launch(*launch.function, code, launch.shape, parameters); });
  }
  void operator()(const CopyWork& work) const { run(stream, work.copy, Blocking::never); }
  void operator()(const FillWork& work) const { run(stream, work.fill, Blocking::never); }
  void operator()(const HostWork& work) const {
    stream.enqueue(HostTask{[work, &context = stream.context()](CUresult status) {
      if (status == CUDA_SUCCESS) context.run_host_function([&] { work.function(work.data); });
    }});
  }
  void operator()(const ChildWork&) const {}
  void operator()(const ConditionalWork&) const {}
  void operator()(const EmptyWork&) const {}
  void operator()(const WaitWork& work) const { work.event->hold_up(stream); }
  void operator()(const RecordWork& work) const {
    run_in(work.event->context(), stream, [&](Stream& own) { work.event->record(own); });
  }
  void operator()(const AllocateWork& work) const { work.memory->set_live(true); }
  void operator()(const FreeWork& work) const { work.memory->set_live(false); }
  void operator()(const MemoryOperationsWork& work) const { run(stream, std::span(work.operations)); }
};

}  // namespace

CUgraphNodeType type_of(const Work& work) {
  constexpr CUgraphNodeType kTypes[std::variant_size_v<Work>] = {
      CU_GRAPH_NODE_TYPE_KERNEL,     CU_GRAPH_NODE_TYPE_MEMCPY,       CU_GRAPH_NODE_TYPE_MEMSET,
      CU_GRAPH_NODE_TYPE_HOST,       CU_GRAPH_NODE_TYPE_GRAPH,        CU_GRAPH_NODE_TYPE_EMPTY,
      CU_GRAPH_NODE_TYPE_WAIT_EVENT, CU_GRAPH_NODE_TYPE_EVENT_RECORD, CU_GRAPH_NODE_TYPE_MEM_ALLOC,
      CU_GRAPH_NODE_TYPE_MEM_FREE,   CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, CU_GRAPH_NODE_TYPE_CONDITIONAL,
  };
  return kTypes[work.index()];
}

std::span<std::shared_ptr<Graph>> graphs_in(Work& work) {
  if (auto* child = std::get_if<ChildWork>(&work)) return {&child->graph, 1};
  if (auto* conditional = std::get_if<ConditionalWork>(&work)) return conditional->bodies;
  return {};
}

void run(Stream& stream, const Work& work) { std::visit(Runner{stream}, work); }

}  // namespace cuvee::driver
