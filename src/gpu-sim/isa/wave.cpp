#include "gpu-sim/isa/wave.h"

#include <algorithm>
#include <span>

#include "gpu-sim/isa/junk.h"
#include "gpu-sim/isa/wave_fault.h"

namespace cuvee::sim::isa {
namespace {

u32 work_items(const Group& group) { return group.size[0] * group.size[1] * group.size[2]; }

// RDNA4 has them in registers that are otherwise the trap handler's.
void set_architected_ids(Wave& wave) {
  const auto [x, y, z] = wave.group.id;
  const std::array<bool, 3>& wanted = wave.group.launch.wants_workgroup_id;
  const bool has_y_and_z = wanted[1] || wanted[2];
  if (has_y_and_z) wave.sgprs[kFirstTrapTemporary + 7] = pack(y, wanted[2] ? z : 0);
  wave.sgprs[kFirstTrapTemporary + 8] = u32{has_y_and_z} << 30 | wave.index << 25;
  wave.sgprs[kFirstTrapTemporary + 9] = x;
}

void set_sgprs(Wave& wave) {
  const Launch& launch = wave.group.launch;
  std::ranges::copy(launch.user_sgprs, wave.sgprs.begin());
  u32 next = launch.first_system_sgpr;
  if (launch.generation.is_rdna4()) {
    set_architected_ids(wave);
  } else {
    for (u32 axis = 0; axis < 3; ++axis) {
      if (launch.wants_workgroup_id[axis]) wave.sgprs[next++] = wave.group.id[axis];
    }
  }
  if (launch.wants_workgroup_info) {
    const u32 waves = (work_items(wave.group) + wave.size() - 1) / wave.size();
    wave.sgprs[next++] = u32{wave.index == 0} << 31 | wave.index << 20 | waves;
  }
  if (launch.wants_scratch_offset) wave.sgprs[next] = wave.scratch_offset();
}

void set_work_item_ids(Wave& wave, u32 lanes) {
  const Launch& launch = wave.group.launch;
  const std::array<u32, 3>& size = wave.group.size;
  const u32 y_mask = launch.work_item_id_count > 1 ? ~0U : 0, z_mask = launch.work_item_id_count > 2 ? ~0U : 0;
  auto [x, y, z] = wave.work_item(0);
  if (launch.generation.packed_work_item_ids && lanes == kRowLanes && x + lanes <= size[0]) {
    const u32 first = x | (y & y_mask) << 10 | (z & z_mask) << 20;
    Row& ids = *wave.rows(0, 0);
    for (u32 lane = 0; lane < kRowLanes; ++lane) ids[lane] = first + lane;
    return;
  }
  for (u32 lane = 0; lane < lanes; ++lane) {
    Row* rows = wave.rows(lane / kRowLanes, 0);
    const u32 column = lane % kRowLanes;
    if (launch.generation.packed_work_item_ids) {
      rows[0][column] = x | (y & y_mask) << 10 | (z & z_mask) << 20;
    } else {
      rows[0][column] = x;
      if (y_mask != 0) rows[1][column] = y;
      if (z_mask != 0) rows[2][column] = z;
    }
    if (++x < size[0]) continue;
    x = 0;
    if (++y < size[1]) continue;
    y = 0;
    ++z;
  }
}

}  // namespace

void Scratch::allocate(u32 bytes_per_lane, u32 lanes) {
  if (bytes_per_lane == 0) return;
  // An odd number of cache lines, so that the lanes do not compete for one set of the host's cache.
  stride_ = ((bytes_per_lane + 63) / 64 | 1) * 64;
  lanes_ = lanes;
  bytes_ = std::make_unique_for_overwrite<std::byte[]>(std::size_t{stride_} * lanes);
}

void Scratch::fill(u32 bytes) {
  const u32 end = std::min(stride_, (bytes + 255) / 256 * 256);
  for (u32 i = 0; i < lanes_; ++i) fill_with_junk({lane(i) + prepared_, lane(i) + end});
  prepared_ = end;
}

Wave::Wave(Group& group, u32 index)
    : group(group),
      index(index),
      passes(group.launch.wave_size / kRowLanes),
      vgpr_stride(group.launch.agpr_count != 0 ? kFirstAgpr + group.launch.agpr_count : group.launch.vgpr_count),
      agpr_count(group.launch.agpr_count),
      vgprs(passes * vgpr_stride),
      scoreboard(group.launch.generation.is_rdna4()) {
  scratch.allocate(group.launch.scratch_per_lane, size());
}

void Wave::start() {
  const Launch& launch = group.launch;
  const u32 first_item = index * size();
  state = first_item < work_items(group) ? WaveState::running : WaveState::ended;
  if (state == WaveState::ended) return;

  vgpr_count = launch.vgpr_count;
  mode = launch.mode;
  pc = launch.entry;
  block = nullptr;
  flat_scratch = launch.generation.architected_scratch ? scratch_address() : ~u64{0};
  scoreboard.clear();
  scratch.reset();
  has_signalled = false;
  for (u32 pass = 0; pass < passes; ++pass) {
    fill_with_junk(std::as_writable_bytes(std::span(rows(pass, 0), vgpr_count)));
    if (agpr_count != 0) fill_with_junk(std::as_writable_bytes(std::span(rows(pass, kFirstAgpr), agpr_count)));
  }
  fill_with_junk(std::as_writable_bytes(std::span(sgprs)));

  const u32 lanes = std::min(size(), work_items(group) - first_item);
  set_scalar(kExec, ~u64{0} >> (64 - lanes));
  set_scalar(kScc, u64{1});
  set_sgprs(*this);
  set_work_item_ids(*this, lanes);
}

void Wave::check_registers(const RegisterUse& use) const {
  if (use.vgprs > vgpr_count) report_missing_vgpr(use.vgprs - 1);
  if (use.agprs > agpr_count) {
    raise_fault(FaultKind::strictness, "a{} is beyond the {} AGPRs that the wave has", use.agprs - 1, agpr_count);
  }
  if (scoreboard.is_loading(use.registers)) scoreboard.report(use.registers);
}

void Wave::report_missing_vgpr(u64 vgpr) const {
  raise_fault(FaultKind::strictness, "v{} is beyond the {} VGPRs that the wave has", vgpr, vgpr_count);
}

std::array<u32, 3> Wave::work_item(u32 lane) const {
  const u32 item = index * size() + lane;
  return {item % group.size[0], item / group.size[0] % group.size[1], item / group.size[0] / group.size[1]};
}

}  // namespace cuvee::sim::isa
