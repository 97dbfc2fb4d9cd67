#pragma once

#include "ptx-to-llvm/lowering.h"

// PTX's scopes and orderings in LLVM's terms.
namespace cuvee::translate {

// The instruction's .cta, .cluster, .gpu, .gl or .sys.
llvm::SyncScope::ID sync_scope(Lowering& op, ptx::Mod unstated = ptx::Mod::gpu);
llvm::SyncScope::ID sync_scope(llvm::LLVMContext& context, ptx::Mod scope);

// The instruction's .relaxed, .acquire, .release, .acq_rel or .sc.
llvm::AtomicOrdering ordering(Lowering& op, llvm::AtomicOrdering unstated);

// Eviction priorities, prefetch sizes and cache policies change no result.
void ignore_cache_hints(Lowering& op);

}  // namespace cuvee::translate
