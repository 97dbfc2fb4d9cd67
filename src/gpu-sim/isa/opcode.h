#pragma once

#include <array>
#include <string>
#include <string_view>
#include <unordered_map>

#include "gpu-sim/isa/instruction.h"
#include "gpu-sim/isa/interpreter.h"

namespace cuvee::sim::isa {

// The inputs of one pass of a vector ALU instruction. A 64-bit source is two rows.
struct LaneInputs {
  std::array<const Row*, 4> sources;
  Mode mode;
  u32 first_lane;
  u32 control;
};

// Computes all 32 lanes, and returns their flags. The result may be one of the sources.
using LaneFunction = u32 (*)(Row* result, const LaneInputs& inputs);

// Gives the new value in memory.
using AtomicFunction = u64 (*)(u64 old, u64 data, u64 second_data, Mode mode);

// How the operands are written in assembly.
enum class Syntax : u8 {
  plain,         // the destination, then the sources
  control,       // likewise, and the rest is the 16-bit immediate of the encoding
  wait,          // s_waitcnt
  valu,          // with every modifier of VOP3, SDWA and DPP
  packed,        // the operation on each half
  packed_words,  // the operation on each register of a pair
  mixed,         // each source is f32 or f16
  dot,           // sources hold several elements
  matrix,
  permlane,
  smem,
  ds,
  flat,  // FLAT, GLOBAL and SCRATCH
  buffer,
};

struct Signature {
  Type result = Type::none;
  std::array<Type, 4> sources = {};
  bool flag = false;  // it also yields a lane mask, or SCC
};

enum Trait : u16 {
  kAccumulates = 1 << 0,  // the destination is also the last source
  kWritesExec = 1 << 1,
  kWritesHigh = 1 << 2,
  kKeepsInputDenormals = 1 << 3,
  kKeepsOutputDenormals = 1 << 4,
  kIgnoresRoundingMode = 1 << 5,
  kSignsInNeg = 1 << 6,  // the neg_lo bits say which sources are signed
  kEndsBlock = 1 << 7,   // it may branch, or stop the wave
  kReadsVcc = 1 << 8,
  kReadsM0 = 1 << 9,
  kCompareFirst = 1 << 10,  // a compare-and-swap whose first data operand is the one compared
  // Before RDNA, a 16-bit result clears the high half if the instruction has up to two sources. These are exceptions.
  kClearsHigh = 1 << 11,
  kKeepsHigh = 1 << 12,
  // Between two such instructions, M0 displaces the registers of vector instructions.
  kStartsIndexing = 1 << 13,
  kEndsIndexing = 1 << 14,
};

enum class Space : u8 { flat, global, scratch, buffer, lds };

struct MemoryOperation {
  enum class Kind : u8 { load, store, atomic };

  Kind kind = Kind::load;
  Space space = Space::global;
  u8 bytes = 0;
  bool is_signed = false;
  Part part = Part::whole;  // of the data register
  u8 data_count = 0;        // operands that are stored or combined
  bool returns = false;     // loads, and DS atomics; other atomics say so in their cache policy
  u16 pair_stride = 0;      // nonzero if there are two addresses: the unit of their offsets
  AtomicFunction atomic = nullptr;
  bool crosses_pcie = false;  // an atomic that the bus has too
};

// One row of the semantics table.
struct Opcode {
  Handler execute = nullptr;  // null if it has no effect that the simulator models
  InstructionClass category = InstructionClass::other;
  Syntax syntax = Syntax::plain;
  Signature signature;
  u16 traits = 0;
  u8 control = 0;
  LaneFunction lanes = nullptr;
  LaneFunction saturating_lanes = nullptr;  // for the clamp bit of an integer instruction
  MemoryOperation memory;

  bool has(Trait trait) const { return (traits & trait) != 0; }
  bool is_vector_memory() const {
    return category == InstructionClass::vmem || category == InstructionClass::scratch ||
           category == InstructionClass::lds;
  }
};

// The semantics of all GPU generations, by mnemonic. LLVM's disassembler decides what each generation has, so a name
// appears here once, and a generation adds only its new names.
class OpcodeTable {
 public:
  static const OpcodeTable& instance();

  const Opcode* find(std::string_view mnemonic) const;

  // `names` is separated by spaces. Each * in it stands for `infix`.
  void add(std::string_view names, const Opcode& opcode, std::string_view infix = {});

  // Adds an existing row again, under other names and with more traits.
  void derive(std::string_view names, std::string_view original, Syntax syntax, u16 traits = 0);

 private:
  std::unordered_map<std::string, Opcode> opcodes_;
};

// Each is in the file of its name.
void add_scalar_opcodes(OpcodeTable& table);
void add_control_opcodes(OpcodeTable& table);
void add_integer_opcodes(OpcodeTable& table);
void add_float_opcodes(OpcodeTable& table);
void add_division_opcodes(OpcodeTable& table);
void add_convert_opcodes(OpcodeTable& table);
void add_compare_opcodes(OpcodeTable& table);
void add_packed_opcodes(OpcodeTable& table);
void add_lane_opcodes(OpcodeTable& table);
void add_scalar_float_opcodes(OpcodeTable& table);
void add_matrix_opcodes(OpcodeTable& table);
void add_memory_opcodes(OpcodeTable& table);
void add_atomic_opcodes(OpcodeTable& table);

}  // namespace cuvee::sim::isa
