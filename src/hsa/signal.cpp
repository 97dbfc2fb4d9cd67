#include "hsa/signal.h"

namespace cuvee::hsa {

Signal::Signal() { check(rocr().hsa_signal_create(0, 0, nullptr, &handle_), "create a signal"); }

Signal::Signal(const Gpu& consumer) {
  check(rocr().hsa_signal_create(0, 1, &consumer.agent, &handle_), "create a signal");
}

Signal::~Signal() { rocr().hsa_signal_destroy(handle_); }

bool Signal::wait(std::chrono::milliseconds timeout) const {
  const std::uint64_t ticks = system().ticks_per_second / 1000 * timeout.count();
  return rocr().hsa_signal_wait_scacquire(handle_, HSA_SIGNAL_CONDITION_LT, 1, ticks, HSA_WAIT_STATE_BLOCKED) <= 0;
}

Signal::Times Signal::times(const Gpu& gpu) const {
  Times time{};
  check(rocr().hsa_amd_profiling_get_dispatch_time(gpu.agent, handle_, &time), "read a time stamp");
  return time;
}

}  // namespace cuvee::hsa
