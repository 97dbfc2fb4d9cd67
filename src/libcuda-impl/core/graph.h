#pragma once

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

  // Pointers to a kernel's parameters, which the program may ask for.
  std::vector<void*> parameter_pointers;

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
  bool has_memory_nodes() const;
  // Whether it keeps memory or user objects alive.
  bool has_resources() const;

  // Each node after its dependencies, and otherwise as they were added. Throws if there is a cycle.
  std::vector<Node*> sorted() const;

  // `move` takes the references from the program.
  void retain(const std::shared_ptr<UserObject>& object, unsigned count, bool move);
  void release(const std::shared_ptr<UserObject>& object, unsigned count);

  std::string to_dot() const;

  // A child graph belongs to its node, and a graph being captured to the capture.
  bool owned_elsewhere = false;

 private:
  std::vector<std::shared_ptr<Node>> nodes_;
  std::map<std::shared_ptr<UserObject>, std::uint64_t> user_objects_;
};

}  // namespace cuvee::driver
