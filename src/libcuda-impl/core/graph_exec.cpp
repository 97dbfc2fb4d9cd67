#include "libcuda-impl/core/graph_exec.h"

#include <utility>

#include "libcuda-impl/core/function.h"
#include "libcuda-impl/core/graph_resources.h"
#include "libcuda-impl/core/stream.h"

namespace cuvee::driver {
namespace {

std::unordered_map<const Node*, std::size_t> number_nodes(const Graph& graph) {
  std::unordered_map<const Node*, std::size_t> numbers;
  for (const auto& node : graph.nodes()) numbers.emplace(node.get(), numbers.size());
  return numbers;
}

// As the manual has it, nodes are paired by the order in which they and their edges were added.
CUgraphExecUpdateResultInfo compare(const Graph& old_graph, const Graph& new_graph) {
  if (old_graph.nodes().size() != new_graph.nodes().size()) return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
  const auto old_numbers = number_nodes(old_graph);
  const auto new_numbers = number_nodes(new_graph);
  for (std::size_t i = 0; i < old_graph.nodes().size(); ++i) {
    Node& before = *old_graph.nodes()[i];
    Node& after = *new_graph.nodes()[i];
    if (before.dependencies().size() != after.dependencies().size()) {
      return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, after.handle()};
    }
    for (std::size_t e = 0; e < before.dependencies().size(); ++e) {
      const Node* from = after.dependencies()[e].node;
      if (old_numbers.at(before.dependencies()[e].node) == new_numbers.at(from)) continue;
      return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, after.handle(), from->handle()};
    }
    if (before.work().index() != after.work().index())
      return {CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, after.handle()};
    if (const auto* child = std::get_if<ChildWork>(&before.work())) {
      const CUgraphExecUpdateResultInfo inner = compare(*child->graph, *std::get<ChildWork>(after.work()).graph);
      if (inner.result != CU_GRAPH_EXEC_UPDATE_SUCCESS) return inner;
    }
  }
  return {CU_GRAPH_EXEC_UPDATE_SUCCESS};
}

}  // namespace

GraphExec::GraphExec(const Graph& graph, std::uint64_t flags) : flags_(flags), graph_(graph.clone()) {
  for (const auto& node : graph.nodes()) indices_.emplace(node->id(), indices_.size());
  plan();
}

void GraphExec::destroy() {
  retire();
  std::unique_lock lock(mutex_);
  FencePtr last_launch = graph_->has_resources() ? last_launch_ : nullptr;
  lock.unlock();
  release_after(std::move(last_launch), shared_from_this());
}

void GraphExec::launch(Stream& stream) {
  const std::lock_guard lock(mutex_);
  if (steps_.empty()) plan();
  check_memory_nodes();
  // Launches of one graph never overlap.
  stream.enqueue(WaitFence{last_launch_});
  for (const Work* work : steps_) run(stream, *work);
  last_launch_ = stream.ordered_fence();
}

// Before anything is enqueued, so that a refused launch does nothing.
void GraphExec::check_memory_nodes() const {
  const bool frees_on_launch = (flags_ & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0;
  std::unordered_set<const GraphMemory*> own;
  for (const Work* work : steps_) {
    if (const auto* allocate = std::get_if<AllocateWork>(work)) {
      require(frees_on_launch || !allocate->memory->live());
      own.insert(allocate->memory.get());
    } else if (const auto* free = std::get_if<FreeWork>(work)) {
      require(own.contains(free->memory.get()) || free->memory->live());
    }
  }
}

void GraphExec::plan() {
  std::unordered_set<const Node*> skipped;
  for (const std::size_t index : disabled_) skipped.insert(graph_->nodes()[index].get());
  std::vector<const Work*> steps;
  const auto add_nodes = [&](const auto& self, const Graph& graph) -> void {
    for (Node* node : graph.sorted()) {
      if (const auto* child = std::get_if<ChildWork>(&node->work())) self(self, *child->graph);
      if (!skipped.contains(node)) steps.push_back(&node->work());
    }
  };
  add_nodes(add_nodes, *graph_);
  steps_ = std::move(steps);
}

std::size_t GraphExec::index_of(const Node& original) const {
  const auto found = indices_.find(original.id());
  require(found != indices_.end());
  return found->second;
}

std::size_t GraphExec::switchable_index_of(const Node& original) const {
  const std::size_t index = index_of(original);
  const CUgraphNodeType type = type_of(graph_->nodes()[index]->work());
  require(type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY || type == CU_GRAPH_NODE_TYPE_MEMSET);
  return index;
}

void GraphExec::set_work(const Node& original, Work work) {
  const std::lock_guard lock(mutex_);
  Node& node = *graph_->nodes()[index_of(original)];
  require(work.index() == node.work().index());
  if (const auto* child = std::get_if<ChildWork>(&node.work())) {
    require(compare(*child->graph, *std::get<ChildWork>(work).graph).result == CU_GRAPH_EXEC_UPDATE_SUCCESS);
    release_after(last_launch_, child->graph);
    steps_.clear();
  }
  node.set_work(std::move(work));
}

void GraphExec::set_enabled(const Node& original, bool enabled) {
  const std::lock_guard lock(mutex_);
  const std::size_t index = switchable_index_of(original);
  if (enabled ? disabled_.erase(index) != 0 : disabled_.insert(index).second) steps_.clear();
}

bool GraphExec::enabled(const Node& original) {
  const std::lock_guard lock(mutex_);
  return !disabled_.contains(switchable_index_of(original));
}

CUgraphExecUpdateResultInfo GraphExec::update(const Graph& graph) {
  const std::lock_guard lock(mutex_);
  const CUgraphExecUpdateResultInfo outcome = compare(*graph_, graph);
  if (outcome.result != CU_GRAPH_EXEC_UPDATE_SUCCESS) return outcome;
  std::shared_ptr<Graph> old_graph = std::exchange(graph_, graph.clone());
  steps_.clear();
  if (old_graph->has_resources()) release_after(last_launch_, std::move(old_graph));
  return outcome;
}

}  // namespace cuvee::driver
