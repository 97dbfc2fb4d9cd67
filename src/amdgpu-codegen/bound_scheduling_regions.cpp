// LLVM's two machine schedulers take time that grows with the square of a block's size or faster, and unrolled sorting
// networks have blocks of ten thousand instructions. Moving an instruction that far hides no latency.
//
// Assumes that a scheduler runs next. Guarantees that a block of more than twice `size` instructions is cut into
// regions of at most `size`, by marks that emit no code.

#include <llvm/CodeGen/LiveIntervals.h>
#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>

#include "amdgpu-codegen/back_end.h"
#include "amdgpu-codegen/find_instruction.h"
#include "amdgpu-codegen/machine_pass.h"

namespace cuvee::codegen {
namespace {

class BoundSchedulingRegions : public MachinePass<BoundSchedulingRegions> {
 public:
  explicit BoundSchedulingRegions(unsigned size) : MachinePass("Bound scheduling regions"), size_(size) {}

  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    bool has_changed = false;
    for (llvm::MachineBasicBlock& block : function) {
      if (block.size() <= 2 * size_) continue;
      cut(block, *function.getSubtarget().getInstrInfo());
      has_changed = true;
    }
    return has_changed;
  }

 private:
  void cut(llvm::MachineBasicBlock& block, const llvm::TargetInstrInfo& instructions) const {
    static const unsigned barrier = find_instruction(instructions, "SCHED_BARRIER").getOpcode();
    constexpr int kLetNothingPass = 0;
    auto* intervals = getAnalysisIfAvailable<llvm::LiveIntervalsWrapperPass>();
    unsigned count = 0;
    for (llvm::MachineInstr& next : llvm::make_range(block.begin(), block.getFirstTerminator())) {
      if (++count % size_ != 0) continue;
      llvm::MachineInstr* mark = BuildMI(block, next, {}, instructions.get(barrier)).addImm(kLetNothingPass);
      if (intervals != nullptr) intervals->getLIS().InsertMachineInstrInMaps(*mark);
    }
  }

  unsigned size_;
};

}  // namespace

llvm::Pass* create_bound_scheduling_regions(unsigned size) { return new BoundSchedulingRegions(size); }

}  // namespace cuvee::codegen
