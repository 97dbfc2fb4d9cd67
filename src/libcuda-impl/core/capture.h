#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "libcuda-impl/core/graph.h"

// Stream capture: while a stream is part of one, its operations become nodes of a graph instead of running.
// A call that a capture forbids throws, and invalidates the capture.
namespace cuvee::driver::capture {

namespace detail {
inline std::atomic<int> active{0};
bool includes(const Stream& stream);
}  // namespace detail

// Whether `stream` is part of a capture. Every call that uses a stream starts with this, or with forbid(): it throws
// for the legacy stream while a stream that it would wait for is being captured.
inline bool includes(const Stream& stream) { return detail::active != 0 && detail::includes(stream); }

// For a call that cannot be captured.
void forbid(const Stream& stream);
// For one that waits for all of a context's work.
void forbid(const Context& context);
// For one that takes effect at once, such as cuMemAlloc, and that the capture modes guard against.
void forbid_unless_relaxed();
CUstreamCaptureMode exchange_thread_mode(CUstreamCaptureMode mode);

void begin(Stream& stream, CUstreamCaptureMode mode, std::shared_ptr<Graph> graph, std::span<const Edge> dependencies);
CUgraph end(Stream& stream);
// For a stream that is being destroyed.
void leave(Stream& stream);

// These need a stream that is part of a capture.
void add(Stream& stream, Work work);
void update_dependencies(Stream& stream, std::span<const Edge> dependencies, bool replace);

// An event that is recorded in a capture stands for nodes. Waiting for it draws a stream into that capture.
// Each returns false if no capture is involved, so that the call has its usual effect.
bool record(Stream& stream, Event& event);
bool wait(Stream& stream, const Event& event);
void forbid(const Event& event);

// The arrays last until the stream's next operation.
struct Info {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  unsigned long long id = 0;
  CUgraph graph = nullptr;
  std::span<const CUgraphNode> dependencies;
  std::span<const CUgraphEdgeData> edge_data;
};
Info info(const Stream& stream);

}  // namespace cuvee::driver::capture
