#include "ptx-to-llvm/matrix/pair_tiles.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>

#include "ptx-to-llvm/matrix/units.h"

namespace cuvee::translate {
namespace {

using llvm::Instruction;
using llvm::Value;
using Dependents = llvm::SmallSetVector<Instruction*, 32>;

// How far to look for a tile's partner. It bounds the time that the pass takes.
constexpr unsigned kWindow = 2048;

bool depends_on(Instruction& instruction, const Dependents& others) {
  return llvm::any_of(instruction.operand_values(),
                      [&](Value* operand) { return others.contains(llvm::dyn_cast<Instruction>(operand)); });
}

bool can_move(Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  if (call != nullptr && call->isConvergent()) return is_deferred_tile(instruction);
  return !instruction.isTerminator() && !instruction.mayReadFromMemory() && !instruction.mayHaveSideEffects();
}

bool are_partners(const Tile& x, const Tile& y) {
  return x.a == y.a && x.a_type == y.a_type && x.b_type == y.b_type && x.sums_halves == y.sums_halves &&
         x.width == y.width && x.steps() == y.steps();
}

// Finds the next tile with the same A, and moves what depends on `first` behind it.
Instruction* bring_to_partner(Instruction& first) {
  const Tile tile = deferred_tile(first);
  Dependents dependents;
  dependents.insert(&first);
  Instruction* next = first.getNextNode();
  for (unsigned distance = 0; next != nullptr && distance < kWindow; ++distance, next = next->getNextNode()) {
    if (depends_on(*next, dependents)) {
      if (!can_move(*next)) return nullptr;
      dependents.insert(next);
    } else if (is_deferred_tile(*next) && are_partners(tile, deferred_tile(*next))) {
      for (Instruction* dependent : llvm::reverse(dependents)) dependent->moveAfter(next);
      return next;
    }
  }
  return nullptr;
}

void erase_tile(Instruction& call, llvm::ArrayRef<Value*> d) {
  replace_tile(call, d);
  while (!call.use_empty()) call.user_back()->eraseFromParent();
  call.eraseFromParent();
}

}  // namespace

void pair_tiles(llvm::Function& function, const GpuTarget& target) {
  std::vector<llvm::WeakVH> tiles;
  for (Instruction& instruction : llvm::instructions(function)) {
    if (is_deferred_tile(instruction) && find_matrix_unit(target, deferred_tile(instruction)) != nullptr) {
      tiles.emplace_back(&instruction);
    }
  }
  // Programs go back and forth over their B. The same two in the same order are gathered only once, and their sums
  // meet the same way round in the next step.
  llvm::DenseMap<Value*, unsigned> ranks;
  const auto rank_of = [&](Instruction* tile) {
    return ranks.try_emplace(deferred_tile(*tile).b[0], ranks.size()).first->second;
  };
  for (Value* tile : tiles) {
    auto* left = llvm::cast_if_present<Instruction>(tile);
    Instruction* right = left != nullptr ? bring_to_partner(*left) : nullptr;
    if (right == nullptr) continue;
    Builder builder(right);
    if (const unsigned rank = rank_of(left); rank > rank_of(right)) std::swap(left, right);
    Tile pair = deferred_tile(*left);
    pair.b.append(deferred_tile(*right).b);
    pair.c.append(deferred_tile(*right).c);
    pair.width = 2;
    const Registers d = defer_tile(builder, pair);
    erase_tile(*left, llvm::ArrayRef(d).take_front(d.size() / 2));
    erase_tile(*right, llvm::ArrayRef(d).take_back(d.size() / 2));
  }
}

bool suits_matrix_unit(const GpuTarget& target, const Tile& tile) {
  return find_matrix_unit(target, tile) != nullptr &&
         (tile.width == 2 || !ptx::is_integer(tile.a_type) || target.matrix_unit != MatrixUnit::rdna3_wmma);
}

std::vector<Run> form_runs(llvm::Function& function, const GpuTarget& target) {
  std::vector<Run> runs;
  Run run;
  Dependents results;
  const auto end_run = [&] {
    if (run.empty()) return;
    for (Instruction* result : llvm::reverse(results)) {
      if (!is_deferred_tile(*result)) result->moveAfter(run.back());
    }
    results.clear();
    runs.push_back(std::exchange(run, {}));
  };
  for (Instruction& instruction : llvm::instructions(function)) {
    if (depends_on(instruction, results) && llvm::isa<llvm::ExtractValueInst, llvm::BitCastInst>(instruction)) {
      results.insert(&instruction);
    } else if (depends_on(instruction, results) || instruction.isTerminator() || may_change(instruction, kShared)) {
      end_run();
    }
    if (is_deferred_tile(instruction) && !suits_matrix_unit(target, deferred_tile(instruction))) {
      run.push_back(&instruction);
      results.insert(&instruction);
    }
  }
  return runs;
}

}  // namespace cuvee::translate
