#include "libcuda-impl/core/graph.h"

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "libcuda-impl/core/function.h"
#include "libcuda-impl/core/graph_resources.h"
#include "support/format.h"

namespace cuvee::driver {
namespace {

void publish_graphs_in(Node& node) {
  for (const auto& graph : graphs_in(node.work())) {
    if (graph->owner == Graph::Owner::program) graph->owner = Graph::Owner::node;
    if (graph->handle() == nullptr) graph->publish_all();
  }
}

void retire_graphs_in(Node& node) {
  for (const auto& graph : graphs_in(node.work())) graph->retire_all();
}

void publish_node(Node& node) {
  node.publish();
  publish_graphs_in(node);
}

void retire_node(Node& node) {
  node.retire();
  retire_graphs_in(node);
}

bool is_memory_work(const Work& work) {
  return std::holds_alternative<AllocateWork>(work) || std::holds_alternative<FreeWork>(work);
}

// A graph that a node takes over must not be the node's own, or hold it.
void check_not_inside(const Graph& parent, Work& work) {
  for (const auto& graph : graphs_in(work)) require(!graph->contains(parent));
}

std::string label_of(const Work& work) {
  if (const auto* kernel = std::get_if<KernelWork>(&work)) {
    std::string name = kernel->launch.function->kernel().description().name;
    std::erase_if(name, [](char letter) { return letter == '"' || letter == '\\'; });
    return name;
  }
  constexpr const char* kNames[std::variant_size_v<Work>] = {
      "kernel",     "copy",         "fill",       "host function", "child graph",       "empty",
      "event wait", "event record", "allocation", "free",          "memory operations", "conditional"};
  return kNames[work.index()];
}

}  // namespace

void Node::set_work(Work work) {
  require(work.index() == work_.index());
  if (auto* kernel = std::get_if<KernelWork>(&work)) {
    // Attributes are set apart from the parameters.
    kernel->hints = std::get<KernelWork>(work_).hints;
    kernel->launch.shape.cooperative = std::get<KernelWork>(work_).launch.shape.cooperative;
  }
  check_not_inside(graph_, work);
  retire_graphs_in(*this);
  work_ = std::move(work);
  if (handle() != nullptr) publish_graphs_in(*this);
}

std::vector<Edge> Node::dependents() const {
  std::vector<Edge> edges;
  for (const auto& other : graph_.nodes()) {
    for (const Edge& edge : other->dependencies_) {
      if (edge.node == this) edges.push_back({other.get(), edge.data});
    }
  }
  return edges;
}

Graph::~Graph() {
  for (const auto& [object, count] : user_objects_) {
    try {
      object->release(count);
    } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): the program released references that it did not own.
    }
  }
}

CUgraph Graph::publish_all() {
  for (const auto& node : nodes_) publish_node(*node);
  return publish();
}

void Graph::retire_all() {
  for (const auto& node : nodes_) retire_node(*node);
  retire();
}

std::shared_ptr<Graph> Graph::clone() const {
  auto copy = std::make_shared<Graph>();
  std::unordered_map<const Node*, Node*> clones;
  for (const auto& node : nodes_) {
    Node& cloned = *copy->nodes_.emplace_back(std::make_shared<Node>(*copy, node->work_));
    cloned.cloned_from_ = node->id_;
    for (auto& inner : graphs_in(cloned.work_)) {
      inner = inner->clone();
      inner->owner = Owner::node_as_copy;
    }
    clones[node.get()] = &cloned;
  }
  for (const auto& node : nodes_) {
    for (const Edge& edge : node->dependencies_)
      clones[node.get()]->dependencies_.push_back({clones[edge.node], edge.data});
  }
  for (const auto& [object, count] : user_objects_) copy->retain(object, count, false);
  copy->conditions = conditions;
  return copy;
}

Node& Graph::add(Work work, std::span<const Edge> dependencies) {
  check_not_inside(*this, work);
  require(owner == Owner::program || !is_memory_work(work), CUDA_ERROR_NOT_SUPPORTED);
  auto node = std::make_shared<Node>(*this, std::move(work));
  for (const Edge& edge : dependencies) connect(*node, edge);
  publish_node(*node);
  return *nodes_.emplace_back(std::move(node));
}

