#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/driver.h"
#include "libcuda-impl/core/stream.h"
#include "libcuda-impl/core/thread_state.h"
#include "libcuda-impl/entry_points.h"

// From a call's arguments to the core's objects. Each throws CUDA's error for an argument that is not valid.
namespace cuvee::api {

using namespace driver;

template <class T>
T& deref(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

// Where a call stores its result. Take it first, so that a call with nowhere to put its result has no effect.
template <class T>
T& out(T* pointer) {
  return deref(pointer);
}

template <class T, class Value>
void store_if_wanted(T* pointer, const Value& value) {
  if (pointer != nullptr) *pointer = static_cast<T>(value);
}

template <class T>
std::span<T> array(T* first, std::size_t count) {
  require(first != nullptr || count == 0);
  return {first, count};
}

// A batch gives attributes to runs of its items, by the index at which each run starts.
inline std::size_t run_holding(std::size_t item, std::span<const std::size_t> starts) {
  require(!starts.empty() && starts.front() == 0);
  return std::ranges::upper_bound(starts, item) - starts.begin() - 1;
}

inline std::string_view text(const char* string) { return &deref(string); }

inline CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

// Also takes the null stream and the two special handles, which mean a stream of the current context.
std::shared_ptr<Stream> stream_from(CUstream handle);
inline std::shared_ptr<Stream> default_stream() { return stream_from(nullptr); }

// Null means the current one.
std::shared_ptr<Context> context_from(CUcontext handle);

// Also takes a CUkernel, which means that kernel in `context`, or else in the current one.
std::shared_ptr<Function> function_from(CUfunction handle, Context* context = nullptr);

// For memory of a pool, a graph or cuMemCreate, which must be plain device memory.
const Device& device_for(const CUmemLocation& location, CUmemAllocationType type = CU_MEM_ALLOCATION_TYPE_PINNED);

// A graph's memory is for its own device alone.
void require_own_access(const Device& owner, std::span<const CUmemAccessDesc> accesses);

}  // namespace cuvee::api
