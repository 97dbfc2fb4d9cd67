// mma and wmma.mma. matrix/tiles.h explains the layout.
//
// The manual leaves wmma's fragments unspecified. They are a row of mma's tiles here, because that is what programs
// which index a 16 x 16 fragment assume. m8n32 is m32n8 transposed.

#include <llvm/ADT/SmallVectorExtras.h>

#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/floats.h"
#include "ptx-to-llvm/matrix/tiles.h"
#include "ptx-to-llvm/small_floats.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
using ptx::Mod;
using ptx::Type;

enum OperandIndex { kD, kA, kB, kC, kMetadata, kSelector };

Registers read_words(Lowering& op, OperandIndex index) {
  const std::vector<Value*> words = op.read_all(index);
  return {words.begin(), words.end()};
}

// Halves are summed as floats.
Registers read_accumulator(Lowering& op) {
  const Registers c = read_words(op, kC);
  return op.instruction().form->types.back() == Type::f16 ? unpack_halves(op.builder(), c) : c;
}

void write_result(Lowering& op, const Registers& elements) {
  op.write_all(kD, op.type() == Type::f16 ? pack_halves(op.builder(), elements) : elements);
}

// Volta's m8n8k4 on halves. Lanes 4p to 4p + 3 and the four 16 further on hold product p, one line of a matrix each.
void multiply_in_quad_pairs(Lowering& op) {
  Builder& b = op.builder();
  Warp warp = op.warp();
  Value* lane = warp.lane_id();
  const auto is_layout = [](Mod mod) { return mod == Mod::row || mod == Mod::col; };
  const auto layouts = llvm::filter_to_vector(op.instruction().form->mods, is_layout);

  // The lane of this product that is in the half for `line` (0 to 7), at `place` in its quad.
  const auto holder = [&](Value* line, Value* place) {
    return b.CreateOr(b.CreateOr(b.CreateShl(b.CreateAnd(line, 4), 2), b.CreateAnd(lane, 12)), b.CreateAnd(place, 3));
  };
  const auto factor = [&](OperandIndex index, bool runs_along_k, Value* line, Value* k) {
    Value* own = b.CreateBitCast(as_vector(b, read_words(op, index)), llvm::FixedVectorType::get(b.getHalfTy(), 4));
    Value* theirs = warp.shuffle(own, holder(line, runs_along_k ? line : k));
    return widen(b, b.CreateExtractElement(theirs, runs_along_k ? k : b.CreateAnd(line, 3)));
  };

  Registers d = read_accumulator(op);
  Value* own_c = as_vector(b, d);
  for (unsigned i = 0; i < d.size(); ++i) {
    const bool in_rows = op.type() == Type::f16;
    Value* low_row = in_rows ? b.CreateAnd(lane, 3) : b.CreateOr(b.CreateAnd(lane, 1), i & 2);
    Value* row = b.CreateOr(low_row, b.CreateLShr(b.CreateAnd(lane, 16), 2));
    Value* column = in_rows ? b.getInt32(i) : b.CreateOr(b.CreateAnd(lane, 2), i & 5);
    if (op.type(3) != op.type()) d[i] = b.CreateExtractElement(warp.shuffle(own_c, holder(row, row)), column);
    for (unsigned k = 0; k < 4; ++k) {
      Value* from_a = factor(kA, layouts[0] == Mod::row, row, b.getInt32(k));
      d[i] = fused(b, from_a, factor(kB, layouts[1] == Mod::col, column, b.getInt32(k)), d[i]);
    }
  }
  write_result(op, d);
}

// The two dense words that a sparse one stands for. Each two bits of `indices` place one unit in a chunk of four.
std::pair<Value*, Value*> spread_word(Builder& b, Value* word, Value* indices, unsigned unit_bits) {
  Value* dense = b.getInt64(0);
  for (unsigned unit = 0; unit < 32 / unit_bits; ++unit) {
    Value* bits = b.CreateAnd(b.CreateLShr(word, unit * unit_bits), (1U << unit_bits) - 1);
    Value* place = b.CreateOr(b.CreateAnd(b.CreateLShr(indices, 2 * unit), 3), unit / 2 * 4);
    Value* shift = b.CreateZExt(b.CreateMul(place, b.getInt32(unit_bits)), b.getInt64Ty());
    dense = b.CreateOr(dense, b.CreateShl(b.CreateZExt(bits, b.getInt64Ty()), shift));
  }
  return {b.CreateTrunc(dense, b.getInt32Ty()), b.CreateTrunc(b.CreateLShr(dense, 32), b.getInt32Ty())};
}

// A sparse A with its zeros put back. Its units have 16 bits (a tf32 is two) or 8 (two of 4 bits are one).
Registers read_sparse(Lowering& op) {
  Builder& b = op.builder();
  Warp warp = op.warp();
  const Registers sparse = read_words(op, kA);
  const unsigned steps = sparse.size() / 2;
  const bool has_wide_units = ptx::bit_size(op.type(1)) >= 16;
  const unsigned lanes_per_step = has_wide_units ? 1 : 2;
  const unsigned first_lane = op.operand(kSelector).bits * steps * lanes_per_step;
  if (first_lane >= 4) op.refuse("its sparsity selector is out of range");

  Value* quad = quad_of_lane(b);
  Value* place = place_in_quad(b);
  Value* is_odd = b.CreateIsNotNull(b.CreateAnd(place, 1));
  Registers dense(2 * sparse.size());
  for (unsigned step = 0; step < steps; ++step) {
    for (unsigned row = 0; row < 2; ++row) {
      // The indices for a step's two rows are in the halves of one lane's metadata, or in that of two lanes.
      const unsigned holder = first_lane + step * lanes_per_step + (has_wide_units ? 0 : row);
      Value* shift = has_wide_units ? b.CreateOr(b.CreateShl(place, 2), 16 * row) : b.CreateShl(place, 3);
      Value* indices = b.CreateLShr(warp.broadcast_in_quad(op.read(kMetadata), holder), shift);
      const auto [even, odd] = spread_word(b, sparse[2 * step + row], indices, has_wide_units ? 16 : 8);

      // Lane t now has words 2t and 2t + 1 of eight, and must hold words t and t + 4.
      for (unsigned half = 0; half < 2; ++half) {
        Value* source = lane_at(b, quad, b.CreateOr(b.CreateLShr(place, 1), 2 * half));
        Value* from_even = warp.shuffle(even, source);
        dense[4 * step + 2 * half + row] = b.CreateSelect(is_odd, warp.shuffle(odd, source), from_even);
      }
    }
  }
  return dense;
}

