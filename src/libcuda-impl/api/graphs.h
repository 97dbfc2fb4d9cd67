#pragma once

#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/core/graph.h"

namespace cuvee::api {

// `data` may be null.
std::vector<Edge> edges_from(const CUgraphNode* nodes, const CUgraphEdgeData* data, std::size_t count);

}  // namespace cuvee::api
