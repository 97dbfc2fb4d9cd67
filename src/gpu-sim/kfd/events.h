#pragma once

#include <linux/kfd_ioctl.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <vector>

namespace cuvee::sim {

// The kernel driver's events, on which ROCr sleeps until a GPU interrupts. Thread-safe.
class Events {
 public:
  void create(kfd_ioctl_create_event_args& args);
  void destroy(std::uint32_t id);
  void reset(std::uint32_t id);
  void wait(kfd_ioctl_wait_events_args& args);

  // Returns false if there is no such signal event.
  bool set(std::uint32_t id);

  void report(const kfd_hsa_memory_exception_data& fault);

 private:
  struct Waiter;

  struct Event {
    std::uint32_t type = KFD_IOC_EVENT_SIGNAL;
    bool auto_reset = false;
    bool signalled = false;
    std::uint64_t age = 1;  // counts the times that it was set, so that a late waiter can tell
    kfd_hsa_memory_exception_data fault = {};
    std::vector<std::pair<Waiter*, kfd_event_data*>> waiters;
  };

  Event& find(std::uint32_t id);
  static void wake(Event& event);

  std::mutex mutex_;
  std::map<std::uint32_t, Event> events_;
  // A signal event's id is its slot in ROCr's page of mailboxes, so these ids are few and are used again.
  std::set<std::uint32_t> free_slots_;
  std::uint32_t next_slot_ = 1;
  std::uint32_t next_other_id_ = 1U << 30;
};

}  // namespace cuvee::sim
