#pragma once

// An ALU instruction is defined by a lambda that computes one lane. Its parameter and result types give the
// instruction's operands, and the compiler turns the loop over the lanes into host vector instructions:
//
//   table.add("v_add_f32", vector_op([](float a, float b) { return a + b; }));
//
// A `bool` is a lane's bit of a mask, or SCC in a scalar instruction.

#include <algorithm>
#include <limits>
#include <type_traits>
#include <utility>

#include "gpu-sim/isa/floats.h"
#include "gpu-sim/isa/opcode.h"
#include "gpu-sim/isa/vector_alu.h"

namespace cuvee::sim::isa {

// A result with a carry or a condition.
template <class T>
struct Flagged {
  T value;
  bool flag;
};

struct HalfPair {
  u32 bits;
  Half low() const { return from_bits<Half>(bits); }
  Half high() const { return from_bits<Half>(bits >> 16); }
};

struct Bfloat {
  u16 bits;
};

struct BfloatPair {
  u32 bits;
  float low() const { return from_bfloat(bits); }
  float high() const { return from_bfloat(bits >> 16); }
};

// Parameters that are no operands. They and Mode come last.
struct LaneIndex {
  u32 value;
};
struct Control {  // lets one function serve several opcodes; see Opcode::control and kSignsInNeg
  u32 bits;
};

template <class T>
constexpr Type type_of() {
  if constexpr (std::is_same_v<T, bool>) return Type::mask;
  if constexpr (std::is_same_v<T, Half>) return Type::f16;
  if constexpr (std::is_same_v<T, float>) return Type::f32;
  if constexpr (std::is_same_v<T, double>) return Type::f64;
  if constexpr (std::is_same_v<T, Bfloat>) return Type::bf16;
  if constexpr (std::is_same_v<T, HalfPair>) return Type::pair_f16;
  if constexpr (std::is_same_v<T, BfloatPair>) return Type::pair_bf16;
  if constexpr (std::is_same_v<T, i64>) return Type::i64;
  if constexpr (std::is_integral_v<T>) return sizeof(T) == 8 ? Type::u64 : sizeof(T) == 4 ? Type::b32 : Type::b16;
  return Type::none;
}

template <class R>
struct ResultTraits {
  static constexpr Type kType = type_of<R>();
  static constexpr bool kHasFlag = false;
  static R value(R result) { return result; }
};

template <class T>
struct ResultTraits<Flagged<T>> {
  static constexpr Type kType = type_of<T>();
  static constexpr bool kHasFlag = true;
  static T value(Flagged<T> result) { return result.value; }
  static bool flag(Flagged<T> result) { return result.flag; }
};

template <>
struct ResultTraits<bool> {
  static constexpr Type kType = Type::none;
  static constexpr bool kHasFlag = true;
  static bool flag(bool result) { return result; }
};

template <class R, class... P>
inline constexpr Signature kSignatureOf = {ResultTraits<R>::kType, {type_of<P>()...}, ResultTraits<R>::kHasFlag};

template <class T, std::size_t kIndex>
[[gnu::always_inline]] inline T load_lane(const LaneInputs& inputs, u32 lane) {
  if constexpr (std::is_same_v<T, Mode>) {
    return inputs.mode;
  } else if constexpr (std::is_same_v<T, Control>) {
    return {inputs.control};
  } else if constexpr (std::is_same_v<T, LaneIndex>) {
    return {inputs.first_lane + lane};
  } else if constexpr (std::is_same_v<T, bool>) {
    return inputs.sources[kIndex][0][lane] != 0;
  } else if constexpr (sizeof(T) == 8) {
    return from_bits<T>(join(inputs.sources[kIndex][0][lane], inputs.sources[kIndex][1][lane]));
  } else {
    return from_bits<T>(inputs.sources[kIndex][0][lane]);
  }
}

template <class Function, class R, class... P, std::size_t... kIndex>
[[gnu::always_inline, gnu::flatten]] inline u32 compute_lane(Row* out, const LaneInputs& inputs, u32 lane,
                                                             std::index_sequence<kIndex...>) {
  using Traits = ResultTraits<R>;
  const R result = Function{}(load_lane<P, kIndex>(inputs, lane)...);
  if constexpr (Traits::kType != Type::none) {
    const u64 bits = bits_of(Traits::value(result));
    out[0][lane] = bits;
    if constexpr (is_64_bit(Traits::kType)) out[1][lane] = bits >> 32;
  }
  if constexpr (Traits::kHasFlag) return Traits::flag(result);
  return 0;
}

template <class Function, class R, class... P>
u32 compute_lanes(Row* out, const LaneInputs& shared_inputs) {
  const LaneInputs inputs = shared_inputs;
  Row flags;
#pragma omp simd
  for (u32 lane = 0; lane < kRowLanes; ++lane) {
    flags[lane] = -compute_lane<Function, R, P...>(out, inputs, lane, std::index_sequence_for<P...>());
  }
  return ResultTraits<R>::kHasFlag ? negative_lanes(flags) : 0;
}

template <class Function, class R, class... P>
Opcode make_vector_op(R (Function::*)(P...) const, u16 traits) {
  return {execute_lanes,
          InstructionClass::valu,
          Syntax::valu,
          kSignatureOf<R, P...>,
          traits,
          0,
          compute_lanes<Function, R, P...>};
}

template <class Function>
Opcode vector_op(Function, u16 traits = 0) {
  return make_vector_op(&Function::operator(), traits);
}

template <class T>
T saturate(i64 value) {
  return static_cast<T>(std::clamp<i64>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

template <class T, class Function, class... P>
Opcode make_saturable_op(i64 (Function::*)(P...) const, u16 traits) {
  Opcode opcode = vector_op([](P... sources) { return static_cast<T>(Function{}(sources...)); }, traits);
  opcode.saturating_lanes = vector_op([](P... sources) { return saturate<T>(Function{}(sources...)); }).lanes;
  return opcode;
}

// The lambda gives the exact result. It wraps to T, or saturates if the instruction's clamp bit is set.
template <class T, class Function>
Opcode saturable_op(Function, u16 traits = 0) {
  return make_saturable_op<T>(&Function::operator(), traits);
}

// Rounds toward zero and saturates, and NaN becomes 0, as in every conversion of the vector ALU.
template <class T, class F>
T to_integer(F value) {
  constexpr T kLowest = std::numeric_limits<T>::min(), kHighest = std::numeric_limits<T>::max();
  if (value >= static_cast<F>(kHighest)) return kHighest;
  if (value > static_cast<F>(kLowest)) return static_cast<T>(value);
  return is_nan(value) ? 0 : kLowest;
}

inline float round_to_even(float value) { return __builtin_roundevenf(value); }
inline double round_to_even(double value) { return __builtin_roundeven(value); }

// The instructions that count bits from one end give -1 if they find none.
template <class T>
u32 leading_zeros(T value) {
  return value == 0 ? ~0U : std::countl_zero(value);
}

template <class T>
u32 trailing_zeros(T value) {
  return value == 0 ? ~0U : std::countr_zero(value);
}

template <class T>
u32 leading_sign_bits(T value) {
  return leading_zeros<std::make_unsigned_t<T>>(value < 0 ? ~value : value);
}

inline u32 reverse_bits(u32 x) {
  x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
  x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
  return __builtin_bswap32((x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f));
}

}  // namespace cuvee::sim::isa
