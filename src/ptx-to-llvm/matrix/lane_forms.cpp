#include "ptx-to-llvm/matrix/lane_forms.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/KnownBits.h>

#include <bit>

#include "ptx-to-llvm/launch_bounds.h"
#include "ptx-to-llvm/matrix/tiles.h"
#include "ptx-to-llvm/meeting.h"

namespace cuvee::translate {
namespace {

using llvm::Instruction;
using llvm::Value;
using std::uint64_t;
using namespace llvm::PatternMatch;
namespace Intrinsic = llvm::Intrinsic;

constexpr unsigned kAnyBit = LaneForm::kAnyBit;

uint64_t low_bits(uint64_t number, unsigned count) { return number & llvm::maskTrailingOnes<uint64_t>(count); }

unsigned dependence(const LaneTable& table) {
  unsigned bits = 0;
  for (unsigned lane = 1; lane < kTableLanes; ++lane) {
    for (unsigned bit = 1; bit <= lane; bit *= 2) {
      if ((lane & bit) != 0 && table[lane] != table[lane ^ bit]) bits |= bit;
    }
  }
  return bits;
}

unsigned common_zeros(const LaneTable& table) {
  uint64_t any = 0;
  for (const uint64_t entry : table) any |= entry;
  return std::countr_zero(any);
}

template <class Entry>
LaneForm form(unsigned bits, unsigned rest_zeros, unsigned rest_varies, Entry offset) {
  const bool is_exact = rest_zeros >= bits;
  return {tabulate([&](unsigned lane) { return low_bits(offset(lane), bits); }), bits, is_exact ? bits : rest_zeros,
          is_exact ? 0 : rest_varies};
}

// The same value with no offset of more than `count` bits, so that adding the rest carries nothing.
LaneForm split(const LaneForm& x, unsigned count) {
  if (count >= x.bits) return x;
  const unsigned high = dependence(tabulate([&](unsigned lane) { return x.offsets[lane] >> count; }));
  return form(x.bits, count, x.rest_varies | high, [&](unsigned lane) { return low_bits(x.offsets[lane], count); });
}

// A form that fits both, with the offsets of the first.
LaneForm merge(const LaneForm& x, const LaneForm& y) {
  const LaneTable gap = tabulate([&](unsigned lane) { return low_bits(y.offsets[lane] - x.offsets[lane], x.bits); });
  LaneForm both = form(x.bits, std::min({x.rest_zeros, y.rest_zeros, common_zeros(gap)}),
                       x.rest_varies | y.rest_varies | dependence(gap), [&](unsigned lane) { return x.offsets[lane]; });
  both.varies = x.varies | y.varies;
  return both;
}

LaneForm sum(const LaneForm& x, const LaneForm& y, uint64_t sign) {
  return form(x.bits, std::min(x.rest_zeros, y.rest_zeros), x.rest_varies | y.rest_varies,
              [&](unsigned lane) { return x.offsets[lane] + sign * y.offsets[lane]; });
}

LaneForm scale(const LaneForm& x, uint64_t factor) {
  return form(x.bits, x.rest_zeros + std::countr_zero(factor), x.rest_varies,
              [&](unsigned lane) { return x.offsets[lane] * factor; });
}

LaneForm product(const LaneForm& x, const LaneForm& y) {
  if (y.is_exact() && dependence(y.offsets) == 0) return scale(x, y.offsets[0]);
  if (x.is_exact() && dependence(x.offsets) == 0) return scale(y, x.offsets[0]);
  const auto zeros = [](const LaneForm& z) { return std::min(z.rest_zeros, common_zeros(z.offsets)); };
  return form(x.bits, zeros(x) + zeros(y), x.varies | y.varies, [](unsigned) { return 0; });
}

template <class Operation>
LaneForm bitwise(const LaneForm& x, const LaneForm& y, Operation operation) {
  const unsigned known = std::min(x.rest_zeros, y.rest_zeros);
  const LaneForm left = split(x, known), right = split(y, known);
  return form(x.bits, known, left.rest_varies | right.rest_varies,
              [&](unsigned lane) { return operation(left.offsets[lane], right.offsets[lane]); });
}

LaneForm masked(const LaneForm& x, const LaneForm& mask) {
  LaneForm result = bitwise(x, mask, std::bit_and());
  if (!mask.is_exact() || result.is_exact()) return result;
  const unsigned known = result.rest_zeros;
  const unsigned more = common_zeros(tabulate([&](unsigned lane) { return mask.offsets[lane] >> known; }));
  return form(x.bits, known + more, result.rest_varies, [&](unsigned lane) { return result.offsets[lane]; });
}

// Of all the bits of `x`, extended to `bits` and then shifted right.
LaneForm extend_and_shift(const LaneForm& x, bool is_signed, unsigned bits, unsigned shift) {
  if (x.is_exact()) {
    return form(bits, bits, 0, [&](unsigned lane) -> uint64_t {
      return is_signed ? llvm::SignExtend64(x.offsets[lane], x.bits) >> shift : x.offsets[lane] >> shift;
    });
  }
  const LaneForm parts = split(x, x.rest_zeros);
  return form(bits, x.rest_zeros - std::min(x.rest_zeros, shift), parts.rest_varies,
              [&](unsigned lane) { return parts.offsets[lane] >> shift; });
}

}  // namespace

LaneForms::LaneForms(llvm::Function& function, const WholeWarps& whole, unsigned bits)
    : layout_(function.getDataLayout()),
      whole_(whole),
      block_(known_block(*function.getParent())),
      bits_(bits),
      is_kernel_(function.getCallingConv() == llvm::CallingConv::AMDGPU_KERNEL) {
  // A phi starts as what enters its loop, and only ever becomes vaguer.
  const llvm::ReversePostOrderTraversal<llvm::Function*> order(&function);
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const llvm::BasicBlock* block : order) {
      for (const Instruction& instruction : *block) {
        if (instruction.getType()->isVoidTy()) continue;
        LaneForm next = compute(instruction);
        if (next.bits != 0 && next.bits == layout_.getTypeSizeInBits(instruction.getType()) && next.varies != 0) {
          next.varies &= next.rest_varies | dependence(next.offsets);
        }
        LaneForm& known = forms_[&instruction];
        has_changed = has_changed || (llvm::isa<llvm::PHINode>(instruction) && known != next);
        known = next;
      }
    }
  }
}

