#include "libcuda-impl/core/kernel_code.h"

#include <algorithm>
#include <cstring>

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/module.h"
#include "libcuda-impl/core/recorder.h"
#include "support/error.h"

namespace cuvee::driver {
namespace {

// The field that holds a wave's scratch size ends just short of 8 MiB.
constexpr std::uint32_t kMaxScratchPerWave = (8 << 20) - 1024;

// Programs choose their stack size for NVIDIA's frames. AMD's are larger: they hold saved vector registers.
constexpr std::uint32_t kStackFactor = 4;

int axis(ArgumentKind kind, ArgumentKind first) { return static_cast<int>(kind) - static_cast<int>(first); }

// Nearly all arguments have one of these sizes, for which the copy is a single move.
void copy_argument(std::byte* to, const void* from, std::uint32_t size) {
  switch (size) {
    case 8: std::memcpy(to, from, 8); break;
    case 4: std::memcpy(to, from, 4); break;
    case 2: std::memcpy(to, from, 2); break;
    default: std::memcpy(to, from, size);
  }
}

bool is_always_zero(ArgumentKind kind) {
  return (kind >= ArgumentKind::remainder_x && kind <= ArgumentKind::global_offset_z) ||
         kind == ArgumentKind::other_hidden || kind == ArgumentKind::hostcall_buffer;
}

}  // namespace

std::uint32_t dynamic_stack(const KernelLayout& kernel, const Context& context) {
  if (!kernel.uses_dynamic_stack) return 0;
  const std::uint32_t most = kMaxScratchPerWave / kernel.wave_size;
  const std::uint64_t spare = std::uint64_t{abi::kSpareFrames} * kernel.private_segment_size;
  return std::min<std::uint64_t>(align_up(context.limit(CU_LIMIT_STACK_SIZE) * kStackFactor + spare, 16),
                                 most - std::min(kernel.private_segment_size, most));
}

KernelCode::KernelCode(Module& module, jit::CompiledKernel compiled) : module_(module), compiled_(std::move(compiled)) {
  for (const KernelArgument& argument : layout().arguments) {
    const std::size_t end = std::size_t{argument.offset} + argument.size;
    if (end > layout().kernarg_size) {
      fail(ErrorKind::invalid_image, "kernel {} has an argument out of bounds", layout().name);
    }
    if (argument.kind != ArgumentKind::parameter) {
      if (!is_always_zero(argument.kind)) hidden_.push_back(argument);
      continue;
    }
    for (const std::uint32_t offset : compiled_.atomic_pointers) {
      if (offset >= argument.offset && offset < end) {
        atomic_pointers_.push_back({parameters_.size(), offset - argument.offset});
      }
    }
    parameters_.push_back(argument);
    parameters_size_ = std::max(parameters_size_, end);
  }
  if (Recorder* recorder = Recorder::active()) recorder->add_code(*this, module);
}

KernelCode::~KernelCode() {
  if (kernel_object_ != 0) module_.context().forget_kernel(kernel_object_);
}

void KernelCode::load() {
  const std::lock_guard lock(mutex_);
  if (kernel_object_ != 0) return;
  executable_ = module_.load_code(compiled_);
  kernel_object_ = executable_->kernel_object(layout().descriptor_symbol);
  module_.context().name_kernel(kernel_object_, layout().name);
  std::string().swap(compiled_.code_object);
}

void KernelCode::check(const Parameters& parameters) const {
  if (parameters.pointers == nullptr) return require(parameters.packed.size() >= parameters_size_);
  for (const void* pointer : std::span(parameters.pointers, parameters_.size())) require(pointer != nullptr);
}

bool KernelCode::all_point_to_gpu(const Parameters& parameters) const {
  return std::ranges::all_of(atomic_pointers_, [&](const Pointer& pointer) {
    const std::byte* parameter = parameters.pointers != nullptr
                                     ? static_cast<const std::byte*>(parameters.pointers[pointer.parameter])
                                     : parameters.packed.data() + parameters_[pointer.parameter].offset;
    std::uint64_t address = 0;
    std::memcpy(&address, parameter + pointer.offset, sizeof address);
    return address_space().is_in_memory_of(module_.context().device(), address);
  });
}

void KernelCode::prepare(const LaunchShape& shape) {
  Context& context = module_.context();
  require(std::uint64_t{layout().group_segment_size} + shape.dynamic_shared <= context.device().gpu().lds_size &&
              std::uint64_t{layout().private_segment_size} * layout().wave_size <= kMaxScratchPerWave,
          CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  if (!connected_.load(std::memory_order_acquire)) connect_services();
  if (shape.cooperative) grid_workspace_ = context.services().grid_workspace();
}

// Not at load time, because a program may set the buffers' sizes until its first launch.
void KernelCode::connect_services() {
  load();
  const std::lock_guard lock(mutex_);
  if (connected_) return;
  for (const KernelArgument& argument : hidden_) {
    if (argument.kind == ArgumentKind::printf_buffer) message_ring_ = module_.context().services().message_ring();
    if (argument.kind == ArgumentKind::heap) heap_ = module_.context().services().heap();
  }
  connected_.store(true, std::memory_order_release);
}

void KernelCode::write_parameters(std::byte* out, const Parameters& parameters) const {
  if (parameters.pointers == nullptr) {
    std::copy_n(parameters.packed.data(), parameters_size_, out);
    return;
  }
  const void* const* from = parameters.pointers;
  for (const KernelArgument& parameter : parameters_) copy_argument(out + parameter.offset, *from++, parameter.size);
}

std::vector<std::byte> KernelCode::pack(const Parameters& parameters) const {
  std::vector<std::byte> packed(parameters_size_);
  write_parameters(packed.data(), parameters);
  return packed;
}

std::uint64_t KernelCode::hidden_value(ArgumentKind kind, const hsa::Queue& queue, const LaunchShape& shape) const {
  using enum ArgumentKind;
  switch (kind) {
    case block_count_x:
    case block_count_y:
    case block_count_z: return shape.grid[axis(kind, block_count_x)];
    case group_size_x:
    case group_size_y:
    case group_size_z: return shape.block[axis(kind, group_size_x)];
    case grid_dims: return 3;
    case dynamic_lds_size: return shape.dynamic_shared;
    case private_base: return queue.private_aperture();
    case shared_base: return queue.shared_aperture();
    case queue_ptr: return queue.address();
    case printf_buffer: return message_ring_;
    case heap: return heap_;
    case multigrid_sync: return shape.cooperative ? grid_workspace_.load() : 0;
    default: return 0;
  }
}

hsa::Dispatch KernelCode::write_arguments(hsa::Queue& queue, const LaunchShape& shape,
                                          const Parameters& parameters) const {
  std::byte* arguments = queue.allocate_kernargs(layout().kernarg_size, layout().kernarg_alignment);
  write_parameters(arguments, parameters);
  std::memset(arguments + parameters_size_, 0, layout().kernarg_size - parameters_size_);
  for (const KernelArgument& hidden : hidden_) {
    const std::uint64_t value = hidden_value(hidden.kind, queue, shape);
    copy_argument(arguments + hidden.offset, &value, std::min<std::uint32_t>(hidden.size, sizeof value));
  }
  hsa::Dispatch dispatch{
      .kernel_object = kernel_object_,
      .kernargs = arguments,
      .group_segment_size = layout().group_segment_size + shape.dynamic_shared,
      .private_segment_size = layout().private_segment_size + dynamic_stack(layout(), module_.context()),
  };
  for (int i = 0; i < 3; ++i) {
    dispatch.grid[i] = shape.grid[i] * shape.block[i];
    dispatch.workgroup[i] = shape.block[i];
  }
  return dispatch;
}

}  // namespace cuvee::driver
