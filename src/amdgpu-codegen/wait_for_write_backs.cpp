// Works around a fault in LLVM 22. A release on gfx90a and later CDNA writes the L2 cache back and must wait for that,
// but LLVM drops the wait unless a load or store is unfinished too. A flag could then arrive before its data.
//
// Assumes that fences have just become instructions. Guarantees that each write-back is followed by a wait that stays.

#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>

#include "amdgpu-codegen/back_end.h"
#include "amdgpu-codegen/find_instruction.h"
#include "amdgpu-codegen/machine_pass.h"

namespace cuvee::codegen {
namespace {

// GFX9's encoding of vmcnt(0), with the other counters at their highest.
constexpr int kNoVectorAccesses = 0x0f70;

class WaitForWriteBacks : public MachinePass<WaitForWriteBacks> {
 public:
  WaitForWriteBacks() : MachinePass("Wait for write-backs") {}

  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    const llvm::TargetInstrInfo& instructions = *function.getSubtarget().getInstrInfo();
    const llvm::MCInstrDesc* wait = nullptr;
    for (llvm::MachineBasicBlock& block : function) {
      for (llvm::MachineInstr& instruction : block) {
        if (instructions.getName(instruction.getOpcode()) != "BUFFER_WBL2") continue;
        if (wait == nullptr) wait = &find_instruction(instructions, "S_WAITCNT");
        BuildMI(block, std::next(instruction.getIterator()), instruction.getDebugLoc(), *wait)
            .addImm(kNoVectorAccesses);
      }
    }
    return wait != nullptr;
  }
};

}  // namespace

llvm::Pass* create_wait_for_write_backs() { return new WaitForWriteBacks; }

}  // namespace cuvee::codegen
