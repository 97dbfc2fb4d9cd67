// Shuffles, and arithmetic that takes their place. gatherer_memory.cpp has the loads.

#include "ptx-to-llvm/matrix/gatherer.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>

#include <bit>

#include "ptx-to-llvm/pair_warps.h"

namespace cuvee::translate {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::Value;
using std::uint64_t;

constexpr unsigned kLaneBits = std::countr_zero(kTableLanes);

// How many registers may be filled before a loop, to save filling them in each round.
constexpr unsigned kMostHeldAcrossLoops = 64;

template <class Test>
uint64_t lanes_where(Test test) {
  uint64_t lanes = 0;
  for (unsigned lane = 0; lane < kTableLanes; ++lane) lanes |= test(lane) ? uint64_t{1} << lane : 0;
  return lanes;
}

Picks with_value(Picks picks, Value* value) {
  picks.values.fill(value);
  return picks;
}

Picks with_each_value(const Picks& picks, llvm::function_ref<Value*(Value*)> change) {
  Picks changed = picks;
  for (Value* value : picks.distinct_values()) {
    Value* replacement = change(value);
    for (unsigned lane = 0; lane < kTableLanes; ++lane) {
      if (picks.values[lane] == value) changed.values[lane] = replacement;
    }
  }
  return changed;
}

Picks through_pick(const Picks& picks, const LaneTable& sources) {
  return Picks::from([&](unsigned lane) {
    return std::pair(llvm::cast<Instruction>(picks.values[lane])->getOperand(0), sources[picks.lanes[lane]]);
  });
}

}  // namespace

Registers Picks::distinct_values() const {
  Registers distinct;
  for (Value* value : values) {
    if (!llvm::is_contained(distinct, value)) distinct.push_back(value);
  }
  return distinct;
}

unsigned Picks::moving_bits() const {
  unsigned bits = 0;
  for (const uint64_t lane : lanes) bits |= lane ^ lanes[0];
  return bits;
}

Picks operand_picks(const Picks& picks, unsigned index) {
  Picks operands = picks;
  for (Value*& value : operands.values) value = llvm::cast<Instruction>(value)->getOperand(index);
  return operands;
}

bool are_alike(llvm::ArrayRef<Value*> values) {
  const auto* model = llvm::dyn_cast<Instruction>(values[0]);
  if (model == nullptr || llvm::isa<llvm::PHINode, llvm::ExtractValueInst>(model) || model->getType()->isStructTy() ||
      model->mayReadOrWriteMemory() || !llvm::isSafeToSpeculativelyExecute(model)) {
    return false;
  }
  const auto* call = llvm::dyn_cast<llvm::CallInst>(model);
  // Of the GPU's own intrinsics, some tell of the lane that asks.
  if (call != nullptr && call->getCalledFunction()->isTargetIntrinsic()) return false;
  // Only plain arithmetic can take a constant that differs between lanes.
  const bool takes_any_operands = llvm::isa<llvm::BinaryOperator, llvm::CmpInst, llvm::SelectInst>(model);
  return llvm::all_of(values.drop_front(), [&](const Value* value) {
    const auto* other = llvm::dyn_cast<Instruction>(value);
    if (other == nullptr || !other->isSameOperationAs(model)) return false;
    return takes_any_operands ||
           llvm::all_of(llvm::zip_equal(model->operand_values(), other->operand_values()), [](const auto& pair) {
             const auto [first, second] = pair;
             return first == second || !llvm::isa<llvm::Constant>(first);
           });
  });
}

Instruction* clone_alike(llvm::ArrayRef<Value*> values) {
  Instruction* clone = llvm::cast<Instruction>(values[0])->clone();
  for (const Value* other : values.drop_front()) clone->andIRFlags(other);
  return clone;
}

bool is_linear(const LaneTable& table, unsigned bits) {
  return lanes_where([&](unsigned lane) {
           const unsigned rest = lane & (lane - 1);
           const uint64_t error = table[lane] - table[rest] - table[lane ^ rest] + table[0];
           return (error & llvm::maskTrailingOnes<uint64_t>(bits)) != 0;
         }) == 0;
}

