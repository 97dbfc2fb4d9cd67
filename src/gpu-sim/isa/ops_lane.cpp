// Instructions that move data between lanes or between registers chosen at run time.

#include <bit>

#include "gpu-sim/isa/semantics.h"
#include "gpu-sim/isa/wave.h"

namespace cuvee::sim::isa {
namespace {

u32& lane_of(Wave& wave, const Operand& vgpr, u32 lane) {
  lane %= wave.size();
  return (*wave.rows(lane / kRowLanes, vgpr))[lane % kRowLanes];
}

void read_lane(Wave& wave, const Instruction& instruction) {
  const u32 lane = wave.scalar<u32>(instruction.sources[1]);
  wave.set_scalar(instruction.dest.index, lane_of(wave, instruction.sources[0], lane));
}

void read_first_lane(Wave& wave, const Instruction& instruction) {
  // With no lane active, the count of 64 wraps to lane 0, which is what hardware reads.
  wave.set_scalar(instruction.dest.index, lane_of(wave, instruction.sources[0], std::countr_zero(wave.mask(kExec))));
}

void write_lane(Wave& wave, const Instruction& instruction) {
  lane_of(wave, instruction.dest, wave.scalar<u32>(instruction.sources[1])) = wave.scalar<u32>(instruction.sources[0]);
}

// Gathers within 32 lanes. An inactive source lane gives zero, or else leaves the destination as it is.
struct Gather {
  bool fetch_inactive = false;
  bool zero_if_inactive = true;

