// Runs the waves of a workgroup in turn. Each runs far ahead of the others, up to its next barrier if it can, and odd
// workgroups take their waves in reverse order: a kernel that lacks a barrier should give a wrong result here too.

#include <algorithm>
#include <cfenv>
#include <span>

#include "gpu-sim/isa/decoder.h"
#include "gpu-sim/isa/interpreter.h"
#include "gpu-sim/isa/junk.h"
#include "gpu-sim/isa/state.h"
#include "gpu-sim/isa/wave.h"
#include "gpu-sim/isa/wave_fault.h"

namespace cuvee::sim {

using namespace isa;

namespace {

// Waves may poll each other through LDS, so none runs for longer than this at a time.
constexpr u64 kWaveTurn = 4096;
constexpr u32 kLdsBlockBytes = 1024;

// The calling thread may round differently, or flush denormals.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    if (is_default()) return;
    std::fegetenv(&saved_.emplace());
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;
  ~DefaultFloatEnvironment() {
    if (saved_) std::fesetenv(&*saved_);
  }

 private:
  // Saving the environment takes as long as a small workgroup.
  static bool is_default() {
#ifdef __x86_64__
    return (__builtin_ia32_stmxcsr() & 0xffc0) == 0x1f80 && std::fegetround() == FE_TONEAREST;
#else
    return false;
#endif
  }

  std::optional<std::fenv_t> saved_;
};

}  // namespace

struct Workgroup::State {
  explicit State(Dispatch::State& dispatch);

  Progress run(u64 budget);
  u64 run_wave(Wave& wave, u64 budget);
  const Block& next_block(Wave& wave);
  const Block& find_block(u64 pc);
  void release_barrier();
  void record(WaveFault raised, const Wave& wave, const Instruction* instruction);

  CodeCache& code;
  Group group;
  std::vector<Wave> waves;
  std::vector<std::shared_ptr<CodeRegion>> regions;  // keeps the blocks that waves point to
  const Block* entry = nullptr;
  bool reversed = false;
  u32 turn = 0;
  u32 live_waves = 0;
  u32 waves_at_barrier = 0;
  std::optional<Fault> fault;
  Statistics statistics;
};

Workgroup::State::State(Dispatch::State& dispatch)
    : code(dispatch.gpu.code), group{dispatch.launch, AddressCache(dispatch.gpu.memory)}, fault(dispatch.launch.fault) {
  if (fault) return;
  const Launch& launch = dispatch.launch;
  group.lds.resize((launch.info.group_segment_size + kLdsBlockBytes - 1) / kLdsBlockBytes * kLdsBlockBytes);
  waves.reserve(launch.max_waves);
  for (u32 i = 0; i < launch.max_waves; ++i) waves.emplace_back(group, i);
}

Progress Workgroup::State::run(u64 budget) {
  u32 sleepers = 0;  // since a wave last did anything else
  for (u64 used = 0; live_waves != 0;) {
    if (waves_at_barrier == live_waves) release_barrier();
    if (sleepers >= live_waves - waves_at_barrier) return Progress::waiting;
    if (used >= budget) return Progress::running;

    Wave& wave = waves[reversed ? waves.size() - 1 - turn : turn];
    if (++turn == waves.size()) turn = 0;
    if (wave.state == WaveState::ended || wave.state == WaveState::at_barrier) continue;
    wave.state = WaveState::running;
    used += run_wave(wave, std::min(kWaveTurn, budget - used));
    if (fault) return Progress::failed;
    sleepers = wave.state == WaveState::sleeping ? sleepers + 1 : 0;
    if (wave.state == WaveState::ended) --live_waves;
    if (wave.state == WaveState::at_barrier) ++waves_at_barrier;
  }
  return Progress::finished;
}

u64 Workgroup::State::run_wave(Wave& wave, u64 budget) {
  u64 executed = 0;
  const Instruction* current = nullptr;
  try {
    while (wave.state == WaveState::running && executed < budget) {
      current = nullptr;
      const Block& block = next_block(wave);
      wave.block = &block;
      wave.pc = block.end_pc;
      current = block.instructions.data();
      for (const Stretch& stretch : block.stretches) {
        const Instruction* const end = current + stretch.count;
        if (wave.can_use(stretch.use)) [[likely]] {
          for (; current != end; ++current) current->execute(wave, *current);
          continue;
        }
        for (; current != end; ++current) {
          wave.check_registers(registers_used(*current, wave.size()));
          current->execute(wave, *current);
        }
      }
      executed += block.length;
      for (u32 i = 0; i < block.by_class.size(); ++i) statistics.by_class[i] += block.by_class[i];
    }
  } catch (WaveFault& raised) {
    record(std::move(raised), wave, current);
  }
  return executed;
}

