// Floating-point arithmetic with a defined result, for every type from f16 to f64.
#include <llvm/IR/PatternMatch.h>

#include <algorithm>

#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/floats.h"
#include "ptx-to-llvm/integers.h"
#include "ptx-to-llvm/rounding.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
using ptx::Mod;
using ptx::Opcode;
namespace Intrinsic = llvm::Intrinsic;
namespace pattern = llvm::PatternMatch;

// In a mixed-precision form, the sources before the last have the second type, and are widened.
Values read_sources(Lowering& op) {
  Values sources;
  for (std::size_t i = 1; op.operand(i); ++i) {
    const bool mixed = op.type(1) != ptx::Type::none && op.operand(i + 1);
    sources.push_back(mixed ? widen(op.builder(), read_as(op, i, op.type(1))) : read_as(op, i, op.type()));
  }
  return sources;
}

bool is_one(Value* value) { return pattern::match(value, pattern::m_FPOne()); }
bool is_unit(Value* value) { return is_one(value) || pattern::match(value, pattern::m_SpecificFP(-1.0)); }
bool is_zero(Value* value) { return pattern::match(value, pattern::m_AnyZeroFP()); }

// Whether LLVM may find the result without an instruction, and so without the mode's flush.
bool may_fold(Opcode opcode, const Values& sources) {
  if (std::ranges::all_of(sources, llvm::IsaPred<llvm::Constant>)) return true;
  switch (opcode) {
    case Opcode::add:
    case Opcode::sub: return std::ranges::any_of(sources, is_zero);
    case Opcode::mul:
    case Opcode::div: return std::ranges::any_of(sources, is_unit);
    case Opcode::fma:
    case Opcode::mad:
      if (llvm::isa<llvm::Constant>(sources[0]) && llvm::isa<llvm::Constant>(sources[1])) return true;
      return is_zero(sources[2]) && (is_unit(sources[0]) || is_unit(sources[1]));
    default: return false;
  }
}

Value* compute(Builder& builder, Opcode opcode, Rounding rounding, const Values& x) {
  switch (opcode) {
    case Opcode::add: return rounded_sum(builder, rounding, x[0], x[1]);
    case Opcode::sub:
      if (rounding == Rounding::nearest) return builder.CreateFSub(x[0], x[1]);
      return rounded_sum(builder, rounding, x[0], builder.CreateFNeg(x[1]));
    case Opcode::mul: return rounded_product(builder, rounding, x[0], x[1]);
    case Opcode::div: return rounded_quotient(builder, rounding, x[0], x[1]);
    case Opcode::rcp: return rounded_quotient(builder, rounding, float_like(x[0], 1), x[0]);
    case Opcode::sqrt: return rounded_root(builder, rounding, x[0]);
    default: return rounded_fma(builder, rounding, x[0], x[1], x[2]);
  }
}

// An f32 has over twice the bits of a bf16, so a sum or a product can be rounded twice. Before sm_90, CUDA's headers
// write both as an fma with a constant.
Value* compute_bfloat(Builder& builder, Opcode opcode, const Values& x) {
  if (opcode == Opcode::fma && !is_unit(x[0]) && !is_unit(x[1]) && !is_zero(x[2])) {
    return bfloat_fma(builder, x[0], x[1], x[2]);
  }
  Values wide;
  for (Value* source : x) wide.push_back(widen(builder, source));
  return builder.CreateFPTrunc(compute(builder, opcode, Rounding::nearest, wide), builder.getBFloatTy());
}

