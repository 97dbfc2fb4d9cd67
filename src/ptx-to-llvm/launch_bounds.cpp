#include "ptx-to-llvm/launch_bounds.h"

#include <llvm/IR/Module.h>

#include <algorithm>

#include "ptx-to-llvm/types.h"
#include "support/error.h"

namespace cuvee::translate {
namespace {

constexpr llvm::StringLiteral kRequiredSize = "reqd_work_group_size";
constexpr llvm::StringLiteral kMostBlocks = "amdgpu-max-num-workgroups";
constexpr std::uint64_t kMaxThreads = 1024;
constexpr std::uint32_t kMaxBlocksAlongX = INT32_MAX;
constexpr std::uint32_t kMaxBlocksAlongYOrZ = UINT16_MAX;

const llvm::Function* kernel_of(const llvm::Module& module) {
  const auto kernel = llvm::find_if(
      module, [](const llvm::Function& f) { return f.getCallingConv() == llvm::CallingConv::AMDGPU_KERNEL; });
  return kernel != module.end() ? &*kernel : nullptr;
}

std::uint64_t clamped_threads(const ptx::Dimensions& block) {
  std::uint64_t threads = 1;
  for (const std::uint32_t size : block) threads = std::clamp<std::uint64_t>(threads * size, 1, kMaxThreads);
  return threads;
}

}  // namespace

void state_launch_facts(llvm::Function& kernel, const ptx::Tuning& tuning, const LaunchFacts& facts) {
  const std::uint64_t bound = tuning.maxntid ? clamped_threads(*tuning.maxntid) : kMaxThreads;
  if (facts.knows_block() && (tuning.reqntid ? facts.block != *tuning.reqntid : threads_in(facts.block) > bound)) {
    fail(ErrorKind::invalid_argument, "its launch bounds forbid a block of {} by {} by {} threads.", facts.block[0],
         facts.block[1], facts.block[2]);
  }
  const std::optional<BlockSize> block = facts.knows_block() ? facts.block : tuning.reqntid;
  const std::uint64_t most = block ? clamped_threads(*block) : bound;
  kernel.addFnAttr("amdgpu-flat-work-group-size", cuvee::format("{},{}", block ? most : 1, most));
  if (facts.resident_waves != 0) kernel.addFnAttr("amdgpu-waves-per-eu", std::to_string(facts.resident_waves));
  const std::uint32_t most_blocks = block && facts.grid_is_short ? kShortGrid / (*block)[0] : kMaxBlocksAlongX;
  kernel.addFnAttr(kMostBlocks, cuvee::format("{},{},{}", most_blocks, kMaxBlocksAlongYOrZ, kMaxBlocksAlongYOrZ));
  if (!block) return;
  Builder builder(kernel.getContext());
  llvm::SmallVector<llvm::Metadata*, 3> sizes;
  for (const std::uint32_t size : *block) sizes.push_back(llvm::ConstantAsMetadata::get(builder.getInt32(size)));
  kernel.setMetadata(kRequiredSize, llvm::MDNode::get(kernel.getContext(), sizes));
}

std::optional<BlockSize> known_block(const llvm::Module& module) {
  const llvm::Function* kernel = kernel_of(module);
  const llvm::MDNode* sizes = kernel != nullptr ? kernel->getMetadata(kRequiredSize) : nullptr;
  if (sizes == nullptr) return {};
  BlockSize block{};
  for (const auto& [size, operand] : llvm::zip(block, sizes->operands())) {
    size = llvm::mdconst::extract<llvm::ConstantInt>(operand)->getZExtValue();
  }
  return block;
}

std::uint32_t most_blocks(const llvm::Module& module, unsigned axis) {
  llvm::SmallVector<llvm::StringRef, 3> limits;
  kernel_of(module)->getFnAttribute(kMostBlocks).getValueAsString().split(limits, ',');
  return std::stoul(limits[axis].str());
}

}  // namespace cuvee::translate
