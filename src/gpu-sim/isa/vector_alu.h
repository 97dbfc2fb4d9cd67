#pragma once

#include "gpu-sim/isa/instruction.h"
#include "gpu-sim/isa/lanes.h"

namespace cuvee::sim::isa {

// Executes the opcode's LaneFunction, with all that surrounds it: modifiers, DPP, the MODE register and EXEC.
void execute_lanes(Wave& wave, const Instruction& instruction);

// execute_lanes, or a faster equivalent if the instruction has no modifiers.
Handler best_handler(const Instruction& instruction);

// These two execute an instruction and its partner: the halves of packed maths, and those of VOPD. Both halves read
// their sources before either writes.
void execute_packed(Wave& wave, const Instruction& instruction);
void execute_pair(Wave& wave, const Instruction& instruction);

}  // namespace cuvee::sim::isa
