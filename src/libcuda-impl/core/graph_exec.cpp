#include "libcuda-impl/core/graph_exec.h"

#include <deque>
#include <utility>

#include "libcuda-impl/core/condition.h"
#include "libcuda-impl/core/context.h"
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

// Of two nodes of the same type.
CUgraphExecUpdateResult compare_work(const Work& before, const Work& after) {
  if (const auto* kernel = std::get_if<KernelWork>(&before)) {
    if (kernel->launch.shape.cooperative != std::get<KernelWork>(after).launch.shape.cooperative)
      return CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED;
  } else if (const auto* conditional = std::get_if<ConditionalWork>(&before)) {
    const auto& other = std::get<ConditionalWork>(after);
    if (conditional->type != other.type || conditional->bodies.size() != other.bodies.size())
      return CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
  }
  return CU_GRAPH_EXEC_UPDATE_SUCCESS;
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
    if (const auto result = compare_work(before.work(), after.work()); result != CU_GRAPH_EXEC_UPDATE_SUCCESS)
      return {result, after.handle()};
    for (std::size_t g = 0; g < graphs_in(before.work()).size(); ++g) {
      const CUgraphExecUpdateResultInfo inner = compare(*graphs_in(before.work())[g], *graphs_in(after.work())[g]);
      if (inner.result != CU_GRAPH_EXEC_UPDATE_SUCCESS) return inner;
    }
  }
  return {CU_GRAPH_EXEC_UPDATE_SUCCESS};
}

bool may_be_in_a_body(const Work& work) {
  const CUgraphNodeType type = type_of(work);
  return type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY || type == CU_GRAPH_NODE_TYPE_MEMSET ||
         type == CU_GRAPH_NODE_TYPE_EMPTY || type == CU_GRAPH_NODE_TYPE_GRAPH || type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
}

}  // namespace

// A conditional node as a launch saw it. Its bodies are enqueued later, when the graph may have changed or gone.
struct GraphExec::Choice {
  std::shared_ptr<Condition> condition;
  CUgraphConditionalNodeType type;
  std::vector<std::vector<Step>> bodies;
  std::deque<Work> work;
};

GraphExec::GraphExec(Graph& graph, std::uint64_t flags) : flags_(flags), graph_(graph.clone()) {
  require(graph.owner != Graph::Owner::node);
  require(graph.instance.expired() || !graph.is_unique(), CUDA_ERROR_NOT_SUPPORTED);
  graph.for_each_node([&](const Node& node) { indices_.emplace(node.id(), indices_.size()); });
  list_nodes();
  plan();
  graph.instance = claim_ = std::make_shared<bool>();
}

void GraphExec::destroy() {
  retire();
  std::unique_lock lock(mutex_);
  claim_ = nullptr;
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
  if (!reset_at_launch_.empty()) {
    stream.enqueue(HostTask{[conditions = reset_at_launch_](CUresult) {
      for (const auto& condition : conditions) condition->reset();
    }});
  }
  run(stream, steps_);
  last_launch_ = stream.ordered_fence();
}

void GraphExec::run(Stream& stream, std::span<const Step> steps) {
  for (const auto& [work, choice] : steps) {
    if (!choice) {
      driver::run(stream, *work);
      continue;
    }
    // The task holds up the stream, so the bodies need one of their own.
    stream.enqueue(HostTask{[choice, &stream](CUresult status) {
      if (status != CUDA_SUCCESS) return;
      const auto inner = Stream::create(stream.context().shared_from_this(), Stream::Kind::service, stream.priority());
      run_bodies(*inner, *choice);
      inner->destroy();
    }});
  }
}

void GraphExec::run_bodies(Stream& stream, const Choice& choice) {
  do {
    const unsigned value = choice.condition->value();
    const std::size_t body = choice.type == CU_GRAPH_COND_TYPE_SWITCH ? value : value == 0;
    if (body >= choice.bodies.size()) return;
    run(stream, choice.bodies[body]);
    if (const FencePtr done = stream.fence()) done->wait();
  } while (choice.type == CU_GRAPH_COND_TYPE_WHILE);
}

