#include "ptx-to-llvm/samples.h"

#include <cfenv>
#include <cmath>
#include <map>
#include <random>

#include "ptx-to-llvm/host_floats.h"

namespace cuvee::test {
namespace {

using ptx::Type;
using std::uint64_t;

bool is_ieee_like(Type type) {
  return type == Type::f16 || type == Type::bf16 || type == Type::f32 || type == Type::f64;
}

std::vector<uint64_t> integer_edges(unsigned bits) {
  const uint64_t ones = low_bits(bits), sign = uint64_t{1} << (bits - 1);
  std::vector<uint64_t> edges = {0,
                                 1,
                                 2,
                                 7,
                                 8,
                                 15,
                                 16,
                                 24,
                                 31,
                                 32,
                                 33,
                                 63,
                                 64,
                                 65,
                                 127,
                                 128,
                                 255,
                                 256,
                                 0x7fff,
                                 0x8000,
                                 0xffff,
                                 0x800000,
                                 0xffffff,
                                 0x1000001,
                                 0x80000000,
                                 0xffffffff,
                                 0x8080808080808080,
                                 0x7f7f7f7f7f7f7f7f,
                                 sign - 1,
                                 sign,
                                 sign + 1,
                                 ones - 128,
                                 ones - 1,
                                 ones};
  for (uint64_t& edge : edges) edge &= ones;
  return edges;
}

std::vector<uint64_t> float_edges(Type type) {
  const unsigned mantissa = mantissa_bits(type);
  const auto bits_of = [&](Real value) { return encode(type, value, FE_TONEAREST); };
  const uint64_t one = bits_of(1), infinity = bits_of(INFINITY), normal = uint64_t{1} << mantissa;
  std::vector<uint64_t> edges;
  for (uint64_t magnitude : {uint64_t{0}, uint64_t{1}, normal / 2, normal - 1, normal, normal + 1, bits_of(0.5),
                             one - 1, one, one + 1, bits_of(1.5), bits_of(2.5), bits_of(3), infinity - normal,
                             infinity - 1, infinity, infinity + 1, infinity + normal / 2, infinity + normal - 1}) {
    edges.insert(edges.end(), {magnitude, magnitude | uint64_t{1} << (ptx::bit_size(type) - 1)});
  }
  return edges;
}

class Generator {
 public:
  Generator(Type type, unsigned seed)
      : type_(type), bits_(ptx::bit_size(type)), edges_(edge_values(type)), random_(seed) {}

  std::vector<Sample> generate() {
    std::vector<Sample> samples(kSampleCount);
    for (std::size_t i = 0; i < samples.size(); ++i) {
      Sample& sample = samples[i];
      for (uint64_t& value : sample)
        value = below(4) == 0 ? any_edge() : is_ieee_like(type_) ? any_float() : any_integer();
      if (i < edges_.size() * edges_.size()) {
        sample[0] = edges_[i / edges_.size()];
        sample[1] = edges_[i % edges_.size()];
        if (below(2)) sample[2] = any_edge();
      } else {
        relate(sample);
      }
      for (uint64_t& value : sample) value &= low_bits(bits_);
    }
    return samples;
  }

 private:
  uint64_t below(uint64_t limit) { return random_() % limit; }
  uint64_t any_edge() { return edges_[below(edges_.size())]; }
  uint64_t nudge(uint64_t value) { return value + below(3) - 1; }

  // Random bits, then a tie for some shorter format, or just beside one.
  uint64_t near_tie(unsigned width) {
    const unsigned position = below(width);
    return nudge((random_() << 1 | 1) << position);
  }

  uint64_t any_integer() {
    switch (below(5)) {
      case 0: return below(72) - 4;
      case 1: return (random_() & low_bits(bits_)) >> below(bits_);
      case 2: return near_tie(bits_);
      default: return random_();
    }
  }

  uint64_t any_float() {
    const unsigned mantissa = mantissa_bits(type_);
    const uint64_t exponents = uint64_t{1} << (bits_ - 1 - mantissa), bias = exponents / 2 - 1;
    // Around 1, around the limits of the integers and the shorter floats, and around this type's own.
    static constexpr int kLimits[] = {-149, -133, -126, -24, -14, -9, -6, 7, 8, 15, 16, 23, 31, 32, 63, 64, 127};
    const uint64_t choices[] = {
        bias + below(8) - 4, bias + below(24) - 12,    bias + nudge(kLimits[below(std::size(kLimits))]),
        below(mantissa + 3), exponents - 2 - below(3), bias / 2 + below(8) - 4,
        below(exponents)};
    const uint64_t exponent = choices[below(std::size(choices))] % exponents;
    const uint64_t fraction = below(8) == 0 ? ~uint64_t{0} << below(mantissa)
                              : below(2)    ? near_tie(mantissa)
                                            : random_();
    return below(2) << (bits_ - 1) | exponent << mantissa | (fraction & low_bits(mantissa));
  }

  void relate(Sample& sample) {
    const unsigned kind = below(8);
    if (kind == 0) sample[1] = nudge(sample[0]);
    if (kind == 1) sample[1] = nudge(sample[0]) ^ uint64_t { 1 } << (bits_ - 1);
    if (kind < 2 || kind > 4 || !is_ieee_like(type_)) return;
    // An addend that cancels the product, or lies among or just beyond its last bits.
    const int reach = 2 * static_cast<int>(mantissa_bits(type_)) + 12;
    const int shift = kind == 2 ? 0 : static_cast<int>(below(2 * reach)) - reach;
    sample[2] =
        nudge(encode(type_, -std::ldexp(decode(type_, sample[0]) * decode(type_, sample[1]), shift), FE_TONEAREST));
  }

  Type type_;
  unsigned bits_;
  const std::vector<uint64_t>& edges_;
  std::mt19937_64 random_;
};

std::vector<Sample> generate(Type type) {
  const Type element = element_of(type);
  std::vector<Sample> samples = Generator(element, 1).generate();
  if (element == type) return samples;
  const std::vector<Sample> high = Generator(element, 2).generate();
  // The two bits above a six-bit float must be zero.
  const uint64_t used = element == Type::e3m2 || element == Type::e2m3 ? 0x3f3f : ~uint64_t{0};
  for (std::size_t i = 0; i < kSampleCount; ++i) {
    for (std::size_t source = 0; source < samples[i].size(); ++source) {
      samples[i][source] = (samples[i][source] | high[kSampleCount - 1 - i][source] << ptx::bit_size(element)) & used;
    }
  }
  return samples;
}

}  // namespace

const std::vector<uint64_t>& edge_values(Type type) {
  static std::map<Type, std::vector<uint64_t>> known;
  std::vector<uint64_t>& edges = known[type];
  if (edges.empty()) edges = is_ieee_like(type) ? float_edges(type) : integer_edges(ptx::bit_size(type));
  return edges;
}

const std::vector<Sample>& samples_of(Type type) {
  static std::map<Type, std::vector<Sample>> known;
  std::vector<Sample>& samples = known[type];
  if (samples.empty()) samples = generate(type);
  return samples;
}

}  // namespace cuvee::test
