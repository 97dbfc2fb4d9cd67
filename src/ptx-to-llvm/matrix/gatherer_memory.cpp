// Loading a value from where another lane loaded it, in place of taking it from that lane.

#include <llvm/IR/PatternMatch.h>

#include <bit>

#include "ptx-to-llvm/matrix/gatherer.h"

namespace cuvee::translate {
namespace {

using llvm::Instruction;
using llvm::LoadInst;
using llvm::Value;
using std::uint64_t;
using namespace llvm::PatternMatch;

// The load that `value` is, or is an element of, and where in it.
std::pair<LoadInst*, uint64_t> loaded_by(Value* value) {
  Value* whole = value;
  uint64_t index = 0;
  if (!match(value, m_ExtractElt(m_Value(whole), m_ConstantInt(index))) || !llvm::isa<LoadInst>(whole)) {
    return {llvm::dyn_cast<LoadInst>(value), 0};
  }
  const unsigned bits = value->getType()->getPrimitiveSizeInBits();
  return {bits != 0 && bits % 8 == 0 ? llvm::cast<LoadInst>(whole) : nullptr, index * bits / 8};
}

bool only_moves_bits(const Value* value) {
  return llvm::isa<llvm::BitCastInst, llvm::InsertElementInst, llvm::ExtractElementInst>(value);
}

// An address as it is in some lanes, taken apart as far as its parts are known.
struct Path {
  Value* root;
  LaneTable lanes, offsets;

