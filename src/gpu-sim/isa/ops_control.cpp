// Branches, waits, hardware registers, messages and clocks.

#include <chrono>
#include <utility>

#include "gpu-sim/isa/opcode.h"
#include "gpu-sim/isa/wave.h"
#include "gpu-sim/isa/wave_fault.h"

namespace cuvee::sim::isa {
namespace {

u32 immediate(const Instruction& instruction) { return instruction.immediates[0]; }

void branch(Wave& wave, const Instruction& instruction) {
  wave.pc += 4 * i64{static_cast<i16>(immediate(instruction))};
}

template <u32 kRegister, bool kIfZero>
void branch_on(Wave& wave, const Instruction& instruction) {
  if ((wave.mask(kRegister) == 0) == kIfZero) branch(wave, instruction);
}

void call(Wave& wave, const Instruction& instruction) {
  wave.set_scalar(instruction.dest.index, wave.pc);
  branch(wave, instruction);
}

void get_pc(Wave& wave, const Instruction& instruction) { wave.set_scalar(instruction.dest.index, instruction.pc + 4); }

void set_pc(Wave& wave, const Instruction& instruction) { wave.pc = wave.scalar<u64>(instruction.sources[0]); }

void swap_pc(Wave& wave, const Instruction& instruction) {
  const u64 back = wave.pc;
  set_pc(wave, instruction);
  wave.set_scalar(instruction.dest.index, back);
}

void sleep(Wave& wave, const Instruction&) { wave.state = WaveState::sleeping; }

void end(Wave& wave, const Instruction&) {
  if (wave.has_signalled)
    raise_fault(FaultKind::strictness, "the wave ends between signalling a barrier and waiting for it");
  wave.state = WaveState::ended;
}

void note_unfinished_stores(Wave& wave) {
  wave.stores_at_barrier.clear();
  // Within one CU, the cache keeps the waves' accesses in order.
  if (!wave.group.launch.spans_two_cus) return;
  const auto& stores = wave.scoreboard.stores();
  for (u32 i = 0; i < stores.size(); ++i) {
    if (stores[i] != nullptr) wave.stores_at_barrier.push_back(stores[i]);
  }
}

void barrier(Wave& wave, const Instruction&) {
  note_unfinished_stores(wave);
  wave.state = WaveState::at_barrier;
}

void check_barrier_id(i32 id) {
  constexpr i32 kWorkgroupBarrier = -1;
  if (id != kWorkgroupBarrier)
    raise_fault(FaultKind::illegal_instruction, "the simulator does not have barrier {}", id);
}

// A wave counts as arrived only when it waits, which is as late as hardware may take its signal to arrive.
void signal_barrier(Wave& wave, const Instruction& instruction) {
  check_barrier_id(wave.scalar<i32>(instruction.sources[0]));
  if (std::exchange(wave.has_signalled, true)) raise_fault(FaultKind::strictness, "it signals the barrier twice");
  note_unfinished_stores(wave);
}

void wait_for_barrier(Wave& wave, const Instruction& instruction) {
  check_barrier_id(static_cast<i16>(immediate(instruction)));
  if (!std::exchange(wave.has_signalled, false)) {
    raise_fault(FaultKind::strictness, "it waits for a barrier that it has not signalled");
  }
  wave.state = WaveState::at_barrier;
}

void trap(Wave&, const Instruction& instruction) {
  constexpr u32 kDebugTrap = 3;  // ROCr's trap handler returns from it unless a debugger is attached
  const u32 id = immediate(instruction) & 0xff;
  if (id != kDebugTrap) throw WaveFault{{.kind = FaultKind::trap, .message = "it trapped", .trap_id = id}};
}

void halt(Wave&, const Instruction& instruction) {
  if (immediate(instruction) != 0) raise_fault(FaultKind::strictness, "the wave halts, and nothing would resume it");
}

void illegal(Wave&, const Instruction&) { raise_fault(FaultKind::illegal_instruction, "it ran into what is not code"); }

void wait(Wave& wave, const Instruction& instruction) {
  wave.scoreboard.wait_vmcnt(instruction.immediates[0]);
  wave.scoreboard.wait_lgkmcnt(instruction.immediates[1]);
  if (wave.group.launch.generation.is_gcn()) wave.scoreboard.wait_vscnt(instruction.immediates[0]);
}

template <void (Scoreboard::*kWait)(u32)>
void wait_for(Wave& wave, const Instruction& instruction) {
  (wave.scoreboard.*kWait)((wave.scalar<u32>(instruction.sources[0]) + immediate(instruction)) & 63);
}

template <void (Scoreboard::*kWait)(u32)>
void wait_with_lds(Wave& wave, const Instruction& instruction) {
  (wave.scoreboard.*kWait)(bit_field(immediate(instruction), 8, 6));
  wave.scoreboard.wait_dscnt(bit_field(immediate(instruction), 0, 6));
}

// Upkeep of caches, which has no effect here but to take a place in a count.
void count_as_load(Wave& wave, const Instruction&) { wave.scoreboard.issue(Scoreboard::kVectorLoads, {}); }
void count_as_store(Wave& wave, const Instruction&) { wave.scoreboard.issue_store(nullptr); }

void wait_idle(Wave& wave, const Instruction&) {
  wave.scoreboard.wait_vscnt(0);
  wave.scoreboard.clear();
}

// The shader clock runs at 1 GHz of host time, so that a kernel which spins on it ends when its author expects.
u64 shader_clock() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }
u64 realtime_clock(const Wave& wave) { return shader_clock() * wave.group.launch.generation.clock_mhz / 1000; }

void return_scalar(Wave& wave, const Operand& dest, u64 value) {
  wave.set_scalar(dest.index, static_cast<u32>(value));
  if (dest.count == 2) wave.set_scalar(dest.index, value);
  wave.scoreboard.issue_scalar(RegisterRange::of(dest));
}

void read_shader_clock(Wave& wave, const Instruction& instruction) {
  return_scalar(wave, instruction.dest, shader_clock());
}

void read_realtime_clock(Wave& wave, const Instruction& instruction) {
  return_scalar(wave, instruction.dest, realtime_clock(wave));
}

[[noreturn]] void refuse_message(u32 id) {
  raise_fault(FaultKind::illegal_instruction, "the simulator does not implement message {:#x}", id);
}

void send_message(Wave& wave, const Instruction& instruction) {
  constexpr u32 kDeallocateVgprs = 3;
  if (immediate(instruction) != kDeallocateVgprs) refuse_message(immediate(instruction));
  wave.vgpr_count = 0;
}

void send_message_with_reply(Wave& wave, const Instruction& instruction) {
  constexpr u32 kGetRealtime = 0x83;
  const u32 id = immediate(instruction) & 0xff;
  if (id != kGetRealtime) refuse_message(id);
  return_scalar(wave, instruction.dest, realtime_clock(wave));
}

enum HardwareRegister : u32 {
  kMode = 1,
  kHardwareId = 4,
  kMemoryBases = 15,
  kDieId = 20,
  kFlatScratchLow = 20,
  kFlatScratchHigh = 21,
  kHardwareId1 = 23,
  kHardwareId2 = 24,
  kShaderCycles = 29,
  kShaderCyclesHigh = 30,
};

struct RegisterField {
  u32 id, shift, mask;

