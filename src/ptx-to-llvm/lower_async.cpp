// Asynchronous copies and mbarrier objects. A copy is an ordinary load and store, and so is complete when it has been
// issued. LLVM still delays the wait for the load, and PTX orders nothing else before the copy's own wait.

#include <llvm/IR/PatternMatch.h>

#include "ptx-to-llvm/device_library.h"
#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/frame.h"
#include "ptx-to-llvm/memory_model.h"

namespace cuvee::translate {
namespace {

using llvm::AtomicOrdering;
using llvm::Value;
using ptx::Mod;

// Only the first `wanted` bytes may be read, and the rest are zero.
Value* load_partly(Lowering& op, llvm::Type* type, Value* source, Value* wanted) {
  Builder& b = op.builder();
  const unsigned size = type->getPrimitiveSizeInBits() / 8;
  llvm::BasicBlock* before = b.GetInsertBlock();
  llvm::BasicBlock* some = op.frame().new_block();
  llvm::BasicBlock* after = op.frame().new_block();
  b.CreateCondBr(b.CreateIsNotNull(wanted), some, after);

  // The source is aligned to its size, so all of it lies in the page of its first byte.
  b.SetInsertPoint(some);
  Value* loaded = b.CreateAlignedLoad(type, source, llvm::Align(size));
  b.CreateBr(after);

  b.SetInsertPoint(after);
  llvm::PHINode* words = b.CreatePHI(type, 2);
  words->addIncoming(llvm::Constant::getNullValue(type), before);
  words->addIncoming(loaded, some);
  // Most copies are of all or nothing.
  using namespace llvm::PatternMatch;
  if (match(wanted, m_Select(m_Value(), m_SpecificInt(size), m_Zero())) ||
      match(wanted, m_Select(m_Value(), m_Zero(), m_SpecificInt(size)))) {
    return words;
  }
  Value* result = words;
  for (unsigned word = 0; word < size / 4; ++word) {
    Value* bytes = b.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, wanted, b.getInt32(word * 4));
    Value* part = b.CreateNot(b.CreateShl(b.getInt32(~0U), b.CreateShl(b.CreateAnd(bytes, 3), 3)));
    Value* mask = b.CreateSelect(b.CreateICmpULT(bytes, b.getInt32(4)), part, b.getInt32(~0U));
    result = b.CreateInsertElement(result, b.CreateAnd(b.CreateExtractElement(words, word), mask), word);
  }
  return result;
}

void copy(Lowering& op) {
  Builder& b = op.builder();
  ignore_cache_hints(op);
  op.ignore({Mod::ca, Mod::cg});
  Value* destination = op.address(0, 0);
  Value* source = op.address(1, 1);
  const std::uint64_t size = op.operand(2).bits;
  llvm::Type* type = llvm::FixedVectorType::get(b.getInt32Ty(), size / 4);

  // A cache policy can stand in the same place.
  Value* wanted = b.getInt32(size);
  if (op.operand(3) && op.operand(3).type == ptx::Type::pred) {
    wanted = b.CreateSelect(op.read(3), b.getInt32(0), wanted);
  } else if (op.operand(3) && ptx::bit_size(op.operand(3).type) == 32) {
    wanted = op.read(3);
  }
  Value* value = wanted == b.getInt32(size) ? b.CreateAlignedLoad(type, source, llvm::Align(size))
                                            : load_partly(op, type, source, wanted);
  b.CreateAlignedStore(value, destination, llvm::Align(size));
}

Value* mbarrier_address(Lowering& op, std::size_t index, std::size_t space_index = 0) {
  return op.builder().CreateAddrSpaceCast(op.address(index, space_index), op.builder().getPtrTy(kShared));
}

struct Change {
  Value* arrivals = nullptr;
  Value* drops = nullptr;
  Value* transactions = nullptr;
};

Value* update(Lowering& op, Value* barrier, const Change& change, AtomicOrdering unstated) {
  Builder& b = op.builder();
  const llvm::SyncScope::ID scope = sync_scope(op, Mod::cta);
  if (ordering(op, unstated) == AtomicOrdering::Release) b.CreateFence(AtomicOrdering::Release, scope);
  const auto or_zero = [&](Value* value) { return value != nullptr ? value : b.getInt32(0); };
  return call_device_library(b, "mbarrier_update", b.getInt64Ty(),
                             {barrier, or_zero(change.arrivals), or_zero(change.drops), or_zero(change.transactions)});
}

void arrive(Lowering& op) {
  op.ignore({Mod::noComplete});
  Change change{.arrivals = op.builder().getInt32(1)};
  if (op.operand(2)) (op.has(Mod::expect_tx) ? change.transactions : change.arrivals) = op.read(2);
  if (op.opcode() == ptx::Opcode::mbarrier_arrive_drop) change.drops = change.arrivals;
  op.write(0, update(op, mbarrier_address(op, 1), change, AtomicOrdering::Release));
}

void test_phase(Lowering& op) {
  Builder& b = op.builder();
  const auto phase_of = [&](Value* state) {
    llvm::CallInst* phase = call_device_library(b, "mbarrier_phase", b.getInt32Ty(), {state});
    phase->setDoesNotAccessMemory();
    return phase;
  };
  llvm::LoadInst* state = b.CreateAlignedLoad(b.getInt64Ty(), mbarrier_address(op, 1), llvm::Align(8));
  state->setAtomic(ordering(op, AtomicOrdering::Acquire), sync_scope(op, Mod::cta));
  Value* awaited = op.has(Mod::parity) ? b.CreateAnd(op.read(2), 1) : phase_of(op.read(2));
  op.write(0, b.CreateICmpNE(phase_of(state), awaited));
}

void copy_in_bulk(Lowering& op) {
  Builder& b = op.builder();
  ignore_cache_hints(op);
  op.ignore({Mod::bulk_group});
  Value* size = op.read(2);
  Value* destination = op.address(0, 0);
  b.CreateMemCpy(destination, llvm::Align(16), op.address(1, 1), llvm::Align(16), size);
  if (op.has(Mod::mbarrier_complete_tx_bytes)) {
    update(op, mbarrier_address(op, 3), {.transactions = b.CreateNeg(size)}, AtomicOrdering::Release);
  }
}

}  // namespace

