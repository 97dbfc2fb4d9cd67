#pragma once

#include <memory>
#include <mutex>

#include "libcuda-impl/core/fence.h"
#include "libcuda-impl/core/handle.h"

namespace cuvee::driver {

class Context;
class Stream;
namespace ipc {
class EventRecords;
}

// The latest point in a stream at which it was recorded.
class Event : public Handled<Event, CUevent> {
 public:
  Event(std::shared_ptr<Context> context, bool timed) : context_(std::move(context)), timed_(timed) {}

  // An interprocess event. The host ends its records and waits for them, because no GPU's signal crosses processes.
  Event(std::shared_ptr<Context> context, std::shared_ptr<ipc::EventRecords> records)
      : context_(std::move(context)), timed_(false), shared_(std::move(records)) {}

  Context& context() const { return *context_; }
  // Null unless it is an interprocess event.
  ipc::EventRecords* shared() const { return shared_.get(); }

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
  void record_shared(Stream& stream);

  const std::shared_ptr<Context> context_;
  const bool timed_;
  const std::shared_ptr<ipc::EventRecords> shared_;
  mutable std::mutex mutex_;
  FencePtr fence_;
};

}  // namespace cuvee::driver
