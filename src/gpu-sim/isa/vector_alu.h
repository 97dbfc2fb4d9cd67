#pragma once

#include "gpu-sim/isa/instruction.h"
#include "gpu-sim/isa/lanes.h"

namespace cuvee::sim::isa {

// Executes the opcode's LaneFunction, with all that surrounds it: modifiers, DPP, the MODE register and EXEC.
void execute_lanes(Wave& wave, const Instruction& instruction);

// Executes it once, on scalar registers and whatever EXEC is.
void execute_uniform(Wave& wave, const Instruction& instruction);

// The handler for the instruction's form. For one without modifiers, it is a faster equivalent of execute_lanes.
Handler best_handler(const Instruction& instruction);

// These two execute an instruction and its partner: the halves of packed maths, and those of VOPD. Both halves read
// their sources before either writes.
void execute_packed(Wave& wave, const Instruction& instruction);
void execute_pair(Wave& wave, const Instruction& instruction);

// v_mov_b32 after s_set_gpr_idx_on.
void execute_indexed_move(Wave& wave, const Instruction& instruction);

}  // namespace cuvee::sim::isa
