#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ptx-parser/module.h"
#include "support/gpu_target.h"
#include "support/lane_policy.h"
#include "support/launch_facts.h"

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
}  // namespace llvm

namespace cuvee::translate {

struct Options {
  const GpuTarget& target;
  LanePolicy lanes = LanePolicy::checked;
  LaunchFacts facts = {};
  std::vector<std::string>* listing = nullptr;  // see LineTable
};

// The most shared memory that a kernel gets beyond what it declares.
inline constexpr std::uint64_t kMostOwnShared = 1024;

// A texture or surface reference takes more than PTX says: it holds an abi::Image.
std::uint64_t size_in_memory(const ptx::Variable& variable);

// One kernel and the functions that it reaches, ready for LLVM's standard AMDGPU pipeline. The kernel keeps its name
// and its parameters' offsets. The module's .global and .const variables are undefined symbols under their own names.
// Throws not_found, invalid_ptx, or unsupported with the place, the instruction and the reason.
std::unique_ptr<llvm::Module> translate_kernel(llvm::LLVMContext& context, llvm::TargetMachine& machine,
                                               const ptx::Module& module, std::string_view kernel,
                                               const Options& options);

// Of a translated kernel: the offsets of the parameters that LaunchFacts::atomics_stay_on_gpu must be true of.
std::vector<std::uint32_t> atomic_pointers(const llvm::Module& unit);

}  // namespace cuvee::translate
