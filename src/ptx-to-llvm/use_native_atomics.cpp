// PCIe has only add, exchange and compare-and-swap. Unless it is told otherwise, LLVM takes it that a global address
// may be in host memory, and builds every other atomic from a loop of compare-and-swap.
//
// Assumes that pointers are recovered and address spaces inferred. Guarantees that an atomic is marked for the GPU's
// own instruction if all that its address can be based on is a variable of the module that is not managed or, where the
// launch vouches for them, a pointer among the kernel's parameters. The module then lists those pointers.

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <optional>
#include <set>

#include "ptx-to-llvm/passes.h"
#include "ptx-to-llvm/translate.h"
#include "ptx-to-llvm/types.h"

namespace cuvee::translate {
namespace {

constexpr llvm::StringLiteral kListName = "cuvee.atomic_pointers";

// One at system scope may share its place with the host or another GPU.
bool would_gain(const llvm::AtomicRMWInst& atomic) {
  return atomic.getPointerAddressSpace() == kGlobal && atomic.getSyncScopeID() != llvm::SyncScope::System &&
         atomic.getOperation() != llvm::AtomicRMWInst::Add && atomic.getOperation() != llvm::AtomicRMWInst::Xchg;
}

bool is_in_device_memory(const llvm::Value& base, const ptx::Module& source) {
  const ptx::Variable* variable =
      llvm::isa<llvm::GlobalVariable>(base) ? source.find_variable(base.getName()) : nullptr;
  return variable != nullptr && !variable->is_managed;
}

// Where in the kernel's parameters `base` was loaded from.
std::optional<std::uint32_t> parameter_offset(const llvm::Value* base, const ptx::Function& kernel) {
  if (const auto* cast = llvm::dyn_cast<llvm::IntToPtrInst>(base)) base = cast->getOperand(0);
  const auto* load = llvm::dyn_cast<llvm::LoadInst>(base);
  if (load == nullptr || load->getDataLayout().getTypeStoreSize(load->getType()) != sizeof(std::uint64_t)) return {};
  std::int64_t offset = 0;
  const auto* argument = llvm::dyn_cast<llvm::Argument>(
      llvm::GetPointerBaseWithConstantOffset(load->getPointerOperand(), offset, load->getDataLayout()));
  if (argument == nullptr || argument->getParent()->getCallingConv() != llvm::CallingConv::AMDGPU_KERNEL) return {};
  const ptx::Variable& parameter = kernel.params[argument->getArgNo()];
  if (offset < 0 || offset + sizeof(std::uint64_t) > parameter.size) return {};
  return parameter.offset + offset;
}

void mark_native(llvm::AtomicRMWInst& atomic) {
  llvm::MDNode* yes = llvm::MDNode::get(atomic.getContext(), {});
  atomic.setMetadata("amdgpu.no.remote.memory", yes);
  atomic.setMetadata("amdgpu.no.fine.grained.memory", yes);
  // The instruction may flush denormals, and so does PTX's on global memory.
  if (atomic.getOperation() == llvm::AtomicRMWInst::FAdd && atomic.getType()->isFloatTy()) {
    atomic.setMetadata("amdgpu.ignore.denormal.mode", yes);
  }
}

}  // namespace

void use_native_atomics(llvm::Module& module, const ptx::Module& source, const ptx::Function& kernel,
                        const LaunchFacts& facts) {
  std::set<std::uint32_t> offsets;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* atomic = llvm::dyn_cast<llvm::AtomicRMWInst>(&instruction);
      if (atomic == nullptr || !would_gain(*atomic)) continue;
      llvm::SmallVector<const llvm::Value*> bases;
      llvm::getUnderlyingObjects(atomic->getPointerOperand(), bases, nullptr, /*MaxLookup=*/0);
      llvm::SmallVector<std::uint32_t> needed;
      const bool stays_on_gpu = llvm::all_of(bases, [&](const llvm::Value* base) {
        const auto offset = facts.atomics_stay_on_gpu ? parameter_offset(base, kernel) : std::nullopt;
        if (offset) needed.push_back(*offset);
        return offset || is_in_device_memory(*base, source);
      });
      if (!stays_on_gpu) continue;
      mark_native(*atomic);
      offsets.insert(needed.begin(), needed.end());
    }
  }
  Builder b(module.getContext());
  for (const std::uint32_t offset : offsets) {
    module.getOrInsertNamedMetadata(kListName)->addOperand(
        llvm::MDNode::get(module.getContext(), llvm::ConstantAsMetadata::get(b.getInt32(offset))));
  }
}

std::vector<std::uint32_t> atomic_pointers(const llvm::Module& unit) {
  std::vector<std::uint32_t> offsets;
  if (const llvm::NamedMDNode* list = unit.getNamedMetadata(kListName)) {
    for (const llvm::MDNode* entry : list->operands()) {
      offsets.push_back(llvm::mdconst::extract<llvm::ConstantInt>(entry->getOperand(0))->getZExtValue());
    }
  }
  return offsets;
}

}  // namespace cuvee::translate
