#include "ptx-to-llvm/needed_lanes.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/PatternMatch.h>

#include "ptx-to-llvm/launch_bounds.h"
#include "ptx-to-llvm/meeting.h"

namespace cuvee::translate {
namespace {

using llvm::Instruction;
using llvm::KnownBits;

constexpr std::uint32_t kAllLanes = ~0U;
constexpr unsigned kMaxUseDepth = 100;
constexpr unsigned kMaxOperandDepth = 10;
constexpr unsigned kThreadIndexBits = 10;

std::optional<KnownBits> combine(const Instruction& instruction, const KnownBits& a, const KnownBits& b) {
  switch (instruction.getOpcode()) {
    case Instruction::And: return a & b;
    case Instruction::Or: return a | b;
    case Instruction::Xor: return a ^ b;
    case Instruction::Add: return KnownBits::add(a, b);
    case Instruction::Sub: return KnownBits::sub(a, b);
    case Instruction::Mul: return KnownBits::mul(a, b);
    case Instruction::Shl: return KnownBits::shl(a, b);
    case Instruction::LShr: return KnownBits::lshr(a, b);
    case Instruction::AShr: return KnownBits::ashr(a, b);
    case Instruction::URem: return KnownBits::urem(a, b);
    case Instruction::SRem: return KnownBits::srem(a, b);
    case Instruction::ICmp: {
      const std::optional<bool> holds =
          llvm::ICmpInst::compare(a, b, llvm::cast<llvm::ICmpInst>(instruction).getPredicate());
      return holds ? KnownBits::makeConstant(llvm::APInt(1, *holds)) : KnownBits(1);
    }
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<LaneSources> constant_sources(const Instruction& instruction) {
  const std::optional<Meeting> kind = meeting_of(instruction);
  if (!kind || *kind < Meeting::shuffle_up || *kind > Meeting::shuffle_index) return std::nullopt;
  llvm::Value* distance = instruction.getOperand(1);
  llvm::Value* bounds = instruction.getOperand(2);
  if (!llvm::isa<llvm::ConstantInt>(distance) || !llvm::isa<llvm::ConstantInt>(bounds)) return std::nullopt;
  Builder folder(instruction.getContext());
  LaneSources sources{};
  for (unsigned lane = 0; lane < Warp::kSize; ++lane) {
    const ShuffleSource source = shuffle_source(folder, *kind, folder.getInt32(lane), distance, bounds);
    const bool in_range = llvm::cast<llvm::ConstantInt>(source.in_range)->isOne();
    sources[lane] = in_range ? llvm::cast<llvm::ConstantInt>(source.lane)->getZExtValue() : lane;
  }
  return sources;
}

NeededLanes::NeededLanes(llvm::Function& function) : dominators_(function) {
  const std::optional<BlockSize> block = known_block(*function.getParent());
  thread_x_counts_lanes_ = block && thread_x_counts_lanes(*block);
}

std::uint32_t NeededLanes::of(const Instruction& value, unsigned depth) {
  if (depth > kMaxUseDepth) return kAllLanes;
  // What a cycle finds here is the safe answer.
  if (const auto [known, is_new] = masks_.try_emplace(&value, kAllLanes); !is_new) return known->second;
  std::uint32_t lanes = 0;
  for (const llvm::Use& use : value.uses()) {
    if (lanes != kAllLanes) lanes |= by(use, depth + 1);
  }
  return masks_[&value] = lanes;
}

std::uint32_t NeededLanes::by(const llvm::Use& use, unsigned depth) {
  const auto& user = *llvm::cast<Instruction>(use.getUser());
  if (const std::optional<LaneSources> sources = constant_sources(user); sources && use.getOperandNo() == 0) {
    const std::uint32_t readers = of(user, depth);
    std::uint32_t lanes = 0;
    for (unsigned lane = 0; lane < Warp::kSize; ++lane) lanes |= (readers >> lane & 1) << (*sources)[lane];
    return lanes;
  }
  if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&user); call != nullptr && call->isConvergent()) {
    return kAllLanes;
  }
  if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(&user)) return of(user, depth) & in(*phi->getIncomingBlock(use));
  std::uint32_t lanes = in(*user.getParent());
  if (llvm::isa<llvm::SelectInst>(user) && use.getOperandNo() > 0) {
    lanes &= where(*user.getOperand(0), use.getOperandNo() == 1);
  }
  const bool only_computes = !user.mayReadOrWriteMemory() && llvm::isSafeToSpeculativelyExecute(&user);
  return only_computes ? lanes & of(user, depth) : lanes;
}

std::uint32_t NeededLanes::in(const llvm::BasicBlock& block) {
  llvm::SmallVector<const llvm::BasicBlock*> path;
  const llvm::DomTreeNode* node = dominators_.getNode(&block);
  for (; node != nullptr && !masks_.contains(node->getBlock()); node = node->getIDom()) {
    path.push_back(node->getBlock());
  }
  std::uint32_t lanes = node != nullptr ? masks_[node->getBlock()] : kAllLanes;
  for (const llvm::BasicBlock* next : llvm::reverse(path)) {
    const llvm::BasicBlock* from = next->getSinglePredecessor();
    const auto* branch = from != nullptr ? llvm::dyn_cast<llvm::BranchInst>(from->getTerminator()) : nullptr;
    if (branch != nullptr && branch->isConditional()) {
      lanes &= where(*branch->getCondition(), branch->getSuccessor(0) == next);
    }
    masks_[next] = lanes;
  }
  return lanes;
}

std::uint32_t NeededLanes::where(const llvm::Value& condition, bool outcome) {
  std::uint32_t lanes = kAllLanes;
  const Bits values = bits_of(condition, 0);
  for (const auto& [lane, bits] : llvm::enumerate(values)) {
    if (bits.isConstant() && bits.getConstant().isOne() != outcome) lanes &= ~(1U << lane);
  }
  return lanes;
}

NeededLanes::Bits NeededLanes::bits_of(const llvm::Value& value, unsigned depth) {
  if (depth > kMaxOperandDepth || !value.getType()->isIntegerTy()) return {};
  if (const auto known = bits_.find(&value); known != bits_.end()) return known->second;
  const Bits found = find_bits(value, depth);
  return bits_[&value] = found;
}

NeededLanes::Bits NeededLanes::find_bits(const llvm::Value& value, unsigned depth) {
  using namespace llvm::PatternMatch;
  const unsigned width = value.getType()->getIntegerBitWidth();
  if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(&value)) {
    return Bits(Warp::kSize, KnownBits::makeConstant(constant->getValue()));
  }
  Bits result;
  const bool is_thread_x = match(&value, m_Intrinsic<llvm::Intrinsic::amdgcn_workitem_id_x>());
  if (Warp::is_lane_id(value) || (is_thread_x && thread_x_counts_lanes_)) {
    for (unsigned lane = 0; lane < Warp::kSize; ++lane) {
      KnownBits& bits = result.emplace_back(KnownBits::makeConstant(llvm::APInt(width, lane)));
      if (is_thread_x) bits.Zero.clearBits(llvm::Log2_32(Warp::kSize), kThreadIndexBits);
    }
    return result;
  }
  if (llvm::isa<llvm::ZExtInst, llvm::TruncInst>(value)) {
    result = bits_of(*llvm::cast<Instruction>(value).getOperand(0), depth + 1);
    for (KnownBits& bits : result) bits = bits.zextOrTrunc(width);
    return result;
  }
  if (!llvm::isa<llvm::BinaryOperator, llvm::ICmpInst>(value)) return {};
  const auto& instruction = llvm::cast<Instruction>(value);
  llvm::Type* type = instruction.getOperand(0)->getType();
  if (!type->isIntegerTy()) return {};
  Bits left = bits_of(*instruction.getOperand(0), depth + 1);
  Bits right = bits_of(*instruction.getOperand(1), depth + 1);
  for (Bits* side : {&left, &right}) side->resize(Warp::kSize, KnownBits(type->getIntegerBitWidth()));
  for (unsigned lane = 0; lane < Warp::kSize; ++lane) {
    std::optional<KnownBits> bits = combine(instruction, left[lane], right[lane]);
    if (!bits) return {};
    result.push_back(std::move(*bits));
  }
  return result;
}

}  // namespace cuvee::translate
