#pragma once

// The wave interpreter, as the packet processor sees it. It starts no thread and never blocks.
//
//   Interpreter interpreter(target, memory);               // one per GPU
//   Dispatch dispatch(interpreter, info);                  // one per packet
//   Workgroup workgroup(dispatch);                         // one per resident workgroup, reused for the next
//   workgroup.start(index);
//   while (workgroup.run(kTimeSlice) <= Progress::waiting) { /* let other workgroups run, or give up */ }

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gpu-sim/isa/gpu_memory.h"
#include "support/gpu_target.h"

namespace cuvee::sim {

// Where FLAT instructions reach LDS and scratch. Each window is 4 GiB. The driver reports the same bases to ROCr.
inline constexpr std::uint64_t kLdsAperture = std::uint64_t{1} << 48;
inline constexpr std::uint64_t kScratchAperture = std::uint64_t{2} << 48;

// The rate of the clock behind timestamps, which s_memrealtime reads too on RDNA.
// It is std::chrono::steady_clock in these units.
inline constexpr std::uint64_t kRealtimeClockHz = 100'000'000;

// A good argument for Workgroup::run: about a millisecond.
inline constexpr std::uint64_t kTimeSlice = 20'000;

// What the command processor takes from an AQL dispatch packet and its queue.
struct DispatchInfo {
  std::string kernel_name;  // for messages
  std::uint64_t descriptor_address = 0;
  std::uint64_t packet_address = 0;
  std::uint64_t kernarg_address = 0;
  std::uint64_t queue_address = 0;  // of the amd_queue_t
  std::uint64_t dispatch_id = 0;
  std::array<std::uint32_t, 3> grid_size = {1, 1, 1};  // in work-items; the last workgroups may be partial
  std::array<std::uint32_t, 3> workgroup_size = {1, 1, 1};
  std::uint32_t group_segment_size = 0;
  std::uint32_t private_segment_size = 0;  // per lane

  // The queue's scratch grant. Waves get their addresses from it, but the bytes behind them belong to the Workgroup,
  // so any number of workgroups may be resident whatever the size of the grant.
  std::uint64_t scratch_address = 0;
  std::uint32_t scratch_bytes_per_wave = 0;
  std::array<std::uint32_t, 4> scratch_descriptor = {};
};

enum class FaultKind {
  memory,               // an address that is not mapped, or not with that permission
  aperture,             // an address that no page table covers, or LDS or scratch out of range
  illegal_instruction,  // not an instruction of this GPU, or one that the simulator cannot execute
  trap,                 // s_trap
  strictness,           // hardware would go on, with a result that cannot be relied on
};

struct Fault {
  FaultKind kind = FaultKind::strictness;
  std::string message;        // names the kernel, the instruction, the block and, if there is one, the thread
  std::uint64_t pc = 0;       // of the instruction
  std::uint64_t address = 0;  // memory and aperture
  bool mapped = false;        // memory: the address is mapped, and the permission is missing
  bool write = false;         // memory
  bool execute = false;       // memory
  std::uint32_t trap_id = 0;  // trap
};

enum class InstructionClass : std::uint8_t { valu, salu, smem, vmem, scratch, lds, branch, wait, other };
inline constexpr std::array<std::string_view, 9> kInstructionClassNames = {"valu", "salu",   "smem", "vmem", "scratch",
                                                                           "lds",  "branch", "wait", "other"};

// Instructions are counted once per wave that executes them.
struct Statistics {
  std::uint64_t waves = 0;
  std::array<std::uint64_t, kInstructionClassNames.size()> by_class = {};

  std::uint64_t instructions() const;
  Statistics& operator+=(const Statistics& other);
};

// One GPU's instruction set and instruction cache. Thread-safe.
class Interpreter {
 public:
  // Throws an Error if the host's CPU lacks what the interpreter needs.
  Interpreter(const GpuTarget& target, const GpuMemory& memory);
  ~Interpreter();

  // Forgets the code decoded from mappings that overlap this range. Call when memory is unmapped, and when a packet
  // invalidates the instruction cache. Running workgroups may go on with the old code, as on hardware.
  void invalidate_code(std::uint64_t address, std::uint64_t size);

  struct State;

 private:
  friend class Dispatch;
  std::unique_ptr<State> state_;
};

// Immutable, and shared by the threads that run its workgroups. It must outlive them.
class Dispatch {
 public:
  // A bad descriptor or packet does not throw: every workgroup fails with a Fault that says what is wrong.
  Dispatch(Interpreter& interpreter, DispatchInfo info);
  ~Dispatch();

  std::uint64_t workgroup_count() const;
  std::uint32_t wave_size() const;  // 32 or 64

  struct State;

 private:
  friend class Workgroup;
  std::unique_ptr<State> state_;
};

// The wave size that a 64-byte kernel descriptor asks for. ROCr needs it to size scratch, before there is a Dispatch.
std::uint32_t descriptor_wave_size(std::span<const std::byte, 64> descriptor);

// How many of its waves a SIMD has the registers for.
std::uint32_t descriptor_waves_per_simd(const GpuTarget& target, std::span<const std::byte, 64> descriptor);

enum class Progress {
  running,  // the time slice is over
  waiting,  // likewise, and every wave that could run went to sleep: it is polling memory, so yield the CPU
  finished,
  failed,
};

// The registers, LDS and scratch of one resident workgroup. One thread uses it at a time, not always the same one.
// To cancel it, destroy it or start another.
class Workgroup {
 public:
  explicit Workgroup(const Dispatch& dispatch);
  ~Workgroup();

  // Workgroups are numbered from 0 to workgroup_count() - 1, x fastest.
  void start(std::uint64_t index);

  // Executes about this many wave instructions at most. The thread's floating-point environment is left as it was.
  Progress run(std::uint64_t instructions);

  const Fault& fault() const;            // after Progress::failed
  const Statistics& statistics() const;  // of all that this object has run

  struct State;

 private:
  std::unique_ptr<State> state_;
};

// The mnemonics in this machine code (the bytes of a .text section or of one function) that the simulator cannot
// execute, sorted, each once.
std::vector<std::string> unsupported_instructions(const GpuTarget& target, std::uint32_t wave_size,
                                                  std::span<const std::byte> code);

}  // namespace cuvee::sim
