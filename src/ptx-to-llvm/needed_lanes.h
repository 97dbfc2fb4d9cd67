#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Support/KnownBits.h>

#include <optional>

#include "ptx-to-llvm/warp.h"

namespace cuvee::translate {

// For a shuffle whose distance and bounds are constants.
std::optional<LaneSources> constant_sources(const llvm::Instruction& instruction);

// In which lanes of a warp anything can depend on a value. A reduction needs its total in the first lane alone, and so
// each shuffle before that in fewer lanes than the last, which the GPU can do with one instruction or none.
// The answers are masks, and may have too many lanes but never too few. The function must not change between them.
class NeededLanes {
 public:
  explicit NeededLanes(llvm::Function& function);

  std::uint32_t of(const llvm::Instruction& value, unsigned depth = 0);

 private:
  using Bits = llvm::SmallVector<llvm::KnownBits, 0>;  // in each lane; empty if nothing is known

  std::uint32_t by(const llvm::Use& use, unsigned depth);
  std::uint32_t in(const llvm::BasicBlock& block);
  std::uint32_t where(const llvm::Value& condition, bool outcome);
  Bits bits_of(const llvm::Value& value, unsigned depth);
  Bits find_bits(const llvm::Value& value, unsigned depth);

  llvm::DominatorTree dominators_;
  bool thread_x_counts_lanes_ = false;
  llvm::DenseMap<const llvm::Value*, std::uint32_t> masks_;
  llvm::DenseMap<const llvm::Value*, Bits> bits_;
};

}  // namespace cuvee::translate
