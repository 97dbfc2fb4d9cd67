#pragma once

#include <memory>

#include "hsa/memory.h"
#include "libcuda-impl/cuda_api.h"

namespace cuvee::driver {

// The value that a conditional node tests. Its handle is its address, in host memory: kernels store to it, and the host
// reads it between them.
class Condition {
 public:
  static std::shared_ptr<Condition> create(CUcontext context, unsigned default_value, bool resets_at_launch);
  // Throws for what is not the handle of a condition that a graph still has.
  static std::shared_ptr<Condition> get(CUgraphConditionalHandle handle);
  Condition(CUcontext context, unsigned default_value, bool resets_at_launch);
  ~Condition();

  CUgraphConditionalHandle handle() const { return memory_.address(); }
  CUcontext context() const { return context_; }
  bool resets_at_launch() const { return resets_at_launch_; }
  unsigned value() const;
  void reset();

 private:
  CUcontext context_;
  const unsigned default_value_;
  const bool resets_at_launch_;
  const hsa::Buffer memory_;
};

}  // namespace cuvee::driver
