// Computes the tiles that the matrix family deferred.
//
// PTX spreads each line of a factor over a quad of lanes. A matrix unit wants another layout, and arithmetic in lanes
// wants whole lines. Moving registers between lanes for every instruction would cost more than the product. So factors
// are loaded from memory in the layout that is wanted (gatherer.h), and sums stay in the unit's layout (sums.h).
//
// Assumes SSA form, inferred address spaces, that equal factors are one value, and that the whole warp executes each
// tile and pick together. Guarantees that none of those is left.

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "ptx-to-llvm/integers.h"
#include "ptx-to-llvm/matrix/pair_tiles.h"
#include "ptx-to-llvm/matrix/sums.h"
#include "ptx-to-llvm/passes.h"

namespace cuvee::translate {
namespace {

using llvm::Instruction;
using llvm::Value;

// A step or two of a factor, in the layout in which it is wanted.
struct Factor {
  const FactorLayout* layout;
  std::array<Value*, 4> of_tiles;

  auto operator<=>(const Factor&) const = default;
};

// Gathers a basic block's factors in the order in which they are wanted, and keeps in registers those that are wanted
// again soonest.
class Factors {
 public:
  void announce(llvm::ArrayRef<Factor> together) {
    for (const Factor& factor : together) {
      const auto [last, is_new] = last_wanted_.try_emplace(factor, held_.size());
      if (!is_new) gaps_.push_back({std::exchange(last->second, held_.size()), held_.size(), factor.layout->registers});
      gap_before_.push_back(is_new ? std::nullopt : std::optional(gaps_.size() - 1));
    }
    held_.push_back(0);
  }

  void decide() {
    constexpr unsigned kMostHeld = 64;
    auto shortest_first = llvm::to_vector(llvm::make_pointer_range(gaps_));
    llvm::stable_sort(shortest_first, [](const Gap* x, const Gap* y) { return x->to - x->from < y->to - y->from; });
    for (Gap* gap : shortest_first) {
      const auto span = llvm::MutableArrayRef(held_).slice(gap->from, gap->to - gap->from);
      gap->is_kept = llvm::all_of(span, [&](unsigned held) { return held + gap->registers <= kMostHeld; });
      for (unsigned& held : span) held += gap->is_kept ? gap->registers : 0;
    }
  }

  // The registers of each, one after the other, for a product that fills `new_sums` more.
  Registers get(Gatherer& gatherer, llvm::ArrayRef<Factor> factors, unsigned new_sums, Instruction* at,
                Gatherer::Use use) {
    Registers all;
    bool has_fence = false;
    for (const Factor& factor : factors) {
      const std::optional<std::size_t> gap = gap_before_[next_++];
      Registers& registers = gathered_[factor];
      if (gap && !gaps_[*gap].is_kept) {
        // Without a fence, LLVM would see that it has loaded these before.
        Builder builder(at);
        if (!std::exchange(has_fence, true)) Warp(builder).synchronize();
        registers.clear();
      }
      fresh_ += factor.layout->registers - registers.size();
      while (registers.size() < factor.layout->registers) {
        registers.push_back(gatherer.gather(factor.layout->picks(factor.of_tiles, registers.size()), at, use));
      }
      all.append(registers);
    }
    // LLVM's scheduler starts every load and product that it can see, and then runs out of registers. Between two of
    // these marks it sees some products, and the loads for the next.
    constexpr unsigned kFreshPerRegion = 32;
    if (fresh_ += new_sums; fresh_ >= kFreshPerRegion) {
      Builder builder(at);
      // It is no reason to keep neighbouring loads apart.
      builder.CreateIntrinsic(llvm::Intrinsic::amdgcn_sched_barrier, {builder.getInt32(0)})
          ->setOnlyAccessesInaccessibleMemory();
      fresh_ = 0;
    }
    return all;
  }

 private:
  struct Gap {
    std::size_t from, to;
    unsigned registers;
    bool is_kept = false;
  };

