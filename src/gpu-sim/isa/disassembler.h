#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "gpu-sim/isa/basics.h"
#include "support/gpu_target.h"

namespace cuvee::sim::isa {

struct Disassembly {
  std::string text;  // empty if the bytes are no instruction of this GPU
  u32 size = 0;      // 4 in that case
  u32 first_word = 0;
};

// LLVM's disassembler. The simulator reads its text, because assembly syntax is a public interface and is the same on
// all generations, while the operand order of an MCInst is neither. Not thread-safe.
class Disassembler {
 public:
  Disassembler(const GpuTarget& target, u32 wave_size);
  Disassembler(const Disassembler&) = delete;
  Disassembler& operator=(const Disassembler&) = delete;
  ~Disassembler();

  Disassembly first_instruction(std::span<const std::byte> code);

 private:
  void* context_;
};

}  // namespace cuvee::sim::isa
