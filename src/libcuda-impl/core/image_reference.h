#pragma once

#include <functional>
#include <mutex>

#include "libcuda-impl/core/handle.h"
#include "libcuda-impl/core/image_object.h"

namespace cuvee::driver {

// A module's .texref or .surfref. The variable itself holds the abi::Image, so its address is a texture or surface
// object to the kernels. One type stands behind both kinds of handle.
class ImageReference : public Handled<ImageReference, CUtexref> {
 public:
  struct State {
    std::optional<CUDA_RESOURCE_DESC> resource;
    CUDA_TEXTURE_DESC sampler{};
    CUarray_format format = CU_AD_FORMAT_FLOAT;  // of linear memory
    unsigned channels = 1;
  };

  // `address` is zero for a reference that belongs to no module.
  ImageReference(image_objects::Kind kind, std::weak_ptr<Context> context, std::uint64_t address)
      : kind_(kind), context_(std::move(context)), address_(address) {}

  image_objects::Kind kind() const { return kind_; }
  bool belongs_to_module() const { return address_ != 0; }
  State state();

  // Kernels that were launched before keep the old state: this waits for them.
  void change(const std::function<void(State&)>& edit);

 private:
  const image_objects::Kind kind_;
  const std::weak_ptr<Context> context_;
  const std::uint64_t address_;
  std::mutex mutex_;
  State state_;
};

}  // namespace cuvee::driver
