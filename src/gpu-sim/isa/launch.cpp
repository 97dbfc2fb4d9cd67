#include "gpu-sim/isa/launch.h"

#include <llvm/Support/AMDHSAKernelDescriptor.h>

#include <cstring>
#include <utility>

#include "gpu-sim/isa/address_cache.h"
#include "gpu-sim/isa/instruction.h"
#include "gpu-sim/isa/wave_fault.h"

namespace cuvee::sim::isa {
namespace {

using namespace llvm::amdhsa;

constexpr u32 kMaxWorkgroupSize = 1024;

constexpr u32 divide_up(u64 value, u64 unit) { return (value + unit - 1) / unit; }

u32 allocated_vgprs(const Generation& generation, u32 rsrc1, u32 wave_size) {
  const u32 granules = AMDHSA_BITS_GET(rsrc1, COMPUTE_PGM_RSRC1_GRANULATED_WORKITEM_VGPR_COUNT) + 1;
  return granules * (wave_size == 32 || generation.unified_vgprs ? 8 : 4);
}

u32 allocated_sgprs(u32 rsrc1) {
  return (AMDHSA_BITS_GET(rsrc1, COMPUTE_PGM_RSRC1_GRANULATED_WAVEFRONT_SGPR_COUNT) + 1) * 8;
}

void read_modes(Launch& launch, const kernel_descriptor_t& descriptor) {
  const u32 rsrc1 = descriptor.compute_pgm_rsrc1;
  launch.mode.bits = bit_field<u32>(rsrc1, COMPUTE_PGM_RSRC1_FLOAT_ROUND_MODE_32_SHIFT, 8);
  if (!launch.generation.is_rdna4()) {
    if (rsrc1 & COMPUTE_PGM_RSRC1_GFX6_GFX11_ENABLE_DX10_CLAMP) launch.mode.bits |= Mode::kDx10Clamp;
    if (rsrc1 & COMPUTE_PGM_RSRC1_GFX6_GFX11_ENABLE_IEEE_MODE) launch.mode.bits |= Mode::kIeee;
  }
  if (rsrc1 & COMPUTE_PGM_RSRC1_GFX9_PLUS_FP16_OVFL) launch.mode.bits |= Mode::kHalfOverflowClamp;
  constexpr u32 kFirstException = COMPUTE_PGM_RSRC2_ENABLE_EXCEPTION_IEEE_754_FP_INVALID_OPERATION_SHIFT;
  launch.mode.bits |= bit_field<u32>(descriptor.compute_pgm_rsrc2, kFirstException, 7) << 12;
  check_mode(launch.mode);

  launch.spans_two_cus = (rsrc1 & COMPUTE_PGM_RSRC1_GFX10_PLUS_WGP_MODE) != 0;
}

void count_vgprs(Launch& launch, const kernel_descriptor_t& descriptor) {
  const u32 allocated = allocated_vgprs(launch.generation, descriptor.compute_pgm_rsrc1, launch.wave_size);
  launch.vgpr_count = allocated;
  if (launch.generation.has_agprs) launch.agpr_count = allocated;
  if (launch.generation.unified_vgprs) {
    const u32 first_agpr =
        ((AMDHSA_BITS_GET(descriptor.compute_pgm_rsrc3, COMPUTE_PGM_RSRC3_GFX90A_ACCUM_OFFSET)) + 1) * 4;
    launch.vgpr_count = std::min(first_agpr, allocated);
    launch.agpr_count = std::min(allocated - launch.vgpr_count, kFirstAgpr);
  }
}

// The order is AMDGPUUsage's, under "Initial Kernel Execution State".
void lay_out_sgprs(Launch& launch, const kernel_descriptor_t& descriptor) {
  const DispatchInfo& info = launch.info;
  std::vector<u32>& sgprs = launch.user_sgprs;
  const auto add_pair = [&](u32 property, u64 value) {
    if (descriptor.kernel_code_properties & property) sgprs.insert(sgprs.end(), {u32(value), u32(value >> 32)});
  };
  if (descriptor.kernel_code_properties & KERNEL_CODE_PROPERTY_ENABLE_SGPR_PRIVATE_SEGMENT_BUFFER) {
    sgprs.assign(info.scratch_descriptor.begin(), info.scratch_descriptor.end());
    // The command processor sets the resource's index stride to the wave size.
    sgprs[3] = (sgprs[3] & ~(3U << 21)) | (launch.wave_size == 32 ? 2U : 3U) << 21;
  }
  add_pair(KERNEL_CODE_PROPERTY_ENABLE_SGPR_DISPATCH_PTR, info.packet_address);
  add_pair(KERNEL_CODE_PROPERTY_ENABLE_SGPR_QUEUE_PTR, info.queue_address);
  add_pair(KERNEL_CODE_PROPERTY_ENABLE_SGPR_KERNARG_SEGMENT_PTR, info.kernarg_address);
  add_pair(KERNEL_CODE_PROPERTY_ENABLE_SGPR_DISPATCH_ID, info.dispatch_id);
  add_pair(KERNEL_CODE_PROPERTY_ENABLE_SGPR_FLAT_SCRATCH_INIT, info.scratch_address);
  if (descriptor.kernel_code_properties & KERNEL_CODE_PROPERTY_ENABLE_SGPR_PRIVATE_SEGMENT_SIZE) {
    sgprs.push_back(divide_up(info.private_segment_size, 4) * 4);
  }

  const u32 rsrc2 = descriptor.compute_pgm_rsrc2;
  launch.first_system_sgpr = AMDHSA_BITS_GET(rsrc2, COMPUTE_PGM_RSRC2_GFX6_GFX120_USER_SGPR_COUNT);
  if (sgprs.size() > launch.first_system_sgpr) {
    raise_fault(FaultKind::strictness, "its descriptor enables {} user SGPRs but counts {}", sgprs.size(),
                launch.first_system_sgpr);
  }
  for (u32 axis = 0; axis < 3; ++axis) {
    launch.wants_workgroup_id[axis] = bit(rsrc2, COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_ID_X_SHIFT + axis);
  }
  launch.wants_workgroup_info = (rsrc2 & COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_INFO) != 0;
  const bool has_scratch = (rsrc2 & COMPUTE_PGM_RSRC2_ENABLE_PRIVATE_SEGMENT) != 0;
  launch.wants_scratch_offset = has_scratch && !launch.generation.architected_scratch;
  launch.scratch_per_lane = has_scratch ? divide_up(info.private_segment_size, 4) * 4 : 0;
  launch.work_item_id_count = std::min(3U, (AMDHSA_BITS_GET(rsrc2, COMPUTE_PGM_RSRC2_ENABLE_VGPR_WORKITEM_ID)) + 1U);
}

void check_segments(const Launch& launch, const GpuTarget& target, const kernel_descriptor_t& descriptor) {
  const DispatchInfo& info = launch.info;
  if (info.group_segment_size < descriptor.group_segment_fixed_size || info.group_segment_size > target.lds_bytes) {
    raise_fault(FaultKind::strictness, "the packet gives it {} bytes of LDS; it needs {}, and can have {}",
                info.group_segment_size, descriptor.group_segment_fixed_size, target.lds_bytes);
  }
  if (info.private_segment_size < descriptor.private_segment_fixed_size) {
    raise_fault(FaultKind::strictness, "the packet gives it {} bytes of scratch per lane; it needs {}",
                info.private_segment_size, descriptor.private_segment_fixed_size);
  }
  if (u64{launch.scratch_per_lane} * launch.wave_size > info.scratch_bytes_per_wave) {
    raise_fault(FaultKind::strictness, "the queue has {} bytes of scratch per wave, too few for {} per lane",
                info.scratch_bytes_per_wave, launch.scratch_per_lane);
  }
  if (launch.entry % 256 != 0) {
    raise_fault(FaultKind::strictness, "its code at {:#x} is not aligned to 256 bytes", launch.entry);
  }
}

void size_workgroups(Launch& launch, const GpuTarget& target, u32 waves_per_simd) {
  const auto& size = launch.info.workgroup_size;
  const u64 work_items = u64{size[0]} * size[1] * size[2];
  if (work_items == 0 || work_items > kMaxWorkgroupSize) {
    raise_fault(FaultKind::strictness, "a workgroup cannot have {} x {} x {} work-items", size[0], size[1], size[2]);
  }
  launch.max_waves = divide_up(work_items, launch.wave_size);
  const u32 simds = GpuTarget::kSimdsPerProcessor / (launch.spans_two_cus ? 1 : target.units_per_processor());
  if (launch.vgpr_count > kFirstAgpr || launch.max_waves > simds * waves_per_simd) {
    raise_fault(FaultKind::strictness, "a workgroup of {} waves with {} VGPRs each does not fit in the register file",
                launch.max_waves, launch.vgpr_count);
  }
  for (u32 axis = 0; axis < 3; ++axis) launch.workgroups[axis] = divide_up(launch.info.grid_size[axis], size[axis]);
}

}  // namespace

Launch::Launch(const GpuTarget& target, const GpuMemory& memory, DispatchInfo dispatch)
    : info(std::move(dispatch)), generation(target) {
  try {
    std::array<std::byte, sizeof(kernel_descriptor_t)> bytes;
    AddressCache(memory).read(info.descriptor_address, bytes);
    const auto descriptor = std::bit_cast<kernel_descriptor_t>(bytes);
    wave_size = descriptor_wave_size(bytes);
    entry = info.descriptor_address + descriptor.kernel_code_entry_byte_offset;
    read_modes(*this, descriptor);
    count_vgprs(*this, descriptor);
    lay_out_sgprs(*this, descriptor);
    check_segments(*this, target, descriptor);
    size_workgroups(*this, target, descriptor_waves_per_simd(target, bytes));
  } catch (WaveFault& raised) {
    fault = std::move(raised.fault);
    fault->message = cuvee::format("kernel {} cannot start: {}", info.kernel_name, fault->message);
  }
}

void check_mode(Mode mode) {
  if (mode.has(Mode::kHalfOverflowClamp | Mode::kExceptionTraps)) {
    raise_fault(FaultKind::illegal_instruction,
                "the simulator has neither FP16_OVFL nor arithmetic traps (MODE is {:#x})", mode.bits);
  }
}

}  // namespace cuvee::sim::isa

std::uint32_t cuvee::sim::descriptor_wave_size(std::span<const std::byte, 64> descriptor) {
  using namespace llvm::amdhsa;
  std::uint16_t properties = 0;
  std::memcpy(&properties, &descriptor[KERNEL_CODE_PROPERTIES_OFFSET], sizeof properties);
  return (properties & KERNEL_CODE_PROPERTY_ENABLE_WAVEFRONT_SIZE32) != 0 ? 32 : 64;
}

std::uint32_t cuvee::sim::descriptor_waves_per_simd(const GpuTarget& target,
                                                    std::span<const std::byte, 64> descriptor) {
  std::uint32_t rsrc1 = 0;
  std::memcpy(&rsrc1, &descriptor[llvm::amdhsa::COMPUTE_PGM_RSRC1_OFFSET], sizeof rsrc1);
  const std::uint32_t wave_size = descriptor_wave_size(descriptor);
  return target.waves_per_simd(wave_size, isa::allocated_vgprs(isa::Generation(target), rsrc1, wave_size),
                               isa::allocated_sgprs(rsrc1));
}
