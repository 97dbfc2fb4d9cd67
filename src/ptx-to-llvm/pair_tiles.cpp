// Computes the tiles that the matrix family deferred.
//
// RDNA3's matrix instruction makes 16 x 16 results and a tile is 16 x 8, so it takes two tiles with the same A at once.
// Most have such a partner. Half used, the instruction still beats fused multiply-adds, but not dot products of bytes.
//
// Assumes that registers are SSA values, that equal factors are one value, and that the whole warp executes each tile.
// Guarantees that no deferred tile is left.

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>

#include <map>

#include "ptx-to-llvm/matrix_tiles.h"
#include "ptx-to-llvm/passes.h"

namespace cuvee::translate {
namespace {

using llvm::Instruction;
using llvm::Value;
using ptx::Type;

// How far to look for a tile's partner. It bounds the time that the pass takes.
constexpr unsigned kWindow = 2048;

Value* has_bit(Builder& b, Value* number, unsigned bit) { return b.CreateIsNotNull(b.CreateAnd(number, bit)); }

// The instruction wants all of a line in one lane. Each lane gets the words of `quad`, for each step those of `second`
// if bit 3 of its number is set, and otherwise those of `first`.
Value* gather_lines(Builder& b, const Registers& first, const Registers& second, Value* quad, llvm::Type* element) {
  Warp warp(b);
  Value* lane = warp.lane_id();
  Value* is_odd = has_bit(b, lane, 1);
  Value* wants_second = has_bit(b, lane, 8);
  Value* line = llvm::PoisonValue::get(llvm::FixedVectorType::get(b.getInt32Ty(), 4 * first.size()));
  for (unsigned step = 0; step < first.size(); ++step) {
    // A shuffle reads one register. With the odd lanes' registers swapped, each shuffle has a word for everyone.
    Value* straight = b.CreateSelect(is_odd, second[step], first[step]);
    Value* crossed = b.CreateSelect(is_odd, first[step], second[step]);
    for (const unsigned word : {0, 2}) {
      Value* source = lane_at(b, quad, b.CreateOr(b.CreateZExt(wants_second, b.getInt32Ty()), word));
      Value* x = warp.shuffle(straight, source);
      Value* y = warp.shuffle(crossed, b.CreateXor(source, 1));
      line = b.CreateInsertElement(line, b.CreateSelect(wants_second, y, x), 4 * step + word);
      line = b.CreateInsertElement(line, b.CreateSelect(wants_second, x, y), 4 * step + word + 1);
    }
  }
  return b.CreateBitCast(line,
                         llvm::FixedVectorType::get(element, 128 * first.size() / element->getScalarSizeInBits()));
}

// Register i of lane 16h + c of the instruction's result is row 2i + h and column c. Its rows and columns are given to
// it in such an order that lane 16h + 4q + t gets column 2t + q % 2 of tile q / 2, and in register i = 4u + p row
// 8u + 4h + p. That is the tiles' layout but for q and p having changed places, which takes no shuffle through LDS.
Value* multiply_pair(Builder& b, const Tile& left, const Tile& right, Value* addend) {
  Value* lane = Warp(b).lane_id();
  Value* row = b.CreateOr(b.CreateShl(b.CreateAnd(lane, 1), 2), b.CreateAnd(b.CreateLShr(lane, 1), 3));
  Value* column = b.CreateOr(b.CreateShl(b.CreateAnd(lane, 3), 1), b.CreateAnd(b.CreateLShr(lane, 2), 1));
  Registers upper, lower;
  for (const auto& [index, word] : llvm::enumerate(left.a)) (index % 2 == 0 ? upper : lower).push_back(word);

  const bool is_integer = ptx::is_integer(left.a_type);
  llvm::Type* element = is_integer ? b.getInt32Ty() : left.a_type == Type::f16 ? b.getHalfTy() : b.getInt16Ty();
  Value* rows = gather_lines(b, upper, lower, row, element);
  Value* columns = gather_lines(b, left.b, right.b, column, element);
  if (is_integer) {
    return b.CreateIntrinsic(addend->getType(), llvm::Intrinsic::amdgcn_wmma_i32_16x16x16_iu8,
                             {b.getInt1(ptx::is_signed(left.a_type)), rows, b.getInt1(ptx::is_signed(left.b_type)),
                              columns, addend, b.getFalse()});
  }
  const auto id = left.a_type == Type::f16 ? llvm::Intrinsic::amdgcn_wmma_f32_16x16x16_f16
                                           : llvm::Intrinsic::amdgcn_wmma_f32_16x16x16_bf16;
  return b.CreateIntrinsic(addend->getType(), id, {rows, columns, addend});
}

// Swaps q and p, which leads from either layout to the other.
void swap_layout(Builder& b, Registers& values) {
  if (llvm::all_equal(values) && llvm::isa<llvm::Constant>(values[0])) return;
  Warp warp(b);
  for (const unsigned bit : {1, 2}) {
    Value* is_set = has_bit(b, warp.lane_id(), 4 * bit);
    for (unsigned index = 0; index < values.size(); ++index) {
      if ((index & bit) != 0) continue;
      Value* low = values[index];
      Value* high = values[index | bit];
      values[index] = b.CreateSelect(is_set, warp.shuffle_xor(high, 4 * bit), low);
      values[index | bit] = b.CreateSelect(is_set, high, warp.shuffle_xor(low, 4 * bit));
    }
  }
}

// Of two tiles' accumulators, in the order (u, tile, column).
Registers interleave(const Registers& left, const Registers& right) {
  return {left[0], left[1], right[0], right[1], left[2], left[3], right[2], right[3]};
}

// Each use of a deferred tile takes one element of it.
void replace(Instruction& tile, llvm::ArrayRef<Value*> d) {
  for (llvm::User* user : llvm::make_early_inc_range(tile.users())) {
    auto* element = llvm::cast<llvm::ExtractValueInst>(user);
    element->replaceAllUsesWith(d[element->getIndices()[0]]);
    element->eraseFromParent();
  }
  tile.eraseFromParent();
}

bool can_move(Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  if (call != nullptr && call->isConvergent()) return deferred_tile(instruction).has_value();
  return !instruction.isTerminator() && !instruction.mayReadFromMemory() && !instruction.mayHaveSideEffects();
}

// Finds the next tile with the same A, and moves what depends on `first` behind it.
Instruction* bring_to_partner(Instruction& first) {
  const Tile tile = *deferred_tile(first);
  llvm::SmallSetVector<Value*, 32> dependents;
  dependents.insert(&first);
  Instruction* next = first.getNextNode();
  for (unsigned distance = 0; next != nullptr && distance < kWindow; ++distance, next = next->getNextNode()) {
    if (llvm::any_of(next->operands(), [&](Value* operand) { return dependents.contains(operand); })) {
      if (!can_move(*next)) return nullptr;
      dependents.insert(next);
      continue;
    }
    const std::optional<Tile> other = deferred_tile(*next);
    if (!other || other->a != tile.a || other->a_type != tile.a_type || other->b_type != tile.b_type) continue;
    for (Value* dependent : llvm::reverse(dependents)) llvm::cast<Instruction>(dependent)->moveAfter(next);
    return next;
  }
  return nullptr;
}

class Pairing {
 public:
  // `first` comes just before `second`.
  void combine(Instruction* first, Instruction* second) {
    Builder b(first);
    Tile left = *deferred_tile(*first), right = *deferred_tile(*second);
    // The same two B in the same order are gathered only once.
    if (const unsigned rank = rank_of(left); rank > rank_of(right)) {
      std::swap(left, right);
      std::swap(first, second);
    }

    const Product product = compute(b, left, right);
    results_[interleave(product.left, product.right)] = product.in_own_layout;
    replace(*first, product.left);
    replace(*second, product.right);
  }

