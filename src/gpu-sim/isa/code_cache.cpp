#include "gpu-sim/isa/code_cache.h"

#include <utility>

#include "gpu-sim/isa/decoder.h"
#include "gpu-sim/isa/opcode.h"
#include "gpu-sim/isa/vector_alu.h"
#include "gpu-sim/isa/wave.h"
#include "gpu-sim/isa/wave_fault.h"

namespace cuvee::sim::isa {
namespace {

// Bounds how far a wave overruns its time slice.
constexpr u32 kMaxBlockLength = 1024;

// An instruction that cannot be decoded is a fault only if a wave gets to it.
void refuse(Wave& wave, const Instruction& instruction) {
  const Disassembly disassembly = wave.block->region->disassemble(instruction.pc);
  if (disassembly.text.empty()) {
    raise_fault(FaultKind::illegal_instruction, "{:#010x} is not an instruction of this GPU", disassembly.first_word);
  }
  try {
    decode(disassembly, wave.group.launch.generation, wave.size());
  } catch (const Unsupported& unsupported) {
    raise_fault(FaultKind::illegal_instruction, "the simulator cannot execute this instruction{}{}",
                unsupported.what.empty() ? "" : " with ", unsupported.what);
  }
  raise_fault(FaultKind::strictness, "the code was rewritten, and the instruction cache was not invalidated");
}

Instruction decode_or_refuse(const Disassembly& disassembly, const Generation& generation, u32 wave_size) {
  static constexpr Opcode kRefused = {.execute = refuse, .traits = kEndsBlock};
  try {
    return decode(disassembly, generation, wave_size);
  } catch (const Unsupported&) {
    return {.execute = refuse, .opcode = &kRefused};
  }
}

void refuse_indexing(Wave&, const Instruction&) {
  raise_fault(FaultKind::illegal_instruction, "the simulator has VGPR indexing only for plain moves, up to a branch");
}

// Compilers index nothing else, so other instructions need not look at the mode whenever they run.
void apply_indexing(Instruction& instruction) {
  const Opcode& opcode = *instruction.opcode;
  if (opcode.category != InstructionClass::valu && !opcode.has(kEndsBlock)) return;
  const bool is_move = &opcode == OpcodeTable::instance().find("v_mov_b32") && !instruction.dpp &&
                       !instruction.sources[0].modified && instruction.dest.part == Part::whole;
  instruction.execute = is_move ? execute_indexed_move : refuse_indexing;
}

// The halves of a pair become two instructions, which is faster, unless the second reads what the first writes.
void append(std::vector<Instruction>& instructions, Instruction instruction, u32 wave_size) {
  if (instruction.execute == nullptr) return;
  std::unique_ptr<Instruction> second;
  if (instruction.execute == execute_pair &&
      !registers_used(*instruction.partner, wave_size).registers.intersects(RegisterRange::of(instruction.dest))) {
    second = std::move(instruction.partner);
    second->pc = instruction.pc;
    instruction.execute = best_handler(instruction);
  }
  instructions.push_back(std::move(instruction));
  if (second) instructions.push_back(std::move(*second));
}

std::vector<Stretch> split_into_stretches(const std::vector<Instruction>& instructions, u32 wave_size) {
  std::vector<Stretch> stretches;
  RegisterSet loaded;
  bool ended = true;
  for (const Instruction& instruction : instructions) {
    const RegisterUse use = registers_used(instruction, wave_size);
    if (ended || loaded.intersects(use.registers)) {
      stretches.emplace_back();
      loaded = {};
    }
    stretches.back().use |= use;
    ++stretches.back().count;
    const InstructionClass category = instruction.opcode->category;
    if (instruction.opcode->is_vector_memory() || category == InstructionClass::smem) {
      loaded.add(RegisterRange::of(instruction.dest));
    }
    // Messages load registers, or give them up.
    ended = category == InstructionClass::wait || category == InstructionClass::other;
  }
  return stretches;
}

}  // namespace

CodeRegion::CodeRegion(CodeCache& cache, Mapping mapping, u32 wave_size)
    : cache_(cache), mapping_(std::move(mapping)), wave_size_(wave_size) {}

const Block& CodeRegion::block_at(u64 pc) {
  {
    const std::shared_lock lock(mutex_);
    if (const auto found = blocks_.find(pc); found != blocks_.end()) return *found->second;
  }
  const std::unique_lock lock(mutex_);
  auto found = blocks_.find(pc);
  if (found == blocks_.end()) found = blocks_.emplace(pc, decode_block(pc)).first;
  return *found->second;
}

Disassembly CodeRegion::disassemble(u64 pc) const {
  const u64 offset = pc - mapping_.address;
  return cache_.disassemble({mapping_.host + offset, mapping_.size - offset}, wave_size_);
}

std::unique_ptr<Block> CodeRegion::decode_block(u64 pc) {
  auto block = std::make_unique<Block>();
  block->region = this;
  block->pc = pc;
  for (bool ended = false, indexing = false; !ended && contains(pc) && (block->length < kMaxBlockLength || indexing);) {
    const Disassembly disassembly = disassemble(pc);
    Instruction instruction = decode_or_refuse(disassembly, cache_.generation(), wave_size_);
    if (indexing) apply_indexing(instruction);
    indexing = (indexing || instruction.opcode->has(kStartsIndexing)) && !instruction.opcode->has(kEndsIndexing);
    instruction.pc = pc;
    pc += disassembly.size;
    ended = instruction.opcode->has(kEndsBlock);
    ++block->length;
    ++block->by_class[static_cast<u32>(instruction.opcode->category)];
    append(block->instructions, std::move(instruction), wave_size_);
  }
  block->end_pc = pc;
  block->instructions.shrink_to_fit();
  block->stretches = split_into_stretches(block->instructions, wave_size_);
  return block;
}

std::shared_ptr<CodeRegion> CodeCache::region(const Mapping& mapping, u32 wave_size) {
  const std::scoped_lock lock(regions_mutex_);
  for (const auto& region : regions_) {
    if (region->contains(mapping.address) && region->wave_size() == wave_size) return region;
  }
  return regions_.emplace_back(std::make_shared<CodeRegion>(*this, mapping, wave_size));
}

void CodeCache::invalidate(u64 address, u64 size) {
  const std::scoped_lock lock(regions_mutex_, disassembler_mutex_);
  // LLVM's disassembler keeps some memory for each instruction that it has seen.
  if (std::erase_if(regions_, [&](const auto& region) { return region->overlaps(address, size); }) != 0)
    disassemblers_ = {};
}

Disassembly CodeCache::disassemble(std::span<const std::byte> code, u32 wave_size) {
  const std::scoped_lock lock(disassembler_mutex_);
  std::unique_ptr<Disassembler>& disassembler = disassemblers_[wave_size / 64];
  if (!disassembler) disassembler = std::make_unique<Disassembler>(target_, wave_size);
  return disassembler->first_instruction(code);
}

}  // namespace cuvee::sim::isa
