#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "libcuda-impl/core/handle.h"
#include "libcuda-impl/core/work.h"

// As in CUDA, only one thread at a time may use a graph.
namespace cuvee::driver {

class Node;
class UserObject;

// Every edge is a full dependency. Its data can only relax that, and is kept to be read back.
struct Edge {
  Node* node = nullptr;  // at the other end
  CUgraphEdgeData data{};
};

class Node : public Handled<Node, CUgraphNode, CUDA_ERROR_INVALID_VALUE> {
 public:
  Node(Graph& graph, Work work) : graph_(graph), work_(std::move(work)) {}

  Graph& graph() const { return graph_; }
  unsigned long long id() const { return id_; }
  Work& work() { return work_; }
  // The kind of work must stay the same.
  void set_work(Work work);
  std::span<const Edge> dependencies() const { return dependencies_; }
  std::vector<Edge> dependents() const;

  // Arrays that the program is given: pointers to a kernel's parameters, and a conditional node's bodies.
  std::vector<void*> parameter_pointers;
  std::vector<CUgraph> body_handles;

 private:
  friend class Graph;

  Graph& graph_;
  Work work_;
  const unsigned long long id_ = new_id();
  unsigned long long cloned_from_ = 0;
  std::vector<Edge> dependencies_;
};

class Graph : public Handled<Graph, CUgraph, CUDA_ERROR_INVALID_VALUE> {
 public:
  Graph() = default;
  ~Graph();

  // With its nodes and child graphs. An executable graph's own copy has no handles.
  CUgraph publish_all();
  void retire_all();
  std::shared_ptr<Graph> clone() const;

  // In the order in which they were added.
  std::span<const std::shared_ptr<Node>> nodes() const { return nodes_; }
  Node& add(Work work, std::span<const Edge> dependencies);
  void remove(Node& node);
  void connect(Node& to, const Edge& from);
  void disconnect(Node& to, const Node& from);

  Node* clone_of(const Node& original) const;

  // These look into child graphs and conditional bodies too. The first visits a node before those inside it.
  void for_each_node(const std::function<void(Node&)>& visit) const;
  void for_each_graph(const std::function<void(const Graph&)>& visit) const;
  bool contains(const Graph& graph) const;
  bool has_memory_nodes() const;
  // Whether it has memory or conditional nodes, whose state a copy could not share.
  bool is_unique() const;
  // Whether it keeps memory, conditions or user objects alive.
  bool has_resources() const;

  // Each node after its dependencies, and otherwise as they were added. Throws if there is a cycle.
  std::vector<Node*> sorted() const;

  // `move` takes the references from the program.
  void retain(const std::shared_ptr<UserObject>& object, unsigned count, bool move);
  void release(const std::shared_ptr<UserObject>& object, unsigned count);

  std::string to_dot() const;

  enum class Owner {
    program,
    node_as_copy,  // a child graph that was cloned
    node,          // a conditional body, or a child graph that was moved: neither can be used on its own
  };
  Owner owner = Owner::program;
  bool being_captured = false;
  std::vector<std::shared_ptr<Condition>> conditions;
  // Lives as long as the executable graph that was made of it last.
  std::weak_ptr<void> instance;

 private:
  std::vector<std::shared_ptr<Node>> nodes_;
  std::map<std::shared_ptr<UserObject>, std::uint64_t> user_objects_;
};

}  // namespace cuvee::driver
