#include "libcuda-impl/core/image_reference.h"

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/transfer.h"

namespace cuvee::driver {
namespace {

// A program sets one property at a time, so on the way they may contradict each other, or name an array that is gone.
// A kernel that reads the texture in such a state faults on its null address.
abi::Image describe(const ImageReference::State& state, image_objects::Kind kind) {
  if (!state.resource) return {};
  ImageSource source{*state.resource};
  if (kind == image_objects::Kind::texture) source.sampler = state.sampler;
  if (source.resource.resType == CU_RESOURCE_TYPE_LINEAR) {
    source.resource.res.linear.format = state.format;
    source.resource.res.linear.numChannels = state.channels;
  }
  try {
    return image_objects::describe(source);
  } catch (const Failure&) {
    return {.element_bytes = 1, .channel_bytes = 1, .level = {{.size = {INT32_MAX, INT32_MAX, INT32_MAX}}}};
  }
}

}  // namespace

ImageReference::State ImageReference::state() {
  const std::lock_guard lock(mutex_);
  return state_;
}

void ImageReference::change(const std::function<void(State&)>& edit) {
  const std::lock_guard lock(mutex_);
  State changed = state_;
  edit(changed);
  const abi::Image image = describe(changed, kind_);
  state_ = changed;
  const std::shared_ptr<Context> context = context_.lock();
  if (!belongs_to_module() || !context) return;
  context->synchronize();
  upload(*context, address_, std::as_bytes(std::span(&image, 1)));
}

}  // namespace cuvee::driver
