// Comparison and selection.
#include "ptx-to-llvm/comparisons.h"
#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/floats.h"

namespace cuvee::translate {
namespace {

using llvm::CmpInst;
using llvm::Value;
using ptx::Mod;
using ptx::Opcode;

struct Comparison {
  Mod mod;
  CmpInst::Predicate of_floats, of_signed, of_unsigned;
};

constexpr Comparison kComparisons[] = {
    {Mod::eq, CmpInst::FCMP_OEQ, CmpInst::ICMP_EQ, CmpInst::ICMP_EQ},
    {Mod::ne, CmpInst::FCMP_ONE, CmpInst::ICMP_NE, CmpInst::ICMP_NE},
    {Mod::lt, CmpInst::FCMP_OLT, CmpInst::ICMP_SLT, CmpInst::ICMP_ULT},
    {Mod::le, CmpInst::FCMP_OLE, CmpInst::ICMP_SLE, CmpInst::ICMP_ULE},
    {Mod::gt, CmpInst::FCMP_OGT, CmpInst::ICMP_SGT, CmpInst::ICMP_UGT},
    {Mod::ge, CmpInst::FCMP_OGE, CmpInst::ICMP_SGE, CmpInst::ICMP_UGE},
    {Mod::lo, CmpInst::BAD_FCMP_PREDICATE, CmpInst::ICMP_ULT, CmpInst::ICMP_ULT},
    {Mod::ls, CmpInst::BAD_FCMP_PREDICATE, CmpInst::ICMP_ULE, CmpInst::ICMP_ULE},
    {Mod::hi, CmpInst::BAD_FCMP_PREDICATE, CmpInst::ICMP_UGT, CmpInst::ICMP_UGT},
    {Mod::hs, CmpInst::BAD_FCMP_PREDICATE, CmpInst::ICMP_UGE, CmpInst::ICMP_UGE},
    {Mod::equ, CmpInst::FCMP_UEQ, CmpInst::BAD_ICMP_PREDICATE, CmpInst::BAD_ICMP_PREDICATE},
    {Mod::neu, CmpInst::FCMP_UNE, CmpInst::BAD_ICMP_PREDICATE, CmpInst::BAD_ICMP_PREDICATE},
    {Mod::ltu, CmpInst::FCMP_ULT, CmpInst::BAD_ICMP_PREDICATE, CmpInst::BAD_ICMP_PREDICATE},
    {Mod::leu, CmpInst::FCMP_ULE, CmpInst::BAD_ICMP_PREDICATE, CmpInst::BAD_ICMP_PREDICATE},
    {Mod::gtu, CmpInst::FCMP_UGT, CmpInst::BAD_ICMP_PREDICATE, CmpInst::BAD_ICMP_PREDICATE},
    {Mod::geu, CmpInst::FCMP_UGE, CmpInst::BAD_ICMP_PREDICATE, CmpInst::BAD_ICMP_PREDICATE},
    {Mod::num, CmpInst::FCMP_ORD, CmpInst::BAD_ICMP_PREDICATE, CmpInst::BAD_ICMP_PREDICATE},
    {Mod::nan, CmpInst::FCMP_UNO, CmpInst::BAD_ICMP_PREDICATE, CmpInst::BAD_ICMP_PREDICATE},
};

CmpInst::Predicate find_predicate(Lowering& op, CmpInst::Predicate Comparison::* column) {
  for (const Comparison& row : kComparisons) {
    const CmpInst::Predicate predicate = row.*column;
    if (predicate != CmpInst::BAD_FCMP_PREDICATE && predicate != CmpInst::BAD_ICMP_PREDICATE && op.has(row.mod)) {
      return predicate;
    }
  }
  op.refuse("the comparison does not apply to this type");
}

// An i1, or two of them for a packed type.
Value* compare(Lowering& op, ptx::Type type) {
  Builder& builder = op.builder();
  const Flush flush(op, type);
  Value* a = read_as(op, 1, type);
  Value* b = read_as(op, 2, type);
  if (!ptx::is_float(type)) return builder.CreateICmp(integer_comparison(op, ptx::is_signed(type)), a, b);
  if (type == ptx::Type::f64 && op.has(Mod::ftz)) op.refuse(".ftz does not apply to .f64");
  a = is_bfloat(a) ? widen(builder, a) : flush.at_arithmetic(a);
  b = is_bfloat(b) ? widen(builder, b) : flush.at_arithmetic(b);
  return builder.CreateFCmp(find_predicate(op, &Comparison::of_floats), a, b);
}

// Applies .and, .or or .xor with the last operand, if there is one.
Value* combine(Lowering& op, Value* truth) {
  const auto how = op.which({Mod::and_, Mod::or_, Mod::xor_});
  if (!how) return truth;
  Builder& builder = op.builder();
  Value* other = op.read(3);
  if (truth->getType()->isVectorTy()) other = builder.CreateVectorSplat(2, other);
  if (how == Mod::and_) return builder.CreateAnd(truth, other);
  return how == Mod::or_ ? builder.CreateOr(truth, other) : builder.CreateXor(truth, other);
}

void lower_setp(Lowering& op) {
  Builder& builder = op.builder();
  const ptx::Operand& destination = op.operand(0);
  Value* truth = compare(op, op.type());
  const bool packed = truth->getType()->isVectorTy();
  Value* first = combine(op, packed ? builder.CreateExtractElement(truth, std::uint64_t{0}) : truth);
  if (const ptx::Operand* second = destination.second()) {
    op.write(*second, combine(op, packed ? builder.CreateExtractElement(truth, 1) : builder.CreateNot(truth)));
  }
  op.write(destination.first(), first);
}

void lower_set(Lowering& op) {
  Builder& builder = op.builder();
  Value* truth = combine(op, compare(op, op.type(1)));
  llvm::Type* type = op.llvm_type(op.type(0));
  if (ptx::is_float(op.type(0))) {
    op.write(0, builder.CreateSelect(truth, llvm::ConstantFP::get(type, 1.0), llvm::ConstantFP::get(type, 0.0)));
  } else {
    op.write(0, builder.CreateSExt(truth, truth->getType()->isVectorTy() ? op.llvm_type(ptx::Type::u16x2) : type));
  }
}

void lower_slct(Lowering& op) {
  Builder& builder = op.builder();
  Value* test = Flush(op, op.type(1)).at_arithmetic(op.read(3));
  Value* first =
      ptx::is_float(op.type(1)) ? builder.CreateFCmpOGE(test, float_like(test, 0)) : builder.CreateIsNotNeg(test);
  op.write(0, builder.CreateSelect(first, op.read(1), op.read(2)));
}

}  // namespace

CmpInst::Predicate integer_comparison(Lowering& op, bool is_signed) {
  return find_predicate(op, is_signed ? &Comparison::of_signed : &Comparison::of_unsigned);
}

bool lower_compare(Lowering& op) {
  switch (op.opcode()) {
    case Opcode::setp: lower_setp(op); return true;
    case Opcode::set: lower_set(op); return true;
    case Opcode::selp: op.write(0, op.builder().CreateSelect(op.read(3), op.read(1), op.read(2))); return true;
    case Opcode::slct: lower_slct(op); return true;
    default: return false;
  }
}

}  // namespace cuvee::translate