  std::map<Factor, std::size_t> last_wanted_;
  std::vector<Gap> gaps_;
  std::vector<std::optional<std::size_t>> gap_before_;
  std::vector<unsigned> held_;
  std::size_t next_ = 0;
  unsigned fresh_ = 0;
  std::map<Factor, Registers> gathered_;
};

using FactorList = llvm::SmallVector<Factor>;

// The rows of all steps, and then the columns.
FactorList factors_for_unit(const TileUnit& unit, const Tile& tile) {
  FactorList factors;
  const unsigned steps = tile.steps();
  FactorList columns;
  for (unsigned first = 0; first < steps; first += unit.rows.steps) {
    const unsigned last = first + unit.rows.steps - 1, right = (tile.width - 1) * steps;
    factors.push_back({&unit.rows, {tile.a[2 * first], tile.a[2 * first + 1], tile.a[2 * last], tile.a[2 * last + 1]}});
    columns.push_back({&unit.columns, {tile.b[first], tile.b[right + first], tile.b[last], tile.b[right + last]}});
  }
  factors.append(columns);
  return factors;
}

FactorList factors_for_lanes(const Tile& tile, unsigned step) {
  FactorList factors;
  for (Value* word : llvm::ArrayRef(tile.a).slice(step * tile.row_groups(), tile.row_groups())) {
    factors.push_back({&kRowInLane, {word}});
  }
  factors.push_back({&kColumnsInLane, {tile.b[step]}});
  return factors;
}

unsigned new_sums(const Tile& tile) { return llvm::count_if(tile.c, llvm::IsaPred<llvm::Constant>); }

// A run goes step by step, so that only one step of its factors is in registers at a time.
void for_each_step(llvm::ArrayRef<Tile> run, llvm::function_ref<void(std::size_t, unsigned)> visit) {
  for (unsigned step = 0; llvm::any_of(run, [&](const Tile& tile) { return step < tile.steps(); }); ++step) {
    for (const auto& [index, tile] : llvm::enumerate(run)) {
      if (step < tile.steps()) visit(index, step);
    }
  }
}

// Quantised products multiply each sum of a few bytes by a scale of one byte. The GPU multiplies 24 bits four times as
// fast as 32, if LLVM can see that both factors fit.
void narrow_scaled_sums(Instruction& call) {
  constexpr unsigned kBits = 24;
  constexpr unsigned kMostSteps = 8;  // each adds less than 16 * 2^16
  const Tile tile = deferred_tile(call);
  const auto is_zero = [](Value* sum) {
    return llvm::isa<llvm::Constant>(sum) && llvm::cast<llvm::Constant>(sum)->isNullValue();
  };
  if (!ptx::is_integer(tile.a_type) || tile.steps() > kMostSteps || !llvm::all_of(tile.c, is_zero)) return;
  for (Value* sum : results_of(call)) {
    for (llvm::Use* use : llvm::to_vector(llvm::make_pointer_range(sum->uses()))) {
      auto* product = llvm::cast<Instruction>(use->getUser());
      if (product->getOpcode() != Instruction::Mul ||
          llvm::ComputeMaxSignificantBits(product->getOperand(1 - use->getOperandNo()), call.getDataLayout()) > kBits) {
        continue;
      }
      Builder builder(product);
      use->set(extract_field(builder, sum, 0, kBits, true));
    }
  }
}

class Multiplier {
 public:
  Multiplier(llvm::Function& function, const GpuTarget& target, const WholeWarps& whole,
             llvm::ArrayRef<Instruction*> products)
      : target_(target), whole_(whole), sums_(products, whole_), gatherer_(function, whole_) {}

  void run(llvm::Function& function, const std::vector<Run>& runs) {
    for (const Run& run : runs) runs_[run.back()] = &run;
    // The blocks are listed before anything is added to them.
    std::vector<std::vector<Instruction*>> blocks;
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&function)) {
      llvm::append_range(blocks.emplace_back(), llvm::make_pointer_range(*block));
    }
    for (const std::vector<Instruction*>& block : blocks) visit(block);
    sums_.complete_phis(gatherer_);
    gatherer_.finish();
    for (const auto& [pick, value] : picks_) pick->replaceAllUsesWith(value);
    for (const auto& [tile, d] : done_in_lanes_) replace_tile(*tile, d);
    sums_.finish(gatherer_, function);
  }

 private:
  const TileUnit* unit_for(Instruction& instruction) const {
    if (!is_deferred_tile(instruction)) return nullptr;
    const Tile tile = deferred_tile(instruction);
    return suits_matrix_unit(target_, tile) ? find_matrix_unit(target_, tile) : nullptr;
  }

  llvm::SmallVector<Tile, 1> run_ending_at(Instruction& instruction) const {
    const Run* run = runs_.lookup(&instruction);
    if (run == nullptr) return {};
    return llvm::map_to_vector<1>(*run, [](Instruction* call) { return deferred_tile(*call); });
  }

  void visit(llvm::ArrayRef<Instruction*> block) {
    Factors factors;
    for (Instruction* instruction : block) {
      if (const TileUnit* unit = unit_for(*instruction)) {
        factors.announce(factors_for_unit(*unit, deferred_tile(*instruction)));
      }
      const auto run = run_ending_at(*instruction);
      for_each_step(run,
                    [&](std::size_t tile, unsigned step) { factors.announce(factors_for_lanes(run[tile], step)); });
    }
    factors.decide();

    for (Instruction* instruction : block) {
      if (const TileUnit* unit = unit_for(*instruction)) {
        multiply_in_unit(*unit, *instruction, factors);
      } else if (runs_.contains(instruction)) {
        multiply_in_lanes(*instruction, factors);
      } else if (is_deferred_pick(*instruction)) {
        picks_.emplace_back(instruction, gatherer_.expand_pick(*instruction));
      } else {
        sums_.visit(gatherer_, *instruction);
      }
    }
  }

