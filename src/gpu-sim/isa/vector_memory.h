#pragma once

#include "gpu-sim/isa/opcode.h"

namespace cuvee::sim::isa {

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
