#pragma once

#include "ptx-parser/module.h"

namespace cuvee::translate {

// What an instruction wants of the hardware's f32 denormal mode. A kernel runs with denormals flushed if one of its
// instructions wants that and none must keep them.
enum class Denormals { either, flush, keep };

Denormals f32_denormals(const ptx::Instruction& instruction);

}  // namespace cuvee::translate
