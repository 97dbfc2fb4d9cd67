#pragma once

#include "gpu-sim/isa/instruction.h"

namespace cuvee::sim::isa {

// Executes the opcode's LaneFunction, with all that surrounds it: modifiers, DPP, the MODE register and EXEC.
void execute_lanes(Wave& wave, const Instruction& instruction);

// execute_lanes, or a faster equivalent if the instruction has no modifiers.
Handler best_handler(const Instruction& instruction);

// These two execute an instruction and its partner: the halves of packed maths, and those of VOPD. Both halves read
// their sources before either writes.
void execute_packed(Wave& wave, const Instruction& instruction);
void execute_pair(Wave& wave, const Instruction& instruction);

inline void broadcast(Row& row, u32 value) {
  for (u32& lane : row.lanes) lane = value;
}

// Copies the lanes whose bits are set.
inline void blend(Row& dest, const Row& source, u32 lanes) {
#pragma omp simd
  for (u32 lane = 0; lane < kRowLanes; ++lane) {
    const u32 mask = -(lanes >> lane & 1);
    dest[lane] = (source[lane] & mask) | (dest[lane] & ~mask);
  }
}

}  // namespace cuvee::sim::isa
