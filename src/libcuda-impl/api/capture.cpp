#include "libcuda-impl/core/capture.h"

#include "libcuda-impl/api/graphs.h"

namespace cuvee::api {
namespace {

CUstreamCaptureMode checked(CUstreamCaptureMode mode) {
  require(mode >= CU_STREAM_CAPTURE_MODE_GLOBAL && mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  return mode;
}

}  // namespace

void cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  capture::begin(*stream_from(stream), checked(mode), nullptr, {});
}

void cuStreamBeginCapture(CUstream stream) { api::cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL); }

void cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode* after, const CUgraphEdgeData* data,
                                 size_t count, CUstreamCaptureMode mode) {
  capture::begin(*stream_from(stream), checked(mode), Graph::get(graph), edges_from(after, data, count));
}

void cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  store_if_wanted(graph, nullptr);
  store_if_wanted(graph, capture::end(*stream_from(stream)));
}

void cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  out(mode) = capture::exchange_thread_mode(checked(deref(mode)));
}

void cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                               const CUgraphNode** dependencies, const CUgraphEdgeData** data, size_t* count) {
  const capture::Info info = capture::info(*stream_from(stream));
  out(status) = info.status;
  store_if_wanted(id, info.id);
  store_if_wanted(graph, info.graph);
  store_if_wanted(dependencies, info.dependencies.data());
  store_if_wanted(data, info.edge_data.data());
  store_if_wanted(count, info.dependencies.size());
}

void cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                               const CUgraphNode** dependencies, size_t* count) {
  api::cuStreamGetCaptureInfo_v3(stream, status, id, graph, dependencies, nullptr, count);
}

void cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id) {
  api::cuStreamGetCaptureInfo_v2(stream, status, id, nullptr, nullptr, nullptr);
}

void cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  api::cuStreamGetCaptureInfo(stream, status, nullptr);
}

void cuStreamUpdateCaptureDependencies_v2(CUstream stream, CUgraphNode* nodes, const CUgraphEdgeData* data,
                                          size_t count, unsigned flags) {
  require(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES);
  capture::update_dependencies(*stream_from(stream), edges_from(nodes, data, count),
                               flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES);
}

void cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode* nodes, size_t count, unsigned flags) {
  api::cuStreamUpdateCaptureDependencies_v2(stream, nodes, nullptr, count, flags);
}

}  // namespace cuvee::api
