// Passes that shape the IR for instruction selection. They run after the optimiser, which would undo their work or draw
// wrong conclusions from it.
#pragma once

namespace llvm {
class Function;
class Module;
class TargetMachine;
}  // namespace llvm

namespace cuvee::codegen {

class Uniformity;

// Whether it changed what is uniform.
bool share_warp_numbers(llvm::Function& function, const Uniformity& uniformity, unsigned wave_size);
void advance_addresses(llvm::Function& function, const Uniformity& uniformity);
void split_addresses(llvm::Function& function, const Uniformity& uniformity);
void split_wide_rotates(llvm::Function& function, const Uniformity& uniformity);
void align_shared_accesses(llvm::Function& function);
void place_dynamic_shared(llvm::Module& module);
void share_reciprocals(llvm::Function& function);
void narrow_comparisons(llvm::Function& function);
void shorten_table_lookups(llvm::Function& function);
void index_local_arrays(llvm::Function& function);
void pad_traps(llvm::Function& function);
void select_saturating_conversions(llvm::Function& function);
void drop_repeated_flushes(llvm::Function& function);
void limit_contraction(llvm::Function& function);
void mix_precisions(llvm::Function& function, const Uniformity& uniformity);
void emulate_dot_products(llvm::Function& function);
void hide_sign_bytes(llvm::Function& function);
void avoid_wrong_folds(llvm::Function& function, const llvm::TargetMachine& machine);

}  // namespace cuvee::codegen