  explicit RegisterField(u32 encoded)
      : id(bit_field(encoded, 0, 6)), shift(bit_field(encoded, 6, 5)), mask(~0U >> (31 - (encoded >> 11)) << shift) {}
};

// Every workgroup is told that it is on the first processor, its waves dealt out to the four SIMDs.
u32 read_register(const Wave& wave, u32 id) {
  const Generation& generation = wave.group.launch.generation;
  if (id == kMode) return wave.mode.bits;
  if (id == kMemoryBases && !generation.is_rdna4()) return pack(kScratchAperture >> 48, kLdsAperture >> 48);
  if (generation.is_gcn()) {
    if (id == kHardwareId) return wave.index / 4 | wave.index % 4 << 4;
    if (id == kDieId && generation.has_several_dies) return 0;
  } else {
    if (id == kFlatScratchLow) return wave.flat_scratch;
    if (id == kFlatScratchHigh) return wave.flat_scratch >> 32;
    if (id == kHardwareId1) return wave.index / 4 | wave.index % 4 << 8;
    if (id == kHardwareId2) return 0;
    if (id == kShaderCycles) return bit_field(shader_clock(), 0, generation.is_rdna4() ? 32 : 20);
    if (id == kShaderCyclesHigh && generation.is_rdna4()) return shader_clock() >> 32;
  }
  raise_fault(FaultKind::illegal_instruction, "the simulator does not have hardware register {}", id);
}

void get_register(Wave& wave, const Instruction& instruction) {
  const RegisterField field(immediate(instruction));
  wave.set_scalar(instruction.dest.index, (read_register(wave, field.id) & field.mask) >> field.shift);
}

void set_register(Wave& wave, const Instruction& instruction) {
  const RegisterField field(immediate(instruction));
  const u32 given = wave.scalar<u32>(instruction.sources[0]) << field.shift;
  const u32 value = (read_register(wave, field.id) & ~field.mask) | (given & field.mask);
  const bool owns_flat_scratch = wave.group.launch.generation.major == 10;
  if (field.id == kMode) {
    wave.mode.bits = value;
    check_mode(wave.mode);
  } else if (field.id == kFlatScratchLow && owns_flat_scratch) {
    wave.flat_scratch = join(value, wave.flat_scratch >> 32);
  } else if (field.id == kFlatScratchHigh && owns_flat_scratch) {
    wave.flat_scratch = join(wave.flat_scratch, value);
  } else {
    raise_fault(FaultKind::strictness, "hardware register {} is read-only", field.id);
  }
}

template <u32 kShift>
void set_mode_nibble(Wave& wave, const Instruction& instruction) {
  wave.mode.bits = (wave.mode.bits & ~(15U << kShift)) | (immediate(instruction) & 15) << kShift;
}

Opcode control(Handler execute, InstructionClass category, u16 traits = 0, Signature signature = {}) {
  return {execute, category, Syntax::control, signature, traits};
}

void add_branches(OpcodeTable& table) {
  constexpr auto kBranch = InstructionClass::branch;
  table.add("s_branch", control(branch, kBranch, kEndsBlock));
  table.add("s_cbranch_scc0", control(branch_on<kScc, true>, kBranch, kEndsBlock));
  table.add("s_cbranch_scc1", control(branch_on<kScc, false>, kBranch, kEndsBlock));
  table.add("s_cbranch_vccz", control(branch_on<kVcc, true>, kBranch, kEndsBlock | kReadsVcc));
  table.add("s_cbranch_vccnz", control(branch_on<kVcc, false>, kBranch, kEndsBlock | kReadsVcc));
  table.add("s_cbranch_execz", control(branch_on<kExec, true>, kBranch, kEndsBlock));
  table.add("s_cbranch_execnz", control(branch_on<kExec, false>, kBranch, kEndsBlock));
  // No debugger is attached, so these are never taken.
  table.add("s_cbranch_cdbgsys s_cbranch_cdbguser s_cbranch_cdbgsys_or_user s_cbranch_cdbgsys_and_user",
            control(nullptr, kBranch));
  table.add("s_call_b64", control(call, kBranch, kEndsBlock, {Type::u64}));
  table.add("s_getpc_b64", control(get_pc, InstructionClass::salu, 0, {Type::u64}));
  table.add("s_setpc_b64", control(set_pc, kBranch, kEndsBlock, {Type::none, {Type::u64}}));
  table.add("s_swappc_b64", control(swap_pc, kBranch, kEndsBlock, {Type::u64, {Type::u64}}));
}

void add_waits(OpcodeTable& table) {
  constexpr auto kWait = InstructionClass::wait;
  constexpr Signature kCount = {Type::none, {Type::b32}};
  table.add("s_waitcnt", {wait, kWait, Syntax::wait});
  table.add("s_waitcnt_vmcnt", control(wait_for<&Scoreboard::wait_vmcnt>, kWait, 0, kCount));
  table.add("s_waitcnt_lgkmcnt", control(wait_for<&Scoreboard::wait_lgkmcnt>, kWait, 0, kCount));
  table.add("s_waitcnt_vscnt", control(wait_for<&Scoreboard::wait_vscnt>, kWait, 0, kCount));
  table.add("s_wait_loadcnt", control(wait_for<&Scoreboard::wait_vmcnt>, kWait));
  table.add("s_wait_storecnt", control(wait_for<&Scoreboard::wait_vscnt>, kWait));
  table.add("s_wait_dscnt", control(wait_for<&Scoreboard::wait_dscnt>, kWait));
  table.add("s_wait_kmcnt", control(wait_for<&Scoreboard::wait_kmcnt>, kWait));
  table.add("s_wait_loadcnt_dscnt", control(wait_with_lds<&Scoreboard::wait_vmcnt>, kWait));
  table.add("s_wait_storecnt_dscnt", control(wait_with_lds<&Scoreboard::wait_vscnt>, kWait));
  table.add("s_wait_idle", control(wait_idle, kWait));
  table.add("s_waitcnt_expcnt s_waitcnt_depctr s_wait_alu s_wait_expcnt s_wait_samplecnt s_wait_bvhcnt",
            control(nullptr, kWait));
  table.add("s_barrier", control(barrier, kWait, kEndsBlock));
  table.add("s_barrier_signal", control(signal_barrier, kWait, 0, kCount));
  table.add("s_barrier_wait", control(wait_for_barrier, kWait, kEndsBlock));
  table.add("s_sleep s_sleep_var", control(sleep, kWait, kEndsBlock));
}

}  // namespace

