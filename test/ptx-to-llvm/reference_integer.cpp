// Integer arithmetic, logic and shifts.
#include <algorithm>
#include <bit>

#include "ptx-to-llvm/reference.h"

namespace cuvee::test {
namespace {

using ptx::Mod;
using ptx::Opcode;
using ptx::Type;
using std::uint64_t;

bool bit(uint64_t value, unsigned index) { return value >> index & 1; }

// The unsigned product of two 64-bit values does not fit a Wide, but its bits do.
uint64_t product(const Case& use, Wide a, Wide b, unsigned high_shift) {
  const auto bits = static_cast<unsigned __int128>(a) * static_cast<unsigned __int128>(b);
  return use.has(Mod::hi) ? bits >> high_shift : bits;
}

Expected sum(const Case& use, uint64_t a, uint64_t b, bool carry, bool subtracts) {
  const unsigned width = ptx::bit_size(element_of(use.operands[0].type));
  const bool saturates = use.has(Mod::sat);
  const Wide addend = extend(b, width, saturates) + (use.reads_carry() && carry);
  const Wide exact = extend(a, width, saturates) + (subtracts ? -addend : addend);
  return {static_cast<uint64_t>(saturates ? clamp_to(exact, width, true) : exact), exact >> width != 0};
}

uint64_t find_top_bit(const Case& use, Wide a, unsigned msb) {
  if (a < 0) a = ~a;
  for (int i = msb; i >= 0; --i) {
    if (bit(a, i)) return use.has(Mod::shiftamt) ? msb - i : i;
  }
  return 0xffffffff;
}

Expected find_nth_bit(uint64_t mask, uint64_t base, Wide offset) {
  if (base > 31) return Allowed{};
  if (offset == 0) return bit(mask, base) ? base : 0xffffffff;
  Wide count = (offset < 0 ? -offset : offset) - 1;
  for (int position = base; position >= 0 && position < 32; position += offset > 0 ? 1 : -1) {
    if (bit(mask, position) && count-- == 0) return position;
  }
  return 0xffffffff;
}

uint64_t extract(uint64_t a, unsigned position, unsigned length, unsigned msb, bool is_signed) {
  const bool sign = is_signed && length > 0 && bit(a, std::min(position + length - 1, msb));
  uint64_t d = 0;
  for (unsigned i = 0; i <= msb; ++i)
    d |= uint64_t{i < length && position + i <= msb ? bit(a, position + i) : sign} << i;
  return d;
}

uint64_t insert(uint64_t a, uint64_t b, unsigned position, unsigned length, unsigned msb) {
  for (unsigned i = 0; i < length && position + i <= msb; ++i) {
    b = (b & ~(uint64_t{1} << (position + i))) | uint64_t{bit(a, i)} << (position + i);
  }
  return b;
}

uint64_t extend_bits(const Case& use, uint64_t a, uint64_t b) {
  if (b >= 32 && use.has(Mod::clamp)) return a;
  return b % 32 == 0 ? 0 : extend(a, b % 32, ptx::is_signed(use.form.type()));
}

uint64_t make_mask(const Case& use, uint64_t a, uint64_t b) {
  const bool position_overflow = use.has(Mod::clamp) && a >= 32, width_overflow = use.has(Mod::clamp) && b >= 32;
  const unsigned end = a % 32 + b % 32;
  const std::uint32_t from = position_overflow ? 0 : ~0U << a % 32;
  const std::uint32_t past = end >= 32 || position_overflow || width_overflow ? 0 : b % 32 == 0 ? ~0U : ~0U << end;
  return from & ~past;
}

uint64_t dot(const Case& use, const Sources& in, unsigned count) {
  const unsigned width = 32 / count, first = use.has(Mod::hi) ? 2 : 0;
  Wide d = in[3];
  for (unsigned i = 0; i < count; ++i) {
    d += extend(in[1] >> width * i, width, ptx::is_signed(use.form.type(0))) *
         extend(in[2] >> 8 * (first + i), 8, ptx::is_signed(use.form.type(1)));
  }
  return d;
}

Expected scalar(const Case& use, Type type, const Sources& in) {
  const unsigned width = ptx::bit_size(type);
  const bool is_signed = ptx::is_signed(type);
  const Wide a = integer_of(type, in[1]), b = integer_of(type, in[2]);
  const auto product_24 = [&] { return product(use, extend(a, 24, is_signed), extend(b, 24, is_signed), 16); };
  const auto rectified = [&](Wide value) { return use.has(Mod::relu) && value < 0 ? 0 : value; };
  switch (use.form.opcode) {
    case Opcode::add:
    case Opcode::addc: return sum(use, in[1], in[2], in[0], false);
    case Opcode::sub:
    case Opcode::subc: return sum(use, in[1], in[2], in[0], true);
    case Opcode::mul: return product(use, a, b, width);
    case Opcode::mad:
    case Opcode::madc: return sum(use, product(use, a, b, width), in[3], in[0], false);
    case Opcode::mul24: return product_24();
    case Opcode::mad24: return sum(use, product_24(), in[3], false, false);
    case Opcode::sad: return in[3] + (a < b ? b - a : a - b);
    case Opcode::div: return b == 0 ? Expected(Allowed{}) : a / b;
    case Opcode::rem: return b == 0 ? Expected(Allowed{}) : a % b;
    case Opcode::abs: return a < 0 ? -a : a;
    case Opcode::neg: return -a;
    case Opcode::min: return rectified(std::min(a, b));
    case Opcode::max: return rectified(std::max(a, b));
    case Opcode::popc: return std::popcount(in[1]);
    case Opcode::clz: return width - std::bit_width(in[1]);
    case Opcode::bfind: return find_top_bit(use, a, width - 1);
    case Opcode::fns: return find_nth_bit(in[1], in[2], extend(in[3], 32, true));
    case Opcode::brev: {
      uint64_t d = 0;
      for (unsigned i = 0; i < width; ++i) d |= uint64_t{bit(in[1], width - 1 - i)} << i;
      return d;
    }
    case Opcode::bfe: return extract(in[1], in[2] & 0xff, in[3] & 0xff, width - 1, is_signed);
    case Opcode::bfi: return insert(in[1], in[2], in[3] & 0xff, in[4] & 0xff, width - 1);
    case Opcode::szext: return extend_bits(use, in[1], in[2]);
    case Opcode::bmsk: return make_mask(use, in[1], in[2]);
    case Opcode::dp4a: return dot(use, in, 4);
    case Opcode::dp2a: return dot(use, in, 2);
    default: throw std::logic_error("no reference for " + use.form.spelling);
  }
}

Expected look_up(const Case& use, const Sources& in) {
  uint64_t d = 0;
  for (unsigned i = 0; i < 32; ++i)
    d |= uint64_t{bit(in[4], 4 * bit(in[1], i) + 2 * bit(in[2], i) + bit(in[3], i))} << i;
  return {d, use.has(Mod::and_) ? d != 0 && in[5] : d != 0 || in[5]};
}

// Which of the eight bytes goes to `place`, by what each mode is for.
unsigned permuted_byte(const Case& use, uint64_t control, unsigned place) {
  const unsigned c = control & 3;
  if (use.has(Mod::f4e)) return c + place;
  if (use.has(Mod::b4e)) return (c + 8 - place) % 8;
  if (use.has(Mod::rc8)) return c;
  if (use.has(Mod::ecl)) return std::max(c, place);
  if (use.has(Mod::ecr)) return std::min(c, place);
  if (use.has(Mod::rc16)) return c % 2 * 2 + place % 2;
  return control >> 4 * place & 15;
}

uint64_t permute(const Case& use, const Sources& in) {
  uint64_t d = 0;
  for (unsigned place = 0; place < 4; ++place) {
    const unsigned choice = permuted_byte(use, in[3], place);
    const uint64_t byte = (in[2] << 32 | in[1]) >> 8 * (choice & 7) & 0xff;
    d |= (choice & 8 ? bit(byte, 7) * 0xff : byte) << 8 * place;
  }
  return d;
}

}  // namespace

Expected expect_integer(const Case& use, const Sources& in) {
  const Type element = element_of(use.form.type());
  if (element == use.form.type()) return scalar(use, element, in);
  const auto part = [&](unsigned index) {
    return scalar(use, element, element_sources(in, element, index)).elements[0];
  };
  return {part(0), part(1)};
}

Expected expect_logic(const Case& use, const Sources& in) {
  const Type type = use.form.type();
  const uint64_t amount = std::min<uint64_t>(in[2], ptx::bit_size(type));
  switch (use.form.opcode) {
    case Opcode::and_: return in[1] & in[2];
    case Opcode::or_: return in[1] | in[2];
    case Opcode::xor_: return in[1] ^ in[2];
    case Opcode::not_: return ~in[1];
    case Opcode::cnot: return in[1] == 0;
    case Opcode::lop3: return look_up(use, in);
    case Opcode::shl: return Wide{in[1]} << amount;
    case Opcode::shr: return integer_of(type, in[1]) >> amount;
    case Opcode::shf: {
      const unsigned n = use.has(Mod::clamp) ? std::min<uint64_t>(in[3], 32) : in[3] & 31;
      return use.has(Mod::l) ? in[2] << n | in[1] >> (32 - n) : in[2] << (32 - n) | in[1] >> n;
    }
    case Opcode::prmt: return permute(use, in);
    default: throw std::logic_error("no reference for " + use.form.spelling);
  }
}

}  // namespace cuvee::test
