#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "libcuda-impl/core/fence.h"
#include "libcuda-impl/core/graph.h"

namespace cuvee::driver {

// A snapshot of a graph. A launch enqueues its nodes one after the other, in an order that respects the edges.
// At a conditional node the stream waits for the host, which reads the condition and enqueues a body.
class GraphExec : public Handled<GraphExec, CUgraphExec, CUDA_ERROR_INVALID_VALUE> {
 public:
  GraphExec(Graph& graph, std::uint64_t flags);

  // Launches in flight go on, and keep what they need.
  void destroy();

  std::uint64_t flags() const { return flags_; }
  void launch(Stream& stream);

  // These name a node of the graph that it was made from, at any depth, and affect only later launches.
  void set_work(const Node& original, Work work);
  void set_enabled(const Node& original, bool enabled);
  bool enabled(const Node& original);

  // Takes the parameters of a graph of the same shape, or else changes nothing and says why.
  CUgraphExecUpdateResultInfo update(const Graph& graph);

 private:
  struct Choice;
  struct Step {
    const Work* work;
    std::shared_ptr<const Choice> choice;  // of a conditional node
  };

  static void run(Stream& stream, std::span<const Step> steps);
  static void run_bodies(Stream& stream, const Choice& choice);

  // These need the lock.
  std::size_t index_of(const Node& original) const;
  std::size_t switchable_index_of(const Node& original) const;
  void list_nodes();
  void plan();
  // With a `keeper`, the steps refer to copies of the work that it holds.
  void add_steps(const Graph& graph, const std::unordered_set<const Node*>& skipped, std::vector<Step>& steps,
                 Choice* keeper) const;

  void check_memory_nodes() const;

  const std::uint64_t flags_;
  std::mutex mutex_;
  std::shared_ptr<Graph> graph_;
  std::shared_ptr<void> claim_;                                  // on the original: see Graph::instance
  std::vector<Node*> nodes_;                                     // at every depth
  std::unordered_map<unsigned long long, std::size_t> indices_;  // into those, by the original node's id
  std::unordered_set<std::size_t> disabled_;
  std::vector<Step> steps_;  // empty when it has to be worked out again
  std::vector<std::shared_ptr<Condition>> reset_at_launch_;
  FencePtr last_launch_;
};

}  // namespace cuvee::driver
