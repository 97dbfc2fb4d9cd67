#include "gpu-sim/kfd/events.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <span>

#include "gpu-sim/kfd/refusal.h"

namespace cuvee::sim {
namespace {

constexpr std::uint32_t kForever = 0xffffffff;

bool has_slot(std::uint32_t type) { return type == KFD_IOC_EVENT_SIGNAL || type == KFD_IOC_EVENT_DEBUG_EVENT; }

}  // namespace

struct Events::Waiter {
  std::condition_variable woken;
  std::set<const kfd_event_data*> activated;
  bool lost_an_event = false;

  void activate(kfd_event_data& entry, const Event& event) {
    activated.insert(&entry);
    if (event.type == KFD_IOC_EVENT_MEMORY) entry.memory_exception_data = event.fault;
    if (event.type == KFD_IOC_EVENT_SIGNAL && entry.signal_event_data.last_event_age != 0) {
      entry.signal_event_data.last_event_age = event.age;
    }
  }
};

void Events::create(kfd_ioctl_create_event_args& args) {
  const std::lock_guard lock(mutex_);
  if (!has_slot(args.event_type)) {
    args.event_id = next_other_id_++;
    args.event_page_offset = 0;
  } else {
    if (free_slots_.empty() && next_slot_ == KFD_SIGNAL_EVENT_LIMIT) refuse(ENOSPC);
    args.event_id = free_slots_.empty() ? next_slot_++ : free_slots_.extract(free_slots_.begin()).value();
    args.event_slot_index = args.event_id;
    // ROCr brings its own page for a discrete GPU, but gives an event no mailbox if this is zero.
    args.event_page_offset = 1;
  }
  args.event_trigger_data = args.event_id;
  events_[args.event_id] = {.type = args.event_type, .auto_reset = args.auto_reset != 0};
}

void Events::destroy(std::uint32_t id) {
  const std::lock_guard lock(mutex_);
  const Event& event = find(id);
  for (const auto& [waiter, entry] : event.waiters) {
    waiter->lost_an_event = true;
    waiter->woken.notify_one();
  }
  if (has_slot(event.type)) free_slots_.insert(id);
  events_.erase(id);
}

void Events::reset(std::uint32_t id) {
  const std::lock_guard lock(mutex_);
  find(id).signalled = false;
}

bool Events::set(std::uint32_t id) {
  const std::lock_guard lock(mutex_);
  const auto found = events_.find(id);
  if (found == events_.end() || !has_slot(found->second.type)) return false;
  wake(found->second);
  return true;
}

void Events::report(const kfd_hsa_memory_exception_data& fault) {
  const std::lock_guard lock(mutex_);
  for (auto& [id, event] : events_) {
    if (event.type != KFD_IOC_EVENT_MEMORY) continue;
    event.fault = fault;
    wake(event);
  }
}

void Events::wait(kfd_ioctl_wait_events_args& args) {
  const std::span entries(reinterpret_cast<kfd_event_data*>(args.events_ptr), args.num_events);
  std::unique_lock lock(mutex_);
  // An unknown id must fail the call before any event points at this frame.
  for (const kfd_event_data& entry : entries) find(entry.event_id);

  Waiter waiter;
  for (kfd_event_data& entry : entries) {
    Event& event = find(entry.event_id);
    const std::uint64_t seen_age = event.type == KFD_IOC_EVENT_SIGNAL ? entry.signal_event_data.last_event_age : 0;
    if (event.signalled || (seen_age != 0 && seen_age != event.age)) waiter.activate(entry, event);
    if (event.auto_reset) event.signalled = false;
    event.waiters.emplace_back(&waiter, &entry);
  }

  const std::size_t needed = args.wait_for_all != 0 ? entries.size() : 1;
  const auto over = [&] { return waiter.lost_an_event || waiter.activated.size() >= needed; };
  if (args.timeout == kForever) {
    waiter.woken.wait(lock, over);
  } else {
    waiter.woken.wait_for(lock, std::chrono::milliseconds(args.timeout), over);
  }

  for (const kfd_event_data& entry : entries) {
    const auto found = events_.find(entry.event_id);
    if (found == events_.end()) continue;
    std::erase_if(found->second.waiters, [&](const auto& other) { return other.first == &waiter; });
  }
  if (waiter.lost_an_event) refuse(EIO);
  args.wait_result = over() ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
}

Events::Event& Events::find(std::uint32_t id) {
  const auto found = events_.find(id);
  if (found == events_.end()) refuse(EINVAL);
  return found->second;
}

void Events::wake(Event& event) {
  event.signalled = !event.auto_reset || event.waiters.empty();
  ++event.age;
  for (const auto& [waiter, entry] : event.waiters) {
    waiter->activate(*entry, event);
    waiter->woken.notify_one();
  }
}

}  // namespace cuvee::sim