Gatherer::Gatherer(llvm::Function& function, const WholeWarps& whole)
    : whole_(whole),
      narrow_(function, whole, 32),
      wide_(function, whole, 64),
      writes_(function),
      entry_(&function.getEntryBlock(), function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca()),
      lane_(whole.lanes() == Warp::kSize ? Warp(entry_).lane_id() : lane_in_whole_wave(entry_)) {
  // Tables go between these two, and so before anything else that is added.
  entry_.SetInsertPoint(llvm::cast<Instruction>(entry_.CreateFreeze(lane_)));
}

LaneForms& Gatherer::forms_for(const llvm::Type* type) {
  const bool is_wide = type->isPointerTy() ? pointer_bits(type->getPointerAddressSpace()) == 64 : type->isIntegerTy(64);
  return is_wide ? wide_ : narrow_;
}

bool Gatherer::is_own(const Picks& picks) {
  const LaneForms& forms = forms_for(picks.values[0]->getType());
  for (unsigned lane = 0; lane < whole_.lanes(); ++lane) {
    if (((picks.lanes[lane] ^ lane) & forms.varies(picks.values[lane])) != 0) return false;
  }
  return true;
}

// Picks that must give the same become equal.
Picks Gatherer::simplify(Picks picks) {
  unsigned varies = 0;
  for (const Value* value : picks.distinct_values()) varies |= forms_for(value->getType()).varies(value);
  for (uint64_t& lane : picks.lanes) lane &= varies % whole_.lanes();
  return picks;
}

// On every path. LLVM's own test would number the block again after each instruction that is added.
bool Gatherer::comes_first(const Instruction* first, const Instruction* second) const {
  if (first->getParent() == second->getParent()) return writes_.is_in_order(first, second);
  return whole_.dominators().dominates(first->getParent(), second->getParent());
}

Value* Gatherer::table(const LaneTable& entries, llvm::Type* type) {
  Value*& known = tables_[{entries, type}];
  if (known != nullptr) return known;
  const unsigned bits = type->getIntegerBitWidth();
  const uint64_t all = llvm::maskTrailingOnes<uint64_t>(bits);
  const auto number = [&](uint64_t value) { return llvm::ConstantInt::get(type, value & all); };
  if (!is_linear(entries, bits)) {
    known = number(0);
    for (unsigned bit = 0; bit < bits; ++bit) {
      const uint64_t lanes = lanes_where([&](unsigned lane) { return entries[lane] >> bit & 1; });
      if (lanes != 0)
        known = entry_.CreateOr(entry_.CreateSelect(is_among(lanes), number(1ULL << bit), number(0)), known);
    }
    return known;
  }
  known = number(entries[0]);
  const auto weight = [&](unsigned bit) { return (entries[1U << bit] - entries[0]) & all; };
  for (unsigned first = 0, count = 0; first < kLaneBits; first += count) {
    for (count = 1; first + count < kLaneBits && weight(first + count) == (weight(first) << count & all);) ++count;
    if (weight(first) == 0) continue;
    Value* field = entry_.CreateAnd(entry_.CreateLShr(lane_, first), (1U << count) - 1);
    known = entry_.CreateAdd(entry_.CreateMul(entry_.CreateZExtOrTrunc(field, type), number(weight(first))), known);
  }
  return known;
}

Value* Gatherer::is_among(uint64_t lanes) {
  Value*& known = lane_sets_[lanes];
  if (known != nullptr) return known;
  Value* mask = entry_.CreateTrunc(entry_.getInt64(lanes), entry_.getIntNTy(whole_.lanes()));
  return known = entry_.CreateIntrinsic(entry_.getInt1Ty(), llvm::Intrinsic::amdgcn_inverse_ballot, {mask});
}

// Each lane's own copy of the value that it picks.
Value* Gatherer::choose(Builder& builder, const Picks& picks) {
  Value* chosen = nullptr;
  for (Value* value : picks.distinct_values()) {
    const uint64_t lanes = lanes_where([&](unsigned lane) { return picks.values[lane] == value; });
    chosen = chosen == nullptr ? value : builder.CreateSelect(is_among(lanes), value, chosen);
  }
  return chosen;
}