// Each step of eight-bit floats becomes two steps of halves. That reorders K, but in the same way for A and B.
Registers as_halves(Builder& builder, Type type, const Registers& words, unsigned words_per_step) {
  const SmallFloat& format = *small_float_of(type == Type::e4m3 ? Type::e4m3x2 : Type::e5m2x2);
  Registers halves;
  for (unsigned first = 0; first < words.size(); first += words_per_step) {
    for (const unsigned shift : {0, 16}) {
      for (Value* word : llvm::ArrayRef(words).slice(first, words_per_step)) {
        Value* pair = builder.CreateTrunc(builder.CreateLShr(word, shift), builder.getInt16Ty());
        halves.push_back(builder.CreateBitCast(decode_small_floats(builder, format, pair), builder.getInt32Ty()));
      }
    }
  }
  return halves;
}

Registers multiply(Lowering& op, Tile tile) {
  if (tile.a_type == Type::e4m3 || tile.a_type == Type::e5m2) {
    tile.a = as_halves(op.builder(), tile.a_type, tile.a, tile.row_groups());
    tile.b = as_halves(op.builder(), tile.b_type, tile.b, 1);
    tile.a_type = tile.b_type = Type::f16;
  }
  return defer_tile(op.builder(), tile);
}

void multiply_in_tiles(Lowering& op) {
  Builder& builder = op.builder();
  const ptx::Form& form = *op.instruction().form;
  const bool names_factors = form.types.size() > 2;
  const bool sums_halves = op.type() == Type::f16 && form.types.back() == Type::f16;
  Tile whole{.a_type = names_factors ? op.type(1) : Type::f16,
             .b_type = names_factors ? op.type(2) : Type::f16,
             .a = op.which({Mod::sp, Mod::sp_ordered_metadata}) ? read_sparse(op) : read_words(op, kA),
             .b = read_words(op, kB),
             .c = sums_halves ? read_words(op, kC) : read_accumulator(op),
             .uses_xor = op.which({Mod::xor_, Mod::and_}) == Mod::xor_,
             .rounding = read_rounding(op),
             .sums_halves = sums_halves};
  auto [m, n, k] = form.shape;
  if (n == 32) {
    std::swap(m, n);
    std::swap(whole.a, whole.b);
    std::swap(whole.a_type, whole.b_type);
  }

  // The products of integers cannot overflow, so only adding C has to saturate.
  const bool saturates = op.has(Mod::satfinite);
  const unsigned steps = k * ptx::bit_size(whole.a_type) / whole.a[0]->getType()->getPrimitiveSizeInBits() / 4;
  const unsigned rows = m == 8 ? 1 : 2;
  Registers d;
  for (unsigned down = 0; down < m / 8 / rows; ++down) {
    for (unsigned across = 0; across < n / 8; ++across) {
      const llvm::ArrayRef<Value*> c = llvm::ArrayRef(whole.c).slice(d.size(), sums_halves ? rows : 2 * rows);
      Tile tile = whole;
      tile.a = Registers(llvm::ArrayRef(whole.a).slice(down * steps * rows, steps * rows));
      tile.b = Registers(llvm::ArrayRef(whole.b).slice(across * steps, steps));
      tile.c = saturates ? Registers(c.size(), builder.getInt32(0)) : Registers(c);
      for (const auto& [sum, addend] : llvm::zip_equal(multiply(op, tile), c)) {
        d.push_back(saturates ? builder.CreateBinaryIntrinsic(llvm::Intrinsic::sadd_sat, sum, addend) : sum);
      }
    }
  }
  sums_halves ? op.write_all(kD, d) : write_result(op, d);
}

}  // namespace

bool lower_matrix(Lowering& op) {
  if (op.opcode() != ptx::Opcode::mma && op.opcode() != ptx::Opcode::wmma_mma) return false;
  if (op.which({Mod::kind_f8f6f4, Mod::block_scale})) op.refuse("cuvee does not implement the .kind formats of sm_120");
  // Loading a fragment of wmma has already undone its layout in memory.
  op.ignore({Mod::sync, Mod::aligned, Mod::popc, Mod::row, Mod::col});
  op.ignore({Mod::m8n8k16, Mod::m8n8k32, Mod::m8n8k128, Mod::m16n8k4, Mod::m16n8k8, Mod::m16n8k16, Mod::m16n8k32,
             Mod::m16n8k64, Mod::m16n8k128, Mod::m16n8k256, Mod::m16n16k8, Mod::m16n16k16, Mod::m8n32k16,
             Mod::m32n8k16});
  if (op.has(Mod::m8n8k4) && op.type() != Type::f64) {
    multiply_in_quad_pairs(op);
  } else {
    multiply_in_tiles(op);
  }
  return true;
}

}  // namespace cuvee::translate