unsigned LaneForms::bits_of(const Value& value) const {
  if (!value.getType()->isIntOrPtrTy()) return 0;
  return std::min<unsigned>(bits_, layout_.getTypeSizeInBits(value.getType()));
}

LaneForm LaneForms::unknown(const Value& value, unsigned varies) const {
  return {.bits = bits_of(value), .rest_varies = varies, .varies = varies};
}

unsigned LaneForms::varies(const Value* value) const {
  if (const auto known = forms_.find(value); known != forms_.end()) return known->second.varies;
  return llvm::isa<Instruction>(value) || (llvm::isa<llvm::Argument>(value) && !is_kernel_) ? kAnyBit : 0;
}

LaneForm LaneForms::of(const Value* value) const {
  if (const auto known = forms_.find(value); known != forms_.end()) return known->second;
  LaneForm result = unknown(*value, varies(value));
  if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(value); number != nullptr && result.bits != 0) {
    result.offsets.fill(number->getValue().extractBitsAsZExtValue(result.bits, 0));
    result.rest_zeros = result.bits;
  } else if (llvm::isa<llvm::Constant>(value) && result.bits != 0) {
    result.rest_zeros = std::min(result.bits, llvm::computeKnownBits(value, layout_).countMinTrailingZeros());
  }
  return result;
}

LaneForm LaneForms::of_phi(const llvm::PHINode& phi) const {
  if (!whole_.all_enter_together(phi.getParent())) return unknown(phi, kAnyBit);
  std::optional<LaneForm> result;
  if (forms_.contains(&phi)) result = of(&phi);
  for (const Value* value : phi.incoming_values()) {
    if (llvm::isa<Instruction>(value) && !forms_.contains(value)) continue;
    result = result ? merge(*result, of(value)) : of(value);
  }
  return result.value_or(unknown(phi, kAnyBit));
}

LaneTable LaneForms::sources_of(const Value& pick) const {
  const LaneForm lanes = of(llvm::cast<llvm::CallInst>(pick).getOperand(1));
  if (!lanes.is_exact()) llvm::reportFatalInternalError("a matrix instruction picks from an unknown lane");
  return tabulate([&](unsigned lane) { return lanes.offsets[lane] | (lane % whole_.lanes() & Warp::kSize); });
}