  template <class SourceOf>
  void operator()(Row& dest, const Row& source, u32 exec, SourceOf source_of) const {
    Row from, gathered;
#pragma omp simd
    for (u32 lane = 0; lane < kRowLanes; ++lane) from[lane] = source_of(lane) % kRowLanes;
    const u32 present = gather_lanes(gathered, source, from, fetch_inactive ? kAllLanes : exec);
    if (present != kAllLanes) blend(gathered, Row{}, ~present);
    blend(dest, gathered, zero_if_inactive ? exec : exec & present);
  }
};

template <u32 kOtherRow>
void permute_16(Wave& wave, const Instruction& instruction) {
  const u32 low = wave.scalar<u32>(instruction.sources[1]), high = wave.scalar<u32>(instruction.sources[2]);
  const Gather gather{instruction.immediates[0] != 0, instruction.immediates[1] != 0};
  for (u32 pass = 0; pass < wave.passes; ++pass) {
    gather(
        *wave.rows(pass, instruction.dest), *wave.rows(pass, instruction.sources[0]), wave.exec(pass),
        [&](u32 lane) { return ((lane & 16) ^ kOtherRow) + bit_field(lane % 16 < 8 ? low : high, lane % 8 * 4, 4); });
  }
}

void swap_wave_halves(Wave& wave, const Instruction& instruction) {
  if (wave.passes == 1) return;
  const std::array<Row, 2> swapped = {*wave.rows(1, instruction.sources[0]), *wave.rows(0, instruction.sources[0])};
  for (u32 pass = 0; pass < 2; ++pass) blend(*wave.rows(pass, instruction.dest), swapped[pass], wave.exec(pass));
}

template <u32 kOtherRow>
void permute_16_by_lane(Wave& wave, const Instruction& instruction) {
  const Gather gather{instruction.immediates[0] != 0, instruction.immediates[1] != 0};
  for (u32 pass = 0; pass < wave.passes; ++pass) {
    const Row& selectors = *wave.rows(pass, instruction.sources[1]);
    gather(*wave.rows(pass, instruction.dest), *wave.rows(pass, instruction.sources[0]), wave.exec(pass),
           [&](u32 lane) { return ((lane & 16) ^ kOtherRow) + selectors[lane] % 16; });
  }
}

// From RDNA1 to RDNA3, a permute stays within 32 lanes even in wave64.
bool permutes_across_halves(const Wave& wave) {
  const Generation& generation = wave.group.launch.generation;
  return wave.passes == 2 && (generation.is_gcn() || generation.is_rdna4());
}

void write_active(Wave& wave, const Operand& dest, const std::array<Row, 2>& values) {
  for (u32 pass = 0; pass < wave.passes; ++pass) blend(*wave.rows(pass, dest), values[pass], wave.exec(pass));
}

template <bool kFetchInactive>
void backward_permute(Wave& wave, const Instruction& instruction) {
  wave.scoreboard.issue(Scoreboard::kLds, RegisterRange::of(instruction.dest));
  if (permutes_across_halves(wave)) {
    const u64 readable = kFetchInactive ? ~u64{0} : wave.mask(kExec);
    const std::array<Row, 2> data = {*wave.rows(0, instruction.sources[1]), *wave.rows(1, instruction.sources[1])};
    std::array<Row, 2> gathered;
    for (u32 pass = 0; pass < 2; ++pass) {
      const Row& addresses = *wave.rows(pass, instruction.sources[0]);
      for (u32 lane = 0; lane < kRowLanes; ++lane) {
        const u32 from = (addresses[lane] + instruction.immediates[0]) / 4 % 64;
        gathered[pass][lane] = bit(readable, from) ? data[from / kRowLanes][from % kRowLanes] : 0;
      }
    }
    return write_active(wave, instruction.dest, gathered);
  }
  for (u32 pass = 0; pass < wave.passes; ++pass) {
    const Row& addresses = *wave.rows(pass, instruction.sources[0]);
    Gather{kFetchInactive}(*wave.rows(pass, instruction.dest), *wave.rows(pass, instruction.sources[1]),
                           wave.exec(pass),
                           [&](u32 lane) { return (addresses[lane] + instruction.immediates[0]) / 4; });
  }
}

void forward_permute(Wave& wave, const Instruction& instruction) {
  wave.scoreboard.issue(Scoreboard::kLds, RegisterRange::of(instruction.dest));
  std::array<Row, 2> scattered = {};
  for (u32 lane = 0; lane < wave.size(); ++lane) {
    if (!bit(wave.mask(kExec), lane)) continue;
    const u32 named = (lane_of(wave, instruction.sources[0], lane) + instruction.immediates[0]) / 4;
    const u32 half = permutes_across_halves(wave) ? named / kRowLanes % 2 : lane / kRowLanes;
    scattered[half][named % kRowLanes] = lane_of(wave, instruction.sources[1], lane);
  }
  write_active(wave, instruction.dest, scattered);
}

u32 swizzle_source(u32 pattern, u32 lane) {
  const u32 mask = bit_field(pattern, 0, 5), second = bit_field(pattern, 5, 5);
  if (pattern >= 0xe000) return reverse_bits(lane) >> 27 >> std::popcount(mask) | (lane & mask);
  if (pattern >= 0xc000) return (lane & mask) | ((bit(pattern, 10) ? lane - second : lane + second) & ~mask);
  if (pattern >= 0x8000) return (lane & ~3U) + bit_field(pattern, lane % 4 * 2, 2);
  return ((lane & mask) | second) ^ bit_field(pattern, 10, 5);
}

void swizzle(Wave& wave, const Instruction& instruction) {
  wave.scoreboard.issue(Scoreboard::kLds, RegisterRange::of(instruction.dest));
  for (u32 pass = 0; pass < wave.passes; ++pass) {
    Gather()(*wave.rows(pass, instruction.dest), *wave.rows(pass, instruction.sources[0]), wave.exec(pass),
             [&](u32 lane) { return swizzle_source(instruction.immediates[0], lane); });
  }
}

// Moves a VGPR operand by an offset from M0.
Operand displaced(const Wave& wave, Operand operand, u32 offset) {
  const u64 index = u64{operand.index} + offset;
  if (offset == 0) return operand;
  if (index >= wave.vgpr_count) wave.report_missing_vgpr(index);
  operand.index = index;
  wave.check_registers({RegisterSet(RegisterRange::of(operand))});
  return operand;
}

// Which bits of M0 are the offsets of the source and of the destination.
template <u32 kSourceBits, u32 kDestBits>
std::pair<Operand, Operand> relative_operands(const Wave& wave, const Instruction& instruction) {
  const auto offset = [&](u32 bits) { return bits == 0 ? 0 : (wave.sgprs[kM0] & bits) >> std::countr_zero(bits); };
  return {displaced(wave, instruction.sources[0], offset(kSourceBits)),
          displaced(wave, instruction.dest, offset(kDestBits))};
}

void move(Wave& wave, const Operand& source, const Operand& dest) {
  for (u32 pass = 0; pass < wave.passes; ++pass) {
    Row value;
    broadcast(value, wave.scalar<u32>(source));
    blend(*wave.rows(pass, dest), source.is_vgpr() ? *wave.rows(pass, source) : value, wave.exec(pass));
  }
}

template <u32 kSourceBits, u32 kDestBits>
void move_relative(Wave& wave, const Instruction& instruction) {
  if (wave.mask(kExec) == 0) return;
  const auto [source, dest] = relative_operands<kSourceBits, kDestBits>(wave, instruction);
  move(wave, source, dest);
}

// Before RDNA, M0 has the offset in bits 7:0, and in bits 15:12 which operands it applies to.
void start_indexing(Wave& wave, const Instruction& instruction) {
  const u32 operands = bit_field<u32>(instruction.immediates[0], 8, 4);
  u32& m0 = wave.sgprs[kM0];
  m0 = (m0 & ~0xf0ffU) | operands << 12 | (wave.scalar<u32>(instruction.sources[0]) & 0xff);
}

template <u32 kSourceBits, u32 kDestBits, u32 kMask = ~0U>
void swap_registers(Wave& wave, const Instruction& instruction) {
  if (wave.mask(kExec) == 0) return;
  const auto [source, dest] = relative_operands<kSourceBits, kDestBits>(wave, instruction);
  const u32 source_shift = source.part == Part::high ? 16 : 0, dest_shift = dest.part == Part::high ? 16 : 0;
  for (u32 lane = 0; lane < wave.size(); ++lane) {
    if (!bit(wave.mask(kExec), lane)) continue;
    u32 &a = lane_of(wave, source, lane), &b = lane_of(wave, dest, lane);
    const u32 difference = (a >> source_shift ^ b >> dest_shift) & kMask;
    a ^= difference << source_shift;
    b ^= difference << dest_shift;
  }
}

}  // namespace

void execute_indexed_move(Wave& wave, const Instruction& instruction) {
  if (wave.mask(kExec) == 0) return;
  const u32 m0 = wave.sgprs[kM0], offset = m0 & 0xff;
  const Operand& source = instruction.sources[0];
  move(wave, displaced(wave, source, bit(m0, 12) && source.is_vgpr() ? offset : 0),
       displaced(wave, instruction.dest, bit(m0, 15) ? offset : 0));
}

void add_lane_opcodes(OpcodeTable& table) {
  constexpr auto kValu = InstructionClass::valu, kLds = InstructionClass::lds;
  constexpr Signature kUnary = kSignatureOf<u32, u32>, kBinary = kSignatureOf<u32, u32, u32>;
  table.add("v_readlane_b32", {read_lane, kValu, Syntax::plain, kBinary});
  table.add("v_readfirstlane_b32", {read_first_lane, kValu, Syntax::plain, kUnary});
  table.add("v_writelane_b32", {write_lane, kValu, Syntax::plain, kBinary});
  table.add("v_permlane16_b32", {permute_16<0>, kValu, Syntax::permlane, kSignatureOf<u32, u32, u32, u32>});
  table.add("v_permlanex16_b32", {permute_16<16>, kValu, Syntax::permlane, kSignatureOf<u32, u32, u32, u32>});
  table.add("v_permlane16_var_b32", {permute_16_by_lane<0>, kValu, Syntax::permlane, kBinary});
  table.add("v_permlanex16_var_b32", {permute_16_by_lane<16>, kValu, Syntax::permlane, kBinary});
  table.add("v_permlane64_b32", {swap_wave_halves, kValu, Syntax::plain, kUnary});
  table.add("ds_bpermute_b32", {backward_permute<false>, kLds, Syntax::control, kBinary});
  table.add("ds_bpermute_fi_b32", {backward_permute<true>, kLds, Syntax::control, kBinary});
  table.add("ds_permute_b32", {forward_permute, kLds, Syntax::control, kBinary});
  table.add("ds_swizzle_b32", {swizzle, kLds, Syntax::control, kUnary});

  constexpr u32 kAll = ~0U, kLowField = 0x3ff, kHighField = 0x3ff0000;
  table.add("v_movrels_b32", {move_relative<kAll, 0>, kValu, Syntax::plain, kUnary, kReadsM0});
  table.add("v_movreld_b32", {move_relative<0, kAll>, kValu, Syntax::plain, kUnary, kReadsM0});
  table.add("v_movrelsd_b32", {move_relative<kAll, kAll>, kValu, Syntax::plain, kUnary, kReadsM0});
  table.add("v_movrelsd_2_b32", {move_relative<kLowField, kHighField>, kValu, Syntax::plain, kUnary, kReadsM0});
  table.add("v_swaprel_b32", {swap_registers<kLowField, kHighField>, kValu, Syntax::plain, kUnary, kReadsM0});
  table.add(
      "s_set_gpr_idx_on",
      {start_indexing, InstructionClass::salu, Syntax::control, {Type::none, {Type::b32}}, kReadsM0 | kStartsIndexing});
  table.add("s_set_gpr_idx_off", {nullptr, InstructionClass::salu, Syntax::control, {}, kEndsIndexing});
  table.add("v_swap_b32", {swap_registers<0, 0>, kValu, Syntax::plain, kUnary});
  table.add("v_swap_b16", {swap_registers<0, 0, 0xffff>, kValu, Syntax::plain, kSignatureOf<u16, u16>});
}

}  // namespace cuvee::sim::isa
