#include "libcuda-impl/core/ipc_event.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <iterator>
#include <utility>

#include "libcuda-impl/core/failure.h"

namespace cuvee::driver::ipc {
namespace {

constexpr std::size_t kBytesPerEvent = 16 << 10;

// One file serves all the events that this process makes. No part of it is used twice.
struct EventFile {
  std::mutex mutex;
  Descriptor file;
  std::uint64_t size = 0;

  std::uint64_t grow() {
    const std::lock_guard lock(mutex);
    if (!file) file = Descriptor(memfd_create("cuvee-events", MFD_CLOEXEC));
    require(file && ftruncate(file.get(), size + kBytesPerEvent) == 0, CUDA_ERROR_OUT_OF_MEMORY);
    return std::exchange(size, size + kBytesPerEvent);
  }
};

EventFile& event_file() {
  static auto* const instance = new EventFile;
  return *instance;
}

}  // namespace

// All zeros is an event that was never recorded.
struct EventRecords::Shared {
  std::atomic<std::uint64_t> latest;
  std::atomic<std::uint32_t> generations[(kBytesPerEvent - sizeof latest) / sizeof(std::uint32_t)];
};

EventRecords::Shared* EventRecords::map(int file, std::uint64_t offset) {
  void* memory = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
  require(memory != MAP_FAILED, CUDA_ERROR_MAP_FAILED);
  return static_cast<Shared*>(memory);
}

EventRecords::EventRecords() : own_offset_(event_file().grow()), shared_(map(event_file().file.get(), *own_offset_)) {}

EventRecords::EventRecords(const EventHandle& handle) {
  require(handle.tag == EventHandle::kTag);
  require(!is_from_this_process(handle.ticket), CUDA_ERROR_INVALID_CONTEXT);
  const hsa::FilePart part = redeem(handle.ticket);
  require(static_cast<bool>(part.file), CUDA_ERROR_INVALID_HANDLE);
  shared_ = map(part.file.get(), part.offset);
}

EventRecords::~EventRecords() {
  munmap(shared_, sizeof(Shared));
  if (own_offset_) {
    fallocate(event_file().file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, *own_offset_, kBytesPerEvent);
  }
}

EventHandle EventRecords::handle() {
  if (!own_offset_) refuse(CUDA_ERROR_INVALID_HANDLE);
  const std::lock_guard lock(mutex_);
  if (!offer_) {
    offer_.emplace([offset = *own_offset_] {
      return hsa::FilePart{Descriptor(fcntl(event_file().file.get(), F_DUPFD_CLOEXEC, 0)), offset};
    });
  }
  return {.ticket = offer_->ticket()};
}

std::optional<EventRecords::Record> EventRecords::begin() {
  for (std::uint32_t slot = 0; slot < std::size(shared_->generations); ++slot) {
    std::uint32_t generation = shared_->generations[slot];
    if (generation % 2 != 0 || !shared_->generations[slot].compare_exchange_strong(generation, generation + 1))
      continue;
    const Record record{slot, generation + 1};
    shared_->latest = std::bit_cast<std::uint64_t>(record);
    return record;
  }
  return std::nullopt;
}

void EventRecords::end(Record record) {
  std::atomic<std::uint32_t>& generation = shared_->generations[record.slot];
  generation.compare_exchange_strong(record.generation, record.generation + 1);
  syscall(SYS_futex, &generation, FUTEX_WAKE, INT_MAX);
}

EventRecords::Record EventRecords::latest() const {
  auto record = std::bit_cast<Record>(shared_->latest.load());
  record.slot %= std::size(shared_->generations);
  return record;
}

bool EventRecords::has_ended(Record record) const {
  return record.generation % 2 == 0 || shared_->generations[record.slot] != record.generation;
}

bool EventRecords::wait_briefly(Record record) const {
  constexpr timespec kTimeout{.tv_nsec = 20'000'000};
  if (has_ended(record)) return true;
  syscall(SYS_futex, &shared_->generations[record.slot], FUTEX_WAIT, record.generation, &kTimeout);
  return has_ended(record);
}

}  // namespace cuvee::driver::ipc
