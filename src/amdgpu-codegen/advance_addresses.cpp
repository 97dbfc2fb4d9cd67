// Gives the global accesses of a loop the cheapest pointers that advance with it. LLVM's own strength reduction takes
// the sum of two vector registers for a free address, and does not know that a scalar base is.
//
// Assumes that InstCombine has run for the last time. Guarantees that accesses whose
// addresses differ by a constant, and grow each round by a step that all lanes share, use one of these:
//
// - a fixed scalar base and a 32-bit offset that advances, if the offset cannot overflow;
// - a scalar base that advances and a fixed 32-bit offset, if the lanes are known to be that close;
// - a 64-bit pointer in each lane.

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

#include "amdgpu-codegen/global_address.h"
#include "amdgpu-codegen/late_passes.h"
#include "amdgpu-codegen/uniformity.h"

namespace cuvee::codegen {
namespace {

using llvm::SCEV;
using llvm::Value;

// Each takes two registers for the whole loop.
constexpr std::size_t kMostStreams = 16;

// In round n of the loop, the address shared + own + n * step.
struct Stream {
  const SCEV* shared;
  const SCEV* own;
  const SCEV* step;

  auto key() const { return std::tuple(shared, own, step); }
};

struct Access {
  llvm::Use* address;
  std::int64_t constant;
};

struct Terms {
  llvm::SmallVector<const SCEV*> shared, own;
  std::int64_t constant = 0;
};

class Advancer {
 public:
  Advancer(llvm::Function& function, const Uniformity& uniformity, llvm::DominatorTree& dominators,
           llvm::LoopInfo& loops)
      : uniformity_(uniformity),
        dominators_(dominators),
        loops_(loops),
        libraries_(function.getParent()->getTargetTriple()),
        library_(libraries_),
        assumptions_(function),
        evolution_(function, library_, assumptions_, dominators, loops),
        expander_(evolution_, "", /*PreserveLCSSA=*/false) {}

  void run(llvm::Loop& loop) {
    llvm::MapVector<std::tuple<const SCEV*, const SCEV*, const SCEV*>, llvm::SmallVector<Access>> streams;
    for (llvm::BasicBlock* block : loop.blocks()) {
      if (loops_.getLoopFor(block) != &loop) continue;
      for (llvm::Instruction& instruction : *block) {
        llvm::Use* address = global_address(instruction);
        if (address == nullptr || uniformity_.is_uniform(*address) || loop.isLoopInvariant(*address)) continue;
        std::int64_t constant = 0;
        if (const auto stream = stream_of(loop, *address, constant))
          streams[stream->key()].push_back({address, constant});
      }
    }
    if (streams.size() > kMostStreams) return;
    recurrences_.clear();
    for (const auto& [key, accesses] : streams) rewrite(loop, std::make_from_tuple<Stream>(key), accesses);
  }

  // Not before the end, because the analysis has to see the old addresses in every loop.
  void finish() {
    expander_.clear();
    llvm::SmallVector<llvm::WeakTrackingVH> replaced;
    for (const auto& [address, pointer] : changes_) {
      replaced.emplace_back(*address);
      *address = pointer;
    }
    llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(replaced);
    const auto outer_first = loops_.getLoopsInPreorder();
    for (const llvm::Loop* loop : llvm::reverse(outer_first)) llvm::DeleteDeadPHIs(loop->getHeader());
  }

 private:
  bool is_uniform(const SCEV* expression) const {
    return !llvm::SCEVExprContains(expression, [&](const SCEV* part) {
      const auto* value = llvm::dyn_cast<llvm::SCEVUnknown>(part);
      return value != nullptr && !uniformity_.is_uniform(value->getValue());
    });
  }

  std::optional<Stream> stream_of(const llvm::Loop& loop, Value* address, std::int64_t& constant) {
    // Counting the rounds is what finds that a counter does not wrap.
    evolution_.getBackedgeTakenCount(&loop);
    const auto* growth = llvm::dyn_cast<llvm::SCEVAddRecExpr>(evolution_.getSCEV(address));
    if (growth == nullptr || growth->getLoop() != &loop || !growth->isAffine()) return std::nullopt;
    const SCEV* step = growth->getStepRecurrence(evolution_);
    const llvm::Instruction* before = loop.getLoopPreheader()->getTerminator();
    const auto is_from_other_loop = [&](const SCEV* part) {
      const auto* other = llvm::dyn_cast<llvm::SCEVAddRecExpr>(part);
      return other != nullptr && !other->getLoop()->contains(&loop);
    };
    if (!is_uniform(step) || llvm::SCEVExprContains(growth, is_from_other_loop) ||
        !expander_.isSafeToExpandAt(growth->getStart(), before) || !expander_.isSafeToExpandAt(step, before)) {
      return std::nullopt;
    }
    Terms terms;
    sort(growth->getStart(), terms);
    constant = terms.constant;
    const auto sum = [&](llvm::SmallVector<const SCEV*>& parts) {
      return parts.empty() ? evolution_.getZero(step->getType()) : evolution_.getAddExpr(parts);
    };
    return Stream{sum(terms.shared), sum(terms.own), step};
  }

  void sort(const SCEV* term, Terms& terms) {
    const auto* outer = llvm::dyn_cast<llvm::SCEVAddRecExpr>(term);
    if (const auto* number = llvm::dyn_cast<llvm::SCEVConstant>(term)) {
      terms.constant += number->getValue()->getZExtValue();
    } else if (llvm::isa<llvm::SCEVAddExpr>(term)) {
      for (const SCEV* part : term->operands()) sort(part, terms);
    } else if (outer != nullptr && outer->isAffine() && !outer->getStart()->isZero()) {
      const SCEV* step = outer->getStepRecurrence(evolution_);
      sort(outer->getStart(), terms);
      sort(evolution_.getAddRecExpr(evolution_.getZero(step->getType()), step, outer->getLoop(), SCEV::FlagAnyWrap),
           terms);
    } else if (const SCEV* spread = distributed(term)) {
      for (const SCEV* part : spread->operands()) sort(evolution_.getMulExpr(term->operands()[0], part), terms);
    } else {
      (is_uniform(term) ? terms.shared : terms.own).push_back(term);
    }
  }

