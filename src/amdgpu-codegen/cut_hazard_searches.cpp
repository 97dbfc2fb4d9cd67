// On RDNA1, a branch between an access to shared memory and one to global memory needs a wait. LLVM looks for that from
// each access back to each branch, and from there back again, until it meets an access or such a wait. Where thousands
// of blocks can be skipped, that takes time as the cube of their number: minutes for one of CUB's reductions.
//
// Assumes that waits are in place. Guarantees that no path without a back edge passes more than `kLongestSearch` blocks
// and meets neither.

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>

#include "amdgpu-codegen/back_end.h"
#include "amdgpu-codegen/find_instruction.h"
#include "amdgpu-codegen/machine_pass.h"

namespace cuvee::codegen {
namespace {

constexpr unsigned kLongestSearch = 64;

bool ends_search(const llvm::MachineBasicBlock& block, const llvm::TargetInstrInfo& instructions) {
  return llvm::any_of(block.instrs(), [&](const llvm::MachineInstr& instruction) {
    const llvm::StringRef unit = instructions.getName(instruction.getOpcode()).split('_').first;
    return unit == "DS" || unit == "GLOBAL" || unit == "SCRATCH" || unit == "BUFFER";
  });
}

llvm::MCRegister null_register(const llvm::TargetRegisterInfo& registers) {
  for (unsigned number = 1; number < registers.getNumRegs(); ++number) {
    if (llvm::StringRef(registers.getName(number)) == "SGPR_NULL") return number;
  }
  llvm::reportFatalInternalError("its back end lacks a register that cuvee expects");
}

class CutHazardSearches : public MachinePass<CutHazardSearches> {
 public:
  CutHazardSearches() : MachinePass("Cut the searches for hazards") {}

  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    const llvm::TargetSubtargetInfo& target = function.getSubtarget();
    if (function.size() <= kLongestSearch || !target.checkFeatures("+lds-branch-vmem-war-hazard")) return false;

    const llvm::TargetInstrInfo& instructions = *target.getInstrInfo();
    const llvm::MCInstrDesc& wait = find_instruction(instructions, "S_WAITCNT_VSCNT");
    const llvm::MCRegister null = null_register(*target.getRegisterInfo());
    llvm::DenseMap<const llvm::MachineBasicBlock*, unsigned> lengths;
    bool has_changed = false;
    for (llvm::MachineBasicBlock* block : llvm::ReversePostOrderTraversal<llvm::MachineFunction*>(&function)) {
      if (ends_search(*block, instructions)) continue;
      unsigned length = 0;
      for (const llvm::MachineBasicBlock* from : block->predecessors()) length = std::max(length, lengths.lookup(from));
      if (length < kLongestSearch) {
        lengths[block] = length + 1;
        continue;
      }
      BuildMI(*block, block->begin(), llvm::DebugLoc(), wait).addReg(null, llvm::RegState::Undef).addImm(0);
      has_changed = true;
    }
    return has_changed;
  }
};

}  // namespace

llvm::Pass* create_cut_hazard_searches() { return new CutHazardSearches; }

}  // namespace cuvee::codegen
