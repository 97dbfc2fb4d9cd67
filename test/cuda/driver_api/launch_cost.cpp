// Counts the calling thread's allocations, by taking the place of the C library's malloc.

#include "harness.h"

namespace {

thread_local std::size_t allocations = 0;

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier): glibc's name.
extern "C" void* __libc_malloc(std::size_t size);

extern "C" [[gnu::visibility("default")]] void* malloc(std::size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}

TEST("launch-cost", "a launch allocates nothing, on any kind of stream") {
  CUfunction store = kernel("store");
  const CUdeviceptr to = device_int();
  CHECK(allocations > 0);
  for (CUstream stream : {CU_STREAM_LEGACY, CU_STREAM_PER_THREAD, new_stream(), new_stream(CU_STREAM_DEFAULT)}) {
    CHECK_OK(launch(store, {}, stream, to, 0));
    const std::size_t before = allocations;
    // Enough to move on to another block of argument memory.
    for (int i = 0; i < 2500; ++i) REQUIRE_OK(launch(store, {}, stream, to, i));
    CHECK(allocations == before);
  }
}
