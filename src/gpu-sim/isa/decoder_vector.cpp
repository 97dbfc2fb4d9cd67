// Turns the modifiers of VOP3, VOP3P, SDWA and DPP into properties of operands, so that one executor serves them all.

#include <algorithm>
#include <utility>

#include "gpu-sim/isa/decoder.h"
#include "gpu-sim/isa/opcode.h"
#include "gpu-sim/isa/vector_alu.h"

namespace cuvee::sim::isa {
namespace {

bool list_bit(const std::vector<u8>& list, u32 index, bool otherwise = false) {
  return index < list.size() ? list[index] != 0 : otherwise;
}

// The modifiers of VOP3P, which have a bit per source.
struct PackedModifiers {
  std::vector<u8> op_sel, op_sel_hi, neg_lo, neg_hi;

  explicit PackedModifiers(Statement& statement)
      : op_sel(statement.take_list("op_sel")),
        op_sel_hi(statement.take_list("op_sel_hi")),
        neg_lo(statement.take_list("neg_lo")),
        neg_hi(statement.take_list("neg_hi")) {}

  u8 signs() const { return u8{list_bit(neg_lo, 0)} | u8{list_bit(neg_lo, 1)} << 1; }
};

Part half_part(bool high) { return high ? Part::high : Part::low; }

// Takes the operands that are written out. An accumulator is left for later, when the destination's half is known.
void take_operands(Statement& statement, Instruction& instruction, const Signature& signature,
                   const Generation& generation, u32 wave_size) {
  const Opcode& opcode = *instruction.opcode;
  if (signature.result != Type::none) instruction.dest = statement.take_dest(signature.result);
  if (signature.flag && opcode.execute == execute_uniform) {
    instruction.mask_dest = kScc;
  } else if (signature.flag) {
    const bool only_exec = opcode.has(kWritesExec) && !generation.is_gcn();
    instruction.mask_dest = only_exec ? kExec : statement.take_dest(Type::mask).index;
  }
  for (const Type type : signature.sources) {
    if (type == Type::none || (opcode.has(kAccumulates) && !statement.has_operand())) break;
    Operand source{.kind = Operand::Kind::sgpr, .type = type, .index = kVcc, .count = static_cast<u8>(wave_size / 32)};
    if (type != Type::mask || statement.has_operand()) source = statement.take_source(type);
    instruction.sources[instruction.source_count++] = source;
  }
}

Part sdwa_part(std::string_view name) {
  constexpr std::pair<std::string_view, Part> kParts[] = {
      {"BYTE_0", Part::byte0}, {"BYTE_1", Part::byte1}, {"BYTE_2", Part::byte2}, {"BYTE_3", Part::byte3},
      {"WORD_0", Part::low},   {"WORD_1", Part::high},  {"DWORD", Part::whole},
  };
  for (const auto& [known, part] : kParts) {
    if (name == known) return part;
  }
  throw Unsupported{std::string(name)};
}

bool take_sdwa(Statement& statement, Instruction& instruction) {
  const auto first = statement.take("src0_sel");
  if (!first) return false;
  instruction.sources[0].part = sdwa_part(*first);
  if (const auto second = statement.take("src1_sel")) instruction.sources[1].part = sdwa_part(*second);
  if (const auto dest = statement.take("dst_sel")) instruction.dest.part = sdwa_part(*dest);
  const std::string_view unused = statement.take("dst_unused").value_or("");
  if (unused == "UNUSED_PAD") instruction.dest.fill = Fill::zero;
  if (unused == "UNUSED_SEXT") instruction.dest.fill = Fill::sign;
  return true;
}

// A 16-bit operand is half of its register: `.h` or a bit of op_sel names the high one. The last bit is the result's.
void select_halves(const std::vector<u8>& op_sel, Instruction& instruction) {
  for (u32 i = 0; i < instruction.source_count; ++i) {
    Operand& source = instruction.sources[i];
    if (is_16_bit(source.type)) source.part = half_part(source.part == Part::high || list_bit(op_sel, i));
  }
  Operand& dest = instruction.dest;
  const bool dest_selected = op_sel.size() > instruction.source_count && op_sel.back() != 0;
  if (is_16_bit(dest.type)) {
    dest.part = half_part(dest.part == Part::high || dest_selected || instruction.opcode->has(kWritesHigh));
  }
}

// Before RDNA, most 16-bit results also clear the high half of their register.
void clear_high_half(Instruction& instruction) {
  const Opcode& opcode = *instruction.opcode;
  const bool is_old = opcode.signature.sources[2] == Type::none ? !opcode.has(kKeepsHigh) : opcode.has(kClearsHigh);
  if (is_old && instruction.dest.part == Part::low) instruction.dest.fill = Fill::zero;
}

template <class Function>
void set_lanes(Dpp& dpp, Function source_of) {
  for (int lane = 0; lane < 32; ++lane) {
    const int source = static_cast<int>(source_of(lane % 16));
    dpp.from[0][lane] = (lane & 16) | (source & 15);
    if (source >= 0 && source < 16) dpp.with_source |= join(1, 1) << lane;
  }
}

template <class Function>
void set_lanes_of_wave(Dpp& dpp, Function source_of) {
  dpp.crosses_halves = true;
  for (int lane = 0; lane < 64; ++lane) {
    const int source = source_of(lane);
    dpp.from[lane / 32][lane % 32] = source & 63;
    dpp.with_source |= u64{source >= 0 && source < 64} << lane;
  }
}

// Those that only Vega and CDNA have.
bool take_wave_pattern(Statement& statement, Dpp& dpp) {
  if (statement.take_flag("wave_shl")) {
    set_lanes_of_wave(dpp, [](int lane) { return lane + 1; });
  } else if (statement.take_flag("wave_shr")) {
    set_lanes_of_wave(dpp, [](int lane) { return lane - 1; });
  } else if (statement.take_flag("wave_rol")) {
    set_lanes_of_wave(dpp, [](int lane) { return (lane + 1) & 63; });
  } else if (statement.take_flag("wave_ror")) {
    set_lanes_of_wave(dpp, [](int lane) { return (lane - 1) & 63; });
  } else if (const auto last = statement.take_number("row_bcast")) {
    set_lanes_of_wave(dpp, [&](int lane) { return (lane & (*last == 15 ? 48 : 32)) - 1; });
  } else if (const auto shared = statement.take_number("row_newbcast")) {
    set_lanes(dpp, [&](int) { return *shared; });
  } else {
    return false;
  }
  return true;
}

bool take_dpp_pattern(Statement& statement, Dpp& dpp) {
  if (const auto eight = statement.take_list("dpp8"); !eight.empty()) {
    set_lanes(dpp, [&](int lane) { return (lane & 8) + eight[lane & 7]; });
    dpp.zero_if_absent = true;
  } else if (const auto quad = statement.take_list("quad_perm"); !quad.empty()) {
    set_lanes(dpp, [&](int lane) { return (lane & 12) + quad[lane & 3]; });
  } else if (const auto left = statement.take_number("row_shl")) {
    set_lanes(dpp, [&](int lane) { return lane + *left; });
  } else if (const auto right = statement.take_number("row_shr")) {
    set_lanes(dpp, [&](int lane) { return lane - *right; });
  } else if (const auto rotation = statement.take_number("row_ror")) {
    set_lanes(dpp, [&](int lane) { return (lane - *rotation) & 15; });
  } else if (const auto shared = statement.take_number("row_share")) {
    set_lanes(dpp, [&](int) { return *shared; });
  } else if (const auto mask = statement.take_number("row_xmask")) {
    set_lanes(dpp, [&](int lane) { return lane ^ *mask; });
  } else if (statement.take_flag("row_mirror")) {
    set_lanes(dpp, [](int lane) { return lane ^ 15; });
  } else if (statement.take_flag("row_half_mirror")) {
    set_lanes(dpp, [](int lane) { return lane ^ 7; });
  } else {
    return take_wave_pattern(statement, dpp);
  }
  return true;
}

void take_dpp(Statement& statement, Instruction& instruction) {
  Dpp dpp = {};
  if (!take_dpp_pattern(statement, dpp)) return;
  if (!instruction.sources[0].is_vgpr() || instruction.sources[0].count != 1) throw Unsupported{"DPP on such a source"};
  const i64 rows = statement.take_number("row_mask").value_or(15);
  const i64 banks = statement.take_number("bank_mask").value_or(15);
  for (u32 lane = 0; lane < 64; ++lane) dpp.writable |= u64{bit(rows, lane / 16) && bit(banks, lane / 4 % 4)} << lane;
  // LLVM has written the set bit as both bound_ctrl:0 and bound_ctrl:1.
  if (statement.take_flag("bound_ctrl")) dpp.zero_if_absent = true;
  dpp.fetch_inactive = statement.take_number("fi").value_or(0) != 0;
  instruction.dpp = std::make_unique<Dpp>(dpp);
}

void take_output_modifiers(Statement& statement, Instruction& instruction) {
  if (const auto factor = statement.take_number("mul")) instruction.output_exponent = static_cast<i8>(*factor / 2);
  if (statement.take_flag("div")) instruction.output_exponent = -1;
  instruction.clamp = statement.take_flag("clamp");
  const Opcode& opcode = *instruction.opcode;
  const bool clamps = is_float(opcode.signature.result) || opcode.saturating_lanes != nullptr;
  if (instruction.clamp && !clamps && opcode.signature.result != Type::none) throw Unsupported{"clamp"};
}

void select_packed_half(Instruction& instruction, const PackedModifiers& modifiers, bool high) {
  instruction.dest.part = half_part(high);
  for (u32 i = 0; i < instruction.source_count; ++i) {
    Operand& source = instruction.sources[i];
    source.part = half_part(high ? list_bit(modifiers.op_sel_hi, i, true) : list_bit(modifiers.op_sel, i));
    source.neg = list_bit(high ? modifiers.neg_hi : modifiers.neg_lo, i);
    if (source.neg && source.type != Type::f16) throw Unsupported{"a negated integer"};
  }
}

// The one instruction on integers is a move, which takes the low word from one source and the high from the other.
void select_packed_word(Instruction& instruction, const PackedModifiers& modifiers, bool high) {
  const auto select = [](Operand& operand, bool second) {
    if (operand.kind == Operand::Kind::constant) {
      operand.value >>= second ? 32 : 0;
    } else {
      operand.index += second;
      operand.count = 1;
    }
  };
  select(instruction.dest, high);
  instruction.control = high;
  const bool by_op_sel = !high || instruction.dest.type != Type::f32;
  for (u32 i = 0; i < instruction.source_count; ++i) {
    select(instruction.sources[i], by_op_sel ? list_bit(modifiers.op_sel, i) : list_bit(modifiers.op_sel_hi, i, true));
    instruction.sources[i].neg = list_bit(high ? modifiers.neg_hi : modifiers.neg_lo, i);
  }
}

void decode_packed(Statement& statement, Instruction& low) {
  const PackedModifiers modifiers(statement);
  low.partner = std::make_unique<Instruction>();
  Instruction& high = *low.partner;
  high.opcode = low.opcode;
  high.dest = low.dest;
  high.sources = low.sources;
  high.source_count = low.source_count;
  high.clamp = low.clamp;
  const auto select = low.opcode->syntax == Syntax::packed ? select_packed_half : select_packed_word;
  select(low, modifiers, false);
  select(high, modifiers, true);
}

// In mixed-precision maths, op_sel_hi says which sources are halves.
Signature actual_signature(Statement& statement, const Opcode& opcode) {
  Signature signature = opcode.signature;
  if (opcode.syntax != Syntax::mixed) return signature;
  const auto is_half = statement.take_list("op_sel_hi");
  for (u32 i = 0; i < 3; ++i) signature.sources[i] = list_bit(is_half, i) ? Type::f16 : Type::f32;
  return signature;
}

void decode_dot(Statement& statement, Instruction& instruction) {
  const PackedModifiers modifiers(statement);
  const bool signs_in_neg = instruction.opcode->has(kSignsInNeg);
  if (signs_in_neg) instruction.control = modifiers.signs();
  for (u32 i = 0; i < 2; ++i) {
    Operand& source = instruction.sources[i];
    constexpr Part kArrangements[2][2] = {{Part::low_twice, Part::whole}, {Part::swapped, Part::high_twice}};
    // The forms that accumulate have no op_sel, and put an inline constant in both halves.
    const bool inline_half = instruction.opcode->has(kAccumulates) && source.is_inline && source.type == Type::pair_f16;
    source.part = kArrangements[list_bit(modifiers.op_sel, i)][list_bit(modifiers.op_sel_hi, i, !inline_half)];
    if (signs_in_neg || instruction.opcode->has(kAccumulates)) continue;
    source.neg = list_bit(modifiers.neg_lo, i);
    source.neg_high = list_bit(modifiers.neg_hi, i);
  }
  instruction.sources[2].neg = list_bit(modifiers.neg_lo, 2);
}

void decode_matrix(Statement& statement, Instruction& instruction) {
  const PackedModifiers modifiers(statement);
  instruction.clamp = statement.take_flag("clamp");
  for (u32 i = 0; i < 3; ++i) instruction.sources[i].neg = list_bit(modifiers.neg_lo, i);
  for (u32 i = 0; i < 2; ++i) instruction.sources[i].neg_high = list_bit(modifiers.neg_hi, i);
  Operand& addend = instruction.sources[2];
  addend.abs = list_bit(modifiers.neg_hi, 2);
  if (!instruction.sources[0].is_vgpr() || !instruction.sources[1].is_vgpr()) throw Unsupported{"a constant matrix"};
  instruction.immediates[0] = list_bit(modifiers.op_sel, 2) ? 16 : 0;
}

// Works out what the executor would otherwise have to on every execution.
void finish(Instruction& instruction) {
  const Opcode& opcode = *instruction.opcode;
  if (opcode.has(kAccumulates)) instruction.sources[instruction.source_count++] = instruction.dest;
  for (Operand& source : instruction.sources) {
    source.widen = opcode.syntax == Syntax::mixed && source.type == Type::f16;
    const bool in_place = source.part == Part::whole || (source.part == Part::low && is_16_bit(source.type));
    source.modified = !in_place || source.abs || source.neg || source.neg_high || source.widen;
    if (is_float(source.type) && !opcode.has(kKeepsInputDenormals)) {
      source.denormal_bit = source.type == Type::f32 ? Mode::kSingleDenormalsIn : Mode::kOtherDenormalsIn;
    }
  }
  if (is_float(instruction.dest.type)) {
    const bool single = instruction.dest.type == Type::f32;
    if (!opcode.has(kIgnoresRoundingMode)) instruction.rounding_bits = single ? Mode::kRoundSingle : Mode::kRoundOther;
    if (!opcode.has(kKeepsOutputDenormals)) {
      instruction.dest.denormal_bit = single ? Mode::kSingleDenormalsOut : Mode::kOtherDenormalsOut;
    }
  }
  instruction.mode_bits = instruction.rounding_bits | instruction.dest.denormal_bit;
  for (const Operand& source : instruction.sources) instruction.mode_bits |= source.denormal_bit;
  instruction.execute = best_handler(instruction);
  if (instruction.partner) finish(*instruction.partner);
}

}  // namespace

void decode_vector_alu(Statement& statement, Instruction& instruction, const Generation& generation, u32 wave_size) {
  const Syntax syntax = instruction.opcode->syntax;
  take_operands(statement, instruction, actual_signature(statement, *instruction.opcode), generation, wave_size);
  if (syntax == Syntax::matrix) return decode_matrix(statement, instruction);
  if (syntax == Syntax::permlane) {
    const auto op_sel = statement.take_list("op_sel");
    instruction.immediates = {list_bit(op_sel, 0), list_bit(op_sel, 1)};
    return;
  }

  take_output_modifiers(statement, instruction);
  if (syntax == Syntax::packed || syntax == Syntax::packed_words) {
    decode_packed(statement, instruction);
  } else {
    take_dpp(statement, instruction);
    if (syntax == Syntax::dot) {
      decode_dot(statement, instruction);
    } else if (!take_sdwa(statement, instruction)) {
      select_halves(statement.take_list("op_sel"), instruction);
      if (generation.is_gcn()) clear_high_half(instruction);
    }
  }
  finish(instruction);
}

}  // namespace cuvee::sim::isa
