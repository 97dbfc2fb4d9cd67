#include <algorithm>

#include "ptx-to-llvm/reference.h"

namespace cuvee::test {
namespace {

using ptx::Mod;
using ptx::Opcode;
using std::uint64_t;

bool compares(const Case& use) {
  return use.form.opcode == Opcode::vset || use.form.opcode == Opcode::vset2 || use.form.opcode == Opcode::vset4;
}

bool signed_result(const Case& use) { return !compares(use) && ptx::is_signed(use.form.type(0)); }
bool signed_source(const Case& use, unsigned source) { return ptx::is_signed(use.form.type(source - compares(use))); }

Wide select_part(const Case& use, const Sources& in, unsigned source) {
  const ptx::Selector& selector = use.operands[source].selector;
  return extend(in[source] >> selector.parts[0] * selector.bits, selector.bits ? selector.bits : 32,
                signed_source(use, source));
}

Wide operate(const Case& use, Wide a, Wide b) {
  using enum Opcode;
  const int amount = use.has(Mod::wrap) ? b & 31 : std::min<Wide>(b, 32);
  switch (use.form.opcode) {
    case vadd:
    case vadd2:
    case vadd4: return a + b;
    case vsub:
    case vsub2:
    case vsub4: return a - b;
    case vabsdiff:
    case vabsdiff2:
    case vabsdiff4: return a < b ? b - a : a - b;
    case vmin:
    case vmin2:
    case vmin4: return std::min(a, b);
    case vmax:
    case vmax2:
    case vmax4: return std::max(a, b);
    case vavrg2:
    case vavrg4: return a + b >= 0 ? (a + b + 1) >> 1 : (a + b) >> 1;
    case vshl: return a << amount;
    case vshr: return a >> amount;
    default: return holds(use, a, b);
  }
}

uint64_t merge(uint64_t whole, uint64_t part, unsigned index, unsigned bits) {
  return (whole & ~(low_bits(bits) << index * bits)) | (part & low_bits(bits)) << index * bits;
}

uint64_t scalar(const Case& use, const Sources& in) {
  const ptx::Selector& place = use.operands[0].selector;
  Wide result = operate(use, select_part(use, in, 1), select_part(use, in, 2));
  if (use.has(Mod::sat)) result = clamp_to(result, place.bits ? place.bits : 32, signed_result(use));
  const Wide c = extend(in[3], 32, signed_result(use));
  if (use.has(Mod::add)) return result + c;
  if (use.has(Mod::min)) return std::min(result, c);
  if (use.has(Mod::max)) return std::max(result, c);
  return place.bits ? merge(in[3], result, place.parts[0], place.bits) : result;
}

uint64_t multiply_add(const Case& use, const Sources& in) {
  const bool minus_product = use.operands[1].negated != use.operands[2].negated, minus_c = use.operands[3].negated;
  const bool signed_final = signed_source(use, 1) || signed_source(use, 2) || minus_product || minus_c;
  Wide result = select_part(use, in, 1) * select_part(use, in, 2);
  if (minus_product) result = ~result;
  result += extend(minus_c ? ~in[3] : in[3], 32, signed_final) + (use.has(Mod::po) || minus_product || minus_c);
  result >>= use.has(Mod::shr7) ? 7 : use.has(Mod::shr15) ? 15 : 0;
  return use.has(Mod::sat) ? clamp_to(result, 32, signed_final) : result;
}

uint64_t simd(const Case& use, const Sources& in, unsigned lanes) {
  const unsigned bits = 32 / lanes;
  const ptx::Selector& mask = use.operands[0].selector;
  uint64_t d = in[3];
  for (unsigned i = 0; i < (mask.bits ? mask.count : lanes); ++i) {
    const unsigned lane = mask.bits ? mask.parts[i] : i;
    const auto element = [&](unsigned source) {
      const ptx::Selector& selector = use.operands[source].selector;
      const unsigned part = selector.bits ? selector.parts[lane] : source == 1 ? lane : lanes + lane;
      return extend((in[2] << 32 | in[1]) >> part * bits, bits, signed_source(use, source));
    };
    Wide t = operate(use, element(1), element(2));
    if (use.has(Mod::sat)) t = clamp_to(t, bits, signed_result(use));
    d = use.has(Mod::add) ? d + t : merge(d, t, lane, bits);
  }
  return d;
}

}  // namespace

Expected expect_video(const Case& use, const Sources& in) {
  using enum ptx::OperandRule::Selectors;
  if (use.form.opcode == Opcode::vmad) return multiply_add(use, in);
  const auto selectors = use.form.operands[1].selectors;
  return selectors == part ? scalar(use, in) : simd(use, in, selectors == bytes ? 4 : 2);
}

}  // namespace cuvee::test
