#pragma once

#include <algorithm>
#include <array>
#include <memory>

#include "gpu-sim/isa/basics.h"

namespace cuvee::sim::isa {

struct Instruction;
struct Opcode;
struct Wave;

// Places in a wave's scalar register file, after s0 to s105.
inline constexpr u32 kGeneralSgprs = 106;
inline constexpr u32 kFlatScratch = 102;  // before RDNA, which has two general registers there and two for XNACK_MASK
inline constexpr u32 kVcc = 106;
inline constexpr u32 kFirstTrapTemporary = 108;
inline constexpr u32 kM0 = 124;
inline constexpr u32 kExec = 126;
inline constexpr u32 kScc = 128;      // 0 or 1, followed by a zero so that it can be read as 64 bits
inline constexpr u32 kDiscard = 130;  // takes what is written to `null`
inline constexpr u32 kScalarSlots = kDiscard + 16;

// CDNA's accumulation registers count as the VGPRs from this one on.
inline constexpr u32 kFirstAgpr = 256;

// How an instruction understands an operand. It decides what a constant means and where the sign is.
enum class Type : u8 { none, b16, f16, bf16, b32, f32, pair_f16, pair_bf16, u64, i64, f64, mask };

constexpr bool is_16_bit(Type type) { return type == Type::b16 || type == Type::f16 || type == Type::bf16; }
constexpr bool is_64_bit(Type type) { return type == Type::u64 || type == Type::i64 || type == Type::f64; }
constexpr bool is_float(Type type) { return type == Type::f16 || type == Type::f32 || type == Type::f64; }

// The part of a register that an operand is. The last three rearrange the halves of a packed source.
enum class Part : u8 { whole, byte0, byte1, byte2, byte3, low, high, low_twice, high_twice, swapped };

// What a write to part of a register does to the rest.
enum class Fill : u8 { preserve, zero, sign };

struct Operand {
  enum class Kind : u8 { none, vgpr, sgpr, constant };

  u64 value = 0;  // of a constant
  Kind kind = Kind::none;
  Type type = Type::none;
  u16 index = 0;
  u8 count = 0;         // of registers
  u8 denormal_bit = 0;  // the MODE bit without which denormals are flushed
  Part part : 4 = Part::whole;
  Fill fill : 4 = Fill::preserve;
  bool is_inline : 1 = false;  // a constant that is not a literal
  bool abs : 1 = false;
  bool neg : 1 = false;
  bool neg_high : 1 = false;  // of a packed source
  bool sign_extend : 1 = false;
  bool widen : 1 = false;     // from f16 to f32
  bool modified : 1 = false;  // a source that cannot be used as it lies in its register

  bool present() const { return kind != Kind::none; }
  bool is_vgpr() const { return kind == Kind::vgpr; }
};

// Registers in the units that a load can write: half a VGPR, an AGPR, or an SGPR.
struct RegisterRange {
  static constexpr u32 kFirstAccumulation = 512;
  static constexpr u32 kFirstScalar = 768;

  u16 first = 0;
  u16 count = 0;

  static RegisterRange of(const Operand& operand);
  u64 mask() const { return count == 64 ? ~u64{0} : (u64{1} << count) - 1; }
};

class RegisterSet {
 public:
  RegisterSet() = default;
  explicit RegisterSet(RegisterRange range) { add(range); }

  void add(RegisterRange range) {
    const u64 units = range.mask();
    const u32 word = range.first / 64, offset = range.first % 64;
    words_[word] |= units << offset;
    if (offset + range.count > 64) words_[word + 1] |= units >> (64 - offset);
  }

  bool contains(u32 unit) const { return bit(words_[unit / 64], unit % 64); }

  bool intersects(RegisterRange range) const {
    const u32 word = range.first / 64, offset = range.first % 64;
    u64 units = words_[word] >> offset;
    if (offset + range.count > 64) units |= words_[word + 1] << (64 - offset);
    return (units & range.mask()) != 0;
  }

  bool intersects(const RegisterSet& other) const {
    u64 common = 0;
    for (u32 i = 0; i < kWords; ++i) common |= words_[i] & other.words_[i];
    return common != 0;
  }

  RegisterSet& operator|=(const RegisterSet& other) {
    for (u32 i = 0; i < kWords; ++i) words_[i] |= other.words_[i];
    return *this;
  }

  static constexpr u32 kUnits = RegisterRange::kFirstScalar + kScc;

 private:
  static constexpr u32 kWords = kUnits / 64;
  std::array<u64, kWords> words_ = {};
};

inline RegisterRange RegisterRange::of(const Operand& operand) {
  if (operand.kind == Operand::Kind::sgpr && operand.index < kScc) {
    return {static_cast<u16>(kFirstScalar + operand.index), operand.count};
  }
  if (!operand.is_vgpr()) return {};
  if (operand.index >= kFirstAgpr) {
    return {static_cast<u16>(kFirstAccumulation + operand.index - kFirstAgpr), operand.count};
  }
  const u16 first = 2 * operand.index;
  if (operand.fill == Fill::preserve && operand.part == Part::low) return {first, 1};
  if (operand.fill == Fill::preserve && operand.part == Part::high) return {static_cast<u16>(first + 1), 1};
  return {first, static_cast<u16>(2 * operand.count)};
}

// The registers that must exist, and have no load under way, for some instructions to run.
struct RegisterUse {
  RegisterSet registers;  // all that they read or write, except the destination of a vector load
  u32 vgprs = 0;          // the highest, plus one
  u32 agprs = 0;

  RegisterUse& operator|=(const RegisterUse& other) {
    registers |= other.registers;
    vgprs = std::max(vgprs, other.vgprs);
    agprs = std::max(agprs, other.agprs);
    return *this;
  }
};

// DPP16 and DPP8: the first source comes from another lane, on RDNA of the same 16.
struct Dpp {
  std::array<Row, 2> from;
  u64 with_source;      // the lanes for which `from` counts
  u64 writable;         // the row and bank masks, as lanes
  bool zero_if_absent;  // otherwise a lane without a source is not written
  bool fetch_inactive;
  bool crosses_halves;  // otherwise the first row of `from` serves for both
};

// Where a memory instruction keeps each of its sources.
enum MemorySource : u8 { kAddress, kData, kSecondData, kScalarBase, kScalarOffset };

using Handler = void (*)(Wave&, const Instruction&);

struct Instruction {
  Handler execute = nullptr;
  const Opcode* opcode = nullptr;
  u8 mask_dest = kDiscard;  // the SGPR for a lane mask that it produces
  u8 control = 0;           // see Control
  u8 source_count = 0;
  bool clamp = false;
  i8 output_exponent = 0;   // the output modifier multiplies by 2 to this power
  u8 rounding_bits = 0;     // the field of MODE that it obeys
  u8 mode_bits = 0;         // all of the rounding and denormal bits of MODE that it obeys
  bool has_index = false;   // MUBUF's idxen
  bool has_offset = false;  // MUBUF's offen
  std::array<i32, 2> immediates = {};
  Operand dest;
  std::array<Operand, 5> sources;
  u64 pc = 0;
  std::unique_ptr<Dpp> dpp;
  std::unique_ptr<Instruction> partner;  // executed at the same time: VOPD's second half, or packed maths' high half
};

}  // namespace cuvee::sim::isa