// Lanes take the threads of a block in order.
LaneForm LaneForms::of_thread_index(const llvm::CallInst& call) const {
  if (!block_ || (*block_)[0] % Warp::kSize != 0) return unknown(call, kAnyBit);
  const unsigned length = (*block_)[0], lanes = whole_.lanes();
  const bool is_in_one_row = length % lanes == 0;
  if (call.getIntrinsicID() == Intrinsic::amdgcn_workitem_id_x) {
    const unsigned run = is_in_one_row ? lanes : Warp::kSize;
    return form(32, length == run ? 32 : std::countr_zero(run), is_in_one_row ? 0 : Warp::kSize,
                [&](unsigned lane) { return lane % run; });
  }
  if (is_in_one_row) return unknown(call, 0);
  if (length != Warp::kSize || (*block_)[1] % 2 != 0) return unknown(call, Warp::kSize);
  if (call.getIntrinsicID() == Intrinsic::amdgcn_workitem_id_z) return unknown(call, 0);
  return form(32, 1, 0, [](unsigned lane) { return lane / Warp::kSize; });
}

LaneForm LaneForms::of_call(const llvm::CallInst& call) const {
  if (Warp::is_lane_id(call)) return form(32, 32, 0, [](unsigned lane) { return lane % Warp::kSize; });
  switch (call.getIntrinsicID()) {
    case Intrinsic::amdgcn_workitem_id_x:
    case Intrinsic::amdgcn_workitem_id_y:
    case Intrinsic::amdgcn_workitem_id_z: return of_thread_index(call);
    case Intrinsic::amdgcn_mbcnt_lo:
    case Intrinsic::amdgcn_mbcnt_hi:
    case Intrinsic::amdgcn_inverse_ballot: return unknown(call, kAnyBit);
    default: break;
  }
  if (is_deferred_pick(call)) {
    const LaneForm source = of(call.getOperand(0));
    const LaneTable lanes = sources_of(call);
    const auto through = [&](unsigned bits) {
      return dependence(tabulate([&](unsigned lane) { return lanes[lane] & bits; }));
    };
    LaneForm picked = form(source.bits, source.rest_zeros, through(source.rest_varies),
                           [&](unsigned lane) { return source.offsets[lanes[lane]]; });
    picked.varies = through(source.varies);
    return picked;
  }
  // Libraries tell NVIDIA's compiler in this way that a warp's number is the same in all its lanes.
  if (meeting_of(call) == Meeting::shuffle_index && whole_.execute(call.getParent()) &&
      match(call.getOperand(2), m_SpecificInt(31)) && match(members_of(call), m_AllOnes())) {
    return unknown(call, varies(call.getOperand(1)) | (varies(call.getOperand(0)) & (whole_.lanes() - Warp::kSize)));
  }
  if (call.getIntrinsicID() == Intrinsic::not_intrinsic || call.isConvergent() || !call.doesNotAccessMemory() ||
      call.mayHaveSideEffects()) {
    return unknown(call, kAnyBit);
  }
  unsigned any = 0;
  for (const Value* argument : call.args()) any |= varies(argument);
  return unknown(call, any);
}

// Leaves `varies` to the caller.
LaneForm LaneForms::of_arithmetic(const Instruction& instruction) const {
  const unsigned bits = bits_of(instruction);
  const auto operand = [&](unsigned index) { return of(instruction.getOperand(index)); };
  uint64_t shift = 0;
  const bool shifts = instruction.isShift() && match(instruction.getOperand(1), m_ConstantInt(shift)) && shift < bits;
  switch (instruction.getOpcode()) {
    case Instruction::GetElementPtr:
      if (!match(&instruction, m_PtrAdd(m_Value(), m_Value())) || bits_of(*instruction.getOperand(1)) < bits) break;
      [[fallthrough]];
    case Instruction::Add: return sum(operand(0), operand(1), 1);
    case Instruction::Sub: return sum(operand(0), operand(1), -1);
    case Instruction::Mul: return product(operand(0), operand(1));
    case Instruction::And:
      return operand(0).is_exact() ? masked(operand(1), operand(0)) : masked(operand(0), operand(1));
    case Instruction::Or: return bitwise(operand(0), operand(1), std::bit_or());
    case Instruction::Xor: return bitwise(operand(0), operand(1), std::bit_xor());
    case Instruction::Shl:
      if (!shifts) break;
      return scale(operand(0), uint64_t{1} << shift);
    case Instruction::LShr:
    case Instruction::AShr:
      if (!shifts || bits != instruction.getType()->getIntegerBitWidth()) break;
      return extend_and_shift(operand(0), instruction.getOpcode() == Instruction::AShr, bits, shift);
    case Instruction::ZExt:
    case Instruction::SExt:
    case Instruction::Trunc:
    case Instruction::PtrToInt:
    case Instruction::IntToPtr: {
      const LaneForm x = operand(0);
      if (x.bits < bits) return extend_and_shift(x, instruction.getOpcode() == Instruction::SExt, bits, 0);
      return form(bits, x.rest_zeros, x.rest_varies, [&](unsigned lane) { return x.offsets[lane]; });
    }
    case Instruction::Select:
      if (varies(instruction.getOperand(0)) != 0) break;
      return merge(operand(1), operand(2));
    default: break;
  }
  return {};
}

