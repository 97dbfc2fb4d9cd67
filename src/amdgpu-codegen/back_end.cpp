// LLVM's own code generation, with the passes of back_end.h added, slow ones dropped and one replaced.
//
// StructurizeCFG in LLVM 22 hoists an instruction that costs nothing out of an else block, and then gives some lanes
// the wrong value if the branches are nested (llvm-project pull request 183792). No option turns that off. So the same
// pass runs here with a cost model in which nothing is free, which is all that it uses a cost model for.

#include "amdgpu-codegen/back_end.h"

#include <llvm/Analysis/DominanceFrontier.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/RegionInfo.h>
#include <llvm/Analysis/TargetTransformInfoImpl.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/PassInfo.h>
#include <llvm/PassRegistry.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Scalar/StructurizeCFG.h>

namespace cuvee::codegen {
namespace {

constexpr std::size_t kHugeFunction = 2000;  // blocks
constexpr std::size_t kHugeBlock = 2000;     // accesses

struct NothingIsFree : llvm::TargetTransformInfoImplBase {
  explicit NothingIsFree(const llvm::DataLayout& layout) : TargetTransformInfoImplBase(layout) {}

  llvm::InstructionCost getInstructionCost(const llvm::User* /*instruction*/, llvm::ArrayRef<const llvm::Value*>,
                                           llvm::TTI::TargetCostKind /*kind*/) const override {
    return llvm::TTI::TCC_Basic;
  }
};

class StructurizeWithoutHoisting : public llvm::FunctionPass {
 public:
  StructurizeWithoutHoisting() : FunctionPass(id) {}

  llvm::StringRef getPassName() const override { return "Structurize control flow without hoisting"; }

  bool runOnFunction(llvm::Function& function) override {
    llvm::FunctionAnalysisManager analyses;
    analyses.registerPass([] { return llvm::PassInstrumentationAnalysis(); });
    analyses.registerPass([] { return llvm::DominatorTreeAnalysis(); });
    analyses.registerPass([] { return llvm::PostDominatorTreeAnalysis(); });
    analyses.registerPass([] { return llvm::DominanceFrontierAnalysis(); });
    analyses.registerPass([] { return llvm::RegionInfoAnalysis(); });
    analyses.registerPass([] {
      return llvm::TargetIRAnalysis([](const llvm::Function& of) {
        return llvm::TargetTransformInfo(std::make_unique<NothingIsFree>(of.getDataLayout()));
      });
    });
    return !llvm::StructurizeCFGPass().run(function, analyses).areAllPreserved();
  }

 private:
  static inline char id = 0;
};

struct Passes : llvm::legacy::PassManager {
  bool has_huge_function = false;
  bool has_huge_block = false;
  bool has_callees = false;
  bool has_replaced = false;
  Listing listing;

  // It reserves registers for branches of over 128 KiB, and in a called function takes a pair that it does not save:
  // the caller's, or the return address. Without it, each such branch finds a pair that is free.
  bool is_wrong(llvm::StringRef name) const { return name == "amdgpu-pre-ra-long-branch-reg" && has_callees; }

  bool is_too_slow(llvm::StringRef name) const {
    // Its time grows far faster than a chain of multiplications does, and it saves 0.1% of shipped kernels' code.
    if (name == "slsr") return true;
    // They repeat what PTX's producer and our optimiser did. GVN takes a tenth of the time where there are many loads.
    if (name == "gvn" || name == "nary-reassociate") return true;
    // It compares each load with each later store of its block.
    if (name == "sink") return has_huge_block;
    // It saves registers in else branches, and takes many minutes over thousands of them.
    return name == "si-opt-vgpr-liverange" && has_huge_function;
  }

  void add(llvm::Pass* pass) override {
    const llvm::PassInfo* info = llvm::PassRegistry::getPassRegistry()->getPassInfo(pass->getPassID());
    const llvm::StringRef name = info == nullptr ? "" : info->getPassArgument();
    if (is_too_slow(name) || is_wrong(name)) {
      delete pass;
      return;
    }
    if (name == "structurizecfg") {
      delete pass;
      pass = new StructurizeWithoutHoisting;
      has_replaced = true;
    }
    if (pass->getPassName() == "AMDGPU Assembly Printer" && !listing.empty()) add_line_comments(*pass, listing);
    if (name == "codegenprepare") PassManager::add(create_mark_acquires());
    if (name == "codegenprepare") PassManager::add(create_sink_invariants());
    // The first scheduler also keeps the number of live registers down, for which it must see further.
    if (name == "machine-scheduler") PassManager::add(create_bound_scheduling_regions(800));
    if (name == "postmisched") PassManager::add(create_bound_scheduling_regions(300));
    if (name == "amdgpu-late-codegenprepare") PassManager::add(create_sink_offsets());
    if (name == "amdgpu-annotate-uniform") PassManager::add(create_cut_mask_searches());
    if (name == "load-store-vectorizer") PassManager::add(create_bound_vectorizer());
    if (name == "machine-sink") PassManager::add(create_mark_fences());
    if (name == "si-peephole-sdwa") PassManager::add(create_keep_short_shifts());
    PassManager::add(pass);
    if (name == "amdgpu-annotate-uniform") PassManager::add(create_forbid_stale_loads());
    if (name == "machine-sink") PassManager::add(create_unmark_fences());
    if (name == "amdgpu-late-codegenprepare") PassManager::add(create_align_scalar_addresses());
    if (name == "load-store-vectorizer") PassManager::add(create_unbound_vectorizer());
    // In place of the GVN that would tidy up after loop strength reduction, as at -O2.
    if (name == "expand-reductions") PassManager::add(llvm::createEarlyCSEPass());
    if (name == "si-lower-sgpr-spills") PassManager::add(create_keep_spill_lanes());
    if (name == "prologepilog") PassManager::add(create_repair_copies());
    if (name == "si-memory-legalizer") PassManager::add(create_wait_for_write_backs());
    if (name == "si-insert-waitcnts") PassManager::add(create_cut_hazard_searches());
  }
};

}  // namespace

void run_back_end(llvm::TargetMachine& machine, llvm::Module& module, llvm::CodeGenFileType type,
                  llvm::raw_pwrite_stream& output, Listing listing) {
  Passes passes;
  passes.listing = listing;
  passes.has_huge_function = llvm::any_of(module, [](const llvm::Function& f) { return f.size() > kHugeFunction; });
  passes.has_huge_block = llvm::any_of(module, [](const llvm::Function& f) {
    return llvm::any_of(f, [](const llvm::BasicBlock& block) { return count_accesses(block) > kHugeBlock; });
  });
  passes.has_callees = llvm::any_of(module, [](const llvm::Function& f) {
    return !f.isDeclaration() && f.getCallingConv() != llvm::CallingConv::AMDGPU_KERNEL;
  });
  if (machine.addPassesToEmitFile(passes, output, nullptr, type) || !passes.has_replaced) {
    llvm::reportFatalInternalError("its back end lacks a pass that cuvee expects");
  }
  passes.run(module);
}

}  // namespace cuvee::codegen
