#pragma once

#include "gpu-sim/isa/opcode.h"

namespace cuvee::sim::isa {

// The mode that RDNA4's atomics have outside LDS: every denormal bit, and one that no wave's MODE has.
inline constexpr u32 kMemoryKeepsDenormals = 1U << 31;
inline constexpr u32 kAtomicsKeepDenormals = kMemoryKeepsDenormals | 0xf0;

// The row for a load, store or atomic of any address space.
Opcode memory_op(const MemoryOperation& operation, u16 traits = 0);

struct MemoryPrefix {
  std::string_view name;
  Space space;
};

// These share their operations' names. LDS has its own.
inline constexpr MemoryPrefix kMemoryPrefixes[] = {
    {"flat", Space::flat}, {"global", Space::global}, {"scratch", Space::scratch}, {"buffer", Space::buffer}};

}  // namespace cuvee::sim::isa
