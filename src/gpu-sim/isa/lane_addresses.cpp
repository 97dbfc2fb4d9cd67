#include "gpu-sim/isa/lane_addresses.h"

#include <algorithm>

#include "gpu-sim/isa/lanes.h"
#include "gpu-sim/isa/wave_fault.h"

namespace cuvee::sim::isa {
namespace {

using Kind = MemoryOperation::Kind;

// Lanes whose `bytes` at `offsets` do not fit in `limit`.
u32 lanes_beyond(const Row& offsets, u32 bytes, u32 limit) {
  return bytes > limit ? kAllLanes : lanes_where([&](u32 lane) { return offsets[lane] > limit - bytes; });
}

// Sets the given lanes, and may set others unless they are in `keep`.
template <class Function>
void set_lanes(std::array<std::uintptr_t, kRowLanes>& host, u32 lanes, u32 keep, Function address_of) {
  if ((keep & ~lanes) == 0) {
#pragma omp simd
    for (u32 lane = 0; lane < kRowLanes; ++lane) host[lane] = address_of(lane);
  } else {
    for (; lanes != 0; lanes &= lanes - 1) host[std::countr_zero(lanes)] = address_of(std::countr_zero(lanes));
  }
}

// Hardware would drop it, or do it in a cache that nobody else sees.
void check_bus_has_atomic(const Mapping& mapping, const MemoryOperation& operation, u64 address) {
  if (mapping.atomics == Atomics::all || (mapping.atomics == Atomics::of_pcie && operation.crosses_pcie)) return;
  raise_fault(FaultKind::strictness, "address {:#x} is across PCIe, which has {}", address,
              mapping.atomics == Atomics::none ? "no atomics here" : "only integer add, swap and compare-and-swap");
}

struct BufferResource {
  BufferResource(const u32* words, const Generation& generation)
      : base(bit_field(join(words[0], words[1]), 0, 48)),
        stride(bit_field(words[1], 16, 14)),
        records(words[2]),
        index_stride(8 << bit_field(words[3], 21, 2)),
        range_check(!generation.is_gcn() ? bit_field(words[3], 28, 2)
                    : stride == 0        ? 3
                                         : 1),
        swizzled(generation.major >= 11 ? words[1] >> 30 != 0 : bit(words[1], 31)),
        adds_lane(bit(words[3], 23)),
        bound(bit_field(words[3], 12, 7) != 0 || adds_lane) {}

  // Each dword is checked on its own.
  u32 bytes_in_range(u32 index, u32 offset, u32 scalar_offset, u32 bytes) const {
    if (records == 0 || (range_check < 2 && index >= records)) return 0;
    if (range_check == 1 || range_check == 2) return bytes;
    const i64 room = (range_check == 0 ? i64{stride} : i64{records} - scalar_offset) - offset;
    return room >= bytes ? bytes : std::max<i64>(room, 0) / 4 * 4;
  }

