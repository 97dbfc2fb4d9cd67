#pragma once

#include <array>
#include <cstddef>

#include "gpu-sim/isa/instruction.h"

namespace cuvee::sim::isa {

// The last operations under a counter that completes in order. Hardware stalls rather than let a counter overflow.
template <class Entry>
class InFlight {
 public:
  static constexpr u32 kLimit = 63;

  u32 size() const { return end_ - begin_; }
  const Entry& operator[](u32 index) const { return entries_[(begin_ + index) % entries_.size()]; }
  void push(const Entry& entry) { entries_[end_++ % entries_.size()] = entry; }

  // Whether that completes any.
  bool keep_last(u32 count) {
    if (size() <= count) return false;
    begin_ = end_ - count;
    return true;
  }

 private:
  std::array<Entry, kLimit + 1> entries_;
  u32 begin_ = 0, end_ = 0;
};

// Memory instructions take effect at once in the simulator. This tracks which of them hardware might not have
// finished, taking each to last for as long as the wave's s_waitcnt instructions allow.
class Scoreboard {
 public:
  enum Counter { kVectorLoads, kLds };  // vmcnt, and the part of lgkmcnt that is in order

  // RDNA4 has a counter for each kind of access, and may write the results of its loads in any order.
  explicit Scoreboard(bool rdna4) : rdna4_(rdna4) {}

  void clear();

  bool is_loading(const RegisterSet& registers) const {
    return (any_scalar_ && scalar_.intersects(registers)) || is_loading(kVectorLoads, registers) ||
           is_loading(kLds, registers);
  }
  [[noreturn]] void report(const RegisterSet& registers) const;

  // `dest` may be empty: the instruction still takes its place in the count. A load may overwrite an unfinished one
  // only if both are under the same counter, so that they finish in order.
  void issue(Counter counter, RegisterRange dest);
  void issue_split(RegisterRange dest);  // a FLAT load with some lanes under each counter
  void issue_scalar(RegisterRange dest);

  // One address stands for the whole store; null if no other wave can see it.
  void issue_store(const std::byte* sample);
  const InFlight<const std::byte*>& stores() const { return stores_; }

  void wait_vmcnt(u32 count);
  void wait_lgkmcnt(u32 count);
  void wait_vscnt(u32 count);

  // The two parts of lgkmcnt.
  void wait_dscnt(u32 count);
  void wait_kmcnt(u32 count);

 private:
  bool is_loading(Counter counter, const RegisterSet& registers) const {
    return queues_[counter].size() != 0 && by_counter_[counter].intersects(registers);
  }
  void retire(Counter counter, u32 count);

  bool rdna4_;
  bool any_scalar_ = false;
  std::array<RegisterSet, 2> by_counter_;
  RegisterSet scalar_;  // SMEM returns in any order, so only lgkmcnt(0) tells that a load is done
  std::array<InFlight<RegisterRange>, 2> queues_;
  InFlight<const std::byte*> stores_;
};

}  // namespace cuvee::sim::isa
