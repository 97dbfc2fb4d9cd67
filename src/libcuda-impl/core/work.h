#pragma once

#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "libcuda-impl/core/launch.h"
#include "libcuda-impl/core/launch_hints.h"
#include "libcuda-impl/core/transfer.h"

// What a graph's node does. Each kind keeps what the program gave, for it to read back.
namespace cuvee::driver {

class Condition;
class Event;
class Graph;
class GraphMemory;

struct KernelWork {
  KernelLaunch launch;
  LaunchHints hints;
};

struct CopyWork {
  Copy copy;
  CUDA_MEMCPY3D description;
};

struct FillWork {
  Fill fill;
};

struct HostWork {
  CUhostFn function = nullptr;
  void* data = nullptr;
};

// The graph is the node's own.
struct ChildWork {
  std::shared_ptr<Graph> graph;
};

struct EmptyWork {};

struct WaitWork {
  std::shared_ptr<Event> event;
};

struct RecordWork {
  std::shared_ptr<Event> event;
};

struct AllocateWork {
  std::shared_ptr<GraphMemory> memory;
};

struct FreeWork {
  std::shared_ptr<GraphMemory> memory;
};

struct MemoryOperationsWork {
  CUcontext context = nullptr;
  std::vector<CUstreamBatchMemOpParams> operations;
};

struct ConditionalWork {
  std::shared_ptr<Condition> condition;
  CUgraphConditionalNodeType type{};
  std::vector<std::shared_ptr<Graph>> bodies;
};

using Work = std::variant<KernelWork, CopyWork, FillWork, HostWork, ChildWork, EmptyWork, WaitWork, RecordWork,
                          AllocateWork, FreeWork, MemoryOperationsWork, ConditionalWork>;

CUgraphNodeType type_of(const Work& work);

// A child graph, or a conditional node's bodies.
std::span<std::shared_ptr<Graph>> graphs_in(Work& work);

// Enqueues it. The nodes of the graphs in it are left to the caller.
void run(Stream& stream, const Work& work);

}  // namespace cuvee::driver
