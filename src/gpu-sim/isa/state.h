#pragma once

#include "gpu-sim/isa/code_cache.h"
#include "gpu-sim/isa/interpreter.h"
#include "gpu-sim/isa/launch.h"

namespace cuvee::sim {

struct Interpreter::State {
  const GpuTarget& target;
  const GpuMemory& memory;
  isa::CodeCache code{target};
};

struct Dispatch::State {
  Interpreter::State& gpu;
  isa::Launch launch;
};

}  // namespace cuvee::sim
