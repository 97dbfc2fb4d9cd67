// The scalar cache does not see other waves' stores, and no fence empties it. LLVM uses it for a uniform load unless a
// store to that place comes first on the same path, and so takes no account of a writer that is on another.
//
// Assumes that the first pass runs while branches still lie side by side, and the second when the back end has marked
// such loads. Guarantees that none keeps its mark after it may have acquired another's stores: those of another block
// or the host, those of a branch that runs beside a block's barrier, or those that lie further down and are released.

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/Analysis/MemoryLocation.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Pass.h>
#include <llvm/Support/AMDGPUAddrSpace.h>

#include "amdgpu-codegen/back_end.h"

namespace cuvee::codegen {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using Blocks = llvm::df_iterator_default_set<BasicBlock*>;

constexpr llvm::StringLiteral kMark = "amdgpu.noclobber";
constexpr llvm::StringLiteral kSeesOthers = "cuvee.sees_others";

llvm::AtomicOrdering ordering_of(const Instruction& instruction) {
  if (const auto* fence = llvm::dyn_cast<llvm::FenceInst>(&instruction)) return fence->getOrdering();
  if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) return load->getOrdering();
  if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) return store->getOrdering();
  if (const auto* change = llvm::dyn_cast<llvm::AtomicRMWInst>(&instruction)) return change->getOrdering();
  const auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&instruction);
  return swap != nullptr ? swap->getMergedOrdering() : llvm::AtomicOrdering::NotAtomic;
}

bool has_scope(const Instruction& atomic, llvm::StringRef scope) {
  return atomic.getContext().getSyncScopeName(*llvm::getAtomicSyncScopeID(&atomic)) == scope;
}

bool calls_a_writer(const Instruction& call) {
  return llvm::isa<llvm::CallInst>(call) && !llvm::isa<llvm::IntrinsicInst>(call) && call.mayWriteToMemory();
}

bool acquires(const Instruction& instruction) { return isAcquireOrStronger(ordering_of(instruction)); }

bool releases_to_other_waves(const Instruction& instruction) {
  return calls_a_writer(instruction) ||
         (isReleaseOrStronger(ordering_of(instruction)) && !has_scope(instruction, "wavefront"));
}

bool writes_global_memory(const Instruction& access) {
  if (!access.mayWriteToMemory()) return false;
  const auto* copy = llvm::dyn_cast<llvm::MemIntrinsic>(&access);
  const auto place =
      copy != nullptr ? llvm::MemoryLocation::getForDest(copy) : llvm::MemoryLocation::getOrNone(&access);
  if (!place) return calls_a_writer(access);
  const unsigned space = place->Ptr->getType()->getPointerAddressSpace();
  return space == llvm::AMDGPUAS::GLOBAL_ADDRESS || space == llvm::AMDGPUAS::FLAT_ADDRESS;
}

void add_blocks_before(BasicBlock* end, Blocks& found) {
  for (BasicBlock* last : llvm::predecessors(end))
    llvm::for_each(llvm::inverse_depth_first_ext(last, found), [](BasicBlock*) {});
}

Blocks blocks_after(BasicBlock* start) {
  Blocks found;
  for (BasicBlock* next : llvm::successors(start))
    llvm::for_each(llvm::depth_first_ext(next, found), [](BasicBlock*) {});
  return found;
}

// A basic block that writes global memory.
struct Writer {
  BasicBlock* block;
  Instruction* last_released;  // its last write that a release can follow, or null
};

std::vector<Writer> find_writers(llvm::Function& function) {
  Blocks before_release;
  for (BasicBlock& block : function) {
    if (llvm::any_of(block, releases_to_other_waves)) add_blocks_before(&block, before_release);
  }
  std::vector<Writer> writers;
  for (BasicBlock& block : function) {
    if (llvm::none_of(block, writes_global_memory)) continue;
    auto backwards = llvm::reverse(block);
    const auto release =
        before_release.contains(&block) ? backwards.begin() : llvm::find_if(backwards, releases_to_other_waves);
    const auto write = std::find_if(release, backwards.end(), writes_global_memory);
    writers.push_back({&block, write != backwards.end() ? &*write : nullptr});
  }
  return writers;
}

void mark_acquires(llvm::Function& function) {
  const std::vector<Writer> writers = find_writers(function);
  for (BasicBlock& block : function) {
    if (llvm::none_of(block, acquires)) continue;
    const Blocks after = blocks_after(&block);
    Blocks before;
    add_blocks_before(&block, before);
    for (Instruction& fence : llvm::make_filter_range(block, acquires)) {
      const bool within_wave = has_scope(fence, "wavefront");
      const auto is_overlooked = [&](const Writer& writer) {
        if (before.contains(writer.block)) return false;
        if (writer.block != &block && !after.contains(writer.block)) return true;
        // Another wave can be further down already.
        return !within_wave && writer.last_released != nullptr &&
               (writer.block != &block || fence.comesBefore(writer.last_released));
      };
      if ((!within_wave && !has_scope(fence, "workgroup")) || llvm::any_of(writers, is_overlooked))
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