bool lower_async(Lowering& op) {
  using enum ptx::Opcode;
  Builder& b = op.builder();
  switch (op.opcode()) {
    case cp_async: copy(op); break;
    case cp_async_bulk: copy_in_bulk(op); break;
    case cp_async_commit_group:
    case cp_async_wait_group:
    case cp_async_wait_all:
    case cp_async_bulk_commit_group:
    case cp_async_bulk_wait_group:
    case mbarrier_inval: op.ignore({Mod::read}); break;
    case cp_async_mbarrier_arrive:
      // Without .noinc it adds an arrival to wait for, which the finished copies supply at once.
      if (op.has(Mod::noinc)) update(op, mbarrier_address(op, 0), {.arrivals = b.getInt32(1)}, AtomicOrdering::Release);
      break;
    case mbarrier_init:
      call_device_library(b, "mbarrier_init", b.getVoidTy(), {mbarrier_address(op, 0), op.read(1)});
      break;
    case mbarrier_expect_tx:
    case mbarrier_complete_tx: {
      Value* count = op.opcode() == mbarrier_expect_tx ? op.read(1) : b.CreateNeg(op.read(1));
      update(op, mbarrier_address(op, 0), {.transactions = count}, AtomicOrdering::Monotonic);
      break;
    }
    case mbarrier_arrive:
    case mbarrier_arrive_drop: arrive(op); break;
    case mbarrier_test_wait:
    case mbarrier_try_wait: test_phase(op); break;
    case mbarrier_pending_count:
      op.write(0, call_device_library(b, "mbarrier_pending", b.getInt32Ty(), {op.read(1)}));
      break;
    default: return false;
  }
  return true;
}

}  // namespace cuvee::translate