LaneForm LaneForms::compute(const Instruction& instruction) const {
  if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(&instruction)) return of_phi(*phi);
  if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) return of_call(*call);
  if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
    // Lanes that read one place at different times may find different things there.
    const unsigned space = load->getPointerAddressSpace();
    const bool is_one_read = (space == kShared || space == kGlobal) && whole_.execute(load->getParent());
    return unknown(*load, space == kConstant || is_one_read ? varies(load->getPointerOperand()) : kAnyBit);
  }
  if (instruction.mayReadOrWriteMemory()) return unknown(instruction, kAnyBit);
  unsigned any = 0;
  for (const Value* operand : instruction.operand_values()) any |= varies(operand);
  LaneForm result = bits_of(instruction) != 0 ? of_arithmetic(instruction) : LaneForm{};
  if (result.bits == 0) return unknown(instruction, any);
  result.varies = any;
  return result;
}

unsigned LaneForms::number_rest(const Value* value, unsigned depth) {
  constexpr unsigned kMaxDepth = 16;
  const LaneForm result = of(value);
  if (result.is_exact()) return 0;
  if (const unsigned known = rest_numbers_.lookup(value)) return known;
  const auto number = [&](std::vector<uint64_t> recipe) {
    return rest_numbers_[value] = rests_.try_emplace(std::move(recipe), rests_.size() + 1).first->second;
  };
  const auto* instruction = llvm::dyn_cast<Instruction>(value);
  if (instruction == nullptr || depth > kMaxDepth || llvm::isa<llvm::SelectInst>(value) || result.bits == 0 ||
      of_arithmetic(*instruction).bits == 0) {
    return number({reinterpret_cast<std::uintptr_t>(value)});
  }

  // A sum keeps all of its operands' offsets out of its rest. Other operations keep only their low bits out.
  const bool adds = llvm::isa<llvm::GetElementPtrInst>(value) || instruction->getOpcode() == Instruction::Add;
  const bool cuts = instruction->isCast() && bits_of(*instruction->getOperand(0)) >= result.bits;
  const auto is_number = [](const Value* operand) { return llvm::isa<llvm::ConstantInt>(operand); };
  const bool scales = instruction->getOpcode() == Instruction::Shl ||
                      (instruction->getOpcode() == Instruction::Mul && is_number(instruction->getOperand(1)));
  unsigned kept_out = 64;
  for (const Value* operand : instruction->operand_values()) kept_out = std::min(kept_out, of(operand).rest_zeros);
  if (adds || cuts || scales || instruction->getOpcode() == Instruction::Sub) kept_out = 64;

  std::vector<uint64_t> recipe = {instruction->getOpcode(), result.bits, kept_out};
  llvm::SmallVector<unsigned, 2> rests;
  bool absorbs = false;
  for (const llvm::Use& operand : instruction->operands()) {
    const LaneForm part = of(operand);
    const bool is_factor = operand.getOperandNo() == 1 && (scales || instruction->isShift());
    const LaneTable absorbed = tabulate(
        [&](unsigned lane) { return part.offsets[lane] - low_bits(part.offsets[lane], is_factor ? 0 : kept_out); });
    absorbs = absorbs || absorbed != LaneTable{};
    const unsigned rest = number_rest(operand, depth + 1);
    if (rest != 0) rests.push_back(rest);
    llvm::append_values(recipe, rest, part.bits);
    llvm::append_range(recipe, absorbed);
  }
  const bool keeps_rest =
      adds || cuts || llvm::is_contained({Instruction::Or, Instruction::Xor}, instruction->getOpcode());
  if (keeps_rest && !absorbs && rests.size() == 1 && bits_of(*instruction->getOperand(0)) == result.bits) {
    return rest_numbers_[value] = rests[0];
  }
  if (instruction->getOpcode() == Instruction::Mul && !scales) return number({reinterpret_cast<std::uintptr_t>(value)});
  return number(std::move(recipe));
}

}  // namespace cuvee::translate
