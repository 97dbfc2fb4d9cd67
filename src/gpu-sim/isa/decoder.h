#pragma once

#include "gpu-sim/isa/disassembler.h"
#include "gpu-sim/isa/generation.h"
#include "gpu-sim/isa/instruction.h"
#include "gpu-sim/isa/statement.h"

namespace cuvee::sim::isa {

// Throws Unsupported.
Instruction decode(const Disassembly& disassembly, const Generation& generation, u32 wave_size);

// The vector ALU's part of that: operands and modifiers of the syntaxes from `valu` to `permlane`.
void decode_vector_alu(Statement& statement, Instruction& instruction, const Generation& generation, u32 wave_size);

RegisterUse registers_used(const Instruction& instruction, u32 wave_size);

}  // namespace cuvee::sim::isa
