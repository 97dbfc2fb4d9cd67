// Atomics and fences. As made here they are right even in host memory; use_native_atomics speeds up the others.

#include <llvm/IR/MDBuilder.h>

#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/memory_model.h"

namespace cuvee::translate {
namespace {

using llvm::AtomicOrdering;
using llvm::AtomicRMWInst;
using llvm::Value;
using ptx::Mod;

AtomicRMWInst::BinOp operation(Lowering& op) {
  const bool is_float = ptx::is_float(op.type());
  const bool is_signed = ptx::is_signed(op.type());
  if (op.has(Mod::add)) return is_float ? AtomicRMWInst::FAdd : AtomicRMWInst::Add;
  if (op.has(Mod::min)) return is_float ? AtomicRMWInst::FMin : is_signed ? AtomicRMWInst::Min : AtomicRMWInst::UMin;
  if (op.has(Mod::max)) return is_float ? AtomicRMWInst::FMax : is_signed ? AtomicRMWInst::Max : AtomicRMWInst::UMax;
  if (op.has(Mod::inc)) return AtomicRMWInst::UIncWrap;
  if (op.has(Mod::dec)) return AtomicRMWInst::UDecWrap;
  if (op.has(Mod::and_)) return AtomicRMWInst::And;
  if (op.has(Mod::or_)) return AtomicRMWInst::Or;
  if (op.has(Mod::xor_)) return AtomicRMWInst::Xor;
  if (op.has(Mod::exch)) return AtomicRMWInst::Xchg;
  op.refuse("cuvee does not implement this operation");
}

// PTX has no atomics on local memory. Saying so spares a generic atomic a test for it.
void exclude_local(llvm::Instruction* atomic) {
  atomic->setMetadata(llvm::LLVMContext::MD_noalias_addrspace,
                      llvm::MDBuilder(atomic->getContext()).createRange({32, kLocal}, {32, kLocal + 1}));
}

void atomic(Lowering& op) {
  Builder& b = op.builder();
  if (op.type() == ptx::Type::b128) op.refuse("AMD GPUs have no 128-bit atomics");
  ignore_cache_hints(op);
  op.ignore({Mod::noftz});
  const bool returns = op.opcode() == ptx::Opcode::atom;
  const std::size_t first = returns ? 1 : 0;
  Value* address = op.address(first);
  const AtomicOrdering order = ordering(op, AtomicOrdering::Monotonic);
  const llvm::SyncScope::ID scope = sync_scope(op);
  const llvm::Align alignment(ptx::byte_size(op.type()));

  // The elements of a vector are atomic one by one.
  std::vector<Value*> values = op.read_all(first + 1);
  for (const auto& [index, value] : llvm::enumerate(values)) {
    Value* element = index == 0 ? address : b.CreateConstGEP1_32(value->getType(), address, index);
    if (op.has(Mod::cas)) {
      auto* swap = b.CreateAtomicCmpXchg(element, value, op.read(first + 2), alignment, order,
                                         llvm::AtomicCmpXchgInst::getStrongestFailureOrdering(order), scope);
      exclude_local(swap);
      value = b.CreateExtractValue(swap, 0);
    } else {
      AtomicRMWInst* update = b.CreateAtomicRMW(operation(op), element, value, alignment, order, scope);
      exclude_local(update);
      value = update;
    }
  }
  if (returns) op.write_all(0, values);
}

void fence(Lowering& op) {
  // Asynchronous copies are done at once and in program order, so a proxy needs no more than an ordinary fence.
  op.ignore({Mod::proxy, Mod::alias, Mod::async, Mod::async_generic, Mod::mbarrier_init, Mod::shared_cluster,
             Mod::sync_restrict_shared_cta, Mod::sync_restrict_shared_cluster});
  const bool is_membar = op.opcode() == ptx::Opcode::membar;
  const AtomicOrdering order =
      ordering(op, is_membar ? AtomicOrdering::SequentiallyConsistent : AtomicOrdering::AcquireRelease);
  op.builder().CreateFence(order, sync_scope(op, op.has(Mod::async) ? Mod::cta : Mod::gpu));
}

}  // namespace

bool lower_atomic(Lowering& op) {
  switch (op.opcode()) {
    case ptx::Opcode::atom:
    case ptx::Opcode::red: atomic(op); return true;
    case ptx::Opcode::membar:
    case ptx::Opcode::fence: fence(op); return true;
    default: return false;
  }
}

}  // namespace cuvee::translate
