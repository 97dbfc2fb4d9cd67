#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace cuvee::driver {

class Context;
class Stream;

struct Extent {
  std::size_t width = 0;  // in bytes
  std::size_t height = 1;
  std::size_t depth = 1;

  bool empty() const { return width == 0 || height == 0 || depth == 0; }
};

// Where a box of bytes starts, and how its rows and slices lie.
struct Region {
  std::uint64_t address = 0;
  std::size_t pitch = 0;
  std::size_t slice_pitch = 0;
  bool must_be_allocated = false;  // otherwise an address that CUDA does not know is pageable host memory
};

struct Copy {
  Region to, from;
  Extent extent;
};

struct Fill {
  Region to;
  Extent extent;
  std::uint64_t value = 0;
  std::uint32_t element_size = 1;  // 1, 2 or 4; or 8 for a single element, which is written in one piece
};

enum class Blocking {
  // As cuMemcpy: only a transfer within device memory returns before it is done.
  yes,
  // As cuMemcpyAsync: pageable memory is read or written before the call returns, and all else in stream order.
  for_pageable,
  // As in a graph: everything happens in stream order.
  never,
};

// Each throws if a region leaves its allocation.
void check(const Copy& copy);
void check(const Fill& fill);
void run(Stream& stream, const Copy& copy, Blocking blocking);
void run(Stream& stream, const Fill& fill, Blocking blocking);

// Writes device memory that the driver itself owns, and waits for that alone.
void upload(Context& context, std::uint64_t address, std::span<const std::byte> bytes);

}  // namespace cuvee::driver
