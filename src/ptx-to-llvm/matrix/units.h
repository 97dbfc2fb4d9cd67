// The ways in which a GPU multiplies tiles: with its matrix unit, or with each lane's own arithmetic.
#pragma once

#include "ptx-to-llvm/matrix/gatherer.h"

namespace cuvee::translate {

// What the lanes must hold of one step of a factor, or of two.
struct FactorLayout {
  struct Place {
    unsigned line;  // a row of A or a column of B, from 0 to 15
    unsigned word;
    unsigned warp = kOwnWarp;  // of the wave
  };
  static constexpr unsigned kOwnWarp = 2;
  unsigned registers;
  Place (*place)(unsigned lane, unsigned index);
  unsigned steps = 1;

  // Register `index`, from those that hold lines 0 to 7 and 8 to 15 in the tiles' layout, for each step.
  Picks picks(llvm::ArrayRef<llvm::Value*> of_tiles, unsigned index) const;
};

// A matrix unit gets its factors in such an order that each lane has one row of the sums, and pairs of neighbouring
// columns. So two halves that share a register stay together, and a lane needs only one of anything that belongs to a
// row.
//
// With WMMA, lane 16h + r holds row r, and columns 4h to 4h + 3 of the left tile and then of the right one. MFMA
// spreads each warp's product over the whole wave: lane 16q + r holds row r and columns 2q and 2q + 1, for each tile
// and warp.
struct SumLayout {
  unsigned per_pair;  // registers for two neighbouring columns
  bool spans_wave;

  Picks to_unit(llvm::ArrayRef<llvm::Value*> of_tiles, unsigned index) const;
  Picks to_tiles(llvm::ArrayRef<llvm::Value*> of_unit, unsigned index) const;
};
inline SumLayout sum_layout(const Tile& tile, const WholeWarps& whole) {
  return {tile.sums_halves ? 1U : 2U, whole.lanes() != Warp::kSize};
}

struct TileUnit {
  FactorLayout rows, columns;

  // Adds to eight floats or integers the products of the registers that the layouts give for `tile`'s steps.
  Registers (*multiply)(Builder& builder, const GpuTarget& target, const Tile& tile, llvm::ArrayRef<llvm::Value*> rows,
                        llvm::ArrayRef<llvm::Value*> columns, llvm::ArrayRef<llvm::Value*> sums);
};

// Whether the matrix unit works on all lanes of a wave of two warps, whichever are active.
bool needs_whole_waves(const GpuTarget& target);

// The matrix unit, if it can do such a tile or a pair of them.
const TileUnit* find_matrix_unit(const GpuTarget& target, const Tile& tile);

// In lanes, the sums stay in the tiles' layout. A lane needs all of its row in each group, and of its two columns.
extern const FactorLayout kRowInLane, kColumnsInLane;

// Adds one step to a tile's floats or integers. Every element is summed in the order of K, so equal rows give equal
// results.
void add_step_in_lanes(Builder& builder, const GpuTarget& target, const Tile& tile, llvm::ArrayRef<llvm::Value*> rows,
                       llvm::ArrayRef<llvm::Value*> columns, llvm::MutableArrayRef<llvm::Value*> sums);

}  // namespace cuvee::translate