// Before anything is enqueued, so that a refused launch does nothing.
void GraphExec::check_memory_nodes() const {
  const bool frees_on_launch = (flags_ & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0;
  std::unordered_set<const GraphMemory*> own;
  for (const auto& [work, choice] : steps_) {
    if (const auto* allocate = std::get_if<AllocateWork>(work)) {
      require(frees_on_launch || !allocate->memory->live());
      own.insert(allocate->memory.get());
    } else if (const auto* free = std::get_if<FreeWork>(work)) {
      require(own.contains(free->memory.get()) || free->memory->live());
    }
  }
}

void GraphExec::list_nodes() {
  nodes_.clear();
  graph_->for_each_node([&](Node& node) { nodes_.push_back(&node); });
  steps_.clear();
}

void GraphExec::plan() {
  std::unordered_set<const Node*> skipped;
  for (const std::size_t index : disabled_) skipped.insert(nodes_[index]);
  std::vector<Step> steps;
  add_steps(*graph_, skipped, steps, nullptr);
  reset_at_launch_.clear();
  graph_->for_each_graph([&](const Graph& graph) {
    std::ranges::copy_if(graph.conditions, std::back_inserter(reset_at_launch_), &Condition::resets_at_launch);
  });
  steps_ = std::move(steps);
}

void GraphExec::add_steps(const Graph& graph, const std::unordered_set<const Node*>& skipped, std::vector<Step>& steps,
                          Choice* keeper) const {
  for (Node* node : graph.sorted()) {
    const Work& work = node->work();
    require(keeper == nullptr || may_be_in_a_body(work));
    if (const auto* child = std::get_if<ChildWork>(&work)) {
      add_steps(*child->graph, skipped, steps, keeper);
    } else if (const auto* conditional = std::get_if<ConditionalWork>(&work)) {
      auto choice = std::make_shared<Choice>(conditional->condition, conditional->type);
      for (const auto& body : conditional->bodies)
        add_steps(*body, skipped, choice->bodies.emplace_back(), choice.get());
      steps.push_back({nullptr, std::move(choice)});
    } else if (!skipped.contains(node)) {
      steps.push_back({keeper != nullptr ? &keeper->work.emplace_back(work) : &work});
    }
  }
}

std::size_t GraphExec::index_of(const Node& original) const {
  const auto found = indices_.find(original.id());
  require(found != indices_.end());
  return found->second;
}

std::size_t GraphExec::switchable_index_of(const Node& original) const {
  const std::size_t index = index_of(original);
  const CUgraphNodeType type = type_of(nodes_[index]->work());
  require(type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY || type == CU_GRAPH_NODE_TYPE_MEMSET);
  return index;
}

void GraphExec::set_work(const Node& original, Work work) {
  const std::lock_guard lock(mutex_);
  Node& node = *nodes_[index_of(original)];
  require(work.index() == node.work().index());
  const auto* child = std::get_if<ChildWork>(&node.work());
  if (child != nullptr) {
    std::shared_ptr<Graph>& replacement = std::get<ChildWork>(work).graph;
    require(compare(*child->graph, *replacement).result == CU_GRAPH_EXEC_UPDATE_SUCCESS);
    replacement = replacement->clone();
    release_after(last_launch_, child->graph);
  }
  node.set_work(std::move(work));
  // The steps may hold a copy of an inner node's work.
  if (child != nullptr || &node.graph() != graph_.get()) list_nodes();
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
  if (graph.owner == Graph::Owner::node) return {CU_GRAPH_EXEC_UPDATE_ERROR};
  const CUgraphExecUpdateResultInfo outcome = compare(*graph_, graph);
  if (outcome.result != CU_GRAPH_EXEC_UPDATE_SUCCESS) return outcome;
  std::shared_ptr<Graph> old_graph = std::exchange(graph_, graph.clone());
  list_nodes();
  if (old_graph->has_resources()) release_after(last_launch_, std::move(old_graph));
  return outcome;
}

}  // namespace cuvee::driver
