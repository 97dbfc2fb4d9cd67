#include "libcuda-impl/core/graph.h"

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "libcuda-impl/core/function.h"
#include "libcuda-impl/core/graph_resources.h"
#include "support/format.h"

namespace cuvee::driver {
namespace {

Graph* child_of(Node& node) {
  auto* child = std::get_if<ChildWork>(&node.work());
  return child != nullptr ? child->graph.get() : nullptr;
}

void publish_node(Node& node) {
  node.publish();
  if (Graph* child = child_of(node)) child->publish_all();
}

void retire_node(Node& node) {
  node.retire();
  if (Graph* child = child_of(node)) child->retire_all();
}

std::string label_of(const Work& work) {
  if (const auto* kernel = std::get_if<KernelWork>(&work)) {
    std::string name = kernel->launch.function->kernel().description().name;
    std::erase_if(name, [](char letter) { return letter == '"' || letter == '\\'; });
    return name;
  }
  constexpr const char* kNames[std::variant_size_v<Work>] = {
      "kernel",     "copy",         "fill",       "host function", "child graph",      "empty",
      "event wait", "event record", "allocation", "free",          "memory operations"};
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
  if (Graph* child = child_of(*this)) child->retire_all();
  work_ = std::move(work);
  if (Graph* child = child_of(*this); child != nullptr && handle() != nullptr) child->publish_all();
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
    if (auto* child = std::get_if<ChildWork>(&cloned.work_)) {
      child->graph = child->graph->clone();
      child->graph->owned_elsewhere = true;
    }
    clones[node.get()] = &cloned;
  }
  for (const auto& node : nodes_) {
    for (const Edge& edge : node->dependencies_)
      clones[node.get()]->dependencies_.push_back({clones[edge.node], edge.data});
  }
  for (const auto& [object, count] : user_objects_) copy->retain(object, count, false);
  return copy;
}

Node& Graph::add(Work work, std::span<const Edge> dependencies) {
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

bool Graph::has_memory_nodes() const {
  return std::ranges::any_of(nodes_, [](const auto& node) {
    return std::holds_alternative<AllocateWork>(node->work_) || std::holds_alternative<FreeWork>(node->work_);
  });
}

bool Graph::has_resources() const {
  return !user_objects_.empty() || has_memory_nodes() || std::ranges::any_of(nodes_, [](const auto& node) {
    return child_of(*node) != nullptr && child_of(*node)->has_resources();
  });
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
