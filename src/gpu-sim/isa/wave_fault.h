#pragma once

#include <optional>

#include "gpu-sim/isa/basics.h"
#include "gpu-sim/isa/interpreter.h"
#include "support/format.h"

namespace cuvee::sim::isa {

// Thrown by an instruction. The workgroup adds the kernel, the instruction and the place to the message.
struct WaveFault {
  Fault fault;
  std::optional<u32> lane;
};

template <class... Args>
[[noreturn]] void raise_fault(FaultKind kind, std::format_string<const Args&...> pattern, const Args&... args) {
  throw WaveFault{{.kind = kind, .message = cuvee::format(pattern, args...)}};
}

}  // namespace cuvee::sim::isa
