#pragma once

#include <memory>
#include <mutex>

#include "libcuda-impl/core/fence.h"
#include "libcuda-impl/core/handle.h"

namespace cuvee::driver {

class Context;
class Stream;

// The latest point in a stream at which it was recorded.
class Event : public Handled<Event, CUevent> {
 public:
  Event(std::shared_ptr<Context> context, bool timed) : context_(std::move(context)), timed_(timed) {}

  Context& context() const { return *context_; }

  void record(Stream& stream);
  void hold_up(Stream& stream) const;
  // The same for all the context's streams at once.
  void record_whole_context();
  void hold_up(Context& context) const;
  bool done() const;
  void synchronize() const;
  float milliseconds_since(const Event& start) const;

 private:
  FencePtr fence() const;

  const std::shared_ptr<Context> context_;
  const bool timed_;
  mutable std::mutex mutex_;
  FencePtr fence_;
};

}  // namespace cuvee::driver