  u64 base;
  u32 stride, records, index_stride, range_check;
  bool swizzled, adds_lane, bound;
};

}  // namespace

LaneAddresses::LaneAddresses(Wave& wave, const Instruction& instruction, u32 pass, u32 which)
    : wave_(wave),
      instruction_(instruction),
      operation_(instruction.opcode->memory),
      pass_(pass),
      lanes_(wave.exec(pass)) {
  const u32 immediate = instruction.immediates[which];
  switch (operation_.space) {
    case Space::lds: to_lds(offsets(immediate), lanes_); break;
    case Space::scratch:
      check_flat_scratch();
      to_scratch(offsets(immediate + wave.scalar<u32>(instruction.sources[kScalarBase])), lanes_);
      break;
    case Space::buffer: resolve_buffer(); break;
    default: resolve_global_or_flat(); break;
  }
  if (operation_.kind == Kind::atomic) check_alignment();
  if (!wave.group.unfinished_stores.empty() && operation_.kind != Kind::store) check_unfinished_stores();
}

Row LaneAddresses::offsets(u32 added) const {
  Row sums;
  broadcast(sums, added);
  if (!instruction_.sources[kAddress].present()) return sums;
  const Row& vector = *rows(kAddress);
  for (u32 lane = 0; lane < kRowLanes; ++lane) sums[lane] += vector[lane];
  return sums;
}

void LaneAddresses::resolve_global_or_flat() {
  const Row* address = rows(kAddress);
  const Operand& scalar_base = instruction_.sources[kScalarBase];
  const u64 base = wave_.scalar<u64>(scalar_base) + instruction_.immediates[0];
  if (scalar_base.present()) {
    for (u32 lane = 0; lane < kRowLanes; ++lane) global_[lane] = base + address[0][lane];
  } else {
    for (u32 lane = 0; lane < kRowLanes; ++lane) global_[lane] = base + join(address[0][lane], address[1][lane]);
  }
  if (operation_.space == Space::global) return to_global(lanes_);

  // The aperture is chosen before the offset is added.
  const u32 lds = lanes_ & lanes_where([&](u32 lane) { return address[1][lane] == kLdsAperture >> 32; });
  const u32 scratch = lanes_ & lanes_where([&](u32 lane) { return address[1][lane] == kScratchAperture >> 32; });
  if (lds != 0) to_lds(offsets(instruction_.immediates[0]), lds);
  if (scratch != 0) {
    check_flat_scratch();
    if (operation_.kind == Kind::atomic && operation_.bytes == 8) {
      fail_lane(std::countr_zero(scratch), FaultKind::strictness, 0, "hardware drops a 64-bit atomic on scratch");
    }
    to_scratch(offsets(instruction_.immediates[0]), scratch);
  }
  to_global(lanes_ & ~lds & ~scratch);
}

void LaneAddresses::resolve_buffer() {
  const BufferResource buffer(&wave_.sgprs[instruction_.sources[kScalarBase].index], wave_.group.launch.generation);
  const u32 scalar_offset = wave_.scalar<u32>(instruction_.sources[kScalarOffset]);
  if (!buffer.bound) {
    raise_fault(FaultKind::strictness,
                "the buffer resource is empty, as that of scratch is if the packet asks for none");
  }
  if (buffer.swizzled) {
    // Scratch has one dword of each lane in turn. The scalar offset is not swizzled, so it counts for the whole wave.
    if (!buffer.adds_lane || instruction_.has_index || buffer.index_stride != wave_.size()) {
      raise_fault(FaultKind::illegal_instruction, "the simulator has swizzled buffers only in the layout of scratch");
    }
    const u64 wave_offset = buffer.base + scalar_offset - wave_.scratch_address();
    if (wave_offset % (4 * wave_.size()) != 0 || wave_offset > wave_.group.launch.info.scratch_bytes_per_wave) {
      fail_lane(std::countr_zero(lanes_), FaultKind::aperture, buffer.base + scalar_offset,
                cuvee::format("scratch address {:#x} is not this wave's", buffer.base + scalar_offset));
    }
    return to_scratch(offsets(instruction_.immediates[0] + wave_offset / wave_.size()), lanes_);
  }

  const Row* address = rows(kAddress);
  u32 whole = 0;
  for (u32 rest = lanes_; rest != 0; rest &= rest - 1) {
    const u32 lane = std::countr_zero(rest);
    const u32 index =
        (instruction_.has_index ? address[0][lane] : 0) + (buffer.adds_lane ? pass_ * kRowLanes + lane : 0);
    const u32 offset =
        instruction_.immediates[0] + (instruction_.has_offset ? address[instruction_.has_index][lane] : 0);
    global_[lane] = buffer.base + scalar_offset + u64{index} * buffer.stride + offset;
    const u32 in_range = buffer.bytes_in_range(index, offset, scalar_offset, operation_.bytes);
    if (in_range == operation_.bytes) {
      whole |= 1U << lane;
    } else {
      stage(lane, operation_.kind == Kind::atomic ? 0 : in_range);
    }
  }
  to_global(whole);
}

void LaneAddresses::to_global(u32 lanes) {
  u32 first = 0;
  try {
    while (lanes != 0) {
      first = std::countr_zero(lanes);
      const Mapping& mapping = wave_.group.memory.find(global_[first], permission());
      if (operation_.kind == Kind::atomic) check_bus_has_atomic(mapping, operation_, global_[first]);
      const u64 start = mapping.address, to_host = reinterpret_cast<std::uintptr_t>(mapping.host) - start;
      const u64 starts = mapping.size - std::min<u64>(mapping.size, operation_.bytes - 1);
      const u32 inside = lanes & lanes_where([&](u32 lane) { return global_[lane] - start < starts; });
      set_lanes(host_, inside, lanes_ & ~lanes, [&](u32 lane) { return global_[lane] + to_host; });
      if (!bit(inside, first)) stage(first, operation_.bytes);
      lanes &= ~inside & ~(1U << first);
    }
  } catch (WaveFault& raised) {
    raised.lane = pass_ * kRowLanes + first;
    throw;
  }
}

// Hardware would read zero and drop writes. A load may go on into the unused end of the allocation, because the
// compiler widens loads.
void LaneAddresses::to_lds(const Row& offsets, u32 lanes) {
  const u32 size = wave_.group.launch.info.group_segment_size;
  const u32 limit = operation_.kind == Kind::load ? wave_.group.lds.size() : size;
  if (const u32 beyond = lanes & lanes_beyond(offsets, operation_.bytes, limit)) {
    const u32 lane = std::countr_zero(beyond);
    fail_lane(lane, FaultKind::aperture, kLdsAperture + offsets[lane],
              cuvee::format("LDS offset {} is out of range: the workgroup has {} bytes", offsets[lane], size));
  }
  const auto base = reinterpret_cast<std::uintptr_t>(wave_.group.lds.data());
  set_lanes(host_, lanes, 0, [&](u32 lane) { return base + offsets[lane]; });
  lds_lanes_ = lanes;
}

void LaneAddresses::to_scratch(const Row& offsets, u32 lanes) {
  const u32 size = wave_.group.launch.scratch_per_lane;
  if (const u32 beyond = lanes & lanes_beyond(offsets, operation_.bytes, size)) {
    const u32 lane = std::countr_zero(beyond);
    fail_lane(lane, FaultKind::aperture, kScratchAperture + offsets[lane],
              cuvee::format("scratch offset {} is out of range: each work-item has {} bytes", offsets[lane], size));
  }
  u32 highest = 0;
#pragma omp simd reduction(max : highest)
  for (u32 lane = 0; lane < kRowLanes; ++lane) highest = std::max(highest, offsets[lane] & -(lanes >> lane & 1));
  wave_.scratch.prepare(highest + operation_.bytes);

  const auto base = reinterpret_cast<std::uintptr_t>(wave_.scratch.lane(pass_ * kRowLanes));
  const u32 stride = wave_.scratch.stride();
  set_lanes(host_, lanes, lds_lanes_, [&](u32 lane) { return base + u64{lane} * stride + offsets[lane]; });
  scratch_lanes_ = lanes;
}

void LaneAddresses::stage(u32 lane, u32 bytes_in_range) {
  staging_[lane] = {};
  for (u32 i = 0; i < bytes_in_range; ++i) {
    const Mapping& mapping = wave_.group.memory.find(global_[lane] + i, permission());
    staging_[lane][i] = mapping.host[global_[lane] + i - mapping.address];
  }
  staged_bytes_[lane] = bytes_in_range;
  staged_lanes_ |= 1U << lane;
  host_[lane] = reinterpret_cast<std::uintptr_t>(staging_[lane].data());
}

void LaneAddresses::commit() {
  for (u32 rest = staged_lanes_; rest != 0; rest &= rest - 1) {
    const u32 lane = std::countr_zero(rest);
    wave_.group.memory.write(global_[lane], {staging_[lane].data(), staged_bytes_[lane]});
  }
}

const std::byte* LaneAddresses::global_sample() const {
  const u32 global = lanes_ & ~lds_lanes_ & ~scratch_lanes_ & ~staged_lanes_;
  return global == 0 ? nullptr : host(std::countr_zero(global));
}

void LaneAddresses::check_flat_scratch() const {
  if (wave_.scratch_base() == wave_.scratch_address()) return;
  raise_fault(FaultKind::strictness, "FLAT_SCRATCH has not been set to this wave's scratch");
}

void LaneAddresses::check_alignment() const {
  for_each_lane([&](u32 lane, const std::byte*) {
    if (host_[lane] % operation_.bytes == 0 && !(bit(staged_lanes_, lane) && staged_bytes_[lane] != 0)) return;
    const u64 address = bit(lds_lanes_, lane)       ? kLdsAperture + (host(lane) - wave_.group.lds.data())
                        : bit(scratch_lanes_, lane) ? kScratchAperture
                                                    : global_[lane];
    fail_lane(lane, FaultKind::aperture, address, cuvee::format("an atomic's address {:#x} is not aligned", address));
  });
}

void LaneAddresses::check_unfinished_stores() const {
  for (const UnfinishedStore& store : wave_.group.unfinished_stores) {
    if (store.wave == wave_.index) continue;
    const auto stored = reinterpret_cast<std::uintptr_t>(store.host);
    const u32 readers = lanes_ & lanes_where([&](u32 lane) { return stored - host_[lane] < operation_.bytes; });
    if (readers == 0) continue;
    fail_lane(std::countr_zero(readers), FaultKind::strictness, 0,
              cuvee::format("it reads what wave {} stored and did not wait for ({}) before the barrier", store.wave,
                            wave_.group.launch.generation.is_rdna4() ? "s_wait_storecnt" : "s_waitcnt_vscnt"));
  }
}

void LaneAddresses::fail_lane(u32 lane, FaultKind kind, u64 address, const std::string& message) const {
  throw WaveFault{{.kind = kind, .message = message, .address = address, .write = operation_.kind != Kind::load},
                  pass_ * kRowLanes + lane};
}

}  // namespace cuvee::sim::isa
