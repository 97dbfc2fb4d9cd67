#pragma once

#include <array>
#include <optional>
#include <vector>

#include "gpu-sim/isa/basics.h"
#include "gpu-sim/isa/generation.h"
#include "gpu-sim/isa/interpreter.h"

namespace cuvee::sim::isa {

// A dispatch packet and its kernel descriptor, checked and worked out to what each wave starts with.
struct Launch {
  Launch(const GpuTarget& target, const GpuMemory& memory, DispatchInfo dispatch);

  DispatchInfo info;
  Generation generation;
  std::optional<Fault> fault;  // if it cannot start; then only the members up to here and the next two are valid
  std::array<u32, 3> workgroups = {1, 1, 1};
  u32 wave_size = 32;

  u64 entry = 0;
  Mode mode;
  u32 vgpr_count = 0;
  u32 agpr_count = 0;
  u32 max_waves = 0;           // in a workgroup
  u32 scratch_per_lane = 0;    // in bytes
  bool spans_two_cus = false;  // WGP mode
  std::vector<u32> user_sgprs;
  u32 first_system_sgpr = 0;
  std::array<bool, 3> wants_workgroup_id = {};
  bool wants_workgroup_info = false;
  bool wants_scratch_offset = false;
  u32 work_item_id_count = 1;
};

// Raises a fault if the simulator does not model something that the mode turns on.
void check_mode(Mode mode);

}  // namespace cuvee::sim::isa
