#pragma once

#include <array>
#include <bit>
#include <cstddef>

#include "gpu-sim/isa/opcode.h"
#include "gpu-sim/isa/wave.h"

namespace cuvee::sim::isa {

// Where on the host each lane of one pass of a memory instruction goes, whatever its addressing mode and address
// space. Constructing it makes every check, and raises the faults.
class LaneAddresses {
 public:
  // `which` chooses between the addresses of a DS instruction that has two.
  LaneAddresses(Wave& wave, const Instruction& instruction, u32 pass, u32 which = 0);

  // Call after writing through `host`.
  void commit();

  template <class Function>
  void for_each_lane(Function function) const {
    if (lanes_ == kAllLanes) {
#pragma GCC unroll 4
      for (u32 lane = 0; lane < kRowLanes; ++lane) function(lane, host(lane));
    } else {
      for (u32 rest = lanes_; rest != 0; rest &= rest - 1)
        function(std::countr_zero(rest), host(std::countr_zero(rest)));
    }
  }

  bool has_all_lanes() const { return lanes_ == kAllLanes; }
  std::byte* host(u32 lane) const { return reinterpret_cast<std::byte*>(host_[lane]); }

  u32 lds_lanes() const { return lds_lanes_; }
  u32 scratch_lanes() const { return scratch_lanes_; }

  // The first lane that goes to memory which other waves can see, or null.
  const std::byte* global_sample() const;

 private:
  using Addresses = std::array<u64, kRowLanes>;

  const Row* rows(MemorySource source) const { return wave_.rows(pass_, instruction_.sources[source]); }
  Permission permission() const {
    return operation_.kind == MemoryOperation::Kind::load ? Permission::read : Permission::write;
  }
  Row offsets(u32 added) const;

  void resolve_global_or_flat();
  void resolve_buffer();
  void to_global(u32 lanes);
  void to_lds(const Row& offsets, u32 lanes);
  void to_scratch(const Row& offsets, u32 lanes);
  void stage(u32 lane, u32 bytes_in_range);
  void check_flat_scratch() const;
  void check_alignment() const;
  void check_unfinished_stores() const;
  [[noreturn]] void fail_lane(u32 lane, FaultKind kind, u64 address, const std::string& message) const;

  Wave& wave_;
  const Instruction& instruction_;
  const MemoryOperation& operation_;
  const u32 pass_;
  const u32 lanes_;
  u32 lds_lanes_ = 0;
  u32 scratch_lanes_ = 0;
  alignas(32) Addresses global_;
  alignas(32) std::array<std::uintptr_t, kRowLanes> host_;

  // A lane that crosses from one mapping to the next, or past the end of a buffer, goes through a copy.
  u32 staged_lanes_ = 0;
  std::array<u8, kRowLanes> staged_bytes_;
  alignas(16) std::array<std::array<std::byte, 16>, kRowLanes> staging_;
};

}  // namespace cuvee::sim::isa
