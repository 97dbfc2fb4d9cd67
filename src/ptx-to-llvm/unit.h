#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Module.h>

#include <bitset>

#include "ptx-to-llvm/call_graph.h"
#include "ptx-to-llvm/types.h"
#include "support/gpu_target.h"

namespace cuvee::translate {

// What the functions of one kernel share while they are translated: their declarations and their variables.
class Unit {
 public:
  static constexpr unsigned kBarriers = 16;

  Unit(llvm::Module& ir, const ptx::Module& source, const ptx::Function& kernel, const GpuTarget& target);

  llvm::Module& ir() const { return ir_; }
  const ptx::Module& source() const { return source_; }
  const ptx::Function& kernel() const { return kernel_; }
  const GpuTarget& target() const { return target_; }
  const CallGraph& calls() const { return calls_; }
  bool flushes_f32_denormals() const { return flushes_f32_denormals_; }

  // If so, each device function takes the top of the alloca stack as a last parameter.
  bool uses_alloca() const { return uses_alloca_; }

  // Whether an instruction gives this barrier, as a constant, a thread count.
  bool barrier_has_count(std::uint64_t barrier) const { return barrier < kBarriers && counted_barriers_[barrier]; }

  // A kernel takes each parameter by reference into the argument segment. Another function takes each as a value of
  // passed_type(), and returns a struct of its results. If it may exit, an i1 follows them that says whether it did:
  // ending the wave there would take the other lanes along.
  llvm::Function* function(const ptx::Function& function) const { return functions_.lookup(&function); }
  llvm::Type* passed_type(const ptx::Variable& variable) const;

  // Of a variable in .global, .const or .shared.
  llvm::GlobalVariable* variable(const ptx::Variable& variable);

  llvm::GlobalVariable* dynamic_shared(unsigned alignment);

 private:
  void survey();
  llvm::Function* declare_kernel();
  llvm::Function* declare_device_function(const ptx::Function& function);

  llvm::Module& ir_;
  const ptx::Module& source_;
  const ptx::Function& kernel_;
  const GpuTarget& target_;
  CallGraph calls_;
  bool flushes_f32_denormals_ = false;
  bool uses_alloca_ = false;
  std::bitset<kBarriers> counted_barriers_;
  llvm::DenseMap<const ptx::Function*, llvm::Function*> functions_;
  llvm::DenseMap<const ptx::Variable*, llvm::GlobalVariable*> variables_;
};

// Shared memory for cuvee's own use, made on first request. It starts out as junk.
llvm::GlobalVariable* own_shared(llvm::Module& ir, llvm::StringRef name, std::uint64_t bytes, unsigned alignment);

}  // namespace cuvee::translate
