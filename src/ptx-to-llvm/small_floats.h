// The formats that the GPU cannot convert: tf32, and the floats of eight bits and fewer. Nothing here depends on the
// f32 denormal mode.
#pragma once

#include "ptx-to-llvm/types.h"

namespace cuvee::translate {

// A signed format of which PTX packs two in a register.
struct SmallFloat {
  enum class Specials { none, nan, infinity_and_nan };

  unsigned exponent_bits, mantissa_bits;
  Specials specials;
  unsigned stride;  // in bits, from one element to the next
};

// Null for any other type, .ue8m0x2 included.
const SmallFloat* small_float_of(ptx::Type pair);

// An f32 to nearest even, saturating, in the low bits of an i32.
llvm::Value* encode_small_float(Builder& builder, const SmallFloat& format, llvm::Value* value, bool relu);

// Both elements of an integer, as two f16.
llvm::Value* decode_small_floats(Builder& builder, const SmallFloat& format, llvm::Value* pair);

// The exponent of an f32's magnitude, rounded towards zero or upwards, in the low byte of an i32.
llvm::Value* encode_ue8m0(Builder& builder, llvm::Value* value, bool round_up, bool saturate);

// Both bytes of an i16, as the bits of two bf16.
llvm::Value* decode_ue8m0s(Builder& builder, llvm::Value* pair);

// An f32 under .rn, .rna or .rz, as an f32 whose low 13 bits are zero.
llvm::Value* round_to_tf32(Builder& builder, llvm::Value* value, ptx::Mod rounding, bool saturate, bool relu);

}  // namespace cuvee::translate
