#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Instructions.h>

namespace cuvee::translate {

// Whether shared or global memory may hold something else afterwards, by this warp's doing or by another's.
bool may_change(const llvm::Instruction& instruction, unsigned space);

// Where memory may change within each basic block. It knows the instructions that the function had when it was made.
class Writes {
 public:
  explicit Writes(llvm::Function& function);

  // The first instruction from `start` on that may change `space`, or else the block's terminator.
  llvm::Instruction* next(const llvm::Instruction* start, unsigned space) const;

  // Of two instructions in one block.
  bool is_in_order(const llvm::Instruction* first, const llvm::Instruction* second) const;

  // Lanes will access each other's places in the stretch without writes that `start` is in. The hardware keeps a wave's
  // accesses in order, but LLVM thinks of one lane alone, and has to be told by fences around the stretch.
  void note_exchange(const llvm::Instruction* start, unsigned space);
  void add_fences();

 private:
  struct Place {
    unsigned number = 0;
    llvm::Instruction* previous[2] = {};
    llvm::Instruction* next[2] = {};
  };

  llvm::DenseMap<const llvm::Instruction*, Place> places_;
  llvm::SetVector<std::pair<llvm::Instruction*, llvm::Instruction*>> exchanges_;
};

}  // namespace cuvee::translate
