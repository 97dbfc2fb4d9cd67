#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace cuvee {

// CDNA descends from Vega, and each RDNA from the one before.
enum class GpuFamily { vega, cdna, rdna1, rdna2, rdna3, rdna4 };

// Instructions that sum the products of packed 8-bit or 4-bit integers.
enum class DotProducts { none, same_signs, any_signs };

// Each has its own instructions, or its own layout of their operands.
enum class MatrixUnit { none, rdna3_wmma, rdna4_wmma, cdna1_mfma, cdna2_mfma, cdna3_mfma };

// A mode that the kernel driver chooses. Code for `any` runs under either choice, at some cost.
enum class GpuMode { absent, any, off, on };

// A GPU that cuvee can compile for and simulate. Where a chip lacks a float atomic or a conversion, LLVM knows it and
// falls back by itself, so those are not listed.
struct GpuTarget {
  std::string_view name;       // the processor, and any modes that are known: gfx1100, or gfx90a:sramecc+:xnack-
  std::string_view processor;  // LLVM's name for the chip
  GpuFamily family;
  std::uint32_t major, minor, stepping;
  std::uint32_t wave_size;           // of translated kernels
  std::uint32_t vgprs_per_simd;      // per lane, at that wave size
  std::uint32_t vgpr_granule;        // the unit in which a wave gets them
  std::uint32_t sgprs_per_simd;      // 0 if every wave has all that it can name
  std::uint32_t max_waves_per_simd;  // when registers and LDS allow
  std::uint32_t lds_bytes;           // of a compute unit, and the most that a workgroup can have
  DotProducts dot_products;
  MatrixUnit matrix_unit;
  bool integrated;  // an APU's, with no memory but the host's
  GpuMode xnack;    // whether an access that faults is retried
  GpuMode sramecc;  // whether registers have ECC, with which a 16-bit load clears the other half

  bool is_rdna() const { return family >= GpuFamily::rdna1; }

  // A workgroup runs on four SIMDs: those of a compute unit, or on RDNA of a pair that shares its LDS.
  static constexpr std::uint32_t kSimdsPerProcessor = 4;
  std::uint32_t units_per_processor() const { return is_rdna() ? 2 : 1; }

  // How many waves with this many registers a SIMD holds. Their `size` may be twice the target's.
  std::uint32_t waves_per_simd(std::uint32_t size, std::uint32_t vgprs, std::uint32_t sgprs) const;
};

// One for each chip, with no mode known.
std::span<const GpuTarget> gpu_targets();

// Null if cuvee does not know the GPU. The name may have modes, as ROCr's names of instruction sets do.
const GpuTarget* find_gpu_target(std::string_view name);

// Throws an Error that lists the known GPUs.
const GpuTarget& gpu_target(std::string_view name);

}  // namespace cuvee
