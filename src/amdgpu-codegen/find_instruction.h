#pragma once

#include <llvm/CodeGen/TargetInstrInfo.h>

namespace cuvee::codegen {

// The back end's list of opcodes is not among LLVM's installed headers.
inline const llvm::MCInstrDesc& find_instruction(const llvm::TargetInstrInfo& instructions, llvm::StringRef name) {
  for (unsigned opcode = 0; opcode < instructions.getNumOpcodes(); ++opcode) {
    if (instructions.getName(opcode) == name) return instructions.get(opcode);
  }
  llvm::reportFatalInternalError("it has no instruction " + name);
}

}  // namespace cuvee::codegen
