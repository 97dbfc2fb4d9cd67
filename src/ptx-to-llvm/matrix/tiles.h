// Every matrix product is made of tiles in the layout of mma.m16n8 or mma.m8n8.
//
// Lane 4g + t is lane t of quad g. A word is a register's worth of neighbours along K, and a step is four words. For
// each step, the lane holds word t of row g of A, of row g + 8 if there are 16, and of column g of B. Of C and D it
// holds columns 2t and 2t + 1 of row g, and then those of row g + 8.
//
// Tiles and picks stay calls to undefined functions until multiply_tiles, which sees where their operands come from.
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
  bool sums_halves = false;  // each register of C and D is an i32 with two halves
  unsigned width = 1;        // 2 for a pair: B and C then have the left tile's registers, and then the right one's

  unsigned steps() const { return b.size() / width; }
  unsigned row_groups() const { return a.size() / steps(); }
};

// Returns D. The whole warp must execute it together.
Registers defer_tile(Builder& builder, const Tile& tile);

// The tile of such a call. Its result is a struct of D's registers, and each use takes one of them.
bool is_deferred_tile(const llvm::Value& value);
Tile deferred_tile(llvm::Instruction& call);
Registers results_of(llvm::Instruction& call);
void replace_tile(llvm::Instruction& call, llvm::ArrayRef<llvm::Value*> d);

// A part of an address as it is in `lane`, which depends only on the number of the lane that asks. The whole warp must
// execute it together.
llvm::Value* defer_pick(Builder& builder, llvm::Value* value, llvm::Value* lane);
bool is_deferred_pick(const llvm::Value& value);

inline bool is_deferred(const llvm::Value& value) { return is_deferred_tile(value) || is_deferred_pick(value); }

// Says that in the first lane of each quad, the address is a multiple of kLineAlignment.
constexpr unsigned kLineAlignment = 16;
void mark_line_start(llvm::Instruction& access);
bool is_line_start(const llvm::Instruction& access);

// Says that the store is one of a wmma.store's. Those have distinct addresses and a fence on each side, so it does not
// matter which lane does which, or in what order.
void mark_fragment_store(llvm::Instruction& store);
bool is_fragment_store(const llvm::Value& value);

// A lane's g and t.
llvm::Value* quad_of_lane(Builder& builder);
llvm::Value* place_in_quad(Builder& builder);

// 4g + t.
llvm::Value* lane_at(Builder& builder, llvm::Value* quad, llvm::Value* place);

llvm::Value* as_vector(Builder& builder, llvm::ArrayRef<llvm::Value*> elements);
Registers elements_of(Builder& builder, llvm::Value* vector);

// Between words of two halves and floats.
Registers unpack_halves(Builder& builder, llvm::ArrayRef<llvm::Value*> words);
Registers pack_halves(Builder& builder, llvm::ArrayRef<llvm::Value*> floats);

}  // namespace cuvee::translate