Value* Gatherer::shuffle(Builder& builder, Value* value, const LaneTable& lanes) {
  if (llvm::isa<llvm::Constant>(value)) return value;
  if (llvm::Type* type = value->getType(); type->isPointerTy()) {
    Value* bits = builder.CreatePtrToInt(value, builder.getIntNTy(pointer_bits(type->getPointerAddressSpace())));
    return builder.CreateIntToPtr(shuffle(builder, bits, lanes), type);
  }
  if (lanes[0] < 4 && lanes == tabulate([&](unsigned lane) { return (lane % whole_.lanes() & ~3U) | lanes[0]; })) {
    return Warp(builder).broadcast_in_quad(value, lanes[0]);
  }
  Value* source = table(lanes, builder.getInt32Ty());
  return whole_.lanes() == Warp::kSize ? Warp(builder).shuffle(value, source)
                                       : Warp(builder).shuffle_in_whole_wave(value, source);
}

Value* Gatherer::exchange(Builder& builder, const Picks& picks) {
  const Registers values = picks.distinct_values();
  const unsigned moving = picks.moving_bits();
  if (values.size() != 2 || moving == whole_.lanes() - 1 || moving == 0) {
    return choose(builder, with_each_value(picks, [&](Value* value) { return shuffle(builder, value, picks.lanes); }));
  }
  // A shuffle reads one register. If half the lanes swap their two, each shuffle has something for everyone, and these
  // two shuffles also serve the picks from the other half of the lanes.
  const unsigned bit = 1U << std::countr_one(moving);
  const auto wants_second = [&](unsigned lane) { return picks.values[lane] == values[1]; };
  Value* swaps = is_among(lanes_where([&](unsigned lane) { return lane & bit; }));
  Value* moved[2];
  for (const unsigned crossed : {0, 1}) {
    const LaneTable sources = tabulate(
        [&](unsigned lane) { return (picks.lanes[lane] & ~bit) | (wants_second(lane) != (crossed != 0) ? bit : 0); });
    moved[crossed] = shuffle(builder, builder.CreateSelect(swaps, values[1 - crossed], values[crossed]), sources);
  }
  if ((picks.lanes[0] & bit) != 0) std::swap(moved[0], moved[1]);
  return builder.CreateSelect(is_among(lanes_where(wants_second)), moved[1], moved[0]);
}

BasicBlock* Gatherer::earliest_block(const Picks& picks, BasicBlock* last) const {
  const BasicBlock* first = &last->getParent()->getEntryBlock();
  for (const Value* value : picks.distinct_values()) {
    const auto* instruction = llvm::dyn_cast<Instruction>(value);
    if (instruction != nullptr && whole_.dominators().dominates(first, instruction->getParent())) {
      first = instruction->getParent();
    }
  }
  return whole_.coolest_between(first, last);
}

bool Gatherer::may_hold_across_loop(const Instruction* place, const Instruction* at) const {
  return whole_.loop_depth(place->getParent()) >= whole_.loop_depth(at->getParent()) ||
         held_across_loops_ < kMostHeldAcrossLoops;
}

Value* Gatherer::shuffle_early(const Picks& picks, Instruction* at, Use use) {
  Instruction* place = earliest_block(picks, at->getParent())->getTerminator();
  const bool moves = place->getParent() != at->getParent() &&
                     (use == Use::address || (use != Use::copy && may_hold_across_loop(place, at)));
  if (moves && use != Use::address) ++held_across_loops_;
  Builder builder(moves ? place : at);
  return exchange(builder, picks);
}

