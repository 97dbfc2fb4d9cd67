// A long run leaves the process as large as it was. `./dev soak` runs these at full length, and `./dev test` at a
// tenth. Both turn off the C library's caches of freed blocks, which count as used and fill slowly.

#include <malloc.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>

#include "harness.h"

namespace {

struct Footprint {
  long heap_bytes;  // where ROCr keeps an object for each signal too
  long mapped_pages;
  long mappings;
  long threads;
  long files;
};

long entries_in(const char* folder) { return std::distance(std::filesystem::directory_iterator(folder), {}); }

Footprint footprint() {
  REQUIRE_OK(cuCtxSynchronize());
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // mallinfo2 is newer than some users' C library
  const struct mallinfo heap = mallinfo();
  Footprint now{.heap_bytes = static_cast<long>(heap.uordblks) + heap.hblkhd};
  std::ifstream("/proc/self/statm") >> now.mapped_pages;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) ++now.mappings;
  now.threads = entries_in("/proc/self/task");
  now.files = entries_in("/proc/self/fd");
  return now;
}

// Pools and caches fill at different times, so it looks at the quietest of the last three quarters. A leak is in each.
void soak(const char* what, int full_length, const std::function<void(int)>& round) {
  const int quarter = full_length / (std::getenv("SOAK_FULL") != nullptr ? 4 : 40);
  constexpr long Footprint::* kFields[] = {&Footprint::heap_bytes, &Footprint::mapped_pages, &Footprint::mappings,
                                           &Footprint::threads, &Footprint::files};
  // A driver may let the handles of dead objects rest, to catch their use.
  for (int index = 0; index < 5000; ++index) REQUIRE_OK(cuEventDestroy(new_event()));
  Footprint before{}, growth{};
  for (int part = 0; part < 4; ++part) {
    for (int index = 0; index < quarter; ++index) round(index);
    const Footprint now = footprint();
    for (const auto field : kFields) {
      growth.*field = part == 1 ? now.*field - before.*field : std::min(growth.*field, now.*field - before.*field);
    }
    before = now;
  }
  std::printf("%d %s: each quarter adds at least %ld bytes of heap, %ld pages, %ld mappings, %ld threads, %ld files\n",
              4 * quarter, what, growth.heap_bytes, growth.mapped_pages, growth.mappings, growth.threads, growth.files);
  // The smallest block of the heap has 32 bytes, and ROCr keeps 8 for each code object.
  CHECK(growth.heap_bytes < std::min(16 * quarter, 16 << 10));
  CHECK(growth.mapped_pages <= 0 && growth.mappings <= 0 && growth.threads <= 0 && growth.files <= 0);
}

}  // namespace

TEST("soak", "launches") {
  const CUdeviceptr number = device_int();
  CUfunction add = kernel("add");
  CUstream streams[] = {nullptr, new_stream(), new_stream()};
  int launches = 0;
  soak("launches", 1'000'000, [&](int index) {
    if (index % 1000 == 0) REQUIRE_OK(cuCtxSynchronize());
    REQUIRE_OK(launch(add, {}, streams[index / 1000 % 3], number, 1, 1));
    ++launches;
  });
  CHECK(read_int(number) == launches);
}

TEST("soak", "allocations") {
  CUstream stream = new_stream();
  soak("allocations", 100'000, [&](int index) {
    const std::size_t size = std::size_t{100} << index % 11;
    CUdeviceptr address = 0;
    void* host = nullptr;
    switch (index % 4) {
      case 0: REQUIRE_OK(cuMemAlloc(&address, size)); return REQUIRE_OK(cuMemFree(address));
      case 1: REQUIRE_OK(cuMemAllocHost(&host, size)); return REQUIRE_OK(cuMemFreeHost(host));
      case 2:
        REQUIRE_OK(cuMemAllocManaged(&address, size, CU_MEM_ATTACH_GLOBAL));
        return REQUIRE_OK(cuMemFree(address));
      default: REQUIRE_OK(cuMemAllocAsync(&address, size, stream)); return REQUIRE_OK(cuMemFreeAsync(address, stream));
    }
  });
}

TEST("soak", "modules, streams, events and graphs") {
  constexpr char kModule[] = R"(.version 7.0 .target sm_70 .address_size 64
    .global .u32 step = 3;
    .visible .entry advance(.param .u64 to) {
      .reg .b32 %step; .reg .b64 %to;
      ld.param.u64 %to, [to]; ld.global.u32 %step, [step]; red.global.add.u32 [%to], %step;
    })";
  const CUdeviceptr number = device_int();
  int cycles = 0;
  soak("cycles", 10'000, [&](int) {
    CUmodule module = nullptr;
    CUfunction advance = nullptr;
    CUgraph graph = nullptr;
    CUgraphExec runnable = nullptr;
    CUstream stream = new_stream();
    CUevent event = new_event();
    REQUIRE_OK(cuModuleLoadData(&module, kModule));
    REQUIRE_OK(cuModuleGetFunction(&advance, module, "advance"));
    REQUIRE_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    REQUIRE_OK(launch(advance, {}, stream, number));
    REQUIRE_OK(cuStreamEndCapture(stream, &graph));
    REQUIRE_OK(cuGraphInstantiate(&runnable, graph, 0));
    REQUIRE_OK(cuGraphLaunch(runnable, stream));
    REQUIRE_OK(cuLaunchHostFunc(stream, [](void* count) { ++*static_cast<int*>(count); }, &cycles));
    REQUIRE_OK(cuEventRecord(event, stream));
    REQUIRE_OK(cuEventSynchronize(event));
    REQUIRE_OK(cuGraphExecDestroy(runnable));
    REQUIRE_OK(cuGraphDestroy(graph));
    REQUIRE_OK(cuEventDestroy(event));
    REQUIRE_OK(cuStreamDestroy(stream));
    REQUIRE_OK(cuModuleUnload(module));
  });
  CHECK(read_int(number) == 3 * cycles);
}
