#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <memory>
#include <vector>

#include "gpu-sim/isa/address_cache.h"
#include "gpu-sim/isa/instruction.h"
#include "gpu-sim/isa/launch.h"
#include "gpu-sim/isa/scoreboard.h"

namespace cuvee::sim::isa {

struct Block;

// A store that its wave had not waited for when it passed the last barrier.
struct UnfinishedStore {
  const std::byte* host;
  u32 wave;
};

// What the waves of a workgroup share.
struct Group {
  const Launch& launch;
  AddressCache memory;
  std::vector<std::byte> lds;  // whole allocation blocks, which may be more than the packet asked for
  std::vector<UnfinishedStore> unfinished_stores;
  std::array<u32, 3> id = {};
  std::array<u32, 3> size = {};  // in work-items; smaller at the edge of the grid
};

// A wave's private memory, lane after lane. It is filled with junk only as far as it is used: stacks are mostly not.
class Scratch {
 public:
  void allocate(u32 bytes_per_lane, u32 lanes);
  void reset() { prepared_ = 0; }

  // Call before touching the first `bytes` of any lane.
  void prepare(u32 bytes) {
    if (bytes > prepared_) fill(bytes);
  }
  std::byte* lane(u32 index) const { return bytes_.get() + std::size_t{index} * stride_; }
  u32 stride() const { return stride_; }

 private:
  void fill(u32 bytes);

  std::unique_ptr<std::byte[]> bytes_;
  u32 stride_ = 0, lanes_ = 0, prepared_ = 0;
};

enum class WaveState { running, sleeping, at_barrier, ended };

struct Wave {
  Wave(Group& group, u32 index);

  // Sets the registers as the kernel descriptor asks, for the group's current workgroup.
  void start();

  u32 size() const { return passes * kRowLanes; }
  Row* rows(u32 pass, u32 index) { return &vgprs[pass * vgpr_stride + index]; }
  Row* rows(u32 pass, const Operand& operand) { return rows(pass, operand.index); }
  u32 exec(u32 pass) const { return sgprs[kExec + pass]; }

  // A lane mask is one SGPR in wave32 and two in wave64.
  u64 mask(u32 index) const { return passes == 1 ? sgprs[index] : join(sgprs[index], sgprs[index + 1]); }

  // A scalar operand. An absent one is zero.
  template <class T>
  T scalar(const Operand& operand) const {
    if (operand.kind != Operand::Kind::sgpr) return static_cast<T>(operand.value);
    if constexpr (sizeof(T) == 8) return static_cast<T>(join(sgprs[operand.index], sgprs[operand.index + 1]));
    return static_cast<T>(sgprs[operand.index]);
  }

  template <class T>
  void set_scalar(u32 index, T value) {
    static_assert(sizeof(T) >= 4);
    std::memcpy(&sgprs[index], &value, sizeof value);
  }

  bool can_use(const RegisterUse& use) const {
    return use.vgprs <= vgpr_count && use.agprs <= agpr_count && !scoreboard.is_loading(use.registers);
  }
  void check_registers(const RegisterUse& use) const;  // raises a fault if it cannot
  [[noreturn]] void report_missing_vgpr(u64 vgpr) const;

  // Where hardware would have this wave's scratch.
  u64 scratch_address() const { return group.launch.info.scratch_address + scratch_offset(); }
  u32 scratch_offset() const { return index * group.launch.info.scratch_bytes_per_wave; }

  // Where the wave has been told that it is.
  u64 scratch_base() const {
    const Generation& generation = group.launch.generation;
    return generation.is_gcn() && !generation.architected_scratch ? mask(kFlatScratch) : flat_scratch;
  }

  // The coordinates within the workgroup.
  std::array<u32, 3> work_item(u32 lane) const;

  Group& group;
  const u32 index;   // in the workgroup
  const u32 passes;  // 1 in wave32, 2 in wave64
  const u32 vgpr_stride;
  u32 vgpr_count = 0;
  const u32 agpr_count;
  WaveState state = WaveState::ended;
  Mode mode;
  u64 pc = 0;                    // while a block runs: of the instruction after it
  const Block* block = nullptr;  // the one running, or else the last one run
  u64 flat_scratch = 0;
  std::vector<Row> vgprs;
  std::array<u32, kScalarSlots> sgprs = {};
  bool has_signalled = false;                       // RDNA4's barrier, and has yet to wait for it
  std::vector<const std::byte*> stores_at_barrier;  // those unfinished when it arrived
  Scoreboard scoreboard;
  Scratch scratch;
};

}  // namespace cuvee::sim::isa
