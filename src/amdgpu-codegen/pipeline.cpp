// The passes of LLVM's -O3 that still find something in PTX, which its producer has optimised once already. What is
// left to do comes from the translation, and from what is known at a launch. Loops are neither unrolled nor
// unswitched again: that makes kernels spill registers. This file stands alone because PassBuilder.h is slow.

#include "amdgpu-codegen/pipeline.h"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>

namespace cuvee::codegen {
namespace {

// As `opt -passes` takes it.
constexpr llvm::StringLiteral kPipeline =
    "function(simplifycfg,sroa,early-cse),"
    "ipsccp,globalopt,always-inline,"

    // Each function after those that it calls.
    "cgscc(inline,function-attrs,argpromotion,function("
    "instcombine<no-verify-fixpoint>,simplifycfg<switch-range-to-icmp>,"
    "infer-address-spaces,amdgpu-lower-kernel-attributes,amdgpu-promote-alloca-to-vector,sroa,"
    "speculative-execution,correlated-propagation,simplifycfg<switch-range-to-icmp>,"
    "aggressive-instcombine,tailcallelim,reassociate,constraint-elimination,"
    // Keeping that analysis up to date would take a search of all later loops for each loop that gets a preheader.
    "invalidate<scalar-evolution>,"
    "loop-mssa(licm<no-allowspeculation>,loop-rotate,licm<allowspeculation>),loop(indvars,loop-deletion),"
    "gvn,bdce,instcombine<no-verify-fixpoint>,adce,memcpyopt,dse,"
    "simplifycfg<switch-range-to-icmp;switch-to-arithmetic;hoist-common-insts;sink-common-insts>)),"
    "deadargelim,globalopt,globaldce,"

    // For the back end, at the price of forms that the passes above see through less well.
    "function("
    "simplifycfg<forward-switch-cond;switch-range-to-icmp;switch-to-arithmetic;switch-to-lookup;no-keep-loops;"
    "hoist-common-insts;sink-common-insts>,"
    "early-cse,slp-vectorizer,vector-combine,infer-alignment,instcombine<no-verify-fixpoint>,"
    "loop-mssa(licm<allowspeculation>),infer-address-spaces,div-rem-pairs,"
    "simplifycfg<switch-range-to-icmp;speculate-unpredictables>),"

    // This finds which of its inputs a kernel can do without.
    "amdgpu-attributor,globaldce";

}  // namespace

void run_pipeline(llvm::TargetMachine& machine, llvm::Module& module) {
  // They refer to each other, and must be destroyed in the reverse of this order.
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graph;
  llvm::ModuleAnalysisManager modules;

  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graph, modules);
  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, kPipeline)) {
    llvm::reportFatalInternalError(std::move(error));
  }
  passes.run(module, modules);
}

}  // namespace cuvee::codegen
