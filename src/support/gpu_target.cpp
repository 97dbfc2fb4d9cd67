#include "support/gpu_target.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "support/error.h"
#include "support/nearest.h"

namespace cuvee {
namespace {

// What sets a chip apart from the plainest of its family.
enum Trait : unsigned {
  kIntegrated = 1 << 0,
  kMoreVgprs = 1 << 1,  // half as many again on RDNA; on CDNA, one file with the accumulation registers
  kDotProducts = 1 << 2,
  kSramEcc = 1 << 3,
  kMoreLds = 1 << 4,
};

constexpr std::uint32_t hex_digit(char digit) { return digit <= '9' ? digit - '0' : digit - 'a' + 10; }

// The figures are those of LLVM's AMDGPUBaseInfo.cpp.
constexpr GpuTarget chip(std::string_view name, GpuFamily family, unsigned traits = 0,
                         MatrixUnit matrix_unit = MatrixUnit::none) {
  using enum GpuFamily;
  const bool rdna = family >= rdna1, more_vgprs = (traits & kMoreVgprs) != 0;
  const std::uint32_t vgprs = rdna ? (more_vgprs ? 1536 : 1024) : (more_vgprs ? 512 : 256);
  const bool has_dots = (traits & kDotProducts) != 0 || family == cdna || family == rdna2;
  return {
      .name = name,
      .processor = name,
      .family = family,
      .major = rdna ? 10 + hex_digit(name[4]) : 9,
      .minor = hex_digit(name[name.size() - 2]),
      .stepping = hex_digit(name.back()),
      .wave_size = rdna ? 32U : 64U,
      .vgprs_per_simd = vgprs,
      .vgpr_granule = family == rdna1 ? 8 : vgprs / 64,
      .sgprs_per_simd = rdna ? 0U : 800U,
      .max_waves_per_simd = rdna ? (family == rdna1 ? 20U : 16U) : (more_vgprs ? 8U : 10U),
      .lds_bytes = ((traits & kMoreLds) != 0 ? 160U : 64U) << 10,
      .dot_products = family >= rdna3 ? DotProducts::any_signs
                      : has_dots      ? DotProducts::same_signs
                                      : DotProducts::none,
      .matrix_unit = matrix_unit,
      .integrated = (traits & kIntegrated) != 0,
      .xnack = family <= rdna1 ? GpuMode::any : GpuMode::absent,
      .sramecc = family == cdna || (traits & kSramEcc) != 0 ? GpuMode::any : GpuMode::absent,
  };
}

constexpr GpuTarget kTargets[] = {
    chip("gfx900", GpuFamily::vega),
    chip("gfx902", GpuFamily::vega, kIntegrated),
    chip("gfx906", GpuFamily::vega, kDotProducts | kSramEcc),
    chip("gfx909", GpuFamily::vega, kIntegrated),
    chip("gfx90c", GpuFamily::vega, kIntegrated),
    chip("gfx908", GpuFamily::cdna, 0, MatrixUnit::cdna1_mfma),
    chip("gfx90a", GpuFamily::cdna, kMoreVgprs, MatrixUnit::cdna2_mfma),
    chip("gfx942", GpuFamily::cdna, kMoreVgprs, MatrixUnit::cdna3_mfma),
    chip("gfx950", GpuFamily::cdna, kMoreVgprs | kMoreLds, MatrixUnit::cdna3_mfma),
    chip("gfx1010", GpuFamily::rdna1),
    chip("gfx1011", GpuFamily::rdna1, kDotProducts),
    chip("gfx1012", GpuFamily::rdna1, kDotProducts),
    chip("gfx1030", GpuFamily::rdna2),
    chip("gfx1031", GpuFamily::rdna2),
    chip("gfx1032", GpuFamily::rdna2),
    chip("gfx1033", GpuFamily::rdna2, kIntegrated),
    chip("gfx1034", GpuFamily::rdna2),
    chip("gfx1035", GpuFamily::rdna2, kIntegrated),
    chip("gfx1036", GpuFamily::rdna2, kIntegrated),
    chip("gfx1100", GpuFamily::rdna3, kMoreVgprs, MatrixUnit::rdna3_wmma),
    chip("gfx1101", GpuFamily::rdna3, kMoreVgprs, MatrixUnit::rdna3_wmma),
    chip("gfx1102", GpuFamily::rdna3, 0, MatrixUnit::rdna3_wmma),
    chip("gfx1103", GpuFamily::rdna3, kIntegrated, MatrixUnit::rdna3_wmma),
    chip("gfx1150", GpuFamily::rdna3, kIntegrated, MatrixUnit::rdna3_wmma),
    chip("gfx1151", GpuFamily::rdna3, kIntegrated | kMoreVgprs, MatrixUnit::rdna3_wmma),
    chip("gfx1152", GpuFamily::rdna3, kIntegrated, MatrixUnit::rdna3_wmma),
    chip("gfx1200", GpuFamily::rdna4, kMoreVgprs, MatrixUnit::rdna4_wmma),
    chip("gfx1201", GpuFamily::rdna4, kMoreVgprs, MatrixUnit::rdna4_wmma),
};

// Takes `:xnack+` or the like from the start of `text`, if the chip has that mode.
void take_mode(std::string_view& text, std::string_view prefix, GpuMode& mode) {
  if (mode == GpuMode::absent || !text.starts_with(prefix)) return;
  const std::string_view sign = text.substr(prefix.size(), 1);
  if (sign != "+" && sign != "-") return;
  mode = sign == "+" ? GpuMode::on : GpuMode::off;
  text.remove_prefix(prefix.size() + 1);
}

const GpuTarget* with_modes(GpuTarget target, std::string_view name) {
  std::string_view modes = name.substr(target.processor.size());
  take_mode(modes, ":sramecc", target.sramecc);
  take_mode(modes, ":xnack", target.xnack);
  if (!modes.empty()) return nullptr;

  // Never destroyed: other threads may still use a target while the process exits.
  static auto* const known = new std::map<std::string, GpuTarget, std::less<>>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = known->try_emplace(std::string(name), target);
  if (is_new) entry->second.name = entry->first;
  return &entry->second;
}

}  // namespace

std::uint32_t GpuTarget::waves_per_simd(std::uint32_t size, std::uint32_t vgprs, std::uint32_t sgprs) const {
  // The trap handler that ROCr installs takes one more granule of scalar registers.
  constexpr std::uint32_t kSgprGranule = 16;
  const auto granules = [](std::uint32_t count, std::uint32_t granule) {
    return (std::max(count, 1U) - 1) / granule + 1;
  };
  const std::uint32_t rows = vgprs * std::max(size / wave_size, 1U);
  const std::uint32_t waves =
      std::min(max_waves_per_simd, vgprs_per_simd / vgpr_granule / granules(rows, vgpr_granule));
  if (sgprs_per_simd == 0) return waves;
  return std::min(waves, sgprs_per_simd / kSgprGranule / (granules(sgprs, kSgprGranule) + 1));
}

std::span<const GpuTarget> gpu_targets() { return kTargets; }

const GpuTarget* find_gpu_target(std::string_view name) {
  const auto* found = std::ranges::find(kTargets, name.substr(0, name.find(':')), &GpuTarget::processor);
  if (found == std::end(kTargets)) return nullptr;
  return name == found->name ? found : with_modes(*found, name);
}

const GpuTarget& gpu_target(std::string_view name) {
  if (const GpuTarget* target = find_gpu_target(name)) return *target;
  if (const GpuTarget* chip = find_gpu_target(name.substr(0, name.find(':')))) {
    const std::string modes = std::string(chip->sramecc != GpuMode::absent ? ":sramecc+" : "") +
                              (chip->xnack != GpuMode::absent ? ":xnack-" : "");
    fail(ErrorKind::invalid_argument, "'{}' has modes that {} does not take. Write it like {}{}.", name, chip->name,
         chip->name, modes);
  }
  std::string known;
  std::vector<std::string> names;
  for (const GpuTarget& target : kTargets)
    known.append(known.empty() ? "" : ", ").append(names.emplace_back(target.name));
  fail(ErrorKind::invalid_argument, "'{}' is not a GPU that cuvee knows.{} It knows {}.", name,
       did_you_mean(name, names, "gfx"), known);
}

}  // namespace cuvee
