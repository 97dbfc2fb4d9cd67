#pragma once

#include <map>

#include "ptx-to-llvm/matrix/lane_forms.h"
#include "ptx-to-llvm/matrix/tiles.h"
#include "ptx-to-llvm/matrix/writes.h"

namespace cuvee::translate {

// For each lane, a value and the lane from which it wants it. The values have one type.
struct Picks {
  std::array<llvm::Value*, kTableLanes> values{};
  LaneTable lanes{};

  // `pick(lane)` gives a pair of the two.
  template <class Pick>
  static Picks from(Pick pick) {
    Picks picks;
    for (unsigned lane = 0; lane < kTableLanes; ++lane) std::tie(picks.values[lane], picks.lanes[lane]) = pick(lane);
    return picks;
  }

  Registers distinct_values() const;
  unsigned moving_bits() const;  // in which the lanes that are picked from differ
  auto operator<=>(const Picks&) const = default;
};

// Gives each lane what it picks, by the cheapest way that is certain: it computes the value as the other lane did, or
// loads it from where the other lane did, and only otherwise takes it with a shuffle.
//
// Code goes before `at`, which the whole warp executes and which the function had from the start. It may also go
// earlier: out of a loop, or in front of a write to memory.
class Gatherer {
 public:
  enum class Use {
    address,  // computed again if that takes the shuffle out of a loop
    term,     // the lanes get as many registers as they had, so arithmetic costs them what it did
    share,    // they get up to twice as many
    copy,     // they get several times as many, which is worth it only just before the use, and with no arithmetic
  };

  Gatherer(llvm::Function& function, const WholeWarps& whole);

  llvm::Value* gather(const Picks& picks, llvm::Instruction* at, Use use);

  // With a shuffle, at the builder's place. The values may be new.
  llvm::Value* exchange(Builder& builder, const Picks& picks);

  llvm::Value* gather_pointer(const Picks& picks, llvm::Instruction* at);

  // What a deferred pick stands for.
  llvm::Value* expand_pick(llvm::Instruction& pick);

  // Call it once, after the last gather.
  void finish() { writes_.add_fences(); }

 private:
  // In each lane, `offsets` bytes past a root.
  struct Address {
    Picks root;
    LaneTable offsets{};
  };
  struct Reload {
    Address address;
    llvm::LoadInst* model;
    llvm::Instruction* place;
    llvm::Align alignment;
  };
  enum class Way { shuffle, own, each_value, table, through_pick, operands };
  struct Plan {
    Way way;
    unsigned cost;  // 0 without a shuffle, and otherwise one more than the number of loops around the costliest
  };

  LaneForms& forms_for(const llvm::Type* type);
  bool is_own(const Picks& picks);
  Picks simplify(Picks picks);
  bool comes_first(const llvm::Instruction* first, const llvm::Instruction* second) const;

  llvm::Value* table(const LaneTable& entries, llvm::Type* type);
  llvm::Value* is_among(std::uint64_t lanes);
  llvm::Value* choose(Builder& builder, const Picks& picks);
  llvm::Value* shuffle(Builder& builder, llvm::Value* value, const LaneTable& lanes);
  llvm::Value* shuffle_early(const Picks& picks, llvm::Instruction* at, Use use);
  llvm::BasicBlock* earliest_block(const Picks& picks, llvm::BasicBlock* last) const;
  bool may_hold_across_loop(const llvm::Instruction* place, const llvm::Instruction* at) const;

  Plan plan(const Picks& picks, llvm::BasicBlock* block, unsigned depth);
  llvm::Value* compute(const Picks& picks, llvm::Instruction* at);

  llvm::Value* find_neighbour(LaneForms& forms, llvm::Value* root, const llvm::Instruction* at);
  std::optional<Address> resolve(const Picks& pointers, const LaneTable& offsets, const llvm::Instruction* at);
  llvm::Value* pointer_to(const Address& address, llvm::Type* type, llvm::Instruction* at);
  std::optional<Reload> find_reload(const Picks& picks, llvm::Instruction* at);
  bool comes_from_memory(const Picks& picks, llvm::Instruction* at, Use use, int& effort);
  llvm::Value* reload(const Picks& picks, llvm::Instruction* at);

  const WholeWarps& whole_;
  LaneForms narrow_, wide_;
  Writes writes_;
  Builder entry_;
  llvm::Value* lane_;
  unsigned held_across_loops_ = 0;

  std::map<std::pair<LaneTable, llvm::Type*>, llvm::Value*> tables_;
  std::map<std::uint64_t, llvm::Value*> lane_sets_;
  std::map<std::tuple<const LaneForms*, unsigned, llvm::Type*, LaneTable>, Registers> roots_;
  std::map<std::pair<Picks, llvm::BasicBlock*>, Plan> plans_;
  std::multimap<Picks, std::pair<llvm::Instruction*, llvm::Value*>> computed_;  // with what it comes before
};

// The same instruction's `index`th operands.
Picks operand_picks(const Picks& picks, unsigned index);

// Whether one instruction could do the work of them all: they are alike, and each lane's result is a function of its
// own operands.
bool are_alike(llvm::ArrayRef<llvm::Value*> values);

// That instruction, with the first one's operands.
llvm::Instruction* clone_alike(llvm::ArrayRef<llvm::Value*> values);

// Whether the entries are a constant plus a multiple of each bit of the lane's number, in `bits` bits.
bool is_linear(const LaneTable& table, unsigned bits);

}  // namespace cuvee::translate
