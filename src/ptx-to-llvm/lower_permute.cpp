// prmt. Its selector has a nibble for each byte of the result, where v_perm_b32's has a byte.
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/PatternMatch.h>

#include <array>

#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/integers.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
using ptx::Mod;

constexpr unsigned kSignFlag = 8;

// The eight bytes to choose from, the low four first.
using Sources = std::array<Value*, 2>;

Value* permute(Builder& builder, const Sources& sources, Value* selector) {
  return builder.CreateIntrinsic(llvm::Intrinsic::amdgcn_perm, {}, {sources[1], sources[0], selector});
}

// The four nibbles of one half of a word, each in the low half of a byte. The high halves are junk.
Value* spread_nibbles(Builder& builder, Value* word, bool high) {
  Value* pairs = permute(builder, {word, word}, builder.getInt32(high ? 0x0c030c02 : 0x0c010c00));
  return builder.CreateOr(builder.CreateShl(pairs, 4), pairs);
}

// A table look-up masks its indices, and takes them from both halves of a word. Neither needs an instruction.
Value* byte_indices(Builder& builder, Value* nibbles) {
  using namespace llvm::PatternMatch;
  std::uint64_t mask = 0x7777;
  Value* inner = nullptr;
  for (std::uint64_t more = 0; match(nibbles, m_And(m_Value(inner), m_ConstantInt(more))); nibbles = inner)
    mask &= more;
  const bool is_high = match(nibbles, m_LShr(m_Value(inner), m_SpecificInt(16)));
  std::uint32_t spread = 0;
  for (unsigned i = 0; i < 4; ++i) spread |= (mask >> 4 * i & 15) << 8 * i;
  return builder.CreateAnd(spread_nibbles(builder, is_high ? inner : nibbles, is_high), spread);
}

// v_perm_b32 can spread the sign of odd bytes only, with selectors 8 to 11.
Value* spread_signs(Builder& builder, Value* bytes) {
  return permute(builder, {bytes, builder.CreateShl(bytes, 8)}, builder.getInt32(0x090b080a));
}

Value* permute_by_any(Builder& builder, const Sources& sources, Value* selector) {
  Value* picked = permute(builder, sources, byte_indices(builder, selector));
  // __byte_perm clears the sign flags. If LLVM sees that, all the rest goes away.
  Value* flags = spread_nibbles(builder, builder.CreateAnd(selector, 0x8888), false);
  Value* mask = spread_signs(builder, builder.CreateShl(flags, 4));
  return select_bits(builder, mask, spread_signs(builder, picked), picked);
}

bool is_zero_byte(const Sources& sources, unsigned nibble) {
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(sources[nibble / 4 % 2]);
  return constant && constant->getValue().extractBits(8, nibble % 4 * 8).isZero();
}

// NVIDIA's compiler unpacks bytes and halves with prmt. As a plain field, one can merge into the instruction that
// uses it, or into the load that made it.
Value* as_field(Builder& builder, const Sources& sources, const std::array<unsigned, 4>& nibbles) {
  const unsigned first = nibbles[0];
  if (first & kSignFlag) return nullptr;
  unsigned count = 1;
  while (first % 4 + count < 4 && nibbles[count] == first + count) ++count;
  bool zeros = true, signs = true;
  for (unsigned i = count; i < 4; ++i) {
    zeros = zeros && is_zero_byte(sources, nibbles[i]);
    signs = signs && nibbles[i] == ((first + count - 1) | kSignFlag);
  }
  return zeros || signs ? extract_field(builder, sources[first / 4], first % 4 * 8, count * 8, signs) : nullptr;
}

Value* permute_by_constant(Builder& builder, const Sources& sources, std::uint32_t selector) {
  const std::array<unsigned, 4> nibbles = {selector & 15, selector >> 4 & 15, selector >> 8 & 15, selector >> 12 & 15};
  if (Value* field = as_field(builder, sources, nibbles)) return field;
  if (selector % 0x10000 == 0xba98) return spread_signs(builder, sources[0]);
  std::uint32_t bytes = 0;
  for (unsigned i = 0; i < 4; ++i) {
    const unsigned byte = nibbles[i] & 7;
    const bool sign = nibbles[i] & kSignFlag;
    if (sign && byte % 2 == 0) return permute_by_any(builder, sources, builder.getInt32(selector));
    bytes |= (sign ? 8 + byte / 2 : byte) << 8 * i;
  }
  return permute(builder, sources, builder.getInt32(bytes));
}

// A mode's four selectors, the one for 0 lowest. The mode .f4e is an instruction of its own.
std::uint64_t selectors_of(Mod mode) {
  switch (mode) {
    case Mod::b4e: return 0x0123'7012'6701'5670;
    case Mod::rc8: return 0x3333'2222'1111'0000;
    case Mod::ecl: return 0x3333'3222'3211'3210;
    case Mod::ecr: return 0x3210'2210'1110'0000;
    default: return 0x3232'1010'3232'1010;
  }
}

Value* compute(Lowering& op) {
  Builder& builder = op.builder();
  const Sources sources = {op.read(1), op.read(2)};
  Value* selector = op.read(3);
  if (const auto mode = op.which({Mod::f4e, Mod::b4e, Mod::rc8, Mod::ecl, Mod::ecr, Mod::rc16})) {
    Value* choice = builder.CreateAnd(selector, 3);
    if (mode == Mod::f4e)
      return builder.CreateIntrinsic(llvm::Intrinsic::amdgcn_alignbyte, {}, {sources[1], sources[0], choice});
    Value* row = shift_right(builder, builder.getInt64(selectors_of(*mode)), builder.CreateShl(choice, 4), false);
    selector = builder.CreateAnd(builder.CreateTrunc(row, builder.getInt32Ty()), 0x7777);
  }
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(selector);
  return constant ? permute_by_constant(builder, sources, constant->getZExtValue())
                  : permute_by_any(builder, sources, selector);
}

}  // namespace

bool lower_permute(Lowering& op) {
  if (op.opcode() != ptx::Opcode::prmt) return false;
  op.write(0, compute(op));
  return true;
}

}  // namespace cuvee::translate
