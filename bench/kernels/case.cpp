#include "case.h"

#include <stdexcept>

namespace bench {

void check(CUresult result, const char* what) {
  if (result == CUDA_SUCCESS) return;
  const char* name = "an unknown error";
  cuGetErrorName(result, &name);
  throw std::runtime_error(std::string(what) + " gave " + name);
}

std::vector<Benchmark>& benchmarks() {
  static std::vector<Benchmark> all;
  return all;
}

Case::Case(CUmodule module, CUfunction function, int scale, int repeats)
    : module_(module), function_(function), scale_(scale), repeats_(repeats) {}

Case::~Case() {
  for (const Allocation& allocation : allocations_) cuMemFree(allocation.address);
}

CUdeviceptr Case::allocate(std::span<const std::byte> contents) {
  CUdeviceptr address = 0;
  check(cuMemAlloc(&address, contents.size()), "allocating");
  allocations_.push_back({address, {contents.begin(), contents.end()}});
  return address;
}

void Case::set_variable(const char* name, std::span<const std::byte> bytes) {
  CUdeviceptr address = 0;
  check(cuModuleGetGlobal(&address, nullptr, module_, name), name);
  check(cuMemcpyHtoD(address, bytes.data(), bytes.size()), name);
}

// Each launch starts from the same memory. The first one compiles, and is not timed.
void Case::launch_and_time(const Shape& shape, void** arguments) {
  shape_ = shape;
  CUevent start = nullptr;
  CUevent stop = nullptr;
  for (CUevent* event : {&start, &stop}) check(cuEventCreate(event, CU_EVENT_DEFAULT), "making an event");
  for (int round = 0; round <= repeats_; ++round) {
    for (const auto& [address, initial] : allocations_) {
      check(cuMemcpyHtoD(address, initial.data(), initial.size()), "writing an input");
    }
    check(cuEventRecord(start, nullptr), "recording an event");
    check(cuLaunchKernel(function_, shape.grid.x, shape.grid.y, shape.grid.z, shape.block.x, shape.block.y,
                         shape.block.z, shape.dynamic_shared, nullptr, arguments, nullptr),
          "the launch");
    check(cuEventRecord(stop, nullptr), "recording an event");
    check(cuEventSynchronize(stop), "the kernel");
    if (round > 0) check(cuEventElapsedTime(&milliseconds_.emplace_back(), start, stop), "reading the time");
  }
  for (CUevent event : {start, stop}) cuEventDestroy(event);
}

}  // namespace bench
