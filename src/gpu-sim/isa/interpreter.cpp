// This file is compiled for any CPU, so that it can refuse one that the rest is not compiled for.

#include "gpu-sim/isa/interpreter.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "gpu-sim/isa/decoder.h"
#include "gpu-sim/isa/state.h"
#include "support/error.h"

namespace cuvee::sim {
namespace {

void check_host_cpu() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("x86-64-v3")) {
    fail(ErrorKind::unsupported, "the simulated GPU needs a CPU with AVX2, FMA and F16C (x86-64-v3), unlike this one");
  }
#endif
}

}  // namespace

std::uint64_t Statistics::instructions() const {
  return std::accumulate(by_class.begin(), by_class.end(), std::uint64_t{0});
}

Statistics& Statistics::operator+=(const Statistics& other) {
  waves += other.waves;
  for (std::size_t i = 0; i < by_class.size(); ++i) by_class[i] += other.by_class[i];
  return *this;
}

Interpreter::Interpreter(const GpuTarget& target, const GpuMemory& memory) {
  check_host_cpu();
  state_ = std::make_unique<State>(target, memory);
}

Interpreter::~Interpreter() = default;

void Interpreter::invalidate_code(std::uint64_t address, std::uint64_t size) { state_->code.invalidate(address, size); }

Dispatch::Dispatch(Interpreter& interpreter, DispatchInfo info) {
  Interpreter::State& gpu = *interpreter.state_;
  state_ = std::make_unique<State>(gpu, isa::Launch(gpu.target, gpu.memory, std::move(info)));
}

Dispatch::~Dispatch() = default;

std::uint64_t Dispatch::workgroup_count() const {
  const auto& counts = state_->launch.workgroups;
  return std::uint64_t{counts[0]} * counts[1] * counts[2];
}

std::uint32_t Dispatch::wave_size() const { return state_->launch.wave_size; }

std::vector<std::string> unsupported_instructions(const GpuTarget& target, std::uint32_t wave_size,
                                                  std::span<const std::byte> code) {
  check_host_cpu();
  isa::Disassembler disassembler(target, wave_size);
  std::set<std::string> names;
  while (!code.empty()) {
    const isa::Disassembly found = disassembler.first_instruction(code);
    try {
      isa::decode(found, isa::Generation(target), wave_size);
    } catch (const isa::Unsupported&) {
      names.insert(found.text.empty() ? cuvee::format(".long {:#010x}", found.first_word)
                                      : std::string(isa::Statement(found.text).mnemonic()));
    }
    code = code.subspan(std::min<std::size_t>(found.size, code.size()));
  }
  return {names.begin(), names.end()};
}

}  // namespace cuvee::sim
