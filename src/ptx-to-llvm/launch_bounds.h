#pragma once

#include <optional>

#include "ptx-parser/module.h"
#include "support/launch_facts.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace cuvee::translate {

// Tells LLVM which blocks the kernel will get. Throws invalid_argument for a block that the kernel's text forbids.
void state_launch_facts(llvm::Function& kernel, const ptx::Tuning& tuning, const LaunchFacts& facts);

// What state_launch_facts() said of the module's kernel, if that has only one block size.
std::optional<BlockSize> known_block(const llvm::Module& module);

// Whether %tid.x, less whole warps, is the lane's number.
constexpr bool thread_x_counts_lanes(const BlockSize& block) {
  return block[0] % 32 == 0 || block[0] == threads_in(block);
}

// What it said of the size of its grid.
std::uint32_t most_blocks(const llvm::Module& module, unsigned axis);

}  // namespace cuvee::translate