Gatherer::Plan Gatherer::plan(const Picks& picks, BasicBlock* block, unsigned depth) {
  constexpr unsigned kMaxDepth = 24;
  if (is_own(picks)) return {Way::own, 0};
  if (const auto known = plans_.find({picks, block}); known != plans_.end()) return known->second;

  Plan best = {Way::shuffle, 1 + whole_.loop_depth(earliest_block(picks, block))};
  const auto consider = [&](Way way, llvm::ArrayRef<Picks> parts) {
    if (best.cost == 0 || depth > kMaxDepth) return;
    unsigned cost = 0;
    for (const Picks& part : parts) {
      if (cost < best.cost) cost = std::max(cost, plan(simplify(part), block, depth + 1).cost);
    }
    if (cost < best.cost) best = {way, cost};
  };
  const Registers values = picks.distinct_values();
  const LaneForm form = forms_for(values[0]->getType()).of(values[0]);
  llvm::SmallVector<Picks, 2> parts;
  if (values.size() > 1) {
    for (Value* value : values) parts.push_back(with_value(picks, value));
    consider(Way::each_value, parts);
    return plans_[{picks, block}] = best;
  }

  const auto* instruction = llvm::dyn_cast<Instruction>(values[0]);
  const bool is_all_known =
      form.bits != 0 && form.bits == block->getDataLayout().getTypeSizeInBits(values[0]->getType());
  const bool has_table = is_all_known && form.rest_varies == 0 && is_linear(form.offsets, form.bits) &&
                         is_linear(tabulate([&](unsigned lane) { return form.offsets[picks.lanes[lane]]; }), form.bits);
  if (has_table && form.is_exact()) consider(Way::table, {});
  if (is_deferred_pick(*values[0])) {
    consider(Way::through_pick, through_pick(picks, narrow_.sources_of(*instruction)));
  } else if (are_alike(values) && !llvm::isa<llvm::CallInst>(instruction)) {
    for (unsigned index = 0; index < instruction->getNumOperands(); ++index)
      parts.push_back(operand_picks(picks, index));
    consider(Way::operands, parts);
  }
  if (has_table) consider(Way::table, {});
  return plans_[{picks, block}] = best;
}

Value* Gatherer::compute(const Picks& wanted, Instruction* at) {
  const Picks picks = simplify(wanted);
  for (const auto& [same, known] : llvm::make_range(computed_.equal_range(picks))) {
    const auto [before, value] = known;
    if (comes_first(before, at)) return value;
  }

  Builder builder(at);
  Value* model = picks.values[0];
  Value* result = nullptr;
  switch (plan(picks, at->getParent(), 0).way) {
    case Way::own: result = choose(builder, picks); break;
    case Way::shuffle: result = shuffle_early(picks, at, Use::address); break;
    case Way::each_value:
      result = choose(builder, with_each_value(picks, [&](Value* one) { return compute(with_value(picks, one), at); }));
      break;
    case Way::table: {
      const LaneForm form = forms_for(model->getType()).of(model);
      llvm::Type* type = builder.getIntNTy(form.bits);
      Value* offset = table(tabulate([&](unsigned lane) { return form.offsets[picks.lanes[lane]]; }), type);
      if (model->getType()->isPointerTy()) {
        result = builder.CreatePtrAdd(model, builder.CreateSub(offset, table(form.offsets, type)));
      } else if (form.is_exact()) {
        result = offset;
      } else if (std::ranges::max(form.offsets) >> form.rest_zeros == 0) {
        result = builder.CreateAdd(builder.CreateAnd(model, llvm::APInt::getBitsSetFrom(form.bits, form.rest_zeros)),
                                   offset);
      } else {
        result = builder.CreateAdd(model, builder.CreateSub(offset, table(form.offsets, type)));
      }
      break;
    }
    case Way::through_pick: result = compute(through_pick(picks, narrow_.sources_of(*model)), at); break;
    case Way::operands: {
      Instruction* clone = clone_alike(model);
      for (llvm::Use& operand : clone->operands()) operand = compute(operand_picks(picks, operand.getOperandNo()), at);
      result = builder.Insert(clone);
      break;
    }
  }
  computed_.insert({picks, {at, result}});
  return result;
}

Value* Gatherer::gather(const Picks& wanted, Instruction* at, Use use) {
  const Picks picks = simplify(wanted);
  if (is_own(picks)) return compute(picks, at);
  // In loads and arithmetic. A share may be put together from four bytes.
  int effort = use == Use::copy ? 1 : use == Use::share ? 4 : 12;
  if (comes_from_memory(picks, at, use, effort)) return reload(picks, at);
  return shuffle_early(picks, at, use);
}

Value* Gatherer::expand_pick(Instruction& pick) {
  Value* value = pick.getOperand(0);
  const LaneTable sources = narrow_.sources_of(pick);
  const Picks picks = Picks::from([&](unsigned lane) { return std::pair(value, sources[lane]); });
  return value->getType()->isPointerTy() ? gather_pointer(picks, &pick) : compute(picks, &pick);
}

Value* Gatherer::gather_pointer(const Picks& picks, Instruction* at) {
  const std::optional<Address> address = resolve(picks, {}, at);
  return address ? pointer_to(*address, picks.values[0]->getType(), at) : compute(picks, at);
}

}  // namespace cuvee::translate
