#include "ptx-to-llvm/denormals.h"

#include <algorithm>

namespace cuvee::translate {

Denormals f32_denormals(const ptx::Instruction& instruction) {
  using enum ptx::Opcode;
  if (std::ranges::count(instruction.form->types, ptx::Type::f32) == 0) return Denormals::either;
  if (instruction.has(ptx::Mod::ftz)) return Denormals::flush;
  switch (instruction.opcode) {
    case mov:
    case ld:
    case ldu:
    case st:
    case selp: return Denormals::either;
    case atom:
    case red: return instruction.space() == ptx::Space::global ? Denormals::either : Denormals::keep;
    default: return Denormals::keep;
  }
}

}  // namespace cuvee::translate