  // The sum in a constant times a sum.
  static const SCEV* distributed(const SCEV* term) {
    const auto* product = llvm::dyn_cast<llvm::SCEVMulExpr>(term);
    const bool fits = product != nullptr && product->getNumOperands() == 2 &&
                      llvm::isa<llvm::SCEVConstant>(product->getOperand(0)) &&
                      llvm::isa<llvm::SCEVAddExpr>(product->getOperand(1));
    return fits ? product->getOperand(1) : nullptr;
  }

  bool fits_in_32_bits(const SCEV* offset) {
    return offset->getType()->isIntegerTy() && evolution_.getUnsignedRangeMax(offset).isIntN(32);
  }

  Value* before_loop(const llvm::Loop& loop, const SCEV* expression) {
    return expander_.expandCodeFor(expression, expression->getType(), loop.getLoopPreheader()->getTerminator());
  }

  Value* recurrence(const llvm::Loop& loop, const SCEV* start, const SCEV* step) {
    Value*& known = recurrences_[{start, step}];
    if (known != nullptr) return known;
    llvm::PHINode* now = llvm::PHINode::Create(start->getType(), 2, "", loop.getHeader()->begin());
    llvm::IRBuilder<> b(loop.getLoopLatch()->getTerminator());
    Value* first = before_loop(loop, start);
    Value* more = before_loop(loop, step);
    Value* next = start->getType()->isPointerTy() ? b.CreatePtrAdd(now, more) : b.CreateAdd(now, more);
    for (llvm::BasicBlock* from : llvm::predecessors(loop.getHeader())) {
      now->addIncoming(loop.contains(from) ? next : first, from);
    }
    return known = now;
  }

  void rewrite(const llvm::Loop& loop, const Stream& stream, llvm::ArrayRef<Access> accesses) {
    llvm::IRBuilder<> b(loop.getHeader()->getContext());
    const auto low_half = [&](const SCEV* value) { return evolution_.getTruncateExpr(value, b.getInt32Ty()); };
    const auto in_every_round = [&](const Access& access) {
      return dominators_.dominates(llvm::cast<llvm::Instruction>(access.address->getUser())->getParent(),
                                   loop.getLoopLatch());
    };
    // An instruction's own offset reaches only a few KiB, so the pointer stays beside its accesses.
    const std::int64_t lowest = std::ranges::min(accesses, {}, &Access::constant).constant;
    const SCEV* shared = evolution_.getAddExpr(stream.shared, evolution_.getConstant(b.getInt64Ty(), lowest));
    Value* base = nullptr;
    Value* offset = nullptr;
    if (!fits_in_32_bits(stream.own)) {
      if (llvm::none_of(accesses, in_every_round)) return;
      base = recurrence(loop, evolution_.getAddExpr(shared, stream.own), stream.step);
    } else if (fits_in_32_bits(evolution_.getAddRecExpr(stream.own, stream.step, &loop, SCEV::FlagAnyWrap))) {
      base = before_loop(loop, shared);
      offset = recurrence(loop, low_half(stream.own), low_half(stream.step));
    } else {
      base = recurrence(loop, shared, stream.step);
      offset = before_loop(loop, low_half(stream.own));
    }
    for (const Access& access : accesses) {
      b.SetInsertPoint(llvm::cast<llvm::Instruction>(access.address->getUser()));
      Value* pointer = offset != nullptr ? b.CreatePtrAdd(base, b.CreateZExt(offset, b.getInt64Ty())) : base;
      changes_.emplace_back(access.address, b.CreatePtrAdd(pointer, b.getInt64(access.constant - lowest)));
    }
  }

  const Uniformity& uniformity_;
  llvm::DominatorTree& dominators_;
  llvm::LoopInfo& loops_;
  llvm::TargetLibraryInfoImpl libraries_;
  llvm::TargetLibraryInfo library_;
  llvm::AssumptionCache assumptions_;
  llvm::ScalarEvolution evolution_;
  llvm::SCEVExpander expander_;
  llvm::DenseMap<std::pair<const SCEV*, const SCEV*>, Value*> recurrences_;
  std::vector<std::pair<llvm::Use*, Value*>> changes_;
};

}  // namespace

void advance_addresses(llvm::Function& function, const Uniformity& uniformity) {
  llvm::DominatorTree dominators(function);
  llvm::LoopInfo loops(dominators);
  if (loops.empty()) return;
  llvm::SmallVector<llvm::Loop*> simple;
  for (llvm::Loop* loop : loops.getLoopsInPreorder()) {
    if (loop->getLoopPreheader() == nullptr) llvm::InsertPreheaderForLoop(loop, &dominators, &loops, nullptr, false);
    if (loop->getLoopPreheader() != nullptr && loop->getLoopLatch() != nullptr) simple.push_back(loop);
  }
  // PTX does not say that a counter cannot wrap. But where its step is a power of two and its bound is the only way
  // out, a loop that wrapped would never end, and this attribute lets the analysis rule that out.
  const bool was_known_to_return = function.willReturn();
  function.setWillReturn();
  Advancer advancer(function, uniformity, dominators, loops);
  for (llvm::Loop* loop : simple) advancer.run(*loop);
  advancer.finish();
  if (!was_known_to_return) function.removeFnAttr(llvm::Attribute::WillReturn);
}

}  // namespace cuvee::codegen
