#include "libcuda-impl/core/function.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "jit/compiler.h"
#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/occupancy.h"
#include "support/error.h"
#include "support/log.h"
#include "support/settings.h"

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

}  // namespace

Function::Function(std::shared_ptr<Module> module, std::shared_ptr<Kernel> kernel)
    : module_(std::move(module)), kernel_(std::move(kernel)) {}

Function::~Function() {
  if (kernel_object_ != 0) module_->context().forget_kernel(kernel_object_);
}

void Function::load() {
  if (loaded()) return;
  const std::lock_guard lock(mutex_);
  if (loaded()) return;
  if (compile_error_) std::rethrow_exception(compile_error_);
  try {
    compile_and_load();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::out_of_memory && error.kind() != ErrorKind::system) {
      compile_error_ = std::current_exception();
    }
    throw;
  }
  loaded_.store(true, std::memory_order_release);
}

void Function::compile_and_load() {
  Context& context = module_->context();
  const std::string& name = kernel_->description().name;
  jit::CompiledKernel compiled =
      jit::compiler().compile(kernel_->library().image(), name, *context.device().gpu().target);
  executable_ = module_->load_code(compiled);
  kernel_object_ = executable_->kernel_object(compiled.layout.descriptor_symbol);
  context.name_kernel(kernel_object_, name);

  layout_ = std::move(compiled.layout);
  parameter_count_ = std::ranges::count(layout_.arguments, ArgumentKind::parameter, &KernelArgument::kind);
  for (const KernelArgument& argument : layout_.arguments) {
    const std::size_t end = std::size_t{argument.offset} + argument.size;
    if (end > layout_.kernarg_size) fail(ErrorKind::invalid_image, "kernel {} has an argument out of bounds", name);
    if (argument.kind == ArgumentKind::parameter) parameters_size_ = std::max(parameters_size_, end);
  }
  // A hidden argument that stays zero needs no work at a launch.
  std::erase_if(layout_.arguments, [](const KernelArgument& argument) {
    const bool offset_or_remainder =
        argument.kind >= ArgumentKind::remainder_x && argument.kind <= ArgumentKind::global_offset_z;
    return offset_or_remainder || argument.kind == ArgumentKind::other_hidden ||
           argument.kind == ArgumentKind::hostcall_buffer;
  });
}

const KernelLayout& Function::layout() {
  load();
  return layout_;
}

std::uint32_t Function::max_block_threads() {
  const jit::KernelDescription& bounds = kernel_->description();
  std::uint32_t most = std::min(kMaxBlockThreads, layout().max_block_size);
  if (bounds.max_threads != 0) most = std::min(most, bounds.max_threads);
  return most;
}

std::uint32_t Function::max_dynamic_shared() {
  int value = settings_.max_dynamic_shared;
  if (value < 0) value = kernel_->settings(module_->context().device()).max_dynamic_shared;
  return value >= 0 ? value : kDefaultSharedMemory - std::min(layout().group_segment_size, kDefaultSharedMemory);
}

int Function::attribute(CUfunction_attribute attribute) {
  require(attribute >= 0 && attribute < CU_FUNC_ATTRIBUTE_MAX);
  const jit::ModuleDescription& description = kernel_->library().description();
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return max_block_threads();
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return layout().group_segment_size;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return layout().private_segment_size;
    // CUDA has no more, and programs index tables with the number.
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return std::clamp(layout().vgprs, 1U, 255U);
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
      return description.ptx_target != 0 ? description.ptx_target : cuvee::settings().compute_capability;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return cuvee::settings().compute_capability;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return max_dynamic_shared();
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      return settings_.shared_carveout >= 0 ? settings_.shared_carveout
                                            : kernel_->settings(module_->context().device()).shared_carveout;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES: {
      std::uint64_t bytes = 0;
      for (const jit::VariableDescription& variable : description.variables) {
        if (variable.space == jit::VariableSpace::constant) bytes += variable.size;
      }
      return static_cast<int>(bytes);
    }
    default: return 0;  // no clusters, and no cache mode
  }
}

void Function::set_attribute(CUfunction_attribute attribute, int value, FunctionSettings& settings) {
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
    require(value >= 0 && layout().group_segment_size + value <= module_->context().device().gpu().lds_size);
    settings.max_dynamic_shared = value;
  } else {
    require(attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT && value >= -1 && value <= 100);
    settings.shared_carveout = value;
  }
}

