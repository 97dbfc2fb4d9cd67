#include "gpu-sim/isa/vector_alu.h"

#include <algorithm>
#include <cfenv>

#include "gpu-sim/isa/floats.h"
#include "gpu-sim/isa/opcode.h"
#include "gpu-sim/isa/wave.h"

namespace cuvee::sim::isa {
namespace {

// Rare steps are kept out of line, or the compiler would load their constants for every instruction.

// Room for an operand of 32 or 64 bits.
using Rows = std::array<Row, 2>;

struct Field {
  u32 shift, width;
};

Field field_of(Part part) {
  switch (part) {
    case Part::byte0: return {0, 8};
    case Part::byte1: return {8, 8};
    case Part::byte2: return {16, 8};
    case Part::byte3: return {24, 8};
    case Part::low: return {0, 16};
    case Part::high: return {16, 16};
    default: return {0, 32};
  }
}

template <class Function>
void map_lanes(Row& out, const Row& in, Function function) {
#pragma omp simd
  for (u32 lane = 0; lane < kRowLanes; ++lane) out[lane] = function(in[lane]);
}

// The function is generic, and is given Half, float or double.
template <class Function>
void map_floats(Row* out, const Row* in, Type type, Function function) {
  if (type == Type::f32) {
    map_lanes(*out, *in, [&](u32 bits) { return bits_of(function(from_bits<float>(bits))); });
  } else if (type == Type::f16) {
    map_lanes(*out, *in, [&](u32 bits) { return bits_of(function(from_bits<Half>(bits))); });
  } else {
    for (u32 lane = 0; lane < kRowLanes; ++lane) {
      const u64 bits = bits_of(function(from_bits<double>(join(in[0][lane], in[1][lane]))));
      out[0][lane] = bits;
      out[1][lane] = bits >> 32;
    }
  }
}

bool flushes(const Wave& wave, const Operand& operand) { return (operand.denormal_bit & ~wave.mode.bits) != 0; }

[[gnu::noinline]] void flush_denormals(Row* out, const Row* in, Type type) {
  map_floats(out, in, type, [](auto value) { return flushed(value); });
}

void select_part(Row& out, const Row& in, const Operand& source) {
  const u32 shift = field_of(source.part).shift, width = field_of(source.part).width;
  const u32 spare = 32 - width;
  if (source.part == Part::high && !source.sign_extend) {
    map_lanes(out, in, [](u32 x) { return x >> 16; });
  } else if (source.part == Part::low_twice) {
    map_lanes(out, in, [](u32 x) { return pack(x, x); });
  } else if (source.part == Part::high_twice) {
    map_lanes(out, in, [](u32 x) { return pack(x >> 16, x >> 16); });
  } else if (source.part == Part::swapped) {
    map_lanes(out, in, [](u32 x) { return pack(x >> 16, x); });
  } else if (source.sign_extend) {
    map_lanes(out, in, [=](u32 x) { return static_cast<i32>(x << (spare - shift)) >> spare; });
  } else {
    map_lanes(out, in, [=](u32 x) { return x << (spare - shift) >> spare; });
  }
}

[[gnu::noinline]] const Row* modify(const Wave& wave, const Operand& source, const Row* in, Rows& out) {
  const bool wide = is_64_bit(source.type);
  if (wide) out[0] = in[0];
  Row& top = out[wide];
  select_part(top, in[wide], source);

  const bool narrow = is_16_bit(source.type) || source.type == Type::pair_f16 || source.type == Type::pair_bf16;
  const u32 sign = narrow ? 0x8000 : 0x80000000;
  const u32 keep = source.abs ? ~sign : ~0U;
  const u32 flip = (source.neg ? sign : 0) | (source.neg_high ? 0x80000000 : 0);
  if (keep != ~0U || flip != 0) map_lanes(top, top, [=](u32 x) { return (x & keep) ^ flip; });

  if (flushes(wave, source)) flush_denormals(out.data(), out.data(), source.type);
  if (source.widen) map_lanes(top, top, [](u32 x) { return bits_of<float>(from_bits<Half>(x)); });
  return out.data();
}

[[gnu::always_inline]] inline const Row* spread_scalar(const Wave& wave, const Operand& source, u32 pass, Rows& room) {
  if (source.type == Type::mask) {
    const u32 mask = wave.scalar<u64>(source) >> (kRowLanes * pass);
#pragma omp simd
    for (u32 lane = 0; lane < kRowLanes; ++lane) room[0][lane] = mask >> lane & 1;
  } else {
    broadcast(room[0], wave.scalar<u32>(source));
    if (is_64_bit(source.type)) broadcast(room[1], wave.scalar<u64>(source) >> 32);
  }
  return room.data();
}

// Returns the lanes whose source is active.
u32 gather_from_wave(Wave& wave, const Operand& source, const Row& from, Row& out) {
  for (u32 lane = 0; lane < kRowLanes; ++lane)
    out[lane] = (*wave.rows(from[lane] / kRowLanes, source))[from[lane] % kRowLanes];
  return lanes_where([&, exec = wave.mask(kExec)](u32 lane) { return bit(exec, from[lane]); });
}

// Returns the lanes that may be written.
[[gnu::noinline]] u32 permute(Wave& wave, const Instruction& instruction, u32 pass, Row& out) {
  const Dpp& dpp = *instruction.dpp;
  const Operand& source = instruction.sources[0];
  const u32 exec = wave.exec(pass);
  const u32 enabled = exec & static_cast<u32>(dpp.writable >> (kRowLanes * pass));
  const u32 active = dpp.crosses_halves ? gather_from_wave(wave, source, dpp.from[pass], out)
                                        : gather_lanes(out, *wave.rows(pass, source), dpp.from[0],
                                                       dpp.fetch_inactive ? kAllLanes : exec);
  const u32 present = active & static_cast<u32>(dpp.with_source >> (kRowLanes * pass));
  if (!dpp.zero_if_absent) return enabled & present;
  if (present != kAllLanes) blend(out, Row{}, ~present);
  return enabled;
}

u32 call_rounding(LaneFunction function, Row* result, const LaneInputs& inputs, u32 rounding_bits) {
  constexpr int kDirections[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
  const HostRounding rounding(kDirections[(inputs.mode.bits & rounding_bits) >> std::countr_zero(rounding_bits)]);
  return function(result, inputs);
}

[[gnu::noinline]] void apply_output_modifiers(const Wave& wave, const Instruction& instruction, Row* result) {
  const Type type = instruction.dest.type;
  if (!is_float(type)) return;
  const bool keeps_denormals = wave.mode.has(type == Type::f32 ? Mode::kSingleDenormalsOut : Mode::kOtherDenormalsOut);
  // RDNA4 has neither the IEEE bit nor DX10_CLAMP.
  const bool rdna4 = wave.group.launch.generation.is_rdna4();
  if (instruction.output_exponent != 0 && (rdna4 || (!keeps_denormals && !wave.mode.has(Mode::kIeee)))) {
    const float factor = std::ldexp(1.0F, instruction.output_exponent);
    map_floats(result, result, type, [=]<class T>(T value) {
      const T scaled(value * factor);
      return is_tiny(scaled) ? T(0.0F) : scaled;
    });
  }
  if (instruction.clamp) {
    const bool keeps_nan = !rdna4 && !wave.mode.has(Mode::kDx10Clamp);
    map_floats(result, result, type, [=]<class T>(T value) {
      if (is_nan(value)) return keeps_nan ? value : T(0.0F);
      return is_negative(value) ? T(0.0F) : value > 1.0F ? T(1.0F) : value;
    });
  }
}

struct Outcome {
  u32 enabled;  // the lanes to write
  u32 flags;    // of all lanes
};

Outcome compute(Wave& wave, const Instruction& instruction, u32 pass, Row* result) {
  std::array<Rows, 4> room;
  Row permuted;
  u32 enabled = wave.exec(pass);
  LaneInputs inputs;
  inputs.mode = wave.mode;
  inputs.first_lane = pass * kRowLanes;
  inputs.control = instruction.control;
  for (u32 i = 0; i < instruction.source_count; ++i) {
    const Operand& source = instruction.sources[i];
    const Row* rows = source.is_vgpr() ? wave.rows(pass, source) : spread_scalar(wave, source, pass, room[i]);
    if (i == 0 && instruction.dpp) {
      enabled = permute(wave, instruction, pass, permuted);
      rows = &permuted;
    }
    if (source.modified) {
      rows = modify(wave, source, rows, room[i]);
    } else if (flushes(wave, source)) {
      flush_denormals(room[i].data(), rows, source.type);
      rows = room[i].data();
    }
    inputs.sources[i] = rows;
  }

  const Opcode& opcode = *instruction.opcode;
  const LaneFunction function = instruction.clamp && opcode.saturating_lanes ? opcode.saturating_lanes : opcode.lanes;
  const u32 flags = wave.mode.has(instruction.rounding_bits)
                        ? call_rounding(function, result, inputs, instruction.rounding_bits)
                        : function(result, inputs);
  if (instruction.clamp || instruction.output_exponent != 0) apply_output_modifiers(wave, instruction, result);
  if (flushes(wave, instruction.dest)) flush_denormals(result, result, instruction.dest.type);
  return {enabled, flags};
}

// SDWA's writes of a part that set the rest of the register too.
[[gnu::noinline]] void extend_part(Row& result, const Operand& dest) {
  const u32 shift = field_of(dest.part).shift, spare = 32 - field_of(dest.part).width;
  if (dest.fill == Fill::sign) {
    map_lanes(result, result, [=](u32 x) { return static_cast<i32>(x << spare) >> spare << shift; });
  } else {
    map_lanes(result, result, [=](u32 x) { return x << spare >> spare << shift; });
  }
}

[[gnu::noinline]] void write_result(Wave& wave, const Operand& dest, u32 pass, Rows& result, u32 enabled) {
  Row* rows = wave.rows(pass, dest);
  if (dest.fill != Fill::preserve) {
    extend_part(result[0], dest);
  } else if (dest.part != Part::whole) {
    const u32 shift = field_of(dest.part).shift, field = ((1U << field_of(dest.part).width) - 1) << shift;
    map_lanes(result[0], result[0], [=](u32 x) { return x << shift; });
    return blend(*rows, result[0], enabled, field);
  }
  for (u32 i = 0; i < dest.count; ++i) blend(rows[i], result[i], enabled);
}

u32 execute_pass(Wave& wave, const Instruction& instruction, u32 pass) {
  const Operand& dest = instruction.dest;
  const bool in_place = wave.exec(pass) == kAllLanes && dest.part == Part::whole && !instruction.dpp;
  Rows result;
  const Outcome outcome = compute(wave, instruction, pass, in_place ? wave.rows(pass, dest) : result.data());
  if (!in_place) write_result(wave, dest, pass, result, outcome.enabled);
  return outcome.flags & outcome.enabled;
}

// execute_pass for most instructions: they have no modifiers, and round to nearest. Denormals are kept, or with kFlush
// all but those of single precision.
template <u32 kSources, bool kFlush>
[[gnu::always_inline]] inline u32 execute_plain_pass(Wave& wave, const Instruction& instruction, u32 pass) {
  const auto flush = [](Row& out, const Row& in) {
    map_lanes(out, in, [](u32 bits) { return bits_of(flushed(from_bits<float>(bits))); });
  };
  const u32 exec = wave.exec(pass);
  if (exec == 0) return 0;
  Row* const registers = wave.rows(pass, 0);
  std::array<Rows, kSources> room;
  LaneInputs inputs;
  inputs.mode = wave.mode;
  inputs.first_lane = pass * kRowLanes;
  inputs.control = instruction.control;
#pragma GCC unroll 4
  for (u32 i = 0; i < kSources; ++i) {
    const Operand& source = instruction.sources[i];
    inputs.sources[i] = source.is_vgpr() ? registers + source.index : spread_scalar(wave, source, pass, room[i]);
    if (kFlush && source.denormal_bit == Mode::kSingleDenormalsIn) {
      flush(room[i][0], *inputs.sources[i]);
      inputs.sources[i] = room[i].data();
    }
  }
  Rows spare;
  Row* const dest = registers + instruction.dest.index;
  Row* const result = exec == kAllLanes ? dest : spare.data();
  const u32 flags = instruction.opcode->lanes(result, inputs);
  if (kFlush && instruction.dest.denormal_bit == Mode::kSingleDenormalsOut) flush(*result, *result);
  if (exec == kAllLanes) return flags;
  for (u32 i = 0; i < instruction.dest.count; ++i) blend(dest[i], spare[i], exec);
  return flags & exec;
}

template <u32 kSources, bool kFlush = false>
[[gnu::noinline]] void execute_plain(Wave& wave, const Instruction& instruction) {
  constexpr u32 kMode = kFlush ? 0xc0 : 0xf0;
  if (((wave.mode.bits ^ kMode) & instruction.mode_bits) != 0) {
    return kFlush ? execute_lanes(wave, instruction) : execute_plain<kSources, true>(wave, instruction);
  }
  const u32 flags = execute_plain_pass<kSources, kFlush>(wave, instruction, 0);
  if (wave.passes == 2) [[unlikely]] {
    wave.sgprs[instruction.mask_dest + 1] = execute_plain_pass<kSources, kFlush>(wave, instruction, 1);
  }
  wave.sgprs[instruction.mask_dest] = flags;
}

// Each half of the wave may read what the other overwrites.
void execute_across_halves(Wave& wave, const Instruction& instruction) {
  std::array<Rows, 2> results;
  std::array<Outcome, 2> outcomes;
  for (u32 pass = 0; pass < 2; ++pass) outcomes[pass] = compute(wave, instruction, pass, results[pass].data());
  for (u32 pass = 0; pass < 2; ++pass) {
    write_result(wave, instruction.dest, pass, results[pass], outcomes[pass].enabled);
    wave.sgprs[instruction.mask_dest + pass] = outcomes[pass].flags & outcomes[pass].enabled;
  }
}

// Before RDNA, v_cmpx writes EXEC and another mask too.
void compare_into_both(Wave& wave, const Instruction& instruction) {
  execute_lanes(wave, instruction);
  wave.set_scalar(kExec, wave.mask(instruction.mask_dest));
}

}  // namespace

void execute_lanes(Wave& wave, const Instruction& instruction) {
  std::array<u32, 2> flags = {};
  for (u32 pass = 0; pass < wave.passes; ++pass) {
    if (wave.exec(pass) != 0) flags[pass] = execute_pass(wave, instruction, pass);
  }
  wave.sgprs[instruction.mask_dest] = flags[0];
  if (wave.passes == 2) wave.sgprs[instruction.mask_dest + 1] = flags[1];
}

void execute_uniform(Wave& wave, const Instruction& instruction) {
  Rows result;
  const u32 flags = compute(wave, instruction, 0, result.data()).flags;
  if (instruction.dest.present()) wave.set_scalar(instruction.dest.index, result[0][0]);
  wave.sgprs[instruction.mask_dest] = flags & 1;
}

Handler best_handler(const Instruction& instruction) {
  const Opcode& opcode = *instruction.opcode;
  if (opcode.execute == execute_uniform) return execute_uniform;
  if (instruction.partner) return opcode.syntax == Syntax::packed ? execute_packed : execute_pair;
  if (instruction.dpp && instruction.dpp->crosses_halves) return execute_across_halves;
  if (opcode.has(kWritesExec) && instruction.mask_dest != kExec) return compare_into_both;
  if (instruction.dpp || instruction.clamp || instruction.output_exponent != 0 ||
      instruction.dest.part != Part::whole ||
      std::ranges::any_of(instruction.sources, [](const Operand& source) { return source.modified; })) {
    return execute_lanes;
  }
  constexpr Handler kBySourceCount[] = {execute_plain<1>, execute_plain<2>, execute_plain<3>, execute_plain<4>};
  return kBySourceCount[instruction.source_count - 1];
}

void execute_packed(Wave& wave, const Instruction& instruction) {
  for (u32 pass = 0; pass < wave.passes; ++pass) {
    const u32 exec = wave.exec(pass);
    if (exec == 0) continue;
    Row low, high;
    compute(wave, instruction, pass, &low);
    compute(wave, *instruction.partner, pass, &high);
    Row& dest = *wave.rows(pass, instruction.dest);
    Row& packed = exec == kAllLanes ? dest : low;
#pragma omp simd
    for (u32 lane = 0; lane < kRowLanes; ++lane) packed[lane] = (low[lane] & 0xffff) | high[lane] << 16;
    if (exec != kAllLanes) blend(dest, packed, exec);
  }
}

void execute_pair(Wave& wave, const Instruction& instruction) {
  std::array<Rows, 2> results;
  for (u32 pass = 0; pass < wave.passes; ++pass) {
    if (wave.exec(pass) != 0) compute(wave, instruction, pass, results[pass].data());
  }
  instruction.partner->execute(wave, *instruction.partner);
  for (u32 pass = 0; pass < wave.passes; ++pass) {
    if (wave.exec(pass) != 0) write_result(wave, instruction.dest, pass, results[pass], wave.exec(pass));
  }
}

}  // namespace cuvee::sim::isa
