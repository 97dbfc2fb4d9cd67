#include "gpu-sim/isa/vector_memory.h"

#include <atomic>
#include <cstring>

#include "gpu-sim/isa/lane_addresses.h"
#include "gpu-sim/isa/lanes.h"

namespace cuvee::sim::isa {
namespace {

using Kind = MemoryOperation::Kind;

template <class T>
T read_value(const std::byte* host) {
  T value;
  std::memcpy(&value, host, sizeof value);
  return value;
}

using Words4 = u32 __attribute__((vector_size(16)));
using Pairs4 = u64 __attribute__((vector_size(32)));

// load_words for eight lanes, which transposes in the host's registers.
template <u32 kWords>
[[gnu::always_inline]] inline void load_eight_lanes(const LaneAddresses& addresses, u32 first, Row* dest) {
  const auto put = [&](u32 row, Words8 words) { std::memcpy(&dest[row].lanes[first], &words, sizeof words); };
  const auto put_even_and_odd = [&](u32 even, u32 odd, Words8 a, Words8 b) {
    put(even, __builtin_shufflevector(a, b, 0, 2, 8, 10, 4, 6, 12, 14));
    put(odd, __builtin_shufflevector(a, b, 1, 3, 9, 11, 5, 7, 13, 15));
  };
  if constexpr (kWords == 1) {
    const auto word = [&](u32 lane) { return read_value<u32>(addresses.host(first + lane)); };
    put(0, Words8{word(0), word(1), word(2), word(3), word(4), word(5), word(6), word(7)});
  } else if constexpr (kWords == 2) {
    const auto pair = [&](u32 lane) { return read_value<u64>(addresses.host(first + lane)); };
    put_even_and_odd(0, 1, Words8(Pairs4{pair(0), pair(1), pair(4), pair(5)}),
                     Words8(Pairs4{pair(2), pair(3), pair(6), pair(7)}));
  } else {
    const auto two_lanes = [&](u32 lane) {
      return __builtin_shufflevector(read_value<Words4>(addresses.host(first + lane)),
                                     read_value<Words4>(addresses.host(first + lane + 4)), 0, 1, 2, 3, 4, 5, 6, 7);
    };
    const auto low = [](Words8 a, Words8 b) { return __builtin_shufflevector(a, b, 0, 1, 8, 9, 4, 5, 12, 13); };
    const auto high = [](Words8 a, Words8 b) { return __builtin_shufflevector(a, b, 2, 3, 10, 11, 6, 7, 14, 15); };
    const Words8 a = two_lanes(0), b = two_lanes(1), c = two_lanes(2), d = two_lanes(3);
    put_even_and_odd(0, 1, low(a, b), low(c, d));
    put_even_and_odd(2, 3, high(a, b), high(c, d));
  }
}

// One copy per lane, so that other threads see an aligned 8-byte access whole, as on hardware.
template <u32 kWords>
void load_words(const LaneAddresses& addresses, Row* dest) {
  if (kWords != 3 && addresses.has_all_lanes()) {
    for (u32 first = 0; first < kRowLanes; first += 8) load_eight_lanes<kWords>(addresses, first, dest);
    return;
  }
  addresses.for_each_lane([=](u32 lane, const std::byte* host) {
    if constexpr (kWords == 2) {
      const u64 value = read_value<u64>(host);
      dest[0][lane] = value;
      dest[1][lane] = value >> 32;
    } else {
      const auto words = read_value<std::array<u32, kWords>>(host);
      for (u32 i = 0; i < kWords; ++i) dest[i][lane] = words[i];
    }
  });
}

template <class T>
void load_small(const LaneAddresses& addresses, Row& dest, const Operand& operand) {
  const u32 shift = operand.part == Part::high ? 16 : 0;
  const u32 field = operand.part == Part::whole ? ~0U : 0xffffU << shift;
  const u32 kept = operand.fill == Fill::preserve ? ~field : 0;
  addresses.for_each_lane([&](u32 lane, const std::byte* host) {
    dest[lane] = (dest[lane] & kept) | (static_cast<u32>(i32{read_value<T>(host)}) << shift & field);
  });
}

void load(const LaneAddresses& addresses, const MemoryOperation& operation, const Operand& operand, Row* dest) {
  switch (operation.bytes) {
    case 1:
      return operation.is_signed ? load_small<i8>(addresses, *dest, operand)
                                 : load_small<u8>(addresses, *dest, operand);
    case 2:
      return operation.is_signed ? load_small<i16>(addresses, *dest, operand)
                                 : load_small<u16>(addresses, *dest, operand);
    case 4: return load_words<1>(addresses, dest);
    case 8: return load_words<2>(addresses, dest);
    case 12: return load_words<3>(addresses, dest);
    default: return load_words<4>(addresses, dest);
  }
}

template <class T>
void store_value(const LaneAddresses& addresses, const Row* data, u32 shift = 0) {
  addresses.for_each_lane([=](u32 lane, std::byte* host) {
    const auto value = static_cast<T>(sizeof(T) == 8 ? join(data[0][lane], data[1][lane]) : data[0][lane] >> shift);
    std::memcpy(host, &value, sizeof value);
  });
}

template <u32 kWords>
void store_words(const LaneAddresses& addresses, const Row* data) {
  addresses.for_each_lane([=](u32 lane, std::byte* host) {
    for (u32 i = 0; i < kWords; ++i) std::memcpy(host + 4 * i, &data[i].lanes[lane], 4);
  });
}

void store(const LaneAddresses& addresses, const MemoryOperation& operation, const Row* data) {
  const u32 shift = operation.part == Part::high ? 16 : 0;
  switch (operation.bytes) {
    case 1: return store_value<u8>(addresses, data, shift);
    case 2: return store_value<u16>(addresses, data, shift);
    case 4: return store_value<u32>(addresses, data);
    case 8: return store_value<u64>(addresses, data);
    case 12: return store_words<3>(addresses, data);
    default: return store_words<4>(addresses, data);
  }
}

struct AtomicOperands {
  const Row* data;
  const Row* second_data;
  Row* dest;  // null if nothing is returned
};

template <class T>
void update(const LaneAddresses& addresses, AtomicFunction function, const AtomicOperands& operands, Mode mode) {
  addresses.for_each_lane([&](u32 lane, std::byte* host) {
    const auto value_of = [&](const Row* rows) { return join(rows[0][lane], sizeof(T) == 8 ? rows[1][lane] : 0); };
    const u64 data = value_of(operands.data), second_data = value_of(operands.second_data);
    const std::atomic_ref<T> cell(*reinterpret_cast<T*>(host));
    T old = cell.load();
    if (bit(addresses.lds_lanes(), lane)) {
      cell.store(function(old, data, second_data, mode), std::memory_order_relaxed);
    } else {
      while (!cell.compare_exchange_weak(old, function(old, data, second_data, mode))) continue;
    }
    if (operands.dest == nullptr) return;
    operands.dest[0][lane] = old;
    if constexpr (sizeof(T) == 8) operands.dest[1][lane] = old >> 32;
  });
}

void transfer(Wave& wave, const Instruction& instruction, u32 pass, LaneAddresses& addresses, u32 which, Row* dest) {
  const MemoryOperation& operation = instruction.opcode->memory;
  if (operation.kind == Kind::load) return load(addresses, operation, instruction.dest, dest);
  const Row* data = wave.rows(pass, instruction.sources[kData + which]);
  if (operation.kind == Kind::store) {
    store(addresses, operation, data);
  } else {
    const Row* second_data = operation.data_count == 2 ? wave.rows(pass, instruction.sources[kSecondData]) : data;
    const AtomicOperands operands = {data, second_data, instruction.dest.present() ? dest : nullptr};
    const bool never_flushes = operation.space != Space::lds && wave.group.launch.generation.is_rdna4();
    const Mode mode = never_flushes ? Mode{kAtomicsKeepDenormals} : wave.mode;
    (operation.bytes == 8 ? update<u64> : update<u32>)(addresses, operation.atomic, operands, mode);
  }
  addresses.commit();
}

void execute_lds(Wave& wave, const Instruction& instruction) {
  const MemoryOperation& operation = instruction.opcode->memory;
  wave.scoreboard.issue(Scoreboard::kLds, RegisterRange::of(instruction.dest));
  for (u32 pass = 0; pass < wave.passes; ++pass) {
    if (wave.exec(pass) == 0) continue;
    Row* dest = wave.rows(pass, instruction.dest);
    LaneAddresses first(wave, instruction, pass);
    if (operation.pair_stride == 0) {
      transfer(wave, instruction, pass, first, 0, dest);
      continue;
    }
    LaneAddresses second(wave, instruction, pass, 1);
    transfer(wave, instruction, pass, first, 0, dest);
    transfer(wave, instruction, pass, second, 1, dest + operation.bytes / 4);
  }
}

// A FLAT instruction takes a place under both counters, but its data arrives under the one for where its lanes went.
void count_flat(Scoreboard& scoreboard, RegisterRange dest, bool to_lds, bool to_memory) {
  if (to_lds && to_memory) return scoreboard.issue_split(dest);
  scoreboard.issue(Scoreboard::kVectorLoads, to_memory ? dest : RegisterRange{});
  scoreboard.issue(Scoreboard::kLds, to_lds ? dest : RegisterRange{});
}

void execute_memory(Wave& wave, const Instruction& instruction) {
  bool to_lds = false, to_memory = false;
  const std::byte* sample = nullptr;
  for (u32 pass = 0; pass < wave.passes; ++pass) {
    if (wave.exec(pass) == 0) continue;
    LaneAddresses addresses(wave, instruction, pass);
    transfer(wave, instruction, pass, addresses, 0, wave.rows(pass, instruction.dest));
    to_lds |= addresses.lds_lanes() != 0;
    to_memory |= addresses.lds_lanes() != wave.exec(pass);
    if (sample == nullptr) sample = addresses.global_sample();
  }

  const bool is_flat = instruction.opcode->memory.space == Space::flat;
  if (!instruction.dest.present()) {
    wave.scoreboard.issue_store(sample);
    if (wave.group.launch.generation.is_gcn()) wave.scoreboard.issue(Scoreboard::kVectorLoads, {});
    if (is_flat) wave.scoreboard.issue(Scoreboard::kLds, {});
  } else if (is_flat) {
    count_flat(wave.scoreboard, RegisterRange::of(instruction.dest), to_lds, to_memory);
  } else {
    wave.scoreboard.issue(Scoreboard::kVectorLoads, RegisterRange::of(instruction.dest));
  }
}

}  // namespace

Opcode memory_op(const MemoryOperation& operation, u16 traits) {
  Opcode opcode = {execute_memory, InstructionClass::vmem, Syntax::flat, {}, traits};
  opcode.memory = operation;
  if (operation.space == Space::buffer) opcode.syntax = Syntax::buffer;
  // Compute kernels use buffer instructions for nothing but scratch.
  if (operation.space == Space::scratch || operation.space == Space::buffer)
    opcode.category = InstructionClass::scratch;
  if (operation.space == Space::lds) {
    opcode.execute = execute_lds;
    opcode.category = InstructionClass::lds;
    opcode.syntax = Syntax::ds;
  }
  return opcode;
}

}  // namespace cuvee::sim::isa