const Block& Workgroup::State::next_block(Wave& wave) {
  const Block* last = wave.block;
  if (last == nullptr) return *(entry != nullptr ? entry : entry = &find_block(wave.pc));
  std::atomic<const Block*>& successor = last->successors[wave.pc != last->end_pc];
  const Block* next = successor.load(std::memory_order_acquire);
  if (next != nullptr && next->pc == wave.pc) return *next;
  next = &find_block(wave.pc);
  if (next->region == last->region) successor.store(next, std::memory_order_release);
  return *next;
}

const Block& Workgroup::State::find_block(u64 pc) {
  if (pc % 4 != 0) raise_fault(FaultKind::illegal_instruction, "cannot execute address {:#x}: it is not aligned", pc);
  for (const auto& region : regions) {
    if (region->contains(pc)) return region->block_at(pc);
  }
  regions.push_back(code.region(group.memory.find(pc, Permission::execute), group.launch.wave_size));
  return regions.back()->block_at(pc);
}

void Workgroup::State::release_barrier() {
  group.unfinished_stores.clear();
  for (Wave& wave : waves) {
    if (wave.state != WaveState::at_barrier) continue;
    wave.state = WaveState::running;
    for (const std::byte* host : wave.stores_at_barrier) group.unfinished_stores.push_back({host, wave.index});
  }
  waves_at_barrier = 0;
  turn = 0;
}

void Workgroup::State::record(WaveFault raised, const Wave& wave, const Instruction* instruction) {
  const Launch& launch = group.launch;
  fault = std::move(raised.fault);
  fault->pc = instruction != nullptr ? instruction->pc : wave.pc;

  std::string message = cuvee::format("kernel {}: {}", launch.info.kernel_name, fault->message);
  if (instruction != nullptr) {
    const std::string text = wave.block->region->disassemble(fault->pc).text;
    message += cuvee::format(", at {}entry{:+#x}", text.empty() ? "" : "`" + text + "`, ",
                             static_cast<i64>(fault->pc - launch.entry));
  }
  message += cuvee::format(", in block ({}, {}, {})", group.id[0], group.id[1], group.id[2]);
  if (raised.lane) {
    const auto [x, y, z] = wave.work_item(*raised.lane);
    message += cuvee::format(", thread ({}, {}, {})", x, y, z);
  } else {
    message += cuvee::format(", wave {}", wave.index);
  }
  fault->message = std::move(message);
}

Workgroup::Workgroup(const Dispatch& dispatch) : state_(std::make_unique<State>(*dispatch.state_)) {}

Workgroup::~Workgroup() = default;

void Workgroup::start(std::uint64_t index) {
  State& state = *state_;
  Group& group = state.group;
  const Launch& launch = group.launch;
  state.fault = launch.fault;
  if (state.fault) return;

  state.reversed = index % 2 != 0;
  for (u32 axis = 0; axis < 3; ++axis) {
    const u32 full_size = launch.info.workgroup_size[axis];
    group.id[axis] = index % launch.workgroups[axis];
    group.size[axis] = std::min(full_size, launch.info.grid_size[axis] - group.id[axis] * full_size);
    index /= launch.workgroups[axis];
  }
  fill_with_junk(group.lds);
  group.unfinished_stores.clear();
  state.turn = state.live_waves = state.waves_at_barrier = 0;
  for (Wave& wave : state.waves) {
    wave.start();
    if (wave.state == WaveState::running) ++state.live_waves;
  }
  state.statistics.waves += state.live_waves;
}

Progress Workgroup::run(std::uint64_t instructions) {
  if (state_->fault) return Progress::failed;
  const DefaultFloatEnvironment environment;
  state_->group.memory.refresh();
  return state_->run(instructions);
}

const Fault& Workgroup::fault() const { return state_->fault.value(); }

const Statistics& Workgroup::statistics() const { return state_->statistics; }

}  // namespace cuvee::sim
