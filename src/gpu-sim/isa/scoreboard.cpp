#include "gpu-sim/isa/scoreboard.h"

#include <atomic>
#include <string>

#include "gpu-sim/isa/wave_fault.h"

namespace cuvee::sim::isa {
namespace {

std::string register_name(u32 unit) {
  if (unit < RegisterRange::kFirstAccumulation) return cuvee::format("v{}", unit / 2);
  if (unit < RegisterRange::kFirstScalar) return cuvee::format("a{}", unit - RegisterRange::kFirstAccumulation);
  const u32 index = unit - RegisterRange::kFirstScalar;
  return index == kVcc || index == kVcc + 1 ? "vcc" : cuvee::format("s{}", index);
}

}  // namespace

void Scoreboard::clear() {
  wait_vmcnt(0);
  wait_lgkmcnt(0);
  stores_.keep_last(0);
}

void Scoreboard::report(const RegisterSet& registers) const {
  u32 unit = 0;
  while (!registers.contains(unit) || !is_loading(RegisterSet({static_cast<u16>(unit), 1}))) ++unit;
  constexpr std::string_view kWaits[2][3] = {{"s_waitcnt vmcnt", "s_waitcnt lgkmcnt", "s_waitcnt lgkmcnt"},
                                             {"s_wait_loadcnt", "s_wait_dscnt", "s_wait_kmcnt"}};
  const u32 kind = by_counter_[kVectorLoads].contains(unit) ? 0 : by_counter_[kLds].contains(unit) ? 1 : 2;
  raise_fault(FaultKind::strictness, "{} is used before the load that writes it has been waited for ({})",
              register_name(unit), kWaits[rdna4_][kind]);
}

void Scoreboard::issue(Counter counter, RegisterRange dest) {
  const RegisterSet& unordered = by_counter_[counter == kLds ? kVectorLoads : kLds];
  if (unordered.intersects(dest) || (rdna4_ && by_counter_[kVectorLoads].intersects(dest))) report(RegisterSet(dest));
  queues_[counter].push(dest);
  by_counter_[counter].add(dest);
  retire(counter, InFlight<RegisterRange>::kLimit);
}

void Scoreboard::issue_split(RegisterRange dest) {
  if (is_loading(RegisterSet(dest))) report(RegisterSet(dest));
  issue(kVectorLoads, dest);
  queues_[kLds].push(dest);
  by_counter_[kLds].add(dest);
  retire(kLds, InFlight<RegisterRange>::kLimit);
}

void Scoreboard::issue_scalar(RegisterRange dest) {
  scalar_.add(dest);
  any_scalar_ = true;
}

void Scoreboard::issue_store(const std::byte* sample) {
  stores_.push(sample);
  stores_.keep_last(InFlight<const std::byte*>::kLimit);
}

void Scoreboard::wait_vmcnt(u32 count) { retire(kVectorLoads, count); }

void Scoreboard::wait_lgkmcnt(u32 count) {
  wait_kmcnt(count);
  wait_dscnt(count);
}

void Scoreboard::wait_dscnt(u32 count) { retire(kLds, count); }

void Scoreboard::wait_kmcnt(u32 count) {
  if (count != 0 || !any_scalar_) return;
  scalar_ = {};
  any_scalar_ = false;
}

void Scoreboard::wait_vscnt(u32 count) {
  // The host would otherwise let a later load pass these stores.
  if (stores_.keep_last(count)) std::atomic_thread_fence(std::memory_order_seq_cst);
}

void Scoreboard::retire(Counter counter, u32 count) {
  InFlight<RegisterRange>& queue = queues_[counter];
  if (!queue.keep_last(count)) return;
  by_counter_[counter] = {};
  for (u32 i = 0; i < queue.size(); ++i) by_counter_[counter].add(queue[i]);
}

}  // namespace cuvee::sim::isa
