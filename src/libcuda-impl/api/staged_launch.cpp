// Launches as they were before CUDA 4.0, with a call for each part.

#include "libcuda-impl/api/launch.h"
#include "libcuda-impl/core/function.h"
#include "libcuda-impl/core/image_reference.h"

namespace cuvee::api {
namespace {

constexpr std::size_t kMaxParametersSize = 32764;

template <class Change>
void stage(CUfunction handle, Change change) {
  const auto function = function_from(handle);
  const std::lock_guard lock(function->staged().mutex);
  change(function->staged());
}

}  // namespace

void cuFuncSetBlockShape(CUfunction function, int x, int y, int z) {
  const std::array<std::uint32_t, 3> block = {static_cast<unsigned>(x), static_cast<unsigned>(y),
                                              static_cast<unsigned>(z)};
  for (int axis = 0; axis < 3; ++axis) require(block[axis] - 1 < kMaxBlock[axis]);
  require(block[0] * block[1] * block[2] <= kMaxBlockThreads);
  stage(function, [&](StagedLaunch& staged) { staged.shape.block = block; });
}

void cuFuncSetSharedSize(CUfunction function, unsigned bytes) {
  stage(function, [&](StagedLaunch& staged) { staged.shape.dynamic_shared = bytes; });
}

void cuParamSetSize(CUfunction function, unsigned bytes) {
  require(bytes <= kMaxParametersSize);
  stage(function, [&](StagedLaunch& staged) { staged.parameters_size = bytes; });
}

void cuParamSetv(CUfunction function, int offset, void* data, unsigned size) {
  const std::size_t end = static_cast<std::size_t>(offset) + size;
  require(offset >= 0 && end <= kMaxParametersSize);
  stage(function, [&](StagedLaunch& staged) {
    staged.parameters.resize(std::max(staged.parameters.size(), end));
    std::ranges::copy(array(static_cast<const std::byte*>(data), size), staged.parameters.begin() + offset);
  });
}

void cuParamSeti(CUfunction function, int offset, unsigned value) {
  api::cuParamSetv(function, offset, &value, sizeof value);
}

void cuParamSetf(CUfunction function, int offset, float value) {
  api::cuParamSetv(function, offset, &value, sizeof value);
}

// A kernel has all of its module's references without being told.
void cuParamSetTexRef(CUfunction function, int unit, CUtexref reference) {
  function_from(function);
  require(unit == CU_PARAM_TR_DEFAULT && ImageReference::get(reference)->belongs_to_module());
}

void cuLaunchGridAsync(CUfunction function, int width, int height, CUstream stream) {
  LaunchShape shape;
  std::vector<std::byte> parameters;
  stage(function, [&](const StagedLaunch& staged) {
    shape = staged.shape;
    parameters = staged.parameters;
    parameters.resize(staged.parameters_size);
  });
  shape.grid = {static_cast<unsigned>(width), static_cast<unsigned>(height), 1};
  launch(function, shape, stream, {.packed = parameters});
}

void cuLaunchGrid(CUfunction function, int width, int height) {
  api::cuLaunchGridAsync(function, width, height, nullptr);
}

void cuLaunch(CUfunction function) { api::cuLaunchGrid(function, 1, 1); }

}  // namespace cuvee::api
