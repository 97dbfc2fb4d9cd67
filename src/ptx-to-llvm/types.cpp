#include "ptx-to-llvm/types.h"

namespace cuvee::translate {

llvm::Type* value_type(llvm::LLVMContext& context, ptx::Type type) {
  const auto pair_of = [&](ptx::Type element) { return llvm::FixedVectorType::get(value_type(context, element), 2); };
  switch (type) {
    case ptx::Type::f16: return llvm::Type::getHalfTy(context);
    case ptx::Type::bf16: return llvm::Type::getBFloatTy(context);
    case ptx::Type::f32: return llvm::Type::getFloatTy(context);
    case ptx::Type::f64: return llvm::Type::getDoubleTy(context);
    case ptx::Type::f16x2: return pair_of(ptx::Type::f16);
    case ptx::Type::bf16x2: return pair_of(ptx::Type::bf16);
    case ptx::Type::f32x2: return pair_of(ptx::Type::f32);
    case ptx::Type::u16x2:
    case ptx::Type::s16x2: return pair_of(ptx::Type::b16);
    default: return llvm::Type::getIntNTy(context, ptx::bit_size(type));
  }
}

llvm::Value* to_bits(Builder& builder, llvm::Value* value) {
  return builder.CreateBitCast(value, builder.getIntNTy(value->getType()->getPrimitiveSizeInBits()));
}

llvm::Value* reinterpret(Builder& builder, llvm::Value* value, llvm::Type* type, bool sign_extend) {
  if (value->getType() == type) return value;
  const unsigned bits = type->getPrimitiveSizeInBits();
  if (value->getType()->getPrimitiveSizeInBits() != bits) {
    value = builder.CreateIntCast(to_bits(builder, value), builder.getIntNTy(bits), sign_extend);
  }
  return builder.CreateBitCast(value, type);
}

}  // namespace cuvee::translate
