// Branches, the ends of functions and threads, and the stack.

#include <llvm/IR/IntrinsicsAMDGPU.h>

#include "ptx-to-llvm/check_stack.h"
#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/frame.h"
#include "ptx-to-llvm/integers.h"

namespace cuvee::translate {
namespace {

using llvm::Value;

void branch(Lowering& op) {
  Builder& b = op.builder();
  llvm::BasicBlock* target = op.frame().label(op.operand(0).index);
  Value* taken = op.frame().guard(op.instruction());
  if (taken == nullptr) {
    b.CreateBr(target);
    return;
  }
  llvm::BasicBlock* next = op.frame().new_block();
  next->moveAfter(b.GetInsertBlock());
  b.CreateCondBr(taken, target, next);
  b.SetInsertPoint(next);
}

void branch_by_index(Lowering& op) {
  const std::vector<std::uint32_t>& targets = op.frame().body().branch_targets[op.operand(1).index];
  llvm::SwitchInst* jump = op.builder().CreateSwitch(op.read(0), op.frame().label(targets.back()));
  for (std::size_t index = 0; index + 1 < targets.size(); ++index) {
    jump->addCase(op.builder().getInt32(index), op.frame().label(targets[index]));
  }
}

void allocate_on_stack(Lowering& op) {
  Builder& b = op.builder();
  const std::uint32_t alignment = llvm::PowerOf2Ceil(std::max<std::uint64_t>(op.operand(2).bits, 8));
  Value* size = integer_min(b, b.CreateZExt(op.read(1), b.getInt64Ty()), b.getInt64(UINT32_MAX), false);
  Value* top = b.CreateZExt(op.frame().load_register(op.frame().alloca_register()), b.getInt64Ty());
  top = b.CreateAnd(b.CreateSub(top, size), -std::uint64_t{alignment});
  check_room_below(b, top);
  top = b.CreateTrunc(top, b.getInt32Ty());
  op.frame().store_register(op.frame().alloca_register(), top);
  op.write(0, top);
}

// The manual allows any time from none to twice what was asked. s_sleep takes a constant, in units of 64 cycles.
void sleep(Lowering& op) {
  constexpr std::uint64_t kNanosecondsPerUnit = 32;
  constexpr std::uint64_t kMostUnits = 127;
  const auto* time = llvm::dyn_cast<llvm::ConstantInt>(op.read(0));
  const std::uint64_t units = time == nullptr ? 1 : std::min(time->getZExtValue() / kNanosecondsPerUnit, kMostUnits);
  op.builder().CreateIntrinsic(llvm::Intrinsic::amdgcn_s_sleep, {}, {op.builder().getInt32(units)});
}

}  // namespace

bool lower_control(Lowering& op) {
  Builder& b = op.builder();
  switch (op.opcode()) {
    case ptx::Opcode::bra: branch(op); break;
    case ptx::Opcode::brx_idx: branch_by_index(op); break;
    case ptx::Opcode::ret: b.CreateBr(op.frame().return_block()); break;
    case ptx::Opcode::exit: b.CreateBr(op.frame().exit_block()); break;
    // With no debugger attached, a breakpoint ends the kernel as a trap does.
    case ptx::Opcode::brkpt:
    case ptx::Opcode::trap:
      b.CreateIntrinsic(llvm::Intrinsic::trap, {});
      b.CreateUnreachable();
      break;
    case ptx::Opcode::nanosleep: sleep(op); break;
    case ptx::Opcode::alloca: allocate_on_stack(op); break;
    case ptx::Opcode::stacksave: op.write(0, op.frame().load_register(op.frame().alloca_register())); break;
    case ptx::Opcode::stackrestore: op.frame().store_register(op.frame().alloca_register(), op.read(0)); break;
    // Kernels of a stream never overlap, so there is nothing to wait for or to start early.
    case ptx::Opcode::griddepcontrol: op.ignore({ptx::Mod::wait, ptx::Mod::launch_dependents}); break;
    // An event for NVIDIA's profiler, and a hint for its register file.
    case ptx::Opcode::pmevent: op.ignore({ptx::Mod::mask}); break;
    case ptx::Opcode::setmaxnreg: op.ignore({ptx::Mod::inc, ptx::Mod::dec, ptx::Mod::sync, ptx::Mod::aligned}); break;
    default: return false;
  }
  op.ignore({ptx::Mod::uni});
  return true;
}

}  // namespace cuvee::translate
