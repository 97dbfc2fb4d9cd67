// Atomics: what each makes of the old value in memory.

#include <algorithm>
#include <bit>
#include <string>

#include "gpu-sim/isa/floats.h"
#include "gpu-sim/isa/vector_alu.h"
#include "gpu-sim/isa/vector_memory.h"
#include "gpu-sim/isa/wave.h"
#include "gpu-sim/isa/wave_fault.h"

namespace cuvee::sim::isa {
namespace {

struct Atomic {
  u8 bytes, data_count;
  AtomicFunction function;
};

// The lambda takes the old value and one or two data operands, and maybe the mode after two.
template <class T, class Function>
Atomic atomic(Function, u8 data_count = 1) {
  return {sizeof(T), data_count, [](u64 old, u64 data, u64 second, Mode mode) -> u64 {
            if constexpr (std::is_invocable_v<Function, T, T>) {
              return bits_of<T>(Function{}(from_bits<T>(old), from_bits<T>(data)));
            } else if constexpr (std::is_invocable_v<Function, T, T, Mode>) {
              return bits_of<T>(Function{}(from_bits<T>(old), from_bits<T>(data), mode));
            } else {
              return bits_of<T>(Function{}(from_bits<T>(old), from_bits<T>(data), from_bits<T>(second), mode));
            }
          }};
}

MemoryOperation operation_of(const Atomic& atomic, Space space) {
  return {.kind = MemoryOperation::Kind::atomic,
          .space = space,
          .bytes = atomic.bytes,
          .data_count = atomic.data_count,
          .atomic = atomic.function};
}

// With and without a returned value: ds_add_u32 and ds_add_rtn_u32.
void add_lds(OpcodeTable& table, const std::string& name, const std::string& type, const Atomic& atomic,
             u16 traits = 0) {
  MemoryOperation operation = operation_of(atomic, Space::lds);
  table.add("ds_" + name + "_" + type, memory_op(operation, traits));
  operation.returns = true;
  table.add("ds_" + name + "_rtn_" + type, memory_op(operation, traits));
}

// RDNA3 puts the type in the name. Earlier GPUs have a name of their own, or none, and _x2 for 64 bits.
void add_memory(OpcodeTable& table, const std::string& name, const std::string& type, const std::string& old_name,
                const Atomic& atomic) {
  std::string names = "*_atomic_" + name + "_" + type;
  if (!old_name.empty()) names += " *_atomic_" + old_name + (atomic.bytes == 8 ? "_x2" : "");
  for (const MemoryPrefix& prefix : kMemoryPrefixes) {
    MemoryOperation operation = operation_of(atomic, prefix.space);
    operation.crosses_pcie = !type.starts_with('f') && (name == "add" || name == "swap" || name == "cmpswap");
    if (prefix.space != Space::scratch) table.add(names, memory_op(operation), prefix.name);
  }
}

void add_both(OpcodeTable& table, const std::string& name, const std::string& type, const std::string& old_name,
              const Atomic& atomic) {
  add_lds(table, name, type, atomic);
  add_memory(table, name, type, old_name, atomic);
}

void add_compare_and_swap(OpcodeTable& table, const std::string& type, const std::string& old_name,
                          const Atomic& atomic) {
  add_memory(table, "cmpswap", type, old_name, atomic);
  add_lds(table, "cmpstore", type, atomic);
  add_lds(table, "cmpst", type, atomic, kCompareFirst);
}

template <class T>
void add_integer_atomics(OpcodeTable& table, const std::string& bits) {
  using Signed = std::make_signed_t<T>;
  const std::string b = "b" + bits, u = "u" + bits, i = "i" + bits;
  add_both(table, "add", u, "add", atomic<T>([](T old, T data) { return old + data; }));
  add_both(table, "sub", u, "sub", atomic<T>([](T old, T data) { return old - data; }));
  add_both(table, "and", b, "and", atomic<T>([](T old, T data) { return old & data; }));
  add_both(table, "or", b, "or", atomic<T>([](T old, T data) { return old | data; }));
  add_both(table, "xor", b, "xor", atomic<T>([](T old, T data) { return old ^ data; }));
  add_both(table, "min", u, "umin", atomic<T>([](T old, T data) { return std::min(old, data); }));
  add_both(table, "max", u, "umax", atomic<T>([](T old, T data) { return std::max(old, data); }));
  add_both(table, "min", i, "smin", atomic<Signed>([](Signed old, Signed data) { return std::min(old, data); }));
  add_both(table, "max", i, "smax", atomic<Signed>([](Signed old, Signed data) { return std::max(old, data); }));
  add_both(table, "inc", u, "inc", atomic<T>([](T old, T limit) { return old >= limit ? 0 : old + 1; }));
  add_both(table, "dec", u, "dec", atomic<T>([](T old, T limit) { return old == 0 || old > limit ? limit : old - 1; }));
  add_compare_and_swap(table, b, "cmpswap",
                       atomic<T>([](T old, T data, T expected, Mode) { return old == expected ? data : old; }, 2));

  const Atomic swap = atomic<T>([](T, T data) { return data; });
  add_memory(table, "swap", b, "swap", swap);
  add_lds(table, "storexchg", b, swap);
  add_lds(table, "wrxchg", b, swap);
  add_lds(table, "rsub", u, atomic<T>([](T old, T data) { return data - old; }));
  add_lds(table, "mskor", b, atomic<T>([](T old, T mask, T data, Mode) { return (old & ~mask) | data; }, 2));
}

template <class T>
T as_input(T value, Mode mode) {
  return mode.has(sizeof(T) == 4 ? Mode::kSingleDenormalsIn : Mode::kOtherDenormalsIn) ? value : flushed(value);
}

template <class T>
void add_float_atomics(OpcodeTable& table, const std::string& type) {
  // Denormals are flushed for the comparison only.
  add_both(table, "min", type, "fmin", atomic<T>([](T old, T data, Mode mode) {
             return choose_number(rank(as_input(old, mode)) <= rank(as_input(data, mode)), old, data, true);
           }));
  add_both(table, "max", type, "fmax", atomic<T>([](T old, T data, Mode mode) {
             return choose_number(rank(as_input(old, mode)) >= rank(as_input(data, mode)), old, data, true);
           }));
  add_both(table, "min_num", type, "", atomic<T>([](T old, T data, Mode mode) {
             return minimum_number(as_input(data, mode), as_input(old, mode));
           }));
  add_both(table, "max_num", type, "", atomic<T>([](T old, T data, Mode mode) {
             return maximum_number(as_input(data, mode), as_input(old, mode));
           }));
  const auto compare_and_swap = [](T old, T data, T expected, Mode mode) {
    return as_input(as_input(old, mode) == as_input(expected, mode) ? data : old, mode);
  };
  add_compare_and_swap(table, type, "fcmpswap", atomic<T>(compare_and_swap, 2));
}

template <class T>
T as_output(T value, Mode mode) {
  return mode.has(sizeof(T) == 4 ? Mode::kSingleDenormalsOut : Mode::kOtherDenormalsOut) ? value : flushed(value);
}

template <class T>
T sum_in_mode(T a, T b, Mode mode) {
  return as_output(T(as_input(a, mode) + as_input(b, mode)), mode);
}

u32 add_halves(u32 old, u32 data, Mode mode) {
  const auto sum = [&](u32 shift) {
    return sum_in_mode(from_bits<Half>(old >> shift), from_bits<Half>(data >> shift), mode);
  };
  return pack(sum(0).bits, sum(16).bits);
}

// Single precision has more than twice the digits, so rounding twice does no harm.
u32 add_bfloats(u32 old, u32 data) {
  const auto sum = [&](u32 shift) { return to_bfloat(from_bfloat(old >> shift) + from_bfloat(data >> shift)); };
  return pack(sum(0), sum(16));
}

// All round to nearest. LDS's adders obey the mode, but for doubles. Memory's keep denormals, but before RDNA4 not
// those of single precision.
void add_float_sums(OpcodeTable& table) {
  add_lds(table, "add", "f32",
          atomic<float>([](float old, float data, Mode mode) { return sum_in_mode(old, data, mode); }));
  add_memory(table, "add", "f32", "", atomic<float>([](float old, float data, Mode mode) {
               return sum_in_mode(old, data, mode.has(kMemoryKeepsDenormals) ? mode : Mode{});
             }));
  add_both(table, "add", "f64", "", atomic<double>([](double old, double data) { return old + data; }));
  add_lds(table, "pk_add", "f16",
          atomic<u32>([](u32 old, u32 data, Mode mode) { return add_halves(old, data, mode); }));
  add_memory(table, "pk_add", "f16", "",
             atomic<u32>([](u32 old, u32 data) { return add_halves(old, data, {kAtomicsKeepDenormals}); }));
  add_both(table, "pk_add", "bf16", "", atomic<u32>([](u32 old, u32 data) { return add_bfloats(old, data); }));
}

// Adds or subtracts the number of active lanes, once for the wave, and gives each lane the old value.
template <int kSign>
void count_lanes(Wave& wave, const Instruction& instruction) {
  wave.scoreboard.issue(Scoreboard::kLds, RegisterRange::of(instruction.dest));
  const u32 offset = (wave.sgprs[kM0] & 0xffff) + instruction.immediates[0];
  if (offset % 4 != 0 || offset + 4 > wave.group.launch.info.group_segment_size) {
    raise_fault(FaultKind::aperture, "LDS offset {} is out of range or not aligned", offset);
  }
  u32& counter = reinterpret_cast<u32&>(wave.group.lds[offset]);
  Row old;
  broadcast(old, counter);
  counter += kSign * std::popcount(wave.mask(kExec));
  for (u32 pass = 0; pass < wave.passes; ++pass) blend(*wave.rows(pass, instruction.dest), old, wave.exec(pass));
}

}  // namespace

void add_atomic_opcodes(OpcodeTable& table) {
  add_integer_atomics<u32>(table, "32");
  add_integer_atomics<u64>(table, "64");
  add_float_atomics<float>(table, "f32");
  add_float_atomics<double>(table, "f64");
  const Atomic subtract_to_zero = atomic<u32>([](u32 old, u32 data) { return old < data ? 0 : old - data; });
  add_memory(table, "csub", "u32", "csub", subtract_to_zero);
  add_both(table, "sub_clamp", "u32", "", subtract_to_zero);
  add_both(table, "cond_sub", "u32", "", atomic<u32>([](u32 old, u32 data) { return old < data ? old : old - data; }));
  add_float_sums(table);

  table.add("ds_append", {count_lanes<1>, InstructionClass::lds, Syntax::control, {Type::b32}, kReadsM0});
  table.add("ds_consume", {count_lanes<-1>, InstructionClass::lds, Syntax::control, {Type::b32}, kReadsM0});
}

}  // namespace cuvee::sim::isa