void Graph::remove(Node& node) {
  require(!has_memory_nodes());
  for (const auto& other : nodes_)
    std::erase_if(other->dependencies_, [&](const Edge& edge) { return edge.node == &node; });
  retire_node(node);
  std::erase(nodes_, node.shared_from_this());
}

void Graph::connect(Node& to, const Edge& from) {
  require(&to.graph_ == this && &from.node->graph_ == this && from.node != &to);
  require(std::ranges::find(to.dependencies_, from.node, &Edge::node) == to.dependencies_.end());
  to.dependencies_.push_back(from);
}

void Graph::disconnect(Node& to, const Node& from) {
  require(&to.graph_ == this && !has_memory_nodes());
  require(std::erase_if(to.dependencies_, [&](const Edge& edge) { return edge.node == &from; }) != 0);
}

Node* Graph::clone_of(const Node& original) const {
  const auto found = std::ranges::find(nodes_, original.id_, [](const auto& node) { return node->cloned_from_; });
  return found != nodes_.end() ? found->get() : nullptr;
}

void Graph::for_each_node(const std::function<void(Node&)>& visit) const {
  for (const auto& node : nodes_) {
    visit(*node);
    for (const auto& inner : graphs_in(node->work_)) inner->for_each_node(visit);
  }
}

void Graph::for_each_graph(const std::function<void(const Graph&)>& visit) const {
  visit(*this);
  for_each_node([&](Node& node) {
    for (const auto& inner : graphs_in(node.work_)) visit(*inner);
  });
}

bool Graph::contains(const Graph& graph) const {
  bool found = false;
  for_each_graph([&](const Graph& inner) { found |= &inner == &graph; });
  return found;
}

bool Graph::has_memory_nodes() const {
  bool found = false;
  for_each_node([&](Node& node) { found |= is_memory_work(node.work_); });
  return found;
}

bool Graph::is_unique() const {
  bool found = false;
  for_each_node(
      [&](Node& node) { found |= is_memory_work(node.work_) || std::holds_alternative<ConditionalWork>(node.work_); });
  return found;
}

bool Graph::has_resources() const {
  bool found = is_unique();
  for_each_graph([&](const Graph& graph) { found |= !graph.user_objects_.empty() || !graph.conditions.empty(); });
  return found;
}

std::vector<Node*> Graph::sorted() const {
  std::unordered_map<const Node*, std::vector<std::size_t>> dependents;
  std::vector<std::size_t> waiting_for(nodes_.size());
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    waiting_for[i] = nodes_[i]->dependencies_.size();
    if (waiting_for[i] == 0) ready.push(i);
    for (const Edge& edge : nodes_[i]->dependencies_) dependents[edge.node].push_back(i);
  }
  std::vector<Node*> order;
  while (!ready.empty()) {
    order.push_back(nodes_[ready.top()].get());
    ready.pop();
    for (const std::size_t i : dependents[order.back()]) {
      if (--waiting_for[i] == 0) ready.push(i);
    }
  }
  require(order.size() == nodes_.size());
  return order;
}

void Graph::retain(const std::shared_ptr<UserObject>& object, unsigned count, bool move) {
  if (!move) object->retain(count);
  user_objects_[object] += count;
}

void Graph::release(const std::shared_ptr<UserObject>& object, unsigned count) {
  const auto found = user_objects_.find(object);
  require(found != user_objects_.end() && found->second >= count);
  found->second -= count;
  if (found->second == 0) user_objects_.erase(found);
  object->release(count);
}

std::string Graph::to_dot() const {
  std::string text = "digraph dot {\n";
  for (const auto& node : nodes_) {
    text += cuvee::format("  node_{} [label=\"{}\"];\n", node->id_, label_of(node->work_));
    for (const Edge& edge : node->dependencies_)
      text += cuvee::format("  node_{} -> node_{};\n", edge.node->id_, node->id_);
  }
  return text + "}\n";
}

}  // namespace cuvee::driver
