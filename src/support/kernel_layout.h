#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace cuvee {

// The `.value_kind` of an argument in a code object's metadata. All but the first are hidden arguments, which whoever
// launches the kernel fills in. The x, y and z of each triple are consecutive.
enum class ArgumentKind : std::uint8_t {
  parameter,
  block_count_x,
  block_count_y,
  block_count_z,
  group_size_x,
  group_size_y,
  group_size_z,
  remainder_x,
  remainder_y,
  remainder_z,
  global_offset_x,
  global_offset_y,
  global_offset_z,
  grid_dims,
  dynamic_lds_size,
  private_base,
  shared_base,
  queue_ptr,
  printf_buffer,
  hostcall_buffer,
  heap,
  multigrid_sync,
  other_hidden,  // to be zero
};

struct KernelArgument {
  ArgumentKind kind = ArgumentKind::parameter;
  std::uint32_t offset = 0;  // in the kernel-argument segment
  std::uint32_t size = 0;

  bool operator==(const KernelArgument&) const = default;
};

// What a launch must know about a kernel's machine code.
struct KernelLayout {
  std::string name;
  std::string descriptor_symbol;          // the name to ask the HSA loader for
  std::vector<KernelArgument> arguments;  // the parameters in order, then the hidden arguments
  std::uint32_t kernarg_size = 0;
  std::uint32_t kernarg_alignment = 0;
  std::uint32_t group_segment_size = 0;    // static shared memory
  std::uint32_t private_segment_size = 0;  // per lane
  bool uses_dynamic_stack = false;         // then it needs a stack on top of private_segment_size
  std::uint32_t vgprs = 0;
  std::uint32_t sgprs = 0;
  std::uint32_t wave_size = 0;
  std::uint32_t max_block_size = 0;
  std::array<std::uint32_t, 3> required_block{};  // zeros if any size will do

  bool operator==(const KernelLayout&) const = default;
};

}  // namespace cuvee
