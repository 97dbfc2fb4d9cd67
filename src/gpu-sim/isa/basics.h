#pragma once

#include <cstdint>

namespace cuvee::sim::isa {

// The manuals' names.
using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;

inline constexpr u32 kRowLanes = 32;
inline constexpr u32 kAllLanes = 0xffffffff;

// One vector register of 32 lanes. A wave64 has two for each register, and executes an instruction in two passes.
struct alignas(32) Row {
  u32 lanes[kRowLanes];

  u32& operator[](u32 lane) { return lanes[lane]; }
  u32 operator[](u32 lane) const { return lanes[lane]; }
};

template <class T>
constexpr bool bit(T value, u32 index) {
  return (value >> index & 1) != 0;
}

// `width` is less than the width of T.
template <class T>
constexpr T bit_field(T value, u32 first, u32 width) {
  return value >> first & ((T{1} << width) - 1);
}

// `width` is 1 to 32.
constexpr i32 sign_extend(u32 value, u32 width) { return static_cast<i32>(value << (32 - width)) >> (32 - width); }

constexpr u64 join(u32 low, u32 high) { return u64{high} << 32 | low; }
constexpr u32 pack(u16 low, u16 high) { return u32{high} << 16 | low; }

// The MODE register.
struct Mode {
  static constexpr u32 kRoundSingle = 0x3;
  static constexpr u32 kRoundOther = 0xc;  // double and half precision
  static constexpr u32 kSingleDenormalsIn = 1 << 4;
  static constexpr u32 kSingleDenormalsOut = 1 << 5;
  static constexpr u32 kOtherDenormalsIn = 1 << 6;
  static constexpr u32 kOtherDenormalsOut = 1 << 7;
  static constexpr u32 kDx10Clamp = 1 << 8;
  static constexpr u32 kIeee = 1 << 9;
  static constexpr u32 kExceptionTraps = 0x1ff << 12;
  static constexpr u32 kHalfOverflowClamp = 1 << 23;

  u32 bits = 0;

  bool has(u32 flag) const { return (bits & flag) != 0; }
};

}  // namespace cuvee::sim::isa