void add_control_opcodes(OpcodeTable& table) {
  constexpr auto kOther = InstructionClass::other, kSalu = InstructionClass::salu;
  add_branches(table);
  add_waits(table);
  table.add("s_endpgm", control(end, kOther, kEndsBlock));
  table.add("s_trap", control(trap, kOther, kEndsBlock));
  table.add("s_sethalt", control(halt, kOther, kEndsBlock));
  table.add("s_code_end v_illegal", control(illegal, kOther, kEndsBlock));
  table.add("s_sendmsg", control(send_message, kOther));
  table.add("s_sendmsg_rtn_b32 s_sendmsg_rtn_b64", control(send_message_with_reply, kOther, 0, {Type::b32}));
  table.add("s_memtime", control(read_shader_clock, InstructionClass::smem, 0, {Type::u64}));
  table.add("s_memrealtime", control(read_realtime_clock, InstructionClass::smem, 0, {Type::u64}));
  table.add("s_getreg_b32", control(get_register, kSalu, 0, {Type::b32}));
  table.add("s_setreg_b32 s_setreg_imm32_b32", control(set_register, kSalu, 0, {Type::none, {Type::b32}}));
  table.add("s_round_mode", control(set_mode_nibble<0>, kSalu));
  table.add("s_denorm_mode", control(set_mode_nibble<4>, kSalu));
  table.add("global_inv buffer_inv buffer_invl2 buffer_wbl2 buffer_wbinvl1 buffer_wbinvl1_vol",
            control(count_as_load, kOther));
  table.add("global_wb global_wbinv", control(count_as_store, kOther));

  // Hints, and upkeep of caches and pipelines that the simulator does not have.
  table.add(
      "s_nop s_clause s_delay_alu s_setprio s_wakeup s_version s_inst_prefetch s_set_inst_prefetch_distance "
      "s_incperflevel s_decperflevel s_ttracedata s_ttracedata_imm s_icache_inv s_dcache_inv s_gl1_inv "
      "s_dcache_inv_vol s_prefetch_data s_prefetch_data_pc_rel s_prefetch_inst s_prefetch_inst_pc_rel "
      "buffer_gl0_inv buffer_gl1_inv v_nop v_pipeflush",
      control(nullptr, kOther));
}

}  // namespace cuvee::sim::isa
