#include "libcuda-impl/core/function.h"

#include <algorithm>
#include <limits>

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/occupancy.h"
#include "libcuda-impl/core/recorder.h"
#include "support/log.h"
#include "support/settings.h"

namespace cuvee::driver {

Function::Function(std::shared_ptr<Module> module, std::shared_ptr<Kernel> kernel)
    : module_(std::move(module)),
      kernel_(std::move(kernel)),
      max_block_threads_(kernel_->description().most_threads()),
      variants_(*module_, kernel_->description()) {}

void Function::load() {
  Recorder::expect_code();
  variants_.reference().load();
  loaded_ = true;
}

const KernelLayout& Function::layout(std::uint32_t threads) {
  Recorder::expect_code();
  return variants_.reference(threads).layout();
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
    const std::uint32_t lds_size = module_->context().device().gpu().lds_size;
    require(value >= 0 && static_cast<std::uint32_t>(value) <= lds_size);
    Recorder::expect_code();
    // Programs set this on many kernels that they never launch, so only a close call compiles.
    require(variants_.most_static_shared() + value <= lds_size || layout().group_segment_size + value <= lds_size);
    settings.max_dynamic_shared = value;
  } else {
    require(attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT && value >= -1 && value <= 100);
    settings.shared_carveout = value;
  }
}

const KernelCode& Function::check(const LaunchShape& shape, const Parameters& parameters) {
  check_shape(shape);
  Recorder::expect_code();
  const Variants::Choice& first = variants_.for_block(shape.block);
  first.code->check(parameters);
  require(shape.dynamic_shared == 0 || shape.dynamic_shared <= max_dynamic_shared());
  return choose(first, shape, parameters);
}

const KernelCode& Function::code_for(const LaunchShape& shape, const Parameters& parameters) {
  Recorder::expect_code();
  return choose(variants_.for_block(shape.block), shape, parameters);
}

void Function::check_shape(const LaunchShape& shape) const {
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
  require(threads_in(shape.block) <= max_block_threads_);
}

KernelCode& Function::choose(const Variants::Choice& first, const LaunchShape& shape, const Parameters& parameters) {
  LaunchFacts facts = first.facts;
  KernelCode* code = first.code;
  if (shape.grid[0] * shape.block[0] > kShortGrid) {
    facts.grid_is_short = false;
    code = &variants_.get(facts);
  }
  if (!code->atomics_stay_on_gpu(parameters)) {
    facts.atomics_stay_on_gpu = false;
    code = &variants_.get(facts);
  }
  if (shape.cooperative) code = &all_resident(*code, facts, shape);
  code->prepare(shape);
  loaded_.store(true, std::memory_order_relaxed);
  return *code;
}

// The program sized its grid by what it was told of one variant, and this one may need more registers.
KernelCode& Function::all_resident(KernelCode& code, LaunchFacts facts, const LaunchShape& shape) {
  const Device& device = module_->context().device();
  const Multiprocessor& multiprocessor = device.multiprocessor();
  const std::uint32_t threads = threads_in(shape.block);
  const std::uint64_t blocks = std::uint64_t{shape.grid[0]} * shape.grid[1] * shape.grid[2];
  const std::uint64_t each = (blocks + multiprocessor.count - 1) / multiprocessor.count;
  require(each <= resident_blocks(*this, threads, shape.dynamic_shared), CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
  const auto fits = [&](const KernelCode& variant) {
    return each <= resident_blocks(*device.gpu().target, multiprocessor, variant.layout(), threads,
                                   shape.dynamic_shared, dynamic_stack(variant.layout(), module_->context()));
  };
  if (fits(code)) return code;
  facts.resident_waves =
      (each * waves_in_block(code.layout(), threads) + multiprocessor.simds - 1) / multiprocessor.simds;
  KernelCode& leaner = variants_.get(facts);
  require(fits(leaner), CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
  return leaner;
}

}  // namespace cuvee::driver
