#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "support/device_abi.h"

// The host's side of device_abi.h.
namespace cuvee::abi {

// The memory for a ring that holds at least `bytes` of records.
std::size_t message_ring_size(std::size_t bytes);

// Makes an empty ring in `memory`, which must be aligned to a word.
MessageRing& make_message_ring(std::span<std::byte> memory);

struct Messages {
  std::string printed;                        // for standard output
  std::string assertions;                     // for standard error, worded as NVIDIA's driver words them
  std::uint64_t dropped = 0;                  // records lost to a full ring
  bool assert_failed = false;                 // at any time since the ring was made
  abi::Failure failure = abi::Failure::none;  // likewise
};

// Takes every finished record. Kernels may be running, but only one host thread may drain a ring at a time.
Messages drain(MessageRing& ring);

// A heap from which `bytes` can be allocated takes `data_offset + granules * kHeapGranule` bytes of device memory.
// Zero the first `data_offset` of them, then copy this header to the start.
Heap make_heap(std::uint64_t bytes);

}  // namespace cuvee::abi