  // PTX asks for at least the precision of halves. Those that only the next product sees need not be rounded.
  Registers unrounded(const Tile& tile, const Instruction& at, bool is_in_unit) const {
    const auto* first = llvm::dyn_cast<llvm::ExtractValueInst>(tile.c[0]);
    if (!tile.sums_halves || first == nullptr || first->getParent() != at.getParent()) return {};
    const Value* source = first->getAggregateOperand();
    for (const auto& [index, word] : llvm::enumerate(tile.c)) {
      const auto* part = llvm::dyn_cast<llvm::ExtractValueInst>(word);
      if (part == nullptr || part->getAggregateOperand() != source || part->getIndices()[0] != index ||
          !part->hasOneUse())
        return {};
    }
    const Registers floats = unrounded_.lookup({source, is_in_unit});
    return floats.size() == 2 * tile.c.size() ? floats : Registers();
  }

  void multiply_in_unit(const TileUnit& unit, Instruction& call, Factors& factors) {
    const Tile tile = deferred_tile(call);
    const Registers words =
        factors.get(gatherer_, factors_for_unit(unit, tile), new_sums(tile), &call, Gatherer::Use::share);
    Builder builder(&call);
    Registers sums = unrounded(tile, call, true);
    if (sums.empty()) {
      sums = sums_.in_unit_layout(gatherer_, tile.c, sum_layout(tile, whole_), &call);
      if (tile.sums_halves) sums = unpack_halves(builder, sums);
    }
    sums.resize(8, llvm::PoisonValue::get(sums[0]->getType()));
    const unsigned rows = tile.steps() / unit.rows.steps * unit.rows.registers;
    sums = unit.multiply(builder, target_, tile, llvm::ArrayRef(words).take_front(rows),
                         llvm::ArrayRef(words).drop_front(rows), sums);
    sums.resize(4 * tile.width);
    if (tile.sums_halves) unrounded_[{&call, true}] = sums;
    sums_.set(call, tile.sums_halves ? pack_halves(builder, sums) : sums);
  }

  void multiply_in_lanes(Instruction& last, Factors& factors) {
    const auto run = run_ending_at(last);
    Builder builder(&last);
    llvm::SmallVector<Registers, 1> sums;
    for (const Tile& tile : run) {
      sums.push_back(unrounded(tile, last, false));
      if (sums.back().empty()) sums.back() = tile.sums_halves ? unpack_halves(builder, tile.c) : tile.c;
    }
    for_each_step(run, [&](std::size_t tile, unsigned step) {
      const Registers words = factors.get(gatherer_, factors_for_lanes(run[tile], step),
                                          step == 0 ? new_sums(run[tile]) : 0, &last, Gatherer::Use::copy);
      add_step_in_lanes(builder, target_, run[tile], llvm::ArrayRef(words).drop_back(kColumnsInLane.registers),
                        llvm::ArrayRef(words).take_back(kColumnsInLane.registers), sums[tile]);
    });
    for (const auto& [call, tile, d] : llvm::zip_equal(*runs_.at(&last), run, sums)) {
      if (tile.sums_halves) unrounded_[{call, false}] = d;
      done_in_lanes_.emplace_back(call, tile.sums_halves ? pack_halves(builder, d) : d);
    }
  }

  const GpuTarget& target_;
  const WholeWarps& whole_;
  Sums sums_;
  Gatherer gatherer_;
  llvm::DenseMap<Instruction*, const Run*> runs_;
  llvm::DenseMap<llvm::PointerIntPair<const Value*, 1, bool>, Registers> unrounded_;

  // Nothing is replaced until the end, because the analyses know only the old values.
  std::vector<std::pair<Instruction*, llvm::WeakTrackingVH>> picks_;
  std::vector<std::pair<Instruction*, Registers>> done_in_lanes_;
};

}  // namespace

bool has_deferred_tiles(llvm::Function& function) { return llvm::any_of(llvm::instructions(function), is_deferred); }

void multiply_tiles(llvm::Function& function, GpuTarget target) {
  llvm::EliminateUnreachableBlocks(function);
  llvm::SplitAllCriticalEdges(function);
  std::optional<WholeWarps> whole;
  if (needs_whole_waves(target)) {
    whole.emplace(function, 2 * Warp::kSize);
    const auto is_apart = [&](const llvm::BasicBlock& block) {
      return !whole->execute(&block) && llvm::any_of(block, is_deferred);
    };
    if (llvm::any_of(function, is_apart)) target.matrix_unit = MatrixUnit::none;
  }
  if (!needs_whole_waves(target)) whole.emplace(function, Warp::kSize);
  for (Instruction& instruction : llvm::instructions(function)) {
    if (is_deferred_tile(instruction)) narrow_scaled_sums(instruction);
  }
  pair_tiles(function, target);
  const std::vector<Run> runs = form_runs(function, target);
  std::vector<Instruction*> products;
  for (Instruction& instruction : llvm::instructions(function)) {
    if (is_deferred_tile(instruction) && suits_matrix_unit(target, deferred_tile(instruction))) {
      products.push_back(&instruction);
    }
  }
  Multiplier(function, target, *whole, products).run(function, runs);
}

}  // namespace cuvee::translate
