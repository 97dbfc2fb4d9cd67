#include "gpu-sim/isa/decoder.h"

#include <algorithm>

#include "gpu-sim/isa/opcode.h"
#include "gpu-sim/isa/vector_alu.h"

namespace cuvee::sim::isa {
namespace {

using MemoryKind = MemoryOperation::Kind;

Operand scalar_register(u32 index, u32 count) {
  return {.kind = Operand::Kind::sgpr, .index = static_cast<u16>(index), .count = static_cast<u8>(count)};
}

void decode_plain(Statement& statement, Instruction& instruction) {
  const Opcode& opcode = *instruction.opcode;
  if (opcode.signature.result != Type::none) instruction.dest = statement.take_dest(opcode.signature.result);
  for (const Type type : opcode.signature.sources) {
    if (type == Type::none) break;
    Operand& source = instruction.sources[instruction.source_count++];
    if (type == Type::mask) {
      source = scalar_register(kScc, 1);
    } else if (opcode.has(kAccumulates) && !statement.has_operand()) {
      source = instruction.dest;
    } else {
      source = statement.take_source(type);
    }
    if (source.neg || source.abs) throw Unsupported{"an input modifier"};
  }
}

void decode_wait(Statement& statement, Instruction& instruction) {
  constexpr i64 kNoWait = 63;
  instruction.immediates[0] = statement.take_number("vmcnt").value_or(kNoWait);
  instruction.immediates[1] = statement.take_number("lgkmcnt").value_or(kNoWait);
  statement.take("expcnt");
}

// Caches are not modelled, so the bits that steer them change nothing.
void skip_cache_policy(Statement& statement) {
  for (const std::string_view name : {"glc", "slc", "dlc", "scc", "sc0", "sc1", "nt", "th", "scope"})
    statement.take(name);
}

void decode_smem(Statement& statement, Instruction& instruction) {
  instruction.dest = statement.take_dest(Type::b32);
  instruction.sources[kScalarBase] = statement.take_source(Type::u64);
  if (instruction.sources[kScalarBase].kind != Operand::Kind::sgpr) throw Unsupported{"such a base"};
  const Operand offset = statement.take_source(Type::b32);
  instruction.immediates[0] = statement.take_number("offset").value_or(0);
  if (offset.kind == Operand::Kind::constant) {
    instruction.immediates[0] += static_cast<i32>(offset.value);
  } else {
    instruction.sources[kScalarOffset] = offset;
  }
  skip_cache_policy(statement);
}

void take_loaded(Statement& statement, Instruction& instruction) {
  instruction.dest = statement.take_dest(Type::b32);
  instruction.dest.part = instruction.opcode->memory.part;
}

Operand take_stored(Statement& statement, const MemoryOperation& memory) {
  Operand data = statement.take_source(Type::b32);
  if (memory.bytes < 4) data.part = memory.part == Part::high ? Part::high : Part::low;
  return data;
}

// Outside LDS, a compare-and-swap has both its values in one operand.
void split_data(Instruction& instruction) {
  if (instruction.opcode->memory.data_count != 2) return;
  Operand& data = instruction.sources[kData];
  data.count /= 2;
  instruction.sources[kSecondData] = data;
  instruction.sources[kSecondData].index += data.count;
}

void decode_ds(Statement& statement, Instruction& instruction) {
  const MemoryOperation& memory = instruction.opcode->memory;
  if (memory.returns) take_loaded(statement, instruction);
  instruction.sources[kAddress] = statement.take_source(Type::b32);
  for (u32 i = 0; i < memory.data_count; ++i) instruction.sources[kData + i] = take_stored(statement, memory);
  if (instruction.opcode->has(kCompareFirst)) std::swap(instruction.sources[kData], instruction.sources[kSecondData]);
  if (memory.pair_stride != 0) {
    instruction.immediates[0] = statement.take_number("offset0").value_or(0) * memory.pair_stride;
    instruction.immediates[1] = statement.take_number("offset1").value_or(0) * memory.pair_stride;
  } else {
    instruction.immediates[0] = statement.take_number("offset").value_or(0);
  }
}

bool returns_data(Statement& statement, const MemoryOperation& memory) {
  if (memory.kind != MemoryKind::atomic) return memory.kind == MemoryKind::load;
  return statement.take_flag("glc") || statement.take_flag("sc0") ||
         statement.take("th").value_or("").ends_with("RETURN");
}

void decode_flat(Statement& statement, Instruction& instruction) {
  const MemoryOperation& memory = instruction.opcode->memory;
  if (returns_data(statement, memory)) take_loaded(statement, instruction);
  instruction.sources[kAddress] = statement.take_source(Type::b32);
  if (memory.kind != MemoryKind::load) instruction.sources[kData] = take_stored(statement, memory);
  split_data(instruction);
  if (memory.space != Space::flat) instruction.sources[kScalarBase] = statement.take_source(Type::b32);
  instruction.immediates[0] = statement.take_number("offset").value_or(0);
  skip_cache_policy(statement);
}

void decode_buffer(Statement& statement, Instruction& instruction) {
  const MemoryOperation& memory = instruction.opcode->memory;
  if (memory.kind == MemoryKind::load) {
    take_loaded(statement, instruction);
  } else {
    instruction.sources[kData] = take_stored(statement, memory);
    split_data(instruction);
    if (returns_data(statement, memory)) instruction.dest = instruction.sources[kData];
  }
  instruction.sources[kAddress] = statement.take_source(Type::b32);
  instruction.sources[kScalarBase] = statement.take_source(Type::b32);
  if (instruction.sources[kScalarBase].count != 4) throw Unsupported{"such a resource"};
  instruction.sources[kScalarOffset] = statement.take_source(Type::b32);
  instruction.has_index = statement.take_flag("idxen");
  instruction.has_offset = statement.take_flag("offen");
  instruction.immediates[0] = statement.take_number("offset").value_or(0);
  skip_cache_policy(statement);
}

Instruction decode_statement(std::string_view text, u32 first_word, const Generation& generation, u32 wave_size) {
  Statement statement(text);
  std::string name(statement.mnemonic());
  if (name.starts_with("v_dual_")) name.erase(2, 5);
  const Opcode* opcode = OpcodeTable::instance().find(name);
  if (opcode == nullptr) throw Unsupported{};

  Instruction instruction{.execute = opcode->execute, .opcode = opcode, .control = opcode->control};
  switch (opcode->syntax) {
    case Syntax::control:
      decode_plain(statement, instruction);
      instruction.immediates[0] = static_cast<i32>(first_word & 0xffff);
      if (statement.take_flag("gds")) throw Unsupported{"gds"};
      return instruction;
    case Syntax::plain: decode_plain(statement, instruction); break;
    case Syntax::wait: decode_wait(statement, instruction); break;
    case Syntax::smem: decode_smem(statement, instruction); break;
    case Syntax::ds: decode_ds(statement, instruction); break;
    case Syntax::flat: decode_flat(statement, instruction); break;
    case Syntax::buffer: decode_buffer(statement, instruction); break;
    default: decode_vector_alu(statement, instruction, generation, wave_size); break;
  }
  statement.expect_end();
  // With ECC a register is written whole.
  if (generation.has_ecc && opcode->is_vector_memory() && instruction.dest.part != Part::whole) {
    instruction.dest.fill = Fill::zero;
  }
  return instruction;
}

}  // namespace

Instruction decode(const Disassembly& disassembly, const Generation& generation, u32 wave_size) {
  constexpr std::string_view kDualSeparator = " :: ";
  const std::string_view text = disassembly.text;
  // LLVM remarks in a comment on an operand that the instruction may not have.
  if (text.find("/*") != std::string_view::npos) throw Unsupported{"an invalid operand"};

  const std::size_t separator = text.find(kDualSeparator);
  Instruction instruction = decode_statement(text.substr(0, separator), disassembly.first_word, generation, wave_size);
  if (separator != std::string_view::npos) {
    if (wave_size != 32) throw Unsupported{"wave64"};
    const std::string_view second = text.substr(separator + kDualSeparator.size());
    instruction.partner =
        std::make_unique<Instruction>(decode_statement(second, disassembly.first_word, generation, wave_size));
    instruction.execute = execute_pair;
  }
  return instruction;
}

RegisterUse registers_used(const Instruction& instruction, u32 wave_size) {
  RegisterUse use;
  const auto note = [&](const Operand& operand, bool is_loaded) {
    if (!is_loaded) use.registers.add(RegisterRange::of(operand));
    if (!operand.is_vgpr()) return;
    u32& count = operand.index < kFirstAgpr ? use.vgprs : use.agprs;
    count = std::max<u32>(count, operand.index % kFirstAgpr + operand.count);
  };
  const Opcode& opcode = *instruction.opcode;
  note(instruction.dest, opcode.is_vector_memory());
  for (const Operand& source : instruction.sources) note(source, false);
  note(scalar_register(instruction.mask_dest, wave_size / 32), false);
  if (opcode.has(kReadsVcc)) note(scalar_register(kVcc, wave_size / 32), false);
  if (opcode.has(kReadsM0)) note(scalar_register(kM0, 1), false);
  if (instruction.partner) use |= registers_used(*instruction.partner, wave_size);
  return use;
}

}  // namespace cuvee::sim::isa
