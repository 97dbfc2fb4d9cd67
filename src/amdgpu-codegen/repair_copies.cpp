// Works around a fault in LLVM 22. When it resolves `local array + constant` in a scalar register that is half of a
// pair, it can leave a COPY of a constant, where it means a move, and the next pass that meets it crashes.
//
// Assumes that frame indices have just been resolved. Guarantees that no COPY to a scalar register has a constant.

#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>

#include "amdgpu-codegen/back_end.h"
#include "amdgpu-codegen/find_instruction.h"
#include "amdgpu-codegen/machine_pass.h"

namespace cuvee::codegen {
namespace {

class RepairCopies : public MachinePass<RepairCopies> {
 public:
  RepairCopies() : MachinePass("Repair copies of constants") {}

  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    const llvm::TargetSubtargetInfo& subtarget = function.getSubtarget();
    bool changed = false;
    for (llvm::MachineBasicBlock& block : function) {
      for (llvm::MachineInstr& copy : block) {
        if (!copy.isCopy() || !copy.getOperand(1).isImm()) continue;
        if (llvm::StringRef(subtarget.getRegisterInfo()->getName(copy.getOperand(0).getReg())).contains("VGPR")) {
          llvm::reportFatalInternalError("it made a copy of a constant to a vector register");
        }
        copy.setDesc(find_instruction(*subtarget.getInstrInfo(), "S_MOV_B32"));
        changed = true;
      }
    }
    return changed;
  }
};

}  // namespace

llvm::Pass* create_repair_copies() { return new RepairCopies; }

}  // namespace cuvee::codegen
