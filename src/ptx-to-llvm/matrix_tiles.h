// Every matrix product is made of tiles in the layout of mma.m16n8 or mma.m8n8.
//
// Lane 4g + t is lane t of quad g. A word is a register's worth of neighbours along K, and a step is four words. For
// each step, the lane holds word t of row g of A, of row g + 8 if there are 16, and of column g of B. Of C and D it
// holds columns 2t and 2t + 1 of row g, and then those of row g + 8.
#pragma once

#include <optional>

#include "ptx-to-llvm/rounding.h"

namespace cuvee::translate {

using Registers = llvm::SmallVector<llvm::Value*, 8>;

struct Tile {
  ptx::Type a_type{}, b_type{};  // of an element
  Registers a, b;                // words: i32, or double for .f64
  Registers c;                   // float, double or i32

  bool uses_xor = false;  // for .b1, which otherwise counts where both bits are set
  Rounding rounding = Rounding::nearest;
};

// D. A tile that the GPU's matrix instruction could do stays a call to an undefined function until pair_tiles.
Registers multiply(Builder& builder, const GpuTarget& target, const Tile& tile);

// D, by shuffles and ordinary arithmetic.
Registers multiply_in_lanes(Builder& builder, const GpuTarget& target, const Tile& tile);

// The tile of such a call. Its result is a struct of D's four elements.
std::optional<Tile> deferred_tile(llvm::Instruction& instruction);

// A lane's g and t.
llvm::Value* quad_of_lane(Builder& builder);
llvm::Value* place_in_quad(Builder& builder);

// 4g + t.
llvm::Value* lane_at(Builder& builder, llvm::Value* quad, llvm::Value* place);

}  // namespace cuvee::translate
