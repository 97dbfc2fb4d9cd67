#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "gpu-sim/isa/disassembler.h"
#include "gpu-sim/isa/generation.h"
#include "gpu-sim/isa/instruction.h"
#include "gpu-sim/isa/interpreter.h"

namespace cuvee::sim::isa {

class CodeCache;
class CodeRegion;

// Instructions whose registers can be checked all at once, before the first: none of them uses what another loads, and
// only the last may wait.
struct Stretch {
  RegisterUse use;
  u32 count = 0;
};

// Instructions up to the first that may branch or stop the wave. Blocks overlap when a branch enters the middle of one.
struct Block {
  CodeRegion* region = nullptr;
  u64 pc = 0;
  u64 end_pc = 0;
  std::vector<Instruction> instructions;  // without those that have no effect
  u32 length = 0;                         // with them
  std::vector<Stretch> stretches;
  decltype(Statistics::by_class) by_class = {};

  // The block after it, and the last other one of its region that it led to.
  mutable std::array<std::atomic<const Block*>, 2> successors = {};
};

// The code of one mapping, decoded for one wave size as it is first executed. Thread-safe.
class CodeRegion {
 public:
  CodeRegion(CodeCache& cache, Mapping mapping, u32 wave_size);

  bool contains(u64 address) const { return address - mapping_.address < mapping_.size; }
  bool overlaps(u64 address, u64 size) const { return contains(address) || mapping_.address - address < size; }
  u32 wave_size() const { return wave_size_; }

  const Block& block_at(u64 pc);
  Disassembly disassemble(u64 pc) const;

 private:
  std::unique_ptr<Block> decode_block(u64 pc);

  CodeCache& cache_;
  Mapping mapping_;
  u32 wave_size_;
  std::shared_mutex mutex_;
  std::unordered_map<u64, std::unique_ptr<Block>> blocks_;
};

// One GPU's decoded code. Thread-safe.
class CodeCache {
 public:
  explicit CodeCache(const GpuTarget& target) : target_(target), generation_(target) {}

  const Generation& generation() const { return generation_; }
  std::shared_ptr<CodeRegion> region(const Mapping& mapping, u32 wave_size);
  void invalidate(u64 address, u64 size);
  Disassembly disassemble(std::span<const std::byte> code, u32 wave_size);

 private:
  const GpuTarget& target_;
  Generation generation_;
  std::mutex regions_mutex_;
  std::vector<std::shared_ptr<CodeRegion>> regions_;
  std::mutex disassembler_mutex_;
  std::array<std::unique_ptr<Disassembler>, 2> disassemblers_;  // wave32, wave64
};

}  // namespace cuvee::sim::isa
