#include "ptx-to-llvm/translate.h"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/InferAddressSpaces.h>
#include <llvm/Transforms/Scalar/SROA.h>

#include "ptx-to-llvm/check_stack.h"
#include "ptx-to-llvm/device_library.h"
#include "ptx-to-llvm/frame.h"
#include "ptx-to-llvm/launch_bounds.h"
#include "ptx-to-llvm/line_table.h"
#include "ptx-to-llvm/passes.h"
#include "support/error.h"

namespace cuvee::translate {
namespace {

const ptx::Function& find_kernel(const ptx::Module& module, std::string_view name) {
  const ptx::Function* kernel = module.find_function(name);
  if (kernel == nullptr || !kernel->is_kernel || !kernel->has_body) {
    fail(ErrorKind::not_found, "{} has no kernel {}", module.name(), name);
  }
  const auto refuse = [&](std::string_view reason) {
    throw Error(ErrorKind::unsupported, module.describe(kernel->place, reason));
  };
  if (module.address_size() != 64) refuse("cuvee does not implement 32-bit addresses");
  const auto& cluster = kernel->tuning.reqnctapercluster;
  if (cluster && *cluster != ptx::Dimensions{1, 1, 1}) refuse("cuvee does not implement clusters of several blocks");
  return *kernel;
}

template <class Pass>
void run(Pass pass, llvm::Function& function, llvm::TargetMachine& machine) {
  llvm::FunctionAnalysisManager analyses;
  analyses.registerPass([] { return llvm::PassInstrumentationAnalysis(); });
  analyses.registerPass([] { return llvm::DominatorTreeAnalysis(); });
  analyses.registerPass([] { return llvm::AssumptionAnalysis(); });
  analyses.registerPass([] { return llvm::TargetLibraryAnalysis(); });
  analyses.registerPass([&] { return machine.getTargetIRAnalysis(); });
  pass.run(function, analyses);
}

bool exchange_volatile(llvm::Value& access, bool is_volatile) {
  const auto exchange = [&](auto& typed) {
    const bool before = typed.isVolatile();
    typed.setVolatile(is_volatile);
    return before;
  };
  if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&access)) return exchange(*load);
  if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&access)) return exchange(*store);
  return false;
}

// LLVM's pass leaves volatile accesses alone, though in PTX they mean the same through any address of a place.
void infer_address_spaces(llvm::Function& function, llvm::TargetMachine& machine) {
  std::vector<llvm::WeakVH> accesses;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (exchange_volatile(instruction, false)) accesses.emplace_back(&instruction);
  }
  run(llvm::InferAddressSpacesPass(), function, machine);
  for (const llvm::WeakVH& access : accesses) {
    if (access != nullptr) exchange_volatile(*access, true);
  }
}

std::size_t count_stack_slots(llvm::Function& function) {
  return llvm::count_if(function.getEntryBlock(), llvm::IsaPred<llvm::AllocaInst>);
}

// Code built with -G keeps its pointers on the stack, so each round can uncover more of them.
void recover_values(llvm::Function& function, llvm::TargetMachine& machine) {
  constexpr int kMaxRounds = 4;
  const auto promote_stack_slots = [&] { run(llvm::SROAPass(llvm::SROAOptions::PreserveCFG), function, machine); };
  promote_stack_slots();
  unroll_copies(function);
  for (int round = 0; round < kMaxRounds; ++round) {
    recover_pointers(function);
    const std::size_t slots = count_stack_slots(function);
    if (slots == 0) return;
    run(llvm::InferAddressSpacesPass(), function, machine);
    promote_stack_slots();
    if (count_stack_slots(function) == slots) return;
  }
}

}  // namespace

std::unique_ptr<llvm::Module> translate_kernel(llvm::LLVMContext& context, llvm::TargetMachine& machine,
                                               const ptx::Module& module, std::string_view kernel_name,
                                               const Options& options) {
  const ptx::Function& source = find_kernel(module, kernel_name);
  auto ir = std::make_unique<llvm::Module>(kernel_name, context);
  ir->setTargetTriple(machine.getTargetTriple());
  ir->setDataLayout(machine.createDataLayout());
  ir->addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", 500);
  ir->setPICLevel(llvm::PICLevel::BigPIC);

  Unit unit(*ir, module, source, options.target);
  llvm::Function& kernel = *unit.function(source);
  state_launch_facts(kernel, source.tuning, options.facts);
  LineTable lines(unit, options.listing);
  for (const ptx::Function* function : unit.calls().functions()) Frame(unit, *function).translate(lines);
  const auto defined = [&] {
    return llvm::make_filter_range(*ir, [](llvm::Function& f) { return !f.isDeclaration(); });
  };

  inline_calls(*ir);
  check_stack(*ir, unit.uses_alloca());
  for (llvm::Function& function : defined()) recover_values(function, machine);
  for (llvm::Function& function : defined()) fold_permutes(function);
  assume_global(*ir);
  for (llvm::Function& function : defined()) infer_address_spaces(function, machine);
  use_native_atomics(*ir, module, source, options.facts);
  for (llvm::Function& function : defined()) interleave_lanes(function, options.lanes);
  for (llvm::Function& function : defined()) {
    if (!has_deferred_tiles(function)) continue;
    run(llvm::EarlyCSEPass(), function, machine);
    multiply_tiles(function, options.target);
  }
  expand_meetings(kernel);
  for (llvm::Function& function : defined()) pair_warps(function);
  link_device_library(kernel);
  return ir;
}

}  // namespace cuvee::translate
