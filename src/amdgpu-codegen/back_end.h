#pragma once

#include <llvm/Support/CodeGen.h>

#include <cstddef>

#include "amdgpu-codegen/line_comments.h"

namespace llvm {
class BasicBlock;
class Module;
class Pass;
class TargetMachine;
class raw_pwrite_stream;
}  // namespace llvm

namespace cuvee::codegen {

void run_back_end(llvm::TargetMachine& machine, llvm::Module& module, llvm::CodeGenFileType type,
                  llvm::raw_pwrite_stream& output, Listing listing);

llvm::Pass* create_bound_scheduling_regions(unsigned size);
llvm::Pass* create_bound_vectorizer();
llvm::Pass* create_unbound_vectorizer();
llvm::Pass* create_keep_short_shifts();
llvm::Pass* create_keep_spill_lanes();
llvm::Pass* create_align_scalar_addresses();

llvm::Pass* create_mark_fences();
llvm::Pass* create_unmark_fences();
llvm::Pass* create_wait_for_write_backs();

llvm::Pass* create_repair_copies();
llvm::Pass* create_sink_invariants();
llvm::Pass* create_mark_acquires();
llvm::Pass* create_forbid_stale_loads();

llvm::Pass* create_cut_hazard_searches();
llvm::Pass* create_cut_mask_searches();
llvm::Pass* create_sink_offsets();

// Its loads and stores.
std::size_t count_accesses(const llvm::BasicBlock& block);

}  // namespace cuvee::codegen
