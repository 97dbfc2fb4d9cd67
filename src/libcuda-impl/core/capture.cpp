#include "libcuda-impl/core/capture.h"

#include <algorithm>
#include <mutex>
#include <thread>
#include <unordered_set>
#include <utility>

#include "libcuda-impl/core/event.h"
#include "libcuda-impl/core/stream.h"

namespace cuvee::driver::capture {
namespace {

// The nodes that the next one will depend on. They are handles, because the program may edit the graph meanwhile.
struct Frontier {
  std::vector<CUgraphNode> nodes;
  std::vector<CUgraphEdgeData> edge_data;

  void add(CUgraphNode node, const CUgraphEdgeData& data) {
    if (std::ranges::find(nodes, node) != nodes.end()) return;
    nodes.push_back(node);
    edge_data.push_back(data);
  }
};

struct Capture {
  unsigned long long id = new_id();
  std::thread::id thread = std::this_thread::get_id();
  CUstreamCaptureMode mode{};
  const Stream* origin = nullptr;
  std::shared_ptr<Graph> graph;
  bool made_graph = false;
  bool invalidated = false;
  std::map<std::weak_ptr<const Event>, Frontier, std::owner_less<>> events;
  std::vector<CUgraphNode> left_behind;  // by streams that were destroyed
};

struct Member {
  std::shared_ptr<Stream> stream;
  std::shared_ptr<Capture> capture;
  Frontier frontier;
};

struct Registry {
  std::mutex mutex;
  std::map<const Stream*, Member> members;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

constinit thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

// What follows needs the registry's lock.

Member* find_member(const Stream& stream) {
  const auto found = registry().members.find(&stream);
  return found != registry().members.end() ? &found->second : nullptr;
}

Member& valid_member(const Stream& stream) {
  Member* member = find_member(stream);
  require(member != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  require(!member->capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return *member;
}

template <class Predicate>
void invalidate_if(CUresult error, Predicate matches) {
  bool any = false;
  for (auto& [stream, member] : registry().members) {
    if (matches(member)) any = member.capture->invalidated = true;
  }
  require(!any, error);
}

bool holds_up_legacy(const Member& member, const Stream& stream) {
  return stream.kind() == Stream::Kind::legacy && member.stream->kind() == Stream::Kind::blocking &&
         &member.stream->context() == &stream.context();
}

std::shared_ptr<Capture> capture_of(const Event& event) {
  const std::weak_ptr<const Event> key = event.weak_from_this();
  for (const auto& [stream, member] : registry().members) {
    if (member.capture->events.contains(key)) return member.capture;
  }
  return nullptr;
}

// Whether all that the other streams captured comes before the origin's last nodes.
bool is_joined(const Capture& capture, const Frontier& last) {
  std::unordered_set<const Node*> reached;
  std::vector<const Node*> pending;
  pending.reserve(last.nodes.size());
  for (CUgraphNode node : last.nodes) pending.push_back(Node::find(node).get());
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    if (node == nullptr || !reached.insert(node).second) continue;
    for (const Edge& edge : node->dependencies()) pending.push_back(edge.node);
  }
  const auto is_reached = [&](CUgraphNode node) { return reached.contains(Node::find(node).get()); };
  return std::ranges::all_of(capture.left_behind, is_reached) &&
         std::ranges::all_of(registry().members, [&](const auto& entry) {
           return entry.second.capture.get() != &capture ||
                  std::ranges::all_of(entry.second.frontier.nodes, is_reached);
         });
}

void dissolve(const Capture& capture) {
  std::erase_if(registry().members, [&](const auto& entry) { return entry.second.capture.get() == &capture; });
  capture.graph->being_captured = false;
  --detail::active;
}

void discard_graph(const Capture& capture) {
  if (capture.made_graph) capture.graph->retire_all();
}

}  // namespace

bool detail::includes(const Stream& stream) {
  const std::lock_guard lock(registry().mutex);
  invalidate_if(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                [&](const Member& member) { return holds_up_legacy(member, stream); });
  return find_member(stream) != nullptr;
}

void forbid(const Stream& stream) {
  if (!includes(stream)) return;
  const std::lock_guard lock(registry().mutex);
  invalidate_if(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                [&](const Member& member) { return member.stream.get() == &stream; });
}

void forbid(const Context& context) {
  if (detail::active == 0) return;
  const std::lock_guard lock(registry().mutex);
  invalidate_if(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                [&](const Member& member) { return &member.stream->context() == &context; });
}

void forbid(const Event& event) {
  if (detail::active == 0) return;
  const std::lock_guard lock(registry().mutex);
  const std::shared_ptr<Capture> capture = capture_of(event);
  invalidate_if(CUDA_ERROR_CAPTURED_EVENT, [&](const Member& member) { return member.capture == capture; });
}

void forbid_unless_relaxed() {
  if (detail::active == 0 || thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  const std::lock_guard lock(registry().mutex);
  invalidate_if(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, [](const Member& member) {
    const Capture& capture = *member.capture;
    if (capture.thread == std::this_thread::get_id()) return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
  });
}

CUstreamCaptureMode exchange_thread_mode(CUstreamCaptureMode mode) { return std::exchange(thread_mode, mode); }

void begin(Stream& stream, CUstreamCaptureMode mode, std::shared_ptr<Graph> graph, std::span<const Edge> dependencies) {
  require(stream.kind() != Stream::Kind::legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  Frontier frontier;
  for (const Edge& edge : dependencies) {
    require(&edge.node->graph() == graph.get());
    frontier.add(edge.node->handle(), edge.data);
  }
  const std::lock_guard lock(registry().mutex);
  require(find_member(stream) == nullptr, CUDA_ERROR_ILLEGAL_STATE);
  require(!graph || !graph->being_captured);
  auto capture = std::make_shared<Capture>();
  capture->mode = mode;
  capture->origin = &stream;
  capture->made_graph = !graph;
  capture->graph = graph ? std::move(graph) : std::make_shared<Graph>();
  if (capture->made_graph) capture->graph->publish();
  capture->graph->being_captured = true;
  registry().members[&stream] = {stream.shared_from_this(), std::move(capture), std::move(frontier)};
  ++detail::active;
}

CUgraph end(Stream& stream) {
  const std::lock_guard lock(registry().mutex);
  const Member* member = find_member(stream);
  require(member != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  const std::shared_ptr<Capture> capture = member->capture;
  invalidate_if(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
                [&](const Member& other) { return &other == member && capture->origin != &stream; });
  CUresult result = CUDA_SUCCESS;
  if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != std::this_thread::get_id()) {
    result = CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
  } else if (capture->invalidated) {
    result = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  } else if (!is_joined(*capture, member->frontier)) {
    result = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
  }
  dissolve(*capture);
  if (result != CUDA_SUCCESS) {
    discard_graph(*capture);
    refuse(result);
  }
  return capture->graph->handle();
}

void leave(Stream& stream) {
  if (detail::active == 0) return;
  const std::lock_guard lock(registry().mutex);
  const Member* member = find_member(stream);
  if (member == nullptr) return;
  const std::shared_ptr<Capture> capture = member->capture;
  if (capture->origin == &stream) {
    dissolve(*capture);
    discard_graph(*capture);
  } else {
    std::ranges::copy(member->frontier.nodes, std::back_inserter(capture->left_behind));
    registry().members.erase(&stream);
  }
}

void add(Stream& stream, Work work) {
  const std::lock_guard lock(registry().mutex);
  Member& member = valid_member(stream);
  std::vector<Edge> dependencies;
  for (std::size_t i = 0; i < member.frontier.nodes.size(); ++i) {
    if (const auto node = Node::find(member.frontier.nodes[i]))
      dependencies.push_back({node.get(), member.frontier.edge_data[i]});
  }
  member.frontier = {{member.capture->graph->add(std::move(work), dependencies).handle()}, {CUgraphEdgeData{}}};
}

void update_dependencies(Stream& stream, std::span<const Edge> dependencies, bool replace) {
  const std::lock_guard lock(registry().mutex);
  Member& member = valid_member(stream);
  for (const Edge& edge : dependencies) require(&edge.node->graph() == member.capture->graph.get());
  if (replace) member.frontier = {};
  for (const Edge& edge : dependencies) member.frontier.add(edge.node->handle(), edge.data);
}

bool record(Stream& stream, Event& event) {
  if (detail::active == 0) return false;
  const bool captured = includes(stream);
  const std::lock_guard lock(registry().mutex);
  if (const auto earlier = capture_of(event)) earlier->events.erase(event.weak_from_this());
  if (!captured) return false;
  const Member& member = valid_member(stream);
  member.capture->events[event.weak_from_this()] = member.frontier;
  return true;
}

bool wait(Stream& stream, const Event& event) {
  if (detail::active == 0) return false;
  const bool captured = includes(stream);
  const std::lock_guard lock(registry().mutex);
  const std::shared_ptr<Capture> source = capture_of(event);
  const std::shared_ptr<Capture> own = captured ? valid_member(stream).capture : nullptr;
  const auto refuse_if = [&](bool wrong, CUresult error) {
    invalidate_if(error,
                  [&](const Member& member) { return wrong && (member.capture == own || member.capture == source); });
  };
  refuse_if(own && !source && !event.done(), CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  if (!source) return captured;
  refuse_if(own && own != source, CUDA_ERROR_STREAM_CAPTURE_MERGE);
  refuse_if(stream.kind() == Stream::Kind::legacy, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (!own) registry().members[&stream] = {stream.shared_from_this(), source, {}};
  const Frontier& point = source->events[event.weak_from_this()];
  for (std::size_t i = 0; i < point.nodes.size(); ++i)
    find_member(stream)->frontier.add(point.nodes[i], point.edge_data[i]);
  return true;
}

Info info(const Stream& stream) {
  if (detail::active == 0) return {};
  const std::lock_guard lock(registry().mutex);
  // Asking is an error that invalidates nothing.
  for (const auto& [other, member] : registry().members) {
    require(!holds_up_legacy(member, stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  }
  const Member* member = find_member(stream);
  if (member == nullptr) return {};
  const Capture& capture = *member->capture;
  if (capture.invalidated) return {CU_STREAM_CAPTURE_STATUS_INVALIDATED, capture.id};
  return {CU_STREAM_CAPTURE_STATUS_ACTIVE, capture.id, capture.graph->handle(), member->frontier.nodes,
          member->frontier.edge_data};
}

}  // namespace cuvee::driver::capture
