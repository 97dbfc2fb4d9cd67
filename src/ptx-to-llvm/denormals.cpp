#include "ptx-to-llvm/denormals.h"

#include <algorithm>

namespace cuvee::translate {
namespace {

using ptx::Mod;
using ptx::Type;

// A bf16 is computed as an f32, and its denormals are f32 denormals.
bool is_held_in_f32(Type type) {
  return type == Type::f32 || type == Type::f32x2 || type == Type::bf16 || type == Type::bf16x2;
}

// Such a number compares with a denormal as it does with zero.
bool is_constant_beyond_denormals(const ptx::Operand& operand) {
  return operand.is(ptx::OperandKind::immediate) && operand.type == Type::f32 && (operand.bits & 0x7f800000) != 0;
}

bool comparison_meets_denormals(const ptx::Instruction& instruction) {
  return is_held_in_f32(instruction.form->types.back()) && !instruction.which({Mod::num, Mod::nan}) &&
         !std::ranges::any_of(instruction.operands, is_constant_beyond_denormals);
}

bool conversion_meets_denormals(const ptx::Instruction& instruction) {
  const Type to = instruction.type(0), from = instruction.type(1);
  // To an integral value or an f16, a denormal rounds as zero does, unless the rounding is up or down.
  const bool directed = instruction.which({Mod::rm, Mod::rp, Mod::rmi, Mod::rpi}).has_value();
  if (from == Type::f64) return is_held_in_f32(to) || (to == Type::f16 && directed);
  if (from != Type::f32 && from != Type::bf16) return false;
  if (to == Type::f64) return true;
  if (to == Type::f16 || instruction.which({Mod::rni, Mod::rzi, Mod::rmi, Mod::rpi})) return directed;
  // The other conversions work on bits.
  return instruction.has(Mod::ftz) || instruction.has(Mod::sat);
}

// Whether the instruction would give different results in the two modes, if nothing were done about it.
bool meets_denormals(const ptx::Instruction& instruction) {
  using enum ptx::Opcode;
  const bool ftz = instruction.has(Mod::ftz);
  const bool in_f32 = is_held_in_f32(instruction.type());
  switch (instruction.opcode) {
    case add:
    case sub:
    case mul:
    case fma:
    case mad:
    case div:
    case min:
    case max:
    case redux: return in_f32;
    // The GPU's approximations flush in either mode.
    case rcp:
    case sqrt:
    case rsqrt:
    case lg2:
    case ex2: return in_f32 && !(ftz && instruction.has(Mod::approx));
    // Without .ftz the first two work on bits, and the sine's error bound is absolute.
    case abs:
    case neg:
    case sin: return in_f32 && ftz;
    case set:
    case setp: return comparison_meets_denormals(instruction);
    case slct: return instruction.type(1) == Type::f32;
    case cvt: return conversion_meets_denormals(instruction);
    // In global memory, PTX lets an f32 atomic flush.
    case atom:
    case red: return in_f32 && !(instruction.type() == Type::f32 && instruction.space() == ptx::Space::global);
    // The rest move bits, or cannot tell a denormal from zero. The matrix products leave denormals unspecified.
    default: return false;
  }
}

}  // namespace

Denormals f32_denormals(const ptx::Instruction& instruction) {
  if (!meets_denormals(instruction)) return Denormals::either;
  return instruction.has(Mod::ftz) ? Denormals::flush : Denormals::keep;
}

}  // namespace cuvee::translate
