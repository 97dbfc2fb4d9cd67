// The scalar cache does not see other waves' stores, and no fence empties it. LLVM uses it for a uniform load unless a
// store to that place comes first on the same path, and so takes no account of a writer that is on another.
//
// Assumes that the first pass runs while branches still lie side by side, and the second when the back end has marked
// such loads. Guarantees that none keeps its mark after it may have acquired another's stores: those of another block
// or the host, or those of a branch that runs beside a block's barrier.

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/Pass.h>

#include "amdgpu-codegen/back_end.h"
#include "amdgpu-codegen/global_address.h"

namespace cuvee::codegen {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using Blocks = llvm::df_iterator_default_set<BasicBlock*>;

constexpr llvm::StringLiteral kMark = "amdgpu.noclobber";
constexpr llvm::StringLiteral kSeesOthers = "cuvee.sees_others";

bool acquires(const Instruction& instruction) {
  if (const auto* fence = llvm::dyn_cast<llvm::FenceInst>(&instruction))
    return isAcquireOrStronger(fence->getOrdering());
  if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) return isAcquireOrStronger(load->getOrdering());
  if (const auto* change = llvm::dyn_cast<llvm::AtomicRMWInst>(&instruction))
    return isAcquireOrStronger(change->getOrdering());
  const auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&instruction);
  return swap != nullptr && isAcquireOrStronger(swap->getMergedOrdering());
}

bool is_within_block(const Instruction& acquire) {
  const auto scope = acquire.getContext().getSyncScopeName(*llvm::getAtomicSyncScopeID(&acquire));
  return scope == "workgroup" || scope == "wavefront";
}

Blocks blocks_after(BasicBlock* start) {
  Blocks found;
  for (BasicBlock* next : llvm::successors(start))
    llvm::for_each(llvm::depth_first_ext(next, found), [](BasicBlock*) {});
  return found;
}

// Whether a writer is neither before nor after `block`.
bool has_writer_beside(BasicBlock* block, llvm::ArrayRef<BasicBlock*> writers) {
  const Blocks after = blocks_after(block);
  Blocks before;
  llvm::for_each(llvm::inverse_depth_first_ext(block, before), [](BasicBlock*) {});
  return llvm::any_of(writers, [&](BasicBlock* writer) { return !after.contains(writer) && !before.contains(writer); });
}

bool is_in_global_memory(Instruction& access) {
  const llvm::Use* address = global_address(access);
  return address != nullptr && address->get()->getType()->getPointerAddressSpace() == llvm::AMDGPUAS::GLOBAL_ADDRESS;
}

void mark_acquires(llvm::Function& function) {
  llvm::SmallVector<BasicBlock*> writers;
  for (BasicBlock& block : function) {
    const auto writes = [](Instruction& access) { return access.mayWriteToMemory() && is_in_global_memory(access); };
    if (llvm::any_of(block, writes)) writers.push_back(&block);
  }
  for (BasicBlock& block : function) {
    std::optional<bool> is_beside_writer;
    for (Instruction& fence : llvm::make_filter_range(block, acquires)) {
      if (!is_beside_writer) is_beside_writer = has_writer_beside(&block, writers);
      if (*is_beside_writer || !is_within_block(fence))
        fence.setMetadata(kSeesOthers, llvm::MDNode::get(fence.getContext(), {}));
    }
  }
}

void unmark_later_loads(llvm::Function& function) {
  Blocks after;
  const auto unmark = [](auto instructions) {
    for (Instruction& load : instructions) load.setMetadata(kMark, nullptr);
  };
  for (BasicBlock& block : function) {
    const auto fence =
        llvm::find_if(block, [](const Instruction& each) { return acquires(each) && each.hasMetadata(kSeesOthers); });
    if (fence == block.end()) continue;
    unmark(llvm::make_range(fence, block.end()));
    for (BasicBlock* next : llvm::successors(&block)) {
      for (BasicBlock* later : llvm::depth_first_ext(next, after))
        unmark(llvm::make_range(later->begin(), later->end()));
    }
  }
}

class Step : public llvm::FunctionPass {
 public:
  explicit Step(void (*run)(llvm::Function&)) : FunctionPass(id), run_(run) {}

  llvm::StringRef getPassName() const override { return "Forbid stale scalar loads"; }
  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override { usage.setPreservesAll(); }

  bool runOnFunction(llvm::Function& function) override {
    run_(function);
    return true;
  }

 private:
  static inline char id = 0;
  void (*run_)(llvm::Function&);
};

}  // namespace

llvm::Pass* create_mark_acquires() { return new Step(mark_acquires); }
llvm::Pass* create_forbid_stale_loads() { return new Step(unmark_later_loads); }

}  // namespace cuvee::codegen