  bool step(const LaneForms& forms, unsigned bits) {
    auto* instruction = llvm::dyn_cast<Instruction>(root);
    if (instruction == nullptr) return false;
    if (llvm::isa<llvm::IntToPtrInst, llvm::PtrToIntInst, llvm::TruncInst, llvm::ZExtInst, llvm::SExtInst>(root)) {
      if (forms.of(instruction->getOperand(0)).bits != bits) return false;
      root = instruction->getOperand(0);
      return true;
    }
    if (is_deferred_pick(*root)) {
      const LaneTable sources = forms.sources_of(*root);
      for (uint64_t& lane : lanes) lane = sources[lane];
      root = instruction->getOperand(0);
      return true;
    }
    const bool adds = match(root, m_Add(m_Value(), m_Value()));
    if (!adds && !match(root, m_PtrAdd(m_Value(), m_Value()))) return false;
    for (const unsigned side : {1, 0}) {
      const LaneForm known = forms.of(instruction->getOperand(side));
      if (known.is_exact() && known.bits == bits && is_linear(known.offsets, bits)) {
        for (const auto& [offset, lane] : llvm::zip_equal(offsets, lanes)) offset += known.offsets[lane];
        root = instruction->getOperand(1 - side);
        return true;
      }
      if (!adds) break;
    }
    return false;
  }
};

}  // namespace

// An earlier root that differs from this one by a constant, or else this one.
Value* Gatherer::find_neighbour(LaneForms& forms, Value* root, const Instruction* at) {
  if (!llvm::isa<Instruction>(root)) return root;
  const LaneForm form = forms.of(root);
  const LaneTable spread = tabulate([&](unsigned lane) {
    return (form.offsets[lane] - form.offsets[0]) & llvm::maskTrailingOnes<uint64_t>(form.bits);
  });
  Registers& known = roots_[{&forms, forms.number_rest(root), root->getType(), spread}];
  for (Value* other : known) {
    if (other != at && comes_first(llvm::cast<Instruction>(other), at)) return other;
  }
  known.push_back(root);
  return root;
}

// Addresses that differ by a constant get the same root, so that they share a register and LLVM can join their loads.
std::optional<Gatherer::Address> Gatherer::resolve(const Picks& pointers, const LaneTable& offsets,
                                                   const Instruction* at) {
  const unsigned bits = pointer_bits(pointers.values[0]->getType()->getPointerAddressSpace());
  LaneForms& forms = forms_for(pointers.values[0]->getType());
  Address address;
  for (Value* pointer : pointers.distinct_values()) {
    Path path{pointer, pointers.lanes, offsets};
    while (path.step(forms, bits)) {
    }
    for (unsigned lane = 0; lane < kTableLanes; ++lane) {
      if (pointers.values[lane] != pointer) continue;
      address.root.values[lane] = path.root;
      address.root.lanes[lane] = path.lanes[lane];
      address.offsets[lane] = path.offsets[lane];
    }
    if (path.root->getType() != address.root.values[0]->getType()) return std::nullopt;
  }
  const uint64_t moving = address.root.moving_bits();

  // Where all lanes ask the second half of a quad or a warp, the first half may do, with another constant.
  for (const uint64_t kept : {moving, moving | ~uint64_t{3}, ~uint64_t{0}}) {
    Address near = address;
    for (Value* root : address.root.distinct_values()) {
      Value* neighbour = find_neighbour(forms, root, at);
      const LaneForm form = forms.of(root), other = forms.of(neighbour);
      for (unsigned lane = 0; lane < kTableLanes; ++lane) {
        if (address.root.values[lane] != root) continue;
        near.root.values[lane] = neighbour;
        near.root.lanes[lane] &= kept | form.rest_varies;
        near.offsets[lane] += form.offsets[address.root.lanes[lane]] - other.offsets[near.root.lanes[lane]];
      }
    }
    if (is_linear(near.offsets, bits)) return near;
  }
  return std::nullopt;
}

Value* Gatherer::pointer_to(const Address& address, llvm::Type* type, Instruction* at) {
  Value* pointer = compute(address.root, at);
  Builder builder(at);
  llvm::IntegerType* index = builder.getIntNTy(pointer_bits(type->getPointerAddressSpace()));
  if (pointer->getType() != type) {
    if (pointer->getType()->isPointerTy()) pointer = builder.CreatePtrToInt(pointer, index);
    pointer = builder.CreateIntToPtr(builder.CreateTrunc(pointer, index), type);
  }
  const auto cut = [&](uint64_t offset) { return offset & index->getBitMask(); };
  const LaneTable spread = tabulate([&](unsigned lane) { return cut(address.offsets[lane] - address.offsets[0]); });
  if (spread != LaneTable{}) pointer = builder.CreatePtrAdd(pointer, table(spread, index));
  return builder.CreatePtrAdd(pointer, llvm::ConstantInt::get(index, cut(address.offsets[0])));
}

std::optional<Gatherer::Reload> Gatherer::find_reload(const Picks& picks, Instruction* at) {
  LoadInst* model = loaded_by(picks.values[0]).first;
  if (model == nullptr || !whole_.execute(model->getParent())) return std::nullopt;
  const unsigned space = model->getPointerAddressSpace();
  Instruction* write = writes_.next(model, space);
  if ((space != kShared && space != kGlobal) || write == nullptr) return std::nullopt;
  Instruction* place = writes_.next(at, space) == write ? at : write;

  const LaneForms& forms = forms_for(model->getPointerOperandType());
  Picks pointers = picks;
  LaneTable offsets{};
  llvm::Align alignment(kLineAlignment);
  for (Value* value : picks.distinct_values()) {
    const auto [load, offset] = loaded_by(value);
    if (load == nullptr || !load->isSimple() || load->getPointerAddressSpace() != space ||
        writes_.next(load, space) != write) {
      return std::nullopt;
    }
    // Otherwise each word would need a shuffle for its address.
    const LaneForm form = forms.of(load->getPointerOperand());
    if (form.rest_varies % 4 != 0) return std::nullopt;
    for (unsigned lane = 0; lane < kTableLanes; ++lane) {
      if (picks.values[lane] != value) continue;
      pointers.values[lane] = load->getPointerOperand();
      offsets[lane] = offset;
      const uint64_t source = picks.lanes[lane];
      const auto aligned = [&](llvm::Align known, uint64_t past) {
        return llvm::commonAlignment(known, past + offset);
      };
      const uint64_t past_line_start = form.offsets[source] - form.offsets[source & ~3U];
      alignment = std::min(
          alignment, std::max({aligned(load->getAlign(), 0),
                               aligned(llvm::Align(1ULL << std::min(form.rest_zeros, 16U)), form.offsets[source]),
                               aligned(llvm::Align(is_line_start(*load) ? kLineAlignment : 1), past_line_start)}));
    }
  }
  const std::optional<Address> address = resolve(pointers, offsets, place);
  if (!address) return std::nullopt;
  return Reload{*address, model, place, alignment};
}

bool Gatherer::comes_from_memory(const Picks& picks, Instruction* at, Use use, int& effort) {
  if (is_own(picks)) return true;
  if (loaded_by(picks.values[0]).first != nullptr) {
    const std::optional<Reload> found = --effort >= 0 ? find_reload(picks, at) : std::nullopt;
    if (!found) return false;
    // Global memory is too far away to read the same bytes eight times over.
    if (use == Use::copy) return found->place == at && found->model->getPointerAddressSpace() == kShared;
    return may_hold_across_loop(found->place, at);
  }
  const Registers values = picks.distinct_values();
  if (!are_alike(values) || (!only_moves_bits(values[0]) && --effort < 0)) return false;
  return llvm::all_of(llvm::seq(llvm::cast<Instruction>(values[0])->getNumOperands()), [&](unsigned index) {
    return comes_from_memory(simplify(operand_picks(picks, index)), at, use, effort);
  });
}

Value* Gatherer::reload(const Picks& picks, Instruction* at) {
  Builder builder(at);
  if (is_own(picks)) return choose(builder, picks);
  if (loaded_by(picks.values[0]).first == nullptr) {
    Instruction* clone = clone_alike(picks.distinct_values());
    for (llvm::Use& operand : clone->operands()) {
      operand = reload(simplify(operand_picks(picks, operand.getOperandNo())), at);
    }
    return builder.Insert(clone);
  }
  const Reload found = *find_reload(picks, at);
  writes_.note_exchange(found.model, found.model->getPointerAddressSpace());
  if (whole_.loop_depth(found.place->getParent()) < whole_.loop_depth(at->getParent())) ++held_across_loops_;
  Value* pointer = pointer_to(found.address, found.model->getPointerOperandType(), found.place);
  builder.SetInsertPoint(found.place);
  return builder.CreateAlignedLoad(picks.values[0]->getType(), pointer, found.alignment);
}

}  // namespace cuvee::translate