  void compute_alone(Instruction& instruction, const GpuTarget& target) {
    Builder b(&instruction);
    const Tile tile = *deferred_tile(instruction);
    if (ptx::is_integer(tile.a_type)) return replace(instruction, multiply_in_lanes(b, target, tile));
    const Product product = compute(b, tile, tile);
    results_[interleave(product.left, product.left)] = product.in_own_layout;
    replace(instruction, product.left);
  }

 private:
  struct Product {
    Registers left, right;
    Value* in_own_layout;
  };

  Product compute(Builder& b, const Tile& left, const Tile& right) {
    Value* result = multiply_pair(b, left, right, in_own_layout(b, interleave(left.c, right.c)));
    Registers d;
    for (uint64_t index = 0; index < 8; ++index) d.push_back(b.CreateExtractElement(result, index));
    swap_layout(b, d);
    return {{d[0], d[1], d[4], d[5]}, {d[2], d[3], d[6], d[7]}, result};
  }

  unsigned rank_of(const Tile& tile) { return ranks_.try_emplace(tile.b[0], ranks_.size()).first->second; }

  // Along K, one pair's result is the next one's addend, and stays as it is.
  Value* in_own_layout(Builder& b, Registers c) {
    if (const auto known = results_.find(c); known != results_.end()) return known->second;
    swap_layout(b, c);
    Value* vector = llvm::PoisonValue::get(llvm::FixedVectorType::get(c[0]->getType(), c.size()));
    for (const auto& [index, element] : llvm::enumerate(c)) vector = b.CreateInsertElement(vector, element, index);
    return vector;
  }

  llvm::DenseMap<Value*, unsigned> ranks_;
  std::map<Registers, Value*> results_;
};

std::vector<llvm::WeakVH> deferred_tiles(llvm::Function& function) {
  std::vector<llvm::WeakVH> tiles;
  for (Instruction& instruction : llvm::instructions(function)) {
    if (deferred_tile(instruction)) tiles.emplace_back(&instruction);
  }
  return tiles;
}

}  // namespace

bool has_deferred_tiles(llvm::Function& function) { return !deferred_tiles(function).empty(); }

void pair_tiles(llvm::Function& function, const GpuTarget& target) {
  Pairing pairing;
  for (Value* tile : deferred_tiles(function)) {
    if (tile == nullptr) continue;
    auto* moved = llvm::cast<Instruction>(tile);
    if (Instruction* partner = bring_to_partner(*moved)) pairing.combine(partner, moved);
  }
  for (Value* tile : deferred_tiles(function)) pairing.compute_alone(*llvm::cast<Instruction>(tile), target);
}

}  // namespace cuvee::translate
