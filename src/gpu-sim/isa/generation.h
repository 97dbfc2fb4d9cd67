#pragma once

#include "support/gpu_clock.h"

namespace cuvee::sim::isa {

// Where GPU generations differ in more than their instructions' names.
struct Generation {
  explicit Generation(const GpuTarget& target)
      : major(target.major),
        clock_mhz(steady_clock_mhz(target)),
        has_several_dies(target.matrix_unit == MatrixUnit::cdna3_mfma),
        has_agprs(target.family == GpuFamily::cdna),
        unified_vgprs(has_agprs && target.matrix_unit != MatrixUnit::cdna1_mfma),
        architected_scratch(major >= 11 || has_several_dies),
        packed_work_item_ids(major >= 11 || unified_vgprs),
        has_ecc(target.sramecc == GpuMode::on || (target.sramecc == GpuMode::any && has_agprs)) {}

  // Vega and CDNA, against RDNA.
  bool is_gcn() const { return major == 9; }
  bool is_rdna4() const { return major == 12; }

  std::uint32_t major;
  std::uint32_t clock_mhz;  // of s_memrealtime
  bool has_several_dies;
  bool has_agprs;            // accumulation registers
  bool unified_vgprs;        // those follow the others in one file, and are allocated with them
  bool architected_scratch;  // the hardware sets FLAT_SCRATCH, and there is no wave offset register
  bool packed_work_item_ids;
  bool has_ecc;  // unless the target's name says, it is on where the cards ship with it on
};

}  // namespace cuvee::sim::isa
