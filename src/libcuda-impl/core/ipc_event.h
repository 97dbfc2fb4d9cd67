#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "libcuda-impl/core/ipc_server.h"

namespace cuvee::driver::ipc {

struct EventHandle {
  static constexpr std::uint64_t kTag = 0x3165'6565'7675'63;  // "cuveee1"

  std::uint64_t tag = kTag;
  Ticket ticket;
};

// The records of an interprocess event, in host memory that all its processes map. Records that were made in different
// streams end in any order, so each has a slot of its own while it is pending.
class EventRecords {
 public:
  struct Record {
    std::uint32_t slot = 0;
    std::uint32_t generation = 0;  // of the slot, which is odd while it is pending
  };

  EventRecords();
  explicit EventRecords(const EventHandle& handle);
  ~EventRecords();

  EventHandle handle();

  // Nothing, if every slot is pending.
  std::optional<Record> begin();
  void end(Record record);

  Record latest() const;
  bool has_ended(Record record) const;
  // Returns has_ended().
  bool wait_briefly(Record record) const;

 private:
  struct Shared;
  static Shared* map(int file, std::uint64_t offset);

  std::optional<std::uint64_t> own_offset_;  // in this process's file of events, unless it is imported
  Shared* shared_ = nullptr;
  std::mutex mutex_;
  std::optional<Offer> offer_;
};

}  // namespace cuvee::driver::ipc
