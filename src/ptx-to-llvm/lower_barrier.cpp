// A block's barriers, as meetings. The GPU has one barrier for a block, which waits for all its waves. That serves for
// any of PTX's sixteen as long as all threads take part. One with a thread count is kept in shared memory.

#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/meeting.h"
#include "ptx-to-llvm/special_registers.h"
#include "ptx-to-llvm/unit.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
using ptx::Mod;

// The threads that a barrier in shared memory waits for, or null if the GPU's barrier will do.
Value* thread_count(Lowering& op, std::size_t barrier_operand) {
  if (op.operand(barrier_operand + 1)) return op.read(barrier_operand + 1);
  const auto* barrier = llvm::dyn_cast<llvm::ConstantInt>(op.read(barrier_operand));
  if (barrier == nullptr || !op.unit().barrier_has_count(barrier->getZExtValue())) return nullptr;
  Builder& b = op.builder();
  return b.CreateAnd(b.CreateAdd(threads_in_block(b), b.getInt32(Warp::kSize - 1)), ~(Warp::kSize - 1));
}

void barrier(Lowering& op) {
  Builder& b = op.builder();
  op.ignore({Mod::cta, Mod::sync, Mod::popc, Mod::or_});
  const bool reduces = op.has(Mod::red);
  const std::size_t first = reduces ? 1 : 0;
  const bool aligned = op.has(Mod::aligned) || op.opcode() == ptx::Opcode::bar;
  Value* threads = thread_count(op, first);
  if (op.has(Mod::arrive)) {
    meet_all(b, Meeting::named_arrive, {op.read(0), threads, b.getInt32(0)}, aligned);
    return;
  }
  if (!reduces && threads == nullptr) {
    meet_all(b, Meeting::block_sync, {}, aligned);
    return;
  }

  // .and holds if no thread's predicate is false.
  const bool counts_false = op.has(Mod::and_);
  Value* predicate = reduces ? op.read(3) : b.getFalse();
  Value* vote = b.CreateZExt(counts_false ? b.CreateNot(predicate) : predicate, b.getInt32Ty());
  Value* count = threads == nullptr ? meet_all(b, Meeting::block_count, {vote}, aligned)
                                    : meet_all(b, Meeting::named_sync, {op.read(first), threads, vote}, aligned);
  if (!reduces) return;
  op.write(0, op.type() != ptx::Type::pred ? count : counts_false ? b.CreateIsNull(count) : b.CreateIsNotNull(count));
}

// A cluster has one block. Every thread that arrives also waits, so waiting for all of them to wait is enough.
void cluster_barrier(Lowering& op) {
  op.ignore({Mod::arrive, Mod::aligned, Mod::acquire, Mod::release, Mod::relaxed});
  if (op.has(Mod::wait)) meet_all(op.builder(), Meeting::block_sync, {}, op.has(Mod::aligned));
}

}  // namespace

bool lower_barrier(Lowering& op) {
  switch (op.opcode()) {
    case ptx::Opcode::bar:
    case ptx::Opcode::barrier: barrier(op); return true;
    case ptx::Opcode::barrier_cluster: cluster_barrier(op); return true;
    default: return false;
  }
}

}  // namespace cuvee::translate
