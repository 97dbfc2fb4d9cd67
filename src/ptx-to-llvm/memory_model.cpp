#include "ptx-to-llvm/memory_model.h"

namespace cuvee::translate {

using enum ptx::Mod;

llvm::SyncScope::ID sync_scope(llvm::LLVMContext& context, ptx::Mod scope) {
  if (scope == sys) return llvm::SyncScope::System;
  // A cluster has one block.
  return context.getOrInsertSyncScopeID(scope == cta || scope == cluster ? "workgroup" : "agent");
}

llvm::SyncScope::ID sync_scope(Lowering& op, ptx::Mod unstated) {
  return sync_scope(op.builder().getContext(), op.which({cta, cluster, gpu, gl, sys}).value_or(unstated));
}

llvm::AtomicOrdering ordering(Lowering& op, llvm::AtomicOrdering unstated) {
  if (op.has(relaxed)) return llvm::AtomicOrdering::Monotonic;
  if (op.has(acquire)) return llvm::AtomicOrdering::Acquire;
  if (op.has(release)) return llvm::AtomicOrdering::Release;
  if (op.has(acq_rel)) return llvm::AtomicOrdering::AcquireRelease;
  if (op.has(sc)) return llvm::AtomicOrdering::SequentiallyConsistent;
  return unstated;
}

void ignore_cache_hints(Lowering& op) {
  op.ignore({L1_evict_normal, L1_evict_unchanged, L1_evict_first, L1_evict_last, L1_no_allocate, L2_evict_normal,
             L2_evict_unchanged, L2_evict_first, L2_evict_last, L2_cache_hint, L2_64B, L2_128B, L2_256B});
}

}  // namespace cuvee::translate
