// Works around a fault in LLVM 22. Machine sinking moves a load to the later block that uses it unless a store follows
// it in its own, and does not count a fence as one. So a load can pass a barrier, and read what other waves write next.
//
// Assumes that the first pass runs just before machine sinking, and the second just after. Guarantees that in between,
// each fence is followed by a mark that counts as a store.

#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/InlineAsm.h>

#include "amdgpu-codegen/back_end.h"
#include "amdgpu-codegen/machine_pass.h"

namespace cuvee::codegen {
namespace {

constexpr const char* kMark = "; fence";

class MarkFences : public MachinePass<MarkFences> {
 public:
  explicit MarkFences(bool removes) : MachinePass("Mark fences as stores"), removes_(removes) {}

  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    const llvm::TargetInstrInfo& instructions = *function.getSubtarget().getInstrInfo();
    bool changed = false;
    for (llvm::MachineBasicBlock& block : function) {
      for (llvm::MachineInstr& instruction : llvm::make_early_inc_range(block)) {
        if (removes_) {
          if (!instruction.isInlineAsm() || llvm::StringRef(instruction.getOperand(0).getSymbolName()) != kMark)
            continue;
          instruction.eraseFromParent();
        } else {
          if (instructions.getName(instruction.getOpcode()) != "ATOMIC_FENCE") continue;
          BuildMI(block, std::next(instruction.getIterator()), llvm::DebugLoc(),
                  instructions.get(llvm::TargetOpcode::INLINEASM))
              .addExternalSymbol(kMark)
              .addImm(llvm::InlineAsm::Extra_HasSideEffects | llvm::InlineAsm::Extra_MayStore);
        }
        changed = true;
      }
    }
    return changed;
  }

 private:
  bool removes_;
};

}  // namespace

llvm::Pass* create_mark_fences() { return new MarkFences(false); }
llvm::Pass* create_unmark_fences() { return new MarkFences(true); }

}  // namespace cuvee::codegen
