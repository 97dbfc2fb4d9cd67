// Works around two faults in LLVM 22. Both lose values in kernels that spill scalar registers, which go to the lanes of
// vector registers.
//
// - Such a register's life starts at an IMPLICIT_DEF in a block that dominates the spills. If that block is in a loop,
//   the register counts as dead on the way round, and is reused (llvm-project pull request 186348). That hits values
//   that are undefined when the loop starts, since nothing spills them before it.
// - With more than ten such registers, they are spilled in turn, in all lanes. Their stack slots are shared with
//   ordinary spills, which the inactive lanes still need. An option in llvm_options.cpp prevents that.
//
// The pass assumes that the spills have just been lowered, and guarantees that no such life starts in a loop.

#include <llvm/CodeGen/LiveIntervals.h>
#include <llvm/CodeGen/MachineCycleAnalysis.h>
#include <llvm/CodeGen/MachineDominators.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>

#include "amdgpu-codegen/back_end.h"
#include "amdgpu-codegen/machine_pass.h"

namespace cuvee::codegen {
namespace {

// The back end marks them with its one flag for comments in assembly.
bool starts_spill_lanes(const llvm::MachineInstr& instruction) {
  return instruction.isImplicitDef() && (instruction.getAsmPrinterFlags() & llvm::MachineInstr::TAsmComments) != 0;
}

class KeepSpillLanes : public MachinePass<KeepSpillLanes> {
 public:
  KeepSpillLanes() : MachinePass("Keep spill lanes alive round loops") {}

  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    std::vector<llvm::MachineInstr*> starts;
    for (llvm::MachineBasicBlock& block : function) {
      for (llvm::MachineInstr& instruction : block) {
        if (starts_spill_lanes(instruction)) starts.push_back(&instruction);
      }
    }
    if (starts.empty()) return false;

    llvm::MachineCycleInfo cycles;
    cycles.compute(function);
    const llvm::MachineDominatorTree dominators(function);
    for (llvm::MachineInstr* start : starts) {
      llvm::MachineBasicBlock* block = start->getParent();
      while (cycles.getCycle(block) != nullptr && block != &function.front()) {
        block = dominators.getNode(block)->getIDom()->getBlock();
      }
      if (block != start->getParent()) move(*start, *block);
    }
    return true;
  }

 private:
  void move(llvm::MachineInstr& start, llvm::MachineBasicBlock& block) const {
    block.splice(block.getFirstTerminator(), start.getParent(), start);
    llvm::MachineRegisterInfo& registers = block.getParent()->getRegInfo();
    const llvm::Register lanes = start.getOperand(0).getReg();
    registers.clearKillFlags(lanes);
    for (llvm::MachineOperand& definition : registers.def_operands(lanes)) definition.setIsDead(false);

    auto* analysis = getAnalysisIfAvailable<llvm::LiveIntervalsWrapperPass>();
    if (analysis == nullptr) return;
    llvm::LiveIntervals& intervals = analysis->getLIS();
    intervals.removeInterval(lanes);
    intervals.RemoveMachineInstrFromMaps(start);
    intervals.InsertMachineInstrInMaps(start);
    intervals.createAndComputeVirtRegInterval(lanes);
  }
};

}  // namespace

llvm::Pass* create_keep_spill_lanes() { return new KeepSpillLanes; }

}  // namespace cuvee::codegen
