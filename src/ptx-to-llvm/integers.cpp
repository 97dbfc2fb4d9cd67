#include "ptx-to-llvm/integers.h"

#include <llvm/IR/IntrinsicsAMDGPU.h>

namespace cuvee::translate {

using llvm::Value;

llvm::Constant* integer_like(const Value* like, std::int64_t number) {
  return llvm::ConstantInt::get(like->getType(), llvm::APInt(64, number, true).sextOrTrunc(width_of(like)));
}

Value* integer_min(Builder& builder, Value* a, Value* b, bool is_signed) {
  return builder.CreateBinaryIntrinsic(is_signed ? llvm::Intrinsic::smin : llvm::Intrinsic::umin, a, b);
}

Value* integer_max(Builder& builder, Value* a, Value* b, bool is_signed) {
  return builder.CreateBinaryIntrinsic(is_signed ? llvm::Intrinsic::smax : llvm::Intrinsic::umax, a, b);
}

Value* magnitude_of(Builder& builder, Value* value) {
  return builder.CreateBinaryIntrinsic(llvm::Intrinsic::abs, value, builder.getFalse());
}

Value* clamp_to_range(Builder& builder, Value* value, bool is_signed, unsigned bits, bool to_signed) {
  const unsigned width = width_of(value);
  const unsigned value_bits = bits - (to_signed ? 1 : 0);
  if (is_signed && (!to_signed || bits < width)) {
    value = integer_max(builder, value, integer_like(value, to_signed ? -(std::int64_t{1} << value_bits) : 0), true);
  }
  if (value_bits < width - (is_signed ? 1 : 0)) {
    Value* highest = llvm::ConstantInt::get(value->getType(), llvm::APInt::getLowBitsSet(width, value_bits));
    value = integer_min(builder, value, highest, is_signed);
  }
  return value;
}

namespace {

Value* shift_or_zero(Builder& builder, llvm::Instruction::BinaryOps shift, Value* value, Value* amount) {
  Value* in_range = builder.CreateICmpULT(amount, builder.getInt32(width_of(value)));
  if (in_range == builder.getFalse()) return integer_like(value, 0);
  Value* shifted = builder.CreateBinOp(shift, value, builder.CreateZExtOrTrunc(amount, value->getType()));
  return in_range == builder.getTrue() ? shifted : builder.CreateSelect(in_range, shifted, integer_like(value, 0));
}

}  // namespace

Value* shift_left(Builder& builder, Value* value, Value* amount) {
  return shift_or_zero(builder, llvm::Instruction::Shl, value, amount);
}

Value* shift_right(Builder& builder, Value* value, Value* amount, bool is_signed) {
  if (!is_signed) return shift_or_zero(builder, llvm::Instruction::LShr, value, amount);
  amount = integer_min(builder, amount, builder.getInt32(width_of(value) - 1), false);
  return builder.CreateAShr(value, builder.CreateZExtOrTrunc(amount, value->getType()));
}

Value* extract_field(Builder& builder, Value* value, unsigned first, unsigned count, bool is_signed) {
  Value* shifted = first == 0 ? value : builder.CreateLShr(value, first);
  Value* field = builder.CreateTrunc(shifted, value->getType()->getWithNewBitWidth(count));
  return builder.CreateIntCast(field, value->getType(), is_signed);
}

Value* select_bits(Builder& builder, Value* mask, Value* ones, Value* zeros) {
  Value* kept = builder.CreateAnd(zeros, builder.CreateNot(mask));
  return builder.CreateOr(builder.CreateAnd(ones, mask), kept);
}

Value* dot_product(Builder& builder, const GpuTarget& target, ptx::Type a_type, Value* a, ptx::Type b_type, Value* b,
                   Value* sum) {
  namespace Intrinsic = llvm::Intrinsic;
  const bool of_bytes = ptx::bit_size(a_type) == 8;
  const bool a_signed = ptx::is_signed(a_type), b_signed = ptx::is_signed(b_type);
  Value* no_clamp = builder.getFalse();
  if (target.dot_products == DotProducts::none) {
    const unsigned bits = ptx::bit_size(a_type);
    for (unsigned first = 0; first < 32; first += bits) {
      Value* factor = extract_field(builder, a, first, bits, a_signed);
      sum = builder.CreateAdd(builder.CreateMul(factor, extract_field(builder, b, first, bits, b_signed)), sum);
    }
    return sum;
  }
  if (target.dot_products == DotProducts::any_signs) {
    return builder.CreateIntrinsic(of_bytes ? Intrinsic::amdgcn_sudot4 : Intrinsic::amdgcn_sudot8, {},
                                   {builder.getInt1(a_signed), a, builder.getInt1(b_signed), b, sum, no_clamp});
  }
  if (!a_signed && !b_signed) {
    return builder.CreateIntrinsic(of_bytes ? Intrinsic::amdgcn_udot4 : Intrinsic::amdgcn_udot8, {},
                                   {a, b, sum, no_clamp});
  }
  const auto signed_dot = [&](Value* x, Value* y, Value* start) {
    return builder.CreateIntrinsic(of_bytes ? Intrinsic::amdgcn_sdot4 : Intrinsic::amdgcn_sdot8, {},
                                   {x, y, start, no_clamp});
  };
  if (a_signed && b_signed) return signed_dot(a, b, sum);

  // With its top bit flipped, an unsigned element reads as a signed one plus the lowest signed value.
  if (a_signed) std::swap(a, b);
  Value* lowest = builder.getInt32(of_bytes ? 0x80808080 : 0x88888888);
  Value* biased = signed_dot(builder.CreateXor(a, lowest), b, sum);
  return builder.CreateSub(biased, signed_dot(lowest, b, builder.getInt32(0)));
}

}  // namespace cuvee::translate
