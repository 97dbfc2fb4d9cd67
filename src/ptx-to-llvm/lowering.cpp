#include "ptx-to-llvm/lowering.h"

#include "ptx-to-llvm/frame.h"
#include "ptx-to-llvm/special_registers.h"
#include "support/error.h"

namespace cuvee::translate {

using llvm::Value;
using ptx::Mod;
using ptx::OperandKind;

Lowering::Lowering(Frame& frame, const ptx::Instruction& instruction)
    : frame_(frame), builder_(frame.builder()), instruction_(instruction) {}

Unit& Lowering::unit() const { return frame_.unit(); }
const GpuTarget& Lowering::target() const { return unit().target(); }
bool Lowering::flushes_f32_denormals() const { return unit().flushes_f32_denormals(); }

const ptx::Operand& Lowering::operand(std::size_t index) const {
  static constexpr ptx::Operand kLeftOut;
  return index < instruction_.operands.size() ? instruction_[index] : kLeftOut;
}

bool Lowering::has(Mod mod) {
  asked_.set(static_cast<unsigned>(mod));
  return instruction_.has(mod);
}

std::optional<Mod> Lowering::which(std::initializer_list<Mod> choices) {
  ignore(choices);
  return instruction_.which(choices);
}

void Lowering::ignore(std::initializer_list<Mod> hints) {
  for (const Mod mod : hints) asked_.set(static_cast<unsigned>(mod));
}

Value* Lowering::read(const ptx::Operand& operand) {
  Value* value = read_plain(operand, llvm_type(operand.type));
  return operand.negated && operand.type == ptx::Type::pred ? builder_.CreateNot(value) : value;
}

Value* Lowering::read_plain(const ptx::Operand& operand, llvm::Type* type) {
  Value* value = nullptr;
  switch (operand.kind) {
    case OperandKind::reg: value = frame_.load_register(operand.index); break;
    case OperandKind::immediate: value = builder_.getInt64(operand.bits); break;
    case OperandKind::special: value = read_special_register(*this, operand); break;
    case OperandKind::variable: value = to_integer(address_of(*operand.variable)); break;
    case OperandKind::function: value = builder_.getInt64(operand.function->address); break;
    case OperandKind::sink: return llvm::UndefValue::get(type);
    default: refuse("cuvee cannot read an operand of this kind as a value");
  }
  value = reinterpret(builder_, value, type);
  if (operand.offset == 0) return value;
  value = to_bits(builder_, value);
  Value* offset = builder_.CreateTrunc(builder_.getInt64(operand.offset), value->getType());
  return builder_.CreateBitCast(builder_.CreateAdd(value, offset), type);
}

std::vector<Value*> Lowering::read_all(std::size_t index) {
  if (!operand(index).is(OperandKind::vector)) return {read(index)};
  std::vector<Value*> values;
  for (const ptx::Operand& element : operand(index).elements) values.push_back(read(element));
  return values;
}

void Lowering::write(const ptx::Operand& operand, Value* value) {
  if (!operand || operand.is(OperandKind::sink)) return;
  if (operand.is(OperandKind::vector) && operand.elements.size() == 1) return write(operand.elements[0], value);
  if (!operand.is(OperandKind::reg)) refuse("cuvee cannot write to an operand of this kind");
  frame_.store_register(operand.index, value, ptx::is_signed(operand.type));
}

void Lowering::write_all(std::size_t index, llvm::ArrayRef<Value*> values) {
  if (!operand(index).is(OperandKind::vector)) return write(index, values.front());
  for (const auto& [element, value] : llvm::zip_equal(operand(index).elements, values)) write(element, value);
}

Value* Lowering::address_of(const ptx::Variable& variable) {
  const bool is_plain_reference = variable.owner == ptx::Variable::Owner::module && variable.fields.empty() &&
                                  !variable.is_array && variable.type != ptx::Type::samplerref;
  if (ptx::is_opaque(variable.type) && !is_plain_reference) {
    refuse("cuvee does not implement samplers, or references that are parameters, arrays or have an initialiser");
  }
  if (variable.owner == ptx::Variable::Owner::module && variable.is_extern() && variable.space != ptx::Space::shared) {
    refuse(cuvee::format("the variable {} is defined in another module", variable.name));
  }
  return frame_.address_of(variable);
}

Value* Lowering::to_integer(Value* pointer) {
  // The builder would fold this to a constant expression, which has no place in the function.
  const unsigned bits = pointer_bits(pointer->getType()->getPointerAddressSpace());
  return builder_.Insert(new llvm::PtrToIntInst(pointer, builder_.getIntNTy(bits)));
}

unsigned Lowering::address_space(std::size_t space_index) {
  // A cluster has one block, so its shared memory is the block's.
  ignore({Mod::shared_cluster});
  switch (instruction_.space(space_index)) {
    case ptx::Space::constant: return kConstant;
    case ptx::Space::global: return kGlobal;
    case ptx::Space::local: return kLocal;
    case ptx::Space::shared: return kShared;
    case ptx::Space::param: {
      const auto stated = which({Mod::param_entry, Mod::param_func});
      return (stated ? stated == Mod::param_entry : frame_.function().is_kernel) ? kConstant : kLocal;
    }
    default: return kGeneric;
  }
}

Value* Lowering::address(std::size_t index, std::size_t space_index) {
  const unsigned space = address_space(space_index);
  const ptx::Operand& base = operand(index).base();
  llvm::IntegerType* integer = builder_.getIntNTy(pointer_bits(space));
  Value* pointer = nullptr;
  if (base.is(OperandKind::variable)) {
    pointer = address_of(*base.variable);
    if (space == kGeneric) pointer = builder_.Insert(new llvm::AddrSpaceCastInst(pointer, builder_.getPtrTy(kGeneric)));
  } else {
    pointer = builder_.CreateIntToPtr(read_plain(base, integer), builder_.getPtrTy(space));
  }
  if (operand(index).offset == 0) return pointer;
  return builder_.CreatePtrAdd(pointer, builder_.CreateTrunc(builder_.getInt64(operand(index).offset), integer));
}

Value* Lowering::carry() { return frame_.load_register(frame_.carry_register()); }
void Lowering::set_carry(Value* flag) { frame_.store_register(frame_.carry_register(), flag); }

void Lowering::refuse(std::string_view reason) const {
  throw Error(ErrorKind::unsupported,
              unit().source().describe(instruction_.place,
                                       cuvee::format("cannot translate {}: {}", instruction_.spelling(), reason)));
}

void Lowering::refuse_unasked_modifiers() const {
  for (const Mod mod : instruction_.form->mods) {
    if (!asked_[static_cast<unsigned>(mod)]) refuse(cuvee::format("cuvee does not implement .{}", ptx::name_of(mod)));
  }
}

}  // namespace cuvee::translate
