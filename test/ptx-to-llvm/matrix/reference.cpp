#include "ptx-to-llvm/matrix/reference.h"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>

#include "support/format.h"

namespace cuvee::test::matrix {
namespace {

using ptx::Mod;
using ptx::Type;

std::uint64_t ones(unsigned count) { return count == 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1; }

unsigned exponent_bits(Type type) {
  if (type == Type::e4m3) return 4;
  if (type == Type::f16 || type == Type::e5m2) return 5;
  return type == Type::f64 ? 11 : 8;
}

unsigned mantissa_bits(Type type) { return ptx::bit_size(type) - 1 - exponent_bits(type); }

double float_value(Type type, std::uint64_t bits) {
  if (type == Type::tf32) bits &= ~ones(13);
  const unsigned width = mantissa_bits(type);
  const std::uint64_t top = ones(exponent_bits(type)), exponent = bits >> width & top, mantissa = bits & ones(width);
  const double sign = bits >> (ptx::bit_size(type) - 1) ? -1 : 1;
  if (exponent == top && type != Type::e4m3) return mantissa ? NAN : sign * INFINITY;
  if (exponent == top && mantissa == ones(width)) return NAN;
  const int scale = static_cast<int>(std::max<std::uint64_t>(exponent, 1) - top / 2 - width);
  return sign * std::ldexp(static_cast<double>(mantissa | std::uint64_t{exponent != 0} << width), scale);
}

std::int64_t integer_value(Type type, std::uint64_t bits) {
  const unsigned spare = 64 - ptx::bit_size(type);
  return ptx::is_signed(type) ? static_cast<std::int64_t>(bits << spare) >> spare : static_cast<std::int64_t>(bits);
}

std::uint64_t random_element(Type type, bool extremes, std::mt19937_64& random) {
  const unsigned size = ptx::bit_size(type);
  const std::uint64_t bits = random() & ones(size);
  if (!ptx::is_float(type)) return extremes && size == 32 ? 0x80000000 + bits % 256 - 128 : bits;
  const unsigned width = mantissa_bits(type);
  const std::uint64_t top = ones(exponent_bits(type));
  if (extremes && random() % 128 == 0) {
    const std::uint64_t specials[] = {0, top << width, ones(size - 1), ones(size - width) << width};
    return specials[random() % std::size(specials)];
  }
  return (bits & ~(top << width)) | (top / 2 - 2 + random() % 4) << width;
}

bool integer_is_right(const ptx::Form& form, const Matrix& a, const Matrix& b, Position at, std::uint64_t c,
                      std::uint64_t d) {
  std::int64_t sum = integer_value(Type::s32, c);
  for (unsigned k = 0; k < a.columns; ++k) {
    const std::int64_t x = integer_value(a.type, a.at(at.row, k)), y = integer_value(b.type, b.at(k, at.column));
    sum += form.has(Mod::xor_) ? x ^ y : x * y;
  }
  if (form.has(Mod::satfinite)) sum = std::clamp<std::int64_t>(sum, INT32_MIN, INT32_MAX);
  return static_cast<std::uint32_t>(sum) == d;
}

bool float_is_right(const ptx::Form& form, const Matrix& a, const Matrix& b, Position at, double c, double d) {
  std::fesetround(form.has(Mod::rz)   ? FE_TOWARDZERO
                  : form.has(Mod::rm) ? FE_DOWNWARD
                  : form.has(Mod::rp) ? FE_UPWARD
                                      : FE_TONEAREST);
  volatile double sum = c;  // so that it is computed under that rounding
  double magnitude = std::abs(c);
  for (unsigned k = 0; k < a.columns; ++k) {
    const double x = float_value(a.type, a.at(at.row, k)), y = float_value(b.type, b.at(k, at.column));
    sum = std::fma(x, y, sum);
    magnitude += std::abs(x * y);
  }
  std::fesetround(FE_TONEAREST);
  const double expected = sum;
  if (std::isnan(expected)) return std::isnan(d);
  if (form.type() == Type::f64 || std::isinf(expected)) return d == expected;
  const double summing_error = magnitude * (a.columns + 1) * 0x1p-24;
  // From 65520 on, a sum rounds to infinity in half precision.
  if (form.type() == Type::f16 && std::isinf(d)) return std::copysign(1.0, d) * expected + summing_error >= 65520;
  const double last_rounding = form.type() == Type::f16 ? std::abs(expected) * 0x1p-11 + 0x1p-25 : 0;
  return std::abs(d - expected) <= summing_error + last_rounding;
}

Position position_in_m8n8k4(const ptx::Form& form, char which, unsigned lane, unsigned i) {
  std::vector<Mod> layouts;
  std::ranges::copy_if(form.mods, std::back_inserter(layouts),
                       [](Mod mod) { return mod == Mod::row || mod == Mod::col; });
  const unsigned high = lane < 16 ? 0 : 4, product = lane / 4 % 4;
  if (which == 'a')
    return layouts[0] == Mod::row ? Position{lane % 4 + high, i, product} : Position{i + high, lane % 4, product};
  if (which == 'b')
    return layouts[1] == Mod::row ? Position{lane % 4, i + high, product} : Position{i, lane % 4 + high, product};
  if (form.type(which == 'd' ? 0 : 3) == Type::f16) return {lane % 4 + high, i, product};
  return {(lane & 1) + (i & 2) + high, (i & 4) + (lane & 2) + (i & 1), product};
}

Position position_in_a(const ptx::Form& form, unsigned group, unsigned thread, unsigned i) {
  const unsigned bits = ptx::bit_size(form.type(1));
  if (form.shape.m == 8) return {group, bits == 64 ? thread : thread * (32 / bits) + i};
  const auto row = [&](bool is_upper) { return is_upper ? group : group + 8; };
  switch (bits) {
    case 1: return {row(i < 32 || (i >= 64 && i < 96)), thread * 32 + (i & 31) + (i < 64 ? 0 : 128)};
    case 4: return {row(i < 8 || (i >= 16 && i < 24)), thread * 8 + (i & 7) + (i < 16 ? 0 : 32)};
    case 8: return {row(i < 4 || (i >= 8 && i < 12)), thread * 4 + (i & 3) + (i < 8 ? 0 : 16)};
    case 16: return {row(i < 2 || (i >= 4 && i < 6)), thread * 2 + (i & 1) + (i < 4 ? 0 : 8)};
    default: return {row(i % 2 == 0), i % 2 == 0 ? i * 2 + thread : i * 2 - 2 + thread};
  }
}

unsigned row_in_b(const ptx::Form& form, unsigned thread, unsigned i) {
  switch (ptx::bit_size(form.type(2))) {
    case 1: return thread * 32 + (i & 31) + i / 32 * 128;
    case 4: return thread * 8 + (i & 7) + i / 8 * 32;
    case 8: return thread * 4 + (i & 3) + i / 4 * 16;
    case 16: return thread * 2 + (i & 1) + i / 2 * 8;
    default: return thread + i * 4;
  }
}

}  // namespace

std::uint64_t get_bits(const Words& words, std::size_t first_bit, unsigned count) {
  if (count == 64) return get_bits(words, first_bit, 32) | get_bits(words, first_bit + 32, 32) << 32;
  return words.at(first_bit / 32) >> first_bit % 32 & ones(count);
}

void set_bits(Words& words, std::size_t first_bit, unsigned count, std::uint64_t value) {
  if (count == 64) set_bits(words, first_bit + 32, count = 32, value >> 32);
  std::uint32_t& word = words.at(first_bit / 32);
  word = (word & ~(ones(count) << first_bit % 32)) | (value & ones(count)) << first_bit % 32;
}

Matrix zero_matrix(const ptx::Form& form, char which) {
  const auto [m, n, k] = form.shape;
  const bool names_factors = form.types.size() == 4;
  if (which == 'a') return {names_factors ? form.type(1) : Type::f16, m, k};
  if (which == 'b') return {names_factors ? form.type(2) : Type::f16, k, n};
  return {which == 'c' ? form.types.back() : form.type(), m, n};
}

Matrix random_matrix(const ptx::Form& form, char which, bool extremes, std::mt19937_64& random) {
  Matrix matrix = zero_matrix(form, which);
  for (std::uint64_t& element : matrix.elements) element = random_element(matrix.type, extremes, random);
  return matrix;
}

std::string product_errors(const ptx::Form& form, const Matrix& a, const Matrix& b, const Matrix& c, const Matrix& d) {
  for (unsigned row = 0; row < d.rows; ++row) {
    for (unsigned column = 0; column < d.columns; ++column) {
      const std::uint64_t addend = c.at(row, column), result = d.at(row, column);
      const bool is_right =
          ptx::is_float(d.type)
              ? float_is_right(form, a, b, {row, column}, float_value(c.type, addend), float_value(d.type, result))
              : integer_is_right(form, a, b, {row, column}, addend, result);
      if (!is_right) return cuvee::format("{}: D[{}][{}] is {:#x}", form.spelling, row, column, result);
    }
  }
  return "";
}

unsigned product_count(const ptx::Form& form) { return form.has(Mod::m8n8k4) && form.type() != Type::f64 ? 4 : 1; }

Position position_in(const ptx::Form& form, char which, unsigned lane, unsigned i) {
  if (product_count(form) == 4) return position_in_m8n8k4(form, which, lane, i);
  const unsigned group = lane >> 2, thread = lane % 4;
  if (which == 'a') return position_in_a(form, group, thread, i);
  if (which == 'b') return {row_in_b(form, thread, i), group};
  return {i < 2 ? group : group + 8, thread * 2 + (i & 1)};
}

SparseFragment prune(Matrix& a, unsigned selector, std::mt19937_64& random) {
  const unsigned bits = ptx::bit_size(a.type), row_bits = a.columns * bits;
  const unsigned chunk = bits == 32 ? 2 : bits == 4 ? 8 : 4;  // in elements, half of which stay
  const unsigned registers = row_bits / 128;
  SparseFragment fragment{Words(kLanes * registers), Words(kLanes)};
  // The lanes that the selector does not name hold junk.
  for (std::uint32_t& word : fragment.metadata) word = random();

  for (unsigned row = 0; row < 16; ++row) {
    unsigned kept_bits = 0;
    for (unsigned index = 0; index < a.columns / chunk; ++index) {
      constexpr unsigned kIndices[] = {0b0100, 0b1110, 0b1000, 0b1001, 0b1100, 0b1101};
      const unsigned indices = kIndices[random() % (bits == 32 ? 2 : 6)];
      for (unsigned element = 0; element < chunk; ++element) {
        std::uint64_t& value = a.at(row, index * chunk + element);
        const unsigned quarter = element * 4 / chunk;
        if (quarter != (indices & 3) && quarter != indices >> 2) {
          value = 0;
          continue;
        }
        const unsigned lane = row % 8 * 4 + kept_bits / 32 % 4, reg = kept_bits / 128 * 2 + row / 8;
        set_bits(fragment.values, (lane * registers + reg) * 32 + kept_bits % 32, bits, value);
        kept_bits += bits;
      }
      // The manual has this only in figures. CUTLASS orders the metadata in memory in the same way.
      const unsigned thread =
          bits >= 16 ? selector * registers / 2 + index / 4 : selector * 2 + index / 8 * 2 + row / 8;
      const unsigned nibble = bits >= 16 ? row / 8 * 4 + index % 4 : index % 8;
      set_bits(fragment.metadata, (row % 8 * 4 + thread) * 32 + nibble * 4, 4, indices);
    }
  }
  return fragment;
}

}  // namespace cuvee::test::matrix
