// Loads, stores and cache hints.

#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/memory_model.h"

namespace cuvee::translate {
namespace {

using llvm::AtomicOrdering;
using llvm::Value;
using ptx::Mod;

// How a load or store takes part in the memory model.
struct Access {
  Value* address = nullptr;
  llvm::Type* type = nullptr;
  llvm::Align alignment;
  AtomicOrdering order = AtomicOrdering::NotAtomic;
  llvm::SyncScope::ID scope = llvm::SyncScope::System;
  bool is_volatile = false;

  // LLVM's atomics end at 64 bits. A wider access is a volatile one, which passes the same caches, with a fence.
  bool is_wide() const { return type->getPrimitiveSizeInBits() > 64; }
  bool is_atomic() const { return order != AtomicOrdering::NotAtomic && !is_wide(); }
  bool needs_volatile() const { return is_volatile || (order != AtomicOrdering::NotAtomic && is_wide()); }
};

Access describe_access(Lowering& op, std::size_t address_operand) {
  ignore_cache_hints(op);
  op.ignore({Mod::weak, Mod::ca, Mod::cs, Mod::lu, Mod::wb});
  const unsigned width = op.instruction().vector_width();
  llvm::Type* element = op.llvm_type(op.type());
  Access access{.address = op.address(address_operand),
                .type = width == 1 ? element : llvm::FixedVectorType::get(element, width),
                .alignment = llvm::Align(ptx::byte_size(op.type()) * width),
                .order = ordering(op, AtomicOrdering::NotAtomic),
                .scope = sync_scope(op),
                .is_volatile = op.which({Mod::volatile_, Mod::mmio, Mod::cv}).has_value()};

  // ptxas lets a parameter be read in wider pieces than its alignment allows.
  const ptx::Operand& place = op.operand(address_operand);
  if (const ptx::Variable* variable = place.base().variable) {
    access.alignment =
        std::min(access.alignment, llvm::commonAlignment(llvm::Align(variable->alignment), place.offset));
  }

  // Blocks pass data to each other with .cg, since it skips the caches that they do not share. A store always does,
  // unless each of the GPU's dies has an L2 cache of its own. There and on RDNA4, one for the host must say so too.
  const bool has_dies = op.target().matrix_unit == MatrixUnit::cdna3_mfma;
  const bool writes_through = op.has(Mod::wt) && (has_dies || op.target().family == GpuFamily::rdna4);
  if (writes_through) access.scope = llvm::SyncScope::System;
  const unsigned space = access.address->getType()->getPointerAddressSpace();
  const bool skips_caches = op.opcode() != ptx::Opcode::st ? op.has(Mod::cg) && !op.has(Mod::nc)
                                                           : writes_through || (op.has(Mod::cg) && has_dies);
  if (skips_caches && (space == kGlobal || space == kGeneric)) access.order = AtomicOrdering::Monotonic;
  return access;
}

llvm::Type* memory_type(Builder& b, const Access& access) {
  return access.is_atomic() ? b.getIntNTy(access.type->getPrimitiveSizeInBits()) : access.type;
}

void load(Lowering& op) {
  Builder& b = op.builder();
  const Access access = describe_access(op, 1);
  llvm::LoadInst* loaded =
      b.CreateAlignedLoad(memory_type(b, access), access.address, access.alignment, access.needs_volatile());
  if (access.is_atomic()) {
    loaded->setAtomic(access.order, access.scope);
  } else if (access.order == AtomicOrdering::Acquire) {
    b.CreateFence(access.order, access.scope);
  }
  // This allows scalar loads. An invariant load would also be moved past stores, and kernels that work in place read
  // with .nc what they then overwrite.
  if (op.has(Mod::nc) || op.opcode() == ptx::Opcode::ldu) {
    loaded->setMetadata("amdgpu.noclobber", llvm::MDNode::get(b.getContext(), {}));
  }

  Value* value = b.CreateBitCast(loaded, access.type);
  std::vector<Value*> elements(op.instruction().vector_width(), value);
  for (std::size_t index = 0; elements.size() > 1 && index < elements.size(); ++index) {
    elements[index] = b.CreateExtractElement(value, index);
  }
  op.write_all(0, elements);
}

void store_value(Builder& b, const Access& access, Value* value) {
  if (access.order == AtomicOrdering::Release && !access.is_atomic()) b.CreateFence(access.order, access.scope);
  llvm::StoreInst* stored = b.CreateAlignedStore(b.CreateBitCast(value, memory_type(b, access)), access.address,
                                                 access.alignment, access.needs_volatile());
  if (access.is_atomic()) stored->setAtomic(access.order, access.scope);
}

void store(Lowering& op) {
  Builder& b = op.builder();
  const Access access = describe_access(op, 0);
  const std::vector<Value*> elements = op.read_all(1);
  if (elements.size() == 1) return store_value(b, access, elements[0]);

  const std::span<const ptx::Operand> sources = op.operand(1).elements;
  const auto is_sink = [](const ptx::Operand& source) { return source.is(ptx::OperandKind::sink); };
  if (llvm::none_of(sources, is_sink)) {
    Value* vector = llvm::PoisonValue::get(access.type);
    for (const auto& [index, element] : llvm::enumerate(elements))
      vector = b.CreateInsertElement(vector, element, index);
    return store_value(b, access, vector);
  }
  for (const auto& [index, element] : llvm::enumerate(elements)) {
    if (is_sink(sources[index])) continue;
    Access part = access;
    part.type = element->getType();
    part.address = b.CreateConstGEP1_32(part.type, access.address, index);
    part.alignment = llvm::commonAlignment(access.alignment, index * ptx::byte_size(op.type()));
    store_value(b, part, element);
  }
}

}  // namespace

bool lower_memory(Lowering& op) {
  switch (op.opcode()) {
    case ptx::Opcode::ld:
    case ptx::Opcode::ldu: load(op); return true;
    case ptx::Opcode::st: store(op); return true;
    // A policy is opaque, and only ever a hint.
    case ptx::Opcode::createpolicy: op.write(0, op.builder().getInt64(0)); break;
    // The manual lets a GPU do nothing for these.
    case ptx::Opcode::prefetch:
    case ptx::Opcode::prefetchu:
    case ptx::Opcode::applypriority:
    case ptx::Opcode::discard:
    case ptx::Opcode::cp_async_bulk_prefetch: break;
    default: return false;
  }
  ignore_cache_hints(op);
  op.ignore({Mod::L1, Mod::L2, Mod::range, Mod::fractional, Mod::cvt});
  return true;
}

}  // namespace cuvee::translate
