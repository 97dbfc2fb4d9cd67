#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/kernel_layout.h"
#include "support/launch_facts.h"

namespace cuvee::jit {

struct Parameter {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;

  bool operator==(const Parameter&) const = default;
};

// Zero stands for a bound that the kernel does not state.
struct KernelDescription {
  std::string name;
  std::vector<Parameter> parameters;
  std::uint32_t max_threads = 0;                  // .maxntid, multiplied out
  std::array<std::uint32_t, 3> required_block{};  // .reqntid
  std::uint32_t min_blocks = 0;                   // .minnctapersm
  std::uint32_t max_registers = 0;                // .maxnreg
  std::uint32_t ptx_size = 0;                     // in bytes, with the functions that it calls; only with .maxntid

  bool has_bounds() const { return max_threads != 0 || required_block[0] != 0; }

  // In a block that it can be launched with.
  std::uint32_t most_threads() const;
};

// What a kernel's text shows, which takes far less time to find out than to compile it.
struct KernelSurvey {
  std::uint64_t most_static_shared = 0;  // its machine code has no more, whatever the launch
  bool has_rows = false;                 // it reads %tid.y or %tid.z
  std::uint64_t instructions = 0;        // with those of the functions that it reaches
};

// A guess at the facts of a kernel's first launch, with `threads` in a block unless that is zero.
LaunchFacts likely_facts(const KernelDescription& kernel, const KernelSurvey& survey, std::uint32_t threads = 0);

// Kernels of one module that a program may soon launch, the likeliest first.
struct LikelyKernels {
  std::vector<const KernelDescription*> kernels;
  BlockSize block{};  // that the program chose freely for another of them, or zeros
};

// Store the low `size` bytes of (the address of `variable` + `addend`) >> `shift` at `offset`.
struct Relocation {
  std::uint64_t offset = 0;
  std::string variable;  // one of the same module
  std::int64_t addend = 0;
  std::uint8_t size = 8;
  std::uint8_t shift = 0;

  bool operator==(const Relocation&) const = default;
};

// The last two are texture and surface references, which each hold an abi::Image.
enum class VariableSpace : std::uint8_t { global, constant, texture, surface };

// libcuda allocates a PTX module's variables. A code object holds its own, so it has no initial bytes or relocations
// here, and the HSA loader gives their addresses.
struct VariableDescription {
  std::string name;
  VariableSpace space = VariableSpace::global;
  std::uint64_t size = 0;
  std::uint32_t alignment = 1;
  bool managed = false;
  std::string initial_bytes;  // at most `size`; the rest is zero
  std::vector<Relocation> relocations;
};

// What a module holds, whatever the GPU.
struct ModuleDescription {
  std::uint32_t ptx_version = 0;           // .version, as major * 10 + minor; 0 for a code object
  std::uint32_t ptx_target = 0;            // 86 for sm_86, which is CU_FUNC_ATTRIBUTE_PTX_VERSION; 0 for a code object
  std::vector<KernelDescription> kernels;  // sorted by name
  std::vector<VariableDescription> variables;  // sorted by name

  // Null if there is none.
  const KernelDescription* find_kernel(std::string_view name) const;
  const VariableDescription* find_variable(std::string_view name) const;
};

// One kernel, ready to load.
struct CompiledKernel {
  // Empty if the image is itself a code object: load that once, for all its kernels and variables.
  std::string code_object;
  KernelLayout layout;
  std::vector<std::string> variables;  // the module's variables that must be defined before the code object is loaded
  // The offsets, among the parameters, of the pointers that LaunchFacts::atomics_stay_on_gpu vouches for.
  std::vector<std::uint32_t> atomic_pointers;
};

}  // namespace cuvee::jit
