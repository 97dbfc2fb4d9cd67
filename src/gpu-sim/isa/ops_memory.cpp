// Loads and stores. Each row has the name from RDNA3 on, then the earlier one.

#include <algorithm>
#include <span>

#include "gpu-sim/isa/vector_memory.h"
#include "gpu-sim/isa/wave.h"

namespace cuvee::sim::isa {
namespace {

struct Transfer {
  std::string_view names, lds_names;
  u8 bytes;
  bool is_signed = false;
  Part part = Part::whole;
  u16 pair_stride = 0;
};

constexpr Transfer kLoads[] = {
    {"*_load_u8 *_load_ubyte", "ds_load_u8 ds_read_u8", 1},
    {"*_load_i8 *_load_sbyte", "ds_load_i8 ds_read_i8", 1, true},
    {"*_load_u16 *_load_ushort", "ds_load_u16 ds_read_u16", 2},
    {"*_load_i16 *_load_sshort", "ds_load_i16 ds_read_i16", 2, true},
    {"*_load_b32 *_load_dword", "ds_load_b32 ds_read_b32", 4},
    {"*_load_b64 *_load_dwordx2", "ds_load_b64 ds_read_b64", 8},
    {"*_load_b96 *_load_dwordx3", "ds_load_b96 ds_read_b96", 12},
    {"*_load_b128 *_load_dwordx4", "ds_load_b128 ds_read_b128", 16},
    {"*_load_d16_u8 *_load_ubyte_d16", "ds_load_u8_d16 ds_read_u8_d16", 1, false, Part::low},
    {"*_load_d16_i8 *_load_sbyte_d16", "ds_load_i8_d16 ds_read_i8_d16", 1, true, Part::low},
    {"*_load_d16_b16 *_load_short_d16", "ds_load_u16_d16 ds_read_u16_d16", 2, false, Part::low},
    {"*_load_d16_hi_u8 *_load_ubyte_d16_hi", "ds_load_u8_d16_hi ds_read_u8_d16_hi", 1, false, Part::high},
    {"*_load_d16_hi_i8 *_load_sbyte_d16_hi", "ds_load_i8_d16_hi ds_read_i8_d16_hi", 1, true, Part::high},
    {"*_load_d16_hi_b16 *_load_short_d16_hi", "ds_load_u16_d16_hi ds_read_u16_d16_hi", 2, false, Part::high},
    {.lds_names = "ds_load_2addr_b32 ds_read2_b32", .bytes = 4, .pair_stride = 4},
    {.lds_names = "ds_load_2addr_b64 ds_read2_b64", .bytes = 8, .pair_stride = 8},
    {.lds_names = "ds_load_2addr_stride64_b32 ds_read2st64_b32", .bytes = 4, .pair_stride = 4 * 64},
    {.lds_names = "ds_load_2addr_stride64_b64 ds_read2st64_b64", .bytes = 8, .pair_stride = 8 * 64},
};

constexpr Transfer kStores[] = {
    {"*_store_b8 *_store_byte", "ds_store_b8 ds_write_b8", 1},
    {"*_store_b16 *_store_short", "ds_store_b16 ds_write_b16", 2},
    {"*_store_b32 *_store_dword", "ds_store_b32 ds_write_b32", 4},
    {"*_store_b64 *_store_dwordx2", "ds_store_b64 ds_write_b64", 8},
    {"*_store_b96 *_store_dwordx3", "ds_store_b96 ds_write_b96", 12},
    {"*_store_b128 *_store_dwordx4", "ds_store_b128 ds_write_b128", 16},
    {"*_store_d16_hi_b8 *_store_byte_d16_hi", "ds_store_b8_d16_hi ds_write_b8_d16_hi", 1, false, Part::high},
    {"*_store_d16_hi_b16 *_store_short_d16_hi", "ds_store_b16_d16_hi ds_write_b16_d16_hi", 2, false, Part::high},
    {.lds_names = "ds_store_2addr_b32 ds_write2_b32", .bytes = 4, .pair_stride = 4},
    {.lds_names = "ds_store_2addr_b64 ds_write2_b64", .bytes = 8, .pair_stride = 8},
    {.lds_names = "ds_store_2addr_stride64_b32 ds_write2st64_b32", .bytes = 4, .pair_stride = 4 * 64},
    {.lds_names = "ds_store_2addr_stride64_b64 ds_write2st64_b64", .bytes = 8, .pair_stride = 8 * 64},
};

void add_transfers(OpcodeTable& table, MemoryOperation::Kind kind, std::span<const Transfer> transfers) {
  const bool is_load = kind == MemoryOperation::Kind::load;
  for (const Transfer& transfer : transfers) {
    const u8 data_count = is_load ? 0 : transfer.pair_stride != 0 ? 2 : 1;
    MemoryOperation operation = {kind,          Space::lds, transfer.bytes, transfer.is_signed,
                                 transfer.part, data_count, is_load,        transfer.pair_stride};
    table.add(transfer.lds_names, memory_op(operation));
    for (const MemoryPrefix& prefix : kMemoryPrefixes) {
      operation.space = prefix.space;
      table.add(transfer.names, memory_op(operation), prefix.name);
    }
  }
}

u64 scalar_offset(const Wave& wave, const Instruction& instruction) {
  return u64{wave.scalar<u32>(instruction.sources[kScalarOffset])} + instruction.immediates[0];
}

// Words from `in_range` on are zero.
void load_sgprs(Wave& wave, const Instruction& instruction, u64 address, u64 in_range) {
  const std::span<u32> words(&wave.sgprs[instruction.dest.index], instruction.dest.count);
  in_range = std::min<u64>(in_range, words.size());
  wave.group.memory.read(address, std::as_writable_bytes(words.first(in_range)));
  std::ranges::fill(words.subspan(in_range), 0);
  wave.scoreboard.issue_scalar(RegisterRange::of(instruction.dest));
}

// The low two bits of each part of the address are ignored.
constexpr u64 kWordAligned = ~u64{3};

void scalar_load(Wave& wave, const Instruction& instruction) {
  const u64 base = wave.scalar<u64>(instruction.sources[kScalarBase]) & kWordAligned;
  const u64 offset = wave.scalar<u32>(instruction.sources[kScalarOffset]) & kWordAligned;
  load_sgprs(wave, instruction, base + offset + (instruction.immediates[0] & kWordAligned), instruction.dest.count);
}

// Likewise, the bits below T's size are ignored.
template <class T>
void small_scalar_load(Wave& wave, const Instruction& instruction) {
  constexpr u64 kAligned = -sizeof(T);
  const u64 base = wave.scalar<u64>(instruction.sources[kScalarBase]) & kAligned;
  const u64 offset = wave.scalar<u32>(instruction.sources[kScalarOffset]) & kAligned;
  T value = 0;
  wave.group.memory.read(base + offset + (instruction.immediates[0] & kAligned),
                         std::as_writable_bytes(std::span(&value, 1)));
  wave.set_scalar(instruction.dest.index, i32{value});
  wave.scoreboard.issue_scalar(RegisterRange::of(instruction.dest));
}

void scalar_buffer_load(Wave& wave, const Instruction& instruction) {
  const u32* resource = &wave.sgprs[instruction.sources[kScalarBase].index];
  const u64 base = bit_field(join(resource[0], resource[1]), 0, 48) & kWordAligned;
  const u64 size = u64{std::max(bit_field(resource[1], 16, 14), 1U)} * resource[2];
  const u64 offset = scalar_offset(wave, instruction) & kWordAligned;
  load_sgprs(wave, instruction, base + offset, offset < size ? (size - offset + 3) / 4 : 0);
}

}  // namespace

void add_memory_opcodes(OpcodeTable& table) {
  add_transfers(table, MemoryOperation::Kind::load, kLoads);
  add_transfers(table, MemoryOperation::Kind::store, kStores);
  constexpr std::string_view kScalarLoads =
      "*_b32 *_b64 *_b96 *_b128 *_b256 *_b512 *_dword *_dwordx2 *_dwordx4 *_dwordx8 *_dwordx16";
  table.add(kScalarLoads, {scalar_load, InstructionClass::smem, Syntax::smem}, "s_load");
  table.add(kScalarLoads, {scalar_buffer_load, InstructionClass::smem, Syntax::smem}, "s_buffer_load");
  table.add("s_load_u8", {small_scalar_load<u8>, InstructionClass::smem, Syntax::smem});
  table.add("s_load_i8", {small_scalar_load<i8>, InstructionClass::smem, Syntax::smem});
  table.add("s_load_u16", {small_scalar_load<u16>, InstructionClass::smem, Syntax::smem});
  table.add("s_load_i16", {small_scalar_load<i16>, InstructionClass::smem, Syntax::smem});
}

}  // namespace cuvee::sim::isa
