#pragma once

#include <memory>

namespace llvm {
class Function;
class TargetMachine;
class Value;
}  // namespace llvm

namespace cuvee::codegen {

// Which values are the same in all lanes of a wave, and so belong in scalar registers. It knows nothing of values that
// are made later.
class Uniformity {
 public:
  Uniformity(llvm::Function& function, const llvm::TargetMachine& machine);
  ~Uniformity();

  bool is_uniform(const llvm::Value* value) const;

  // The number of loops around the place where it is computed.
  unsigned loop_depth(const llvm::Value* value) const;

 private:
  struct Analyses;
  std::unique_ptr<Analyses> analyses_;
};

}  // namespace cuvee::codegen
