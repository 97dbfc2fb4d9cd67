// Works around a fault in LLVM 22. It makes a 16-bit arithmetic shift by 8 an operand of its user, as a byte with its
// sign extended. A 32-bit user then sees that sign in its high half too, where the shift would have left zeros.
//
// Assumes that the search for such operands comes next. Guarantees that those shifts are by 24, which the search
// passes over, and of which the GPU reads only the low four bits.

#include <llvm/CodeGen/MachineRegisterInfo.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>

#include "amdgpu-codegen/back_end.h"
#include "amdgpu-codegen/machine_pass.h"

namespace cuvee::codegen {
namespace {

bool is_eight(const llvm::MachineOperand& operand, const llvm::MachineRegisterInfo& registers) {
  if (operand.isImm()) return operand.getImm() == 8;
  const llvm::MachineInstr* source = operand.isReg() ? registers.getUniqueVRegDef(operand.getReg()) : nullptr;
  if (source == nullptr || !(source->isMoveImmediate() || source->isCopy())) return false;
  return is_eight(source->getOperand(1), registers);
}

class KeepShortShifts : public MachinePass<KeepShortShifts> {
 public:
  KeepShortShifts() : MachinePass("Keep 16-bit arithmetic shifts") {}

  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    const llvm::TargetInstrInfo& instructions = *function.getSubtarget().getInstrInfo();
    bool changed = false;
    for (llvm::MachineBasicBlock& block : function) {
      for (llvm::MachineInstr& shift : block) {
        const llvm::StringRef name = instructions.getName(shift.getOpcode());
        // The later GPUs, where the shift has other names, have no such operands.
        const bool has_modifiers = name == "V_ASHRREV_I16_opsel_e64";
        if (name != "V_ASHRREV_I16_e32" && name != "V_ASHRREV_I16_e64" && !has_modifiers) continue;
        llvm::MachineOperand& amount = shift.getOperand(has_modifiers ? 2 : 1);
        if (!is_eight(amount, function.getRegInfo())) continue;
        amount.ChangeToImmediate(24);
        changed = true;
      }
    }
    return changed;
  }
};

}  // namespace

llvm::Pass* create_keep_short_shifts() { return new KeepShortShifts; }

}  // namespace cuvee::codegen