void Function::check(const LaunchShape& shape, const Parameters& parameters) {
  const jit::KernelDescription& bounds = kernel_->description();
  for (int i = 0; i < 3; ++i) {
    require(shape.block[i] - 1 < kMaxBlock[i] && shape.grid[i] - 1 < kMaxGrid[i]);
    require(bounds.required_block[i] == 0 || shape.block[i] == bounds.required_block[i]);
    if (std::uint64_t{shape.grid[i]} * shape.block[i] > std::numeric_limits<std::uint32_t>::max()) {
      log::error("cannot launch kernel {}: an AMD GPU runs fewer than 2^32 threads along one dimension of a grid.",
                 bounds.name);
      refuse(CUDA_ERROR_INVALID_VALUE);
    }
  }
  const std::uint32_t threads = shape.block[0] * shape.block[1] * shape.block[2];
  require(threads <= kMaxBlockThreads && (bounds.max_threads == 0 || threads <= bounds.max_threads));
  load();
  require(threads <= layout_.max_block_size, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  require(shape.dynamic_shared == 0 || shape.dynamic_shared <= max_dynamic_shared());
  require(layout_.group_segment_size + shape.dynamic_shared <= module_->context().device().gpu().lds_size &&
              std::uint64_t{layout_.private_segment_size} * layout_.wave_size <= kMaxScratchPerWave,
          CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  if (parameters.pointers != nullptr) {
    for (std::size_t i = 0; i < parameter_count_; ++i) require(parameters.pointers[i] != nullptr);
  } else {
    require(parameters.packed.size() >= parameters_size_);
  }
  if (!connected_.load(std::memory_order_acquire)) connect_services();
  if (shape.cooperative) check_cooperative(shape);
}

void Function::check_cooperative(const LaunchShape& shape) {
  Context& context = module_->context();
  const std::uint64_t blocks = std::uint64_t{shape.grid[0]} * shape.grid[1] * shape.grid[2];
  const std::uint32_t each =
      resident_blocks(*this, shape.block[0] * shape.block[1] * shape.block[2], shape.dynamic_shared);
  require(blocks <= each * context.device().multiprocessor().count, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
  grid_workspace_ = context.services().grid_workspace();
}

// Not at load time, because a program may set the buffers' sizes until its first launch.
void Function::connect_services() {
  const std::lock_guard lock(mutex_);
  if (connected_) return;
  for (const KernelArgument& argument : layout_.arguments) {
    if (argument.kind == ArgumentKind::printf_buffer) message_ring_ = module_->context().services().message_ring();
    if (argument.kind == ArgumentKind::heap) heap_ = module_->context().services().heap();
  }
  connected_.store(true, std::memory_order_release);
}

void Function::write_parameters(std::byte* out, const Parameters& parameters) const {
  if (parameters.pointers == nullptr) {
    std::copy_n(parameters.packed.data(), parameters_size_, out);
    return;
  }
  for (std::size_t i = 0; i < parameter_count_; ++i) {
    copy_argument(out + layout_.arguments[i].offset, parameters.pointers[i], layout_.arguments[i].size);
  }
}

std::vector<std::byte> Function::pack(const Parameters& parameters) const {
  std::vector<std::byte> packed(parameters_size_);
  write_parameters(packed.data(), parameters);
  return packed;
}

std::uint64_t Function::hidden_value(ArgumentKind kind, const hsa::Queue& queue, const LaunchShape& shape) const {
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

std::uint32_t Function::private_segment_size() const {
  if (!layout_.uses_dynamic_stack) return layout_.private_segment_size;
  const std::size_t stack = align_up(module_->context().limit(CU_LIMIT_STACK_SIZE) * kStackFactor, 16);
  return std::min<std::size_t>(layout_.private_segment_size + stack, kMaxScratchPerWave / layout_.wave_size);
}

hsa::Dispatch Function::prepare_dispatch(hsa::Queue& queue, const LaunchShape& shape,
                                         const Parameters& parameters) const {
  std::byte* arguments = queue.allocate_kernargs(layout_.kernarg_size, layout_.kernarg_alignment);
  write_parameters(arguments, parameters);
  std::memset(arguments + parameters_size_, 0, layout_.kernarg_size - parameters_size_);
  for (const KernelArgument& hidden : std::span(layout_.arguments).subspan(parameter_count_)) {
    const std::uint64_t value = hidden_value(hidden.kind, queue, shape);
    copy_argument(arguments + hidden.offset, &value, std::min<std::uint32_t>(hidden.size, sizeof value));
  }
  hsa::Dispatch dispatch{
      .kernel_object = kernel_object_,
      .kernargs = arguments,
      .group_segment_size = layout_.group_segment_size + shape.dynamic_shared,
      .private_segment_size = private_segment_size(),
  };
  for (int i = 0; i < 3; ++i) {
    dispatch.grid[i] = shape.grid[i] * shape.block[i];
    dispatch.workgroup[i] = shape.block[i];
  }
  return dispatch;
}

}  // namespace cuvee::driver