Value* arithmetic(Lowering& op) {
  Builder& builder = op.builder();
  const Opcode opcode = op.opcode();
  if (op.has(Mod::oob)) op.refuse("tensor maps, whose NaN .oob tests for, are not supported");
  const Rounding rounding = read_rounding(op);
  const Flush flush(op, op.type());

  // LLVM expands a division or a root to several instructions, and turns denormals on for some of them.
  const bool expands = opcode == Opcode::div || opcode == Opcode::rcp || opcode == Opcode::sqrt;
  Values sources = read_sources(op);
  for (Value*& source : sources) source = expands ? flush.now(source) : flush.at_arithmetic(source);

  Value* result = nullptr;
  if (is_bfloat(sources[0])) {
    result = per_element(builder, sources, [&](const Values& x) { return compute_bfloat(builder, opcode, x); });
  } else if (rounding != Rounding::nearest) {
    result = per_element(builder, sources, [&](const Values& x) { return compute(builder, opcode, rounding, x); });
  } else {
    const Builder::FastMathFlagGuard guard(builder);
    builder.getFastMathFlags().setAllowContract(!op.has(Mod::rn));
    result = compute(builder, opcode, rounding, sources);
  }
  const bool by_instruction = rounding == Rounding::nearest && !may_fold(opcode, sources);
  result = by_instruction ? flush.at_arithmetic(result) : flush.now(result);

  if (op.has(Mod::sat)) return saturate(builder, result);
  return op.has(Mod::relu) ? rectify(builder, result) : result;
}

Value* extreme_of_two(Builder& builder, Intrinsic::ID extreme, bool keeps_nan, Value* a, Value* b) {
  if (is_bfloat(a)) {
    return per_element(builder, {a, b}, [&](const Values& x) {
      Value* wide = extreme_of_two(builder, extreme, keeps_nan, widen(builder, x[0]), widen(builder, x[1]));
      return reinterpret(builder, builder.CreateLShr(to_bits(builder, wide), 16), builder.getBFloatTy());
    });
  }
  Value* of_numbers = builder.CreateBinaryIntrinsic(extreme, a, b);
  return keeps_nan ? builder.CreateSelect(builder.CreateFCmpUNO(a, b), canonical_nan(builder, a), of_numbers)
                   : of_numbers;
}

Value* min_or_max(Lowering& op) {
  Builder& builder = op.builder();
  const Flush flush(op, op.type());
  const Values sources = read_sources(op);
  const Intrinsic::ID extreme = op.opcode() == Opcode::min ? Intrinsic::minimumnum : Intrinsic::maximumnum;
  Value* result = nullptr;
  for (Value* source : sources) {
    // LLVM may find which source wins, and drop the instruction.
    source = flush.now(source);
    if (op.has(Mod::abs)) source = absolute(builder, source);
    result = result ? extreme_of_two(builder, extreme, op.has(Mod::NaN), result, source) : source;
  }
  if (!op.has(Mod::xorsign)) return result;
  Value* signs = builder.CreateXor(element_bits(builder, sources[0]), element_bits(builder, sources[1]));
  Value* with_sign = builder.CreateCopySign(result, builder.CreateBitCast(signs, result->getType()));
  return builder.CreateSelect(is_nan(builder, result), result, with_sign);
}

Value* change_sign(Lowering& op) {
  Value* value = Flush(op, op.type()).now(read_as(op, 1, op.type()));
  return op.opcode() == Opcode::abs ? absolute(op.builder(), value) : op.builder().CreateFNeg(value);
}

llvm::FPClassTest tested_classes(Lowering& op) {
  using enum Mod;
  switch (*op.which({finite, infinite, number, notanumber, normal, subnormal})) {
    case finite: return llvm::fcFinite;
    case infinite: return llvm::fcInf;
    case number: return ~llvm::fcNan;
    case notanumber: return llvm::fcNan;
    case normal: return llvm::fcNormal | llvm::fcZero;
    default: return llvm::fcSubnormal;
  }
}

Value* compute(Lowering& op) {
  switch (op.opcode()) {
    case Opcode::add:
    case Opcode::sub:
    case Opcode::mul:
    case Opcode::fma:
    case Opcode::mad:
    case Opcode::div:
    case Opcode::rcp:
    case Opcode::sqrt: return op.which({Mod::approx, Mod::full}) ? nullptr : arithmetic(op);
    case Opcode::min:
    case Opcode::max: return min_or_max(op);
    case Opcode::abs:
    case Opcode::neg: return change_sign(op);
    case Opcode::copysign: return op.builder().CreateCopySign(op.read(2), op.read(1));
    case Opcode::testp: return op.builder().createIsFPClass(op.read(1), tested_classes(op));
    default: return nullptr;
  }
}

}  // namespace

bool lower_float(Lowering& op) {
  Value* result = ptx::is_float(op.type()) ? compute(op) : nullptr;
  if (result) op.write(0, result);
  return result != nullptr;
}

}  // namespace cuvee::translate
