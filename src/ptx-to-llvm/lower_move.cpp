// mov, and the instructions that convert and test addresses.

#include <llvm/IR/IntrinsicsAMDGPU.h>

#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/special_registers.h"
#include "ptx-to-llvm/unit.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
using ptx::OperandKind;

void move(Lowering& op) {
  Builder& b = op.builder();
  const std::vector<Value*> sources = op.read_all(1);
  const std::size_t results = op.operand(0).is(OperandKind::vector) ? op.operand(0).elements.size() : 1;
  if (sources.size() == results) return op.write_all(0, sources);

  const unsigned count = std::max(sources.size(), results);
  auto* parts = llvm::FixedVectorType::get(b.getIntNTy(ptx::bit_size(op.type()) / count), count);
  if (results == 1) {
    Value* packed = llvm::UndefValue::get(parts);
    for (unsigned part = 0; part < count; ++part) packed = b.CreateInsertElement(packed, sources[part], part);
    return op.write(0, packed);
  }
  Value* packed = b.CreateBitCast(sources[0], parts);
  std::vector<Value*> unpacked(count);
  for (unsigned part = 0; part < count; ++part) unpacked[part] = b.CreateExtractElement(packed, part);
  op.write_all(0, unpacked);
}

Value* read_pointer(Lowering& op, std::size_t index, unsigned space) {
  Builder& b = op.builder();
  return b.CreateIntToPtr(b.CreateZExtOrTrunc(op.read(index), b.getIntNTy(pointer_bits(space))), b.getPtrTy(space));
}

void convert_address(Lowering& op) {
  unsigned space = op.address_space();
  if (op.instruction().space() == ptx::Space::param) space = kConstant;
  const bool to_space = op.has(ptx::Mod::to);
  // Global and constant addresses are generic ones as they are. Converting them only says where they point.
  const unsigned from = to_space && pointer_bits(space) == 32 ? kGeneric : space;
  Value* pointer =
      op.builder().CreateAddrSpaceCast(read_pointer(op, 1, from), op.builder().getPtrTy(to_space ? space : kGeneric));
  op.write(0, op.to_integer(pointer));
}

Value* lies_within(Builder& b, Value* address, Value* start, std::uint64_t size) {
  return b.CreateICmpULT(b.CreateSub(address, start), b.getInt64(size));
}

// An AMD GPU has no window for constant memory, so the address is held against each of the module's variables.
Value* is_constant(Lowering& op, Value* address) {
  Builder& b = op.builder();
  Value* found = b.getFalse();
  for (const ptx::Variable& variable : op.unit().source().variables()) {
    if (variable.space != ptx::Space::constant || variable.is_extern()) continue;
    found = b.CreateOr(lies_within(b, address, op.to_integer(op.address_of(variable)), variable.size), found);
  }
  return found;
}

Value* is_in_space(Lowering& op, ptx::Space space) {
  Builder& b = op.builder();
  // The instruction has no type, and takes a register of either size.
  ptx::Operand source = op.operand(1);
  source.type = ptx::Type::u64;
  Value* address = op.read(source);
  const auto in_window = [&](llvm::Intrinsic::ID test) {
    return b.CreateIntrinsic(test, {}, {b.CreateIntToPtr(address, b.getPtrTy(kGeneric))});
  };
  switch (space) {
    case ptx::Space::shared: return in_window(llvm::Intrinsic::amdgcn_is_shared);
    case ptx::Space::local: return in_window(llvm::Intrinsic::amdgcn_is_private);
    case ptx::Space::constant: return is_constant(op, address);
    case ptx::Space::param: {
      const std::uint64_t size = llvm::alignTo(op.unit().kernel().param_size, 8);
      return lies_within(b, address, b.CreateSub(op.to_integer(hidden_arguments(b)), b.getInt64(size)), size);
    }
    default:
      return b.CreateNot(b.CreateOr({is_in_space(op, ptx::Space::shared), is_in_space(op, ptx::Space::local),
                                     is_in_space(op, ptx::Space::constant)}));
  }
}

}  // namespace

bool lower_move(Lowering& op) {
  const bool has_generic_address = op.opcode() == ptx::Opcode::cvta ||
                                   ((op.opcode() == ptx::Opcode::mapa || op.opcode() == ptx::Opcode::getctarank) &&
                                    op.instruction().space() == ptx::Space::generic);
  if (has_generic_address && op.type() == ptx::Type::u32) op.refuse("a generic address does not fit in 32 bits");
  switch (op.opcode()) {
    case ptx::Opcode::mov: move(op); return true;
    case ptx::Opcode::cvta: convert_address(op); return true;
    case ptx::Opcode::isspacep: op.write(0, is_in_space(op, op.instruction().space())); break;
    // A cluster has one block, of rank 0.
    case ptx::Opcode::mapa: op.write(0, op.read(1)); break;
    case ptx::Opcode::getctarank: op.write(0, op.builder().getInt32(0)); break;
    default: return false;
  }
  op.ignore({ptx::Mod::shared_cluster, ptx::Mod::param_entry});
  return true;
}

}  // namespace cuvee::translate
