#include "amdgpu-codegen/uniformity.h"

#include <llvm/Analysis/CycleAnalysis.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/UniformityAnalysis.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/Target/TargetMachine.h>

namespace cuvee::codegen {

struct Uniformity::Analyses {
  llvm::FunctionAnalysisManager manager;
  const llvm::UniformityInfo* uniformity = nullptr;
  const llvm::CycleInfo* cycles = nullptr;
};

Uniformity::Uniformity(llvm::Function& function, const llvm::TargetMachine& machine)
    : analyses_(std::make_unique<Analyses>()) {
  llvm::FunctionAnalysisManager& manager = analyses_->manager;
  manager.registerPass([] { return llvm::PassInstrumentationAnalysis(); });
  manager.registerPass([] { return llvm::DominatorTreeAnalysis(); });
  manager.registerPass([] { return llvm::CycleAnalysis(); });
  manager.registerPass([] { return llvm::UniformityInfoAnalysis(); });
  manager.registerPass([&] { return machine.getTargetIRAnalysis(); });
  analyses_->uniformity = &manager.getResult<llvm::UniformityInfoAnalysis>(function);
  analyses_->cycles = &manager.getResult<llvm::CycleAnalysis>(function);
}

Uniformity::~Uniformity() = default;

bool Uniformity::is_uniform(const llvm::Value* value) const { return analyses_->uniformity->isUniform(value); }

unsigned Uniformity::loop_depth(const llvm::Value* value) const {
  const auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
  return instruction != nullptr ? analyses_->cycles->getCycleDepth(instruction->getParent()) : 0;
}

}  // namespace cuvee::codegen
